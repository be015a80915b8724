"""A score over some cases, with the example as the unit."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from pytest_connections.results.run import AnyCase, Arm, Case
from pytest_connections.results.stats import classes, fixed, sequential

Slice = tuple[str, str]


class Unit(StrEnum):
    RATE = "rate"
    COUNT = "count"  # also a score on its own scale, such as 1 to 5
    DOLLARS = "dollars"
    SECONDS = "seconds"


_METERED = {"cost": Unit.DOLLARS, "seconds": Unit.SECONDS}  # fields of every case


@dataclass(frozen=True)
class Estimate:
    """`mean` is over examples, unless a percentile or macro F1 was asked for. Counts and costs have no interval."""

    mean: float
    examples: int
    interval: fixed.Interval | None
    unit: Unit = Unit.RATE


def units(arm: Arm) -> dict[str, Unit]:
    """All that can be measured of an arm. A task's own score wins over a built-in one of the same name."""
    not_rates = {*arm.counts, *arm.own_scale}
    own = {name: Unit.COUNT if name in not_rates else Unit.RATE for name in arm.score_names}
    return _METERED | ({classes.MACRO_F1: Unit.RATE} if arm.label else {}) | own


def plays_by_example(cases: Iterable[Case], score: str) -> dict[str, dict[int, float]]:
    """Each example's score in each repeat. Errors, and cases without this score, are left out."""
    plays: dict[str, dict[int, float]] = defaultdict(dict)
    for case in cases:
        if case.error is None and score in case.scores:
            plays[case.key][case.repeat] = case.scores[score]
    return plays


def example_means(cases: Iterable[Case], score: str = "success") -> list[float]:
    return [fmean(plays.values()) for plays in plays_by_example(cases, score).values()]


def estimate(
    arm: Arm, cases: Iterable[Case], score: str | None = None, percentile: float | None = None
) -> Estimate | None:
    """Measure a score, by default the arm's headline. None if no case has it, or a cost or a time is unknown."""
    score = score or arm.headline
    played = [case for case in cases if case.error is None]
    if score == classes.MACRO_F1 and arm.has_macro_f1:
        return _macro_f1(arm, played)
    if unknown(arm, played, score):
        return None
    unit = units(arm).get(score, Unit.COUNT)
    plays: dict[str, list[float]] = defaultdict(list)
    for case in played:
        value = case.scores.get(score) if unit in (Unit.RATE, Unit.COUNT) else getattr(case, score)
        if value is not None:
            plays[case.key].append(value)
    if not plays:
        return None
    if percentile is not None:
        return Estimate(_nearest_rank([v for each in plays.values() for v in each], percentile), len(plays), None, unit)
    means = list(map(fmean, plays.values()))
    interval = None
    if unit is Unit.RATE:
        is_graded = any(value not in (0, 1) for values in plays.values() for value in values)
        method = sequential.interval if arm.stopped_early else fixed.graded_interval if is_graded else fixed.wilson
        interval = method(means)
    elif score in arm.own_scale and min(means) < max(means) and not arm.stopped_early:
        interval = fixed.graded_interval(means, min(means), max(means))
    return Estimate(fmean(means), len(means), interval, unit)


def unknown(arm: Arm, cases: Iterable[Case], score: str) -> int:
    """How many scored cases have no figure for a cost or a time."""
    if score not in _METERED or score in arm.score_names:
        return 0
    return sum(case.error is None and getattr(case, score) is None for case in cases)


def _macro_f1(arm: Arm, cases: Sequence[Case]) -> Estimate | None:
    examples = classes.answered(cases, cases)
    if not examples:
        return None
    interval = None if arm.stopped_early else classes.interval(examples)
    return Estimate(classes.macro_f1s(examples)[1], len(examples), interval)


def _nearest_rank(values: list[float], percentile: float) -> float:
    """The least value that so many percent of the values do not exceed."""
    return sorted(values)[math.ceil(round(len(values) * percentile / 100, 9)) - 1]


def by_slice(cases: Iterable[AnyCase]) -> dict[Slice, list[AnyCase]]:
    sliced: dict[Slice, list[AnyCase]] = defaultdict(list)
    for case in cases:
        for name, values in case.slices.items():
            for value in values:
                sliced[name, value].append(case)
    return dict(sorted(sliced.items()))


def pass_rates(cases: Iterable[Case]) -> tuple[int, float, float] | None:
    """k, pass@k (succeeded at least once) and pass^k (every time), over the examples with all k repeats."""
    plays = [list(repeats.values()) for repeats in plays_by_example(cases, "success").values()]
    k = max(map(len, plays), default=0)
    if k < 2:
        return None
    whole = [outcomes for outcomes in plays if len(outcomes) == k]
    return k, fmean(map(any, whole)), fmean(map(all, whole))
