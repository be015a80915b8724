"""What can be measured of an arm, by name, and the estimate of it from some of the arm's cases."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pytest_connections.results.run import AnyCase, Arm, Case
from pytest_connections.results.stats.classes import MACRO_F1, MICRO_F1
from pytest_connections.results.stats.fixed import Interval
from pytest_connections.results.stats.inference import inference_for
from pytest_connections.results.stats.measures import (
    MacroF1,
    Mean,
    Measure,
    Metered,
    MicroF1,
    RatioOfSums,
    Reliability,
    Unit,
    by_example,
)

Slice = tuple[str, str]  # a name and a value, such as ("year", "2025")

RELIABILITY = r"pass(?P<which>[@^])(?P<tries>[1-9]\d*)"
"""The pattern of the names pass@k (at least one of k tries succeeds) and pass^k (all of them do)."""


@dataclass(frozen=True)
class Estimate:
    """A measured value, with the number of examples behind it and its 95% interval. Counts and costs have none."""

    mean: float
    examples: int
    interval: Interval | None
    unit: Unit = Unit.RATE


def measures(arm: Arm) -> dict[str, Measure]:
    """What a gate can name for an arm, apart from pass^k and pass@k. The task's own names win over built-in ones."""
    built_in: list[Measure] = [Metered("cost", Unit.DOLLARS), Metered("seconds", Unit.SECONDS)]
    if arm.label:
        built_in += [MacroF1(MACRO_F1), MicroF1(MICRO_F1)]
    return {each.name: each for each in [*built_in, *(metric_measure(arm, name) for name in arm.score_names)]}


def measure_named(arm: Arm, name: str) -> Measure | None:
    """The measure that a gate means by a name, if there is one."""
    if match := re.fullmatch(RELIABILITY, name):
        return Reliability(name, tries=int(match["tries"]), needs_all=match["which"] == "^")
    return Mean(name) if name == "success" else measures(arm).get(name)


def metric_measure(arm: Arm, name: str) -> Measure:
    """The measure of one of the metric's own numbers, declared or not."""
    is_score = name in ("success", "score", *arm.scores)
    is_rate = (is_score or name in arm.ratios) and name not in (*arm.counts, *arm.own_scale)
    unit, lower_is_better = Unit.RATE if is_rate else Unit.COUNT, arm.lower_is_better.get(name, False)
    if name in arm.ratios:
        return RatioOfSums(name, unit, lower_is_better=lower_is_better)
    return Mean(name, unit, lower_is_better=lower_is_better, is_score=is_score)


def estimate(
    arm: Arm, cases: Iterable[Case], score: str | Measure | None = None, *, with_interval: bool = True
) -> Estimate | None:
    """Measure a score on the cases that have it. Returns None if none does.

    Args:
        arm: The arm that played the cases.
        cases: All of its cases, or a part such as a slice. Those that errored are left out.
        score: A name or a measure. The default is the arm's headline score.
        with_interval: False saves the work of an interval that would not be shown.
    """
    name = score or arm.headline
    measure = (measure_named(arm, name) or metric_measure(arm, name)) if isinstance(name, str) else name
    usable = measure.usable(cases)
    if (value := measure.value(usable)) is None:
        return None
    interval = inference_for(arm).interval(measure, usable) if with_interval else None
    return Estimate(value, len(by_example(usable)), interval, measure.unit)


def by_slice(cases: Iterable[AnyCase]) -> dict[Slice, list[AnyCase]]:
    """The cases of each slice, in alphabetical order. A case may be in several."""
    sliced: dict[Slice, list[AnyCase]] = defaultdict(list)
    for case in cases:
        for name, values in case.slices.items():
            for value in values:
                sliced[name, value].append(case)
    return dict(sorted(sliced.items()))


def pass_rates(arm: Arm, cases: Iterable[Case]) -> tuple[int, float, float] | None:
    """The number of repeats k, pass@k and pass^k. None for a single repeat, and for a graded arm."""
    played = [case for case in cases if case.error is None]
    k = max(map(len, by_example(played).values()), default=0)
    if k < 2 or arm.is_graded:
        return None
    ever, always = (estimate(arm, played, f"pass{which}{k}", with_interval=False) for which in "@^")
    assert ever
    assert always
    return k, ever.mean, always.mean
