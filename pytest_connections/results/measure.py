"""A score over some cases, with the example as the unit."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

from pytest_connections.results import stats
from pytest_connections.results.run import Arm, Case

Slice = tuple[str, str]


@dataclass(frozen=True)
class Estimate:
    """A mean over examples. Counts have no interval."""

    mean: float
    examples: int
    interval: stats.Interval | None


def plays_by_example(cases: Iterable[Case], score: str = "success") -> dict[str, dict[int, float]]:
    """Each example's score in each repeat. Errors, and cases without this score, are left out."""
    plays: dict[str, dict[int, float]] = defaultdict(dict)
    for case in cases:
        if case.error is None and score in case.scores:
            plays[case.key][case.repeat] = case.scores[score]
    return plays


def example_means(cases: Iterable[Case], score: str = "success") -> list[float]:
    return [fmean(plays.values()) for plays in plays_by_example(cases, score).values()]


def estimate(arm: Arm, cases: Iterable[Case], score: str = "success") -> Estimate | None:
    values = example_means(cases, score)
    if not values:
        return None
    method = stats.anytime_interval if arm.stopped_early else stats.wilson
    return Estimate(fmean(values), len(values), None if score in arm.counts else method(values))


def by_slice(cases: Iterable[Case]) -> dict[Slice, list[Case]]:
    sliced: dict[Slice, list[Case]] = defaultdict(list)
    for case in cases:
        for name, values in case.slices.items():
            for value in values:
                sliced[name, value].append(case)
    return dict(sorted(sliced.items()))


def pass_rates(cases: Iterable[Case]) -> tuple[int, float, float] | None:
    """k, pass@k (won at least once) and pass^k (won every time), over the examples with all k repeats."""
    plays = [list(repeats.values()) for repeats in plays_by_example(cases).values()]
    k = max(map(len, plays), default=0)
    if k < 2:
        return None
    whole = [wins for wins in plays if len(wins) == k]
    return k, fmean(map(any, whole)), fmean(map(all, whole))
