"""Paired permutation tests.

If nothing has changed, an example's two results could as well have come in the other order, which flips the sign of its
change. The p-value is the chance that random signs look as bad as the real ones. It is summed exactly where the changes
are whole steps, and sampled otherwise. No change is ever rounded away.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # NumPy is slow to import, and most runs compare nothing
    from numpy.random import Generator
    from numpy.typing import NDArray

_STEPS_PER_UNIT = 60  # a mean of up to six whole numbers is a whole number of sixtieths
_MOST_EXACT_WORK = 2 * 10**8  # additions, which take about a fifth of a second
_FEWEST_DRAWS = 2000
_MOST_SIGNS_AT_ONCE = 10**6
_ENOUGH_HITS = 400  # a chance that is estimated from this many hits has a standard error of 5% of itself


def p_of_drop(differences: Sequence[float], alpha: float) -> float:
    """The one-sided sign-flip test that the mean fell. If each difference is -1, 0 or 1, it is McNemar's exact test.

    Args:
        differences: Each example's value after, less its value before.
        alpha: The level that the p-value will be held against, which decides how far it must be sampled.
    """
    import numpy as np

    if whole := as_whole_steps(differences):
        steps, _ = whole
        # chances[k]: how likely random signs are to make the gains add up to k steps.
        chances = np.zeros(sum(step for step in steps if step > 0) + 1)
        chances[0] = 1.0
        for size in map(abs, steps):
            chances[size:] += chances[:-size].copy()
            chances /= 2
        return min(1.0, float(chances.sum()))

    changes = np.sort([each for each in differences if each])  # sorted, so that the order of the cases does not matter
    as_low = sum_with_ties(changes)
    return sampled_chance(lambda signs: signs @ changes <= as_low, len(changes), alpha)


def as_whole_steps(differences: Sequence[float]) -> tuple[list[int], float] | None:
    """The differences other than 0 as multiples of one step, and that step, if an exact sum over them is practical."""
    scaled = [difference * _STEPS_PER_UNIT for difference in differences]
    if any(abs(each - round(each)) > 1e-9 for each in scaled):
        return None
    steps = [round(each) for each in scaled if round(each)]
    unit = math.gcd(*steps) or 1
    if len(steps) * sum(map(abs, steps)) // unit > _MOST_EXACT_WORK:
        return None
    return [step // unit for step in steps], unit / _STEPS_PER_UNIT


def sum_with_ties(changes: NDArray[Any]) -> float:
    """The sum, raised by enough that the same sum in another order is not above it through rounding."""
    return float(changes.sum() + 1e-13 * abs(changes).sum())


def sampled_chance(is_as_bad: Callable[[NDArray[Any]], NDArray[Any]], examples: int, alpha: float) -> float:
    """Estimate a p-value from seeded random signs, drawing until it is clear on which side of `alpha` it lies.

    Args:
        is_as_bad: Given a row of signs (1 or -1) for each draw, says which rows look at least as bad as the real data.
        examples: The length of a row.
        alpha: The level that the p-value will be held against.
    """
    import numpy as np

    rng = np.random.default_rng(0)
    at_once = max(1, min(_FEWEST_DRAWS, _MOST_SIGNS_AT_ONCE // examples))
    hits = draws = 0
    while draws < _FEWEST_DRAWS or not _is_settled(hits, hits_at_alpha=alpha * draws):
        hits += int(is_as_bad(_signs(rng, at_once, examples)).sum())
        draws += at_once
    return (hits + 1) / (draws + 1)  # the real signs count as one draw, so the p-value is never 0


def _is_settled(hits: int, hits_at_alpha: float) -> bool:
    """Whether the hits are four standard errors from those of a p-value of alpha, or precise enough in any case."""
    return abs(hits - hits_at_alpha) > 4 * math.sqrt(hits_at_alpha + 1) or hits_at_alpha >= _ENOUGH_HITS


def _signs(rng: Generator, draws: int, examples: int) -> NDArray[Any]:
    return 1.0 - 2.0 * rng.integers(0, 2, (draws, examples), dtype=bool)
