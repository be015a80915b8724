"""Intervals and a paired test for a ratio of sums, or for the mean of several such ratios.

A corpus's recall is one ratio of sums. Macro F1 is the mean of one for each class. Here each ratio is called a group,
and the example is the unit that is resampled, with all of its items and repeats.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from pytest_connections.results.stats.fixed import ALPHA, Interval
from pytest_connections.results.stats.permutation import sampled_chance

if TYPE_CHECKING:  # NumPy is slow to import, and most tasks have no ratio
    from numpy.typing import NDArray

_DRAWS = 2000


class Part(NamedTuple):
    """What is added to the numerator and the denominator of one group."""

    group: str
    numerator: float
    denominator: float


Tally = tuple[Part, ...]  # all that one example adds, with at most one part for each group
PairedTally = tuple[Tally, Tally]  # an example before and after


def summed(parts: Iterable[Part]) -> Tally:
    """The parts added up by group."""
    sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for group, numerator, denominator in parts:
        sums[group][0] += numerator
        sums[group][1] += denominator
    return tuple(Part(group, *sums[group]) for group in sorted(sums))


def value(tallies: Iterable[Tally]) -> float | None:
    """The mean of the groups' ratios of sums. None if there is no group, or one has nothing to divide by."""
    totals = summed(part for tally in tallies for part in tally)
    if not totals or not all(total.denominator for total in totals):
        return None
    return fmean(total.numerator / total.denominator for total in totals)


def interval(tallies: Sequence[Tally], bounds: Interval) -> Interval:
    """The 95% interval of `value`. `bounds` are the lowest and highest ratio that an example can have."""
    _, draws = _bootstrapped([(tally, tally) for tally in tallies], bounds)
    return _middle(draws, value(tallies) or 0.0)


def paired_interval(examples: Sequence[PairedTally], bounds: Interval) -> Interval:
    """The 95% interval of the change in `value`."""
    before, after = _bootstrapped(examples, bounds)
    old, new = (value(side) or 0.0 for side in zip(*examples, strict=True))
    return _middle(after - before, new - old)


def p_of_drop(examples: Sequence[PairedTally], alpha: float) -> float:
    """The one-sided permutation test that `value` fell, which swaps each example's two sides at random."""
    import numpy as np

    before, after = _matrices(sorted(examples))
    old, new = before.sum(axis=0), after.sum(axis=0)
    changes = (after - before)[(after != before).any(axis=1)]
    if not len(changes):
        return 1.0
    measured = _value_of_sums(new) - _value_of_sums(old)

    def is_as_low(signs: NDArray[Any]) -> Any:
        swapped = (signs < 0) @ changes
        # A swap may leave one side nothing to divide by. That draw is NaN, and counts against a drop.
        with np.errstate(divide="ignore", invalid="ignore"):
            return ~(_value_of_sums(new - swapped) - _value_of_sums(old + swapped) > measured + 1e-12)

    return sampled_chance(is_as_low, len(changes), alpha)


def _bootstrapped(examples: Sequence[PairedTally], bounds: Interval) -> tuple[NDArray[Any], NDArray[Any]]:
    """`value` on each side under seeded Bayesian bootstrap weights, which never lose a rare group."""
    import numpy as np

    weights: dict[PairedTally, float] = dict(Counter(examples))
    for example, weight in _padding(examples, bounds).items():
        weights[example] = weights.get(example, 0) + weight
    kinds = sorted(weights)  # so that the draws do not depend on the order of the cases
    before, after = _matrices(kinds)
    drawn = np.random.default_rng(0).gamma([weights[kind] for kind in kinds], size=(_DRAWS, len(kinds)))
    return _value_of_sums(drawn @ before), _value_of_sums(drawn @ after)


def _padding(examples: Sequence[PairedTally], bounds: Interval) -> Mapping[PairedTally, float]:
    """One gain and one loss of the usual size, spread over the groups, so that examples that agree give a width."""
    sizes: dict[str, list[float]] = defaultdict(list)
    for before, after in examples:
        for part in (*before, *after):
            if part.denominator:
                sizes[part.group].append(part.denominator)
    padding: dict[PairedTally, float] = {}
    for group, denominators in sizes.items():
        size = fmean(denominators)
        low, high = ((Part(group, bound * size, size),) for bound in bounds)
        padding[low, high] = padding[high, low] = 1 / len(sizes)
    return padding


def _matrices(examples: Sequence[PairedTally]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each side, a row for each example: every group's numerator, then every group's denominator."""
    import numpy as np

    groups = sorted({part.group for sides in examples for tally in sides for part in tally})
    column = {group: index for index, group in enumerate(groups)}
    cells = np.zeros((2, len(examples), 2, len(groups)))
    for row, sides in enumerate(examples):
        for side, tally in enumerate(sides):
            for group, numerator, denominator in tally:
                cells[side, row, :, column[group]] = numerator, denominator
    before, after = cells.reshape(2, len(examples), -1)
    return before, after


def _value_of_sums(sums: NDArray[Any]) -> Any:
    groups = sums.shape[-1] // 2
    return (sums[..., :groups] / sums[..., groups:]).mean(axis=-1)


def _middle(draws: NDArray[Any], measured: float) -> Interval:
    """The middle 95% of the draws, widened if need be to hold the measured value."""
    import numpy as np

    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
    return min(float(low), measured), max(float(high), measured)
