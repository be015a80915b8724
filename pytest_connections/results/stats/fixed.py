"""Intervals for a sample whose size was fixed beforehand.

Each takes one value per example, so repeats never count as new evidence.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, pvariance

ALPHA = 0.05
POWER = 0.8
Z_95 = NormalDist().inv_cdf(1 - ALPHA / 2)

Interval = tuple[float, float]


def wilson(rates: Sequence[float]) -> Interval:
    """The 95% Wilson score interval. For rates between 0 and 1, such as means of repeats, it errs wide."""
    return _wilson(fmean(rates), len(rates))


def graded_interval(values: Sequence[float], low: float = 0.0, high: float = 1.0) -> Interval:
    """The 95% interval of the mean of scores that lie anywhere from `low` to `high`.

    Wilson's interval assumes that every value is at one end or the other. Graded scores vary less, so each counts
    as several trials: with a quarter of the variance, as four. Their variance is taken with one value added at each
    end, so that a few scores that happen to agree are not taken for certainty.
    """
    rates = [min(1.0, max(0.0, (value - low) / (high - low))) for value in values]
    padded = [*rates, 0.0, 1.0]
    trials_per_value = fmean(padded) * (1 - fmean(padded)) / pvariance(padded)
    start, end = _wilson(fmean(rates), len(rates) * trials_per_value)
    return low + start * (high - low), low + end * (high - low)


def _wilson(mean: float, n: float) -> Interval:
    pull = Z_95**2 / n
    centre = (mean + pull / 2) / (1 + pull)
    half = Z_95 * math.sqrt(mean * (1 - mean) / n + pull / (4 * n)) / (1 + pull)
    return max(0.0, centre - half), min(1.0, centre + half)


def paired_interval(differences: Sequence[float]) -> Interval:
    """The 95% interval of a mean paired difference, by Bonett and Price's adjusted Wald method.

    It adds one gain and one loss, so that a few examples that all agree do not give a width of zero.
    """
    padded = [*differences, 1.0, -1.0]
    mean, half = fmean(padded), Z_95 * math.sqrt(pvariance(padded) / len(padded))
    return max(-1.0, mean - half), min(1.0, mean + half)


def paired_graded_interval(differences: Sequence[float]) -> Interval:
    """`paired_interval` for a count or a graded score: the added gain and loss are the largest change seen."""
    largest = max(map(abs, differences))
    if not largest:
        return 0.0, 0.0
    mean = fmean(differences)
    low, high = paired_interval([difference / largest for difference in differences])
    return min(mean, low * largest), max(mean, high * largest)


def detectable_drop(differences: Sequence[float], alpha: float, margin: float = 0.0) -> float | None:
    """The drop that would be significant, and measure over the margin, at least 4 times in 5.

    A normal approximation that errs large: the variance is that seen here, plus the drop itself, since
    each example that breaks is one more disagreement. None means that no drop could be caught.
    """
    n, noise = len(differences), pvariance(differences)
    z_alpha, z_power = NormalDist().inv_cdf(1 - alpha), NormalDist().inv_cdf(POWER)

    def clearing(bar: float, z: float) -> float:
        """Solves drop = bar + z * sqrt((noise + drop) / n)."""
        half = z**2 / n / 2
        return bar + half + math.sqrt(half**2 + 2 * half * (noise + bar))

    drop = max(clearing(0, z_alpha + z_power), clearing(margin, z_power))
    return drop if drop <= 1 else None
