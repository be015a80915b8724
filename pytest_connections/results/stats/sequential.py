"""Intervals and paired tests that hold however often they are looked at, for values from 0 to 1.

The paired ones bet a share of a stake on each example's change. If nothing has changed the game is fair, so by Ville's
inequality the chance that the stake ever grows to 1/alpha is at most alpha.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

from pytest_connections.results.stats.fixed import ALPHA, Interval
from pytest_connections.results.stats.permutation import as_whole_steps, sampled_chance, sum_with_ties

# The stake is split equally among four bettors, and each bets one of these shares of its money on every example.
# Large bets find a large drop soonest, and small ones suit a noisy model.
BETS = (0.25, 0.5, 0.7, 0.85)
# A change of d multiplies a bettor's money by exp(-tilt * d) / cosh(tilt * d), which for d = -1 is 1 + bet.
_TILTS = [math.atanh(bet) for bet in BETS]


def interval(rates: Sequence[float], alpha: float = ALPHA) -> Interval:
    """An interval of the mean rate: Robbins' beta-binomial confidence sequence."""
    n = len(rates)
    successes = min(max(math.fsum(rates), 0.0), n)  # rounding can leave a score just outside 0 to 1
    failures = n - successes
    floor = math.lgamma(successes + 1) + math.lgamma(failures + 1) - math.lgamma(n + 2) + math.log(alpha)

    def is_plausible(rate: float) -> bool:
        rate = min(max(rate, 1e-15), 1 - 1e-15)
        return successes * math.log(rate) + failures * math.log1p(-rate) > floor

    return _last_plausible(is_plausible, successes / n, 0.0), _last_plausible(is_plausible, successes / n, 1.0)


def paired_interval(differences: Sequence[float], alpha: float) -> Interval:
    """A confidence sequence for the mean difference. The chance that an end is ever wrong is at most alpha."""
    return -_upper_end([-difference for difference in differences], alpha), _upper_end(differences, alpha)


def _upper_end(differences: Sequence[float], alpha: float) -> float:
    counts = Counter(min(difference, 1.0) for difference in differences).items()

    def is_plausible(mean: float) -> bool:
        stakes = [sum(n * math.log1p(bet * (mean - value) / (1 - mean)) for value, n in counts) for bet in BETS]
        return _log_mean(stakes) < -math.log(alpha)

    mean = fmean(differences)
    return 1.0 if mean > 1 - 1e-3 else _last_plausible(is_plausible, mean, 1.0)


def p_of_drop_so_far(differences: Sequence[float]) -> float:
    """The sign-flip test of `permutation.p_of_drop`, in a form that may be looked at after every example."""
    sizes = Counter(map(abs, differences)).items()
    fees = [sum(n * _fee(tilt, size) for size, n in sizes) for tilt in _TILTS]
    return math.exp(-max(0.0, _log_stake(math.fsum(differences), fees)))


def p_of_drop_after_looks(differences: Sequence[float], look_alpha: float, alpha: float) -> float:
    """The p-value of a whole run that would have stopped had `p_of_drop_so_far` fallen to `look_alpha`.

    It is the chance that random signs either stop the run or end as low as this. So the early looks and the last
    one share `alpha`, and the last is charged only for the false alarms that it would not have raised itself.
    """
    if whole := as_whole_steps(differences):
        return _summed_after_looks(*whole, look_alpha)
    return _sampled_after_looks(differences, look_alpha, alpha)


def _summed_after_looks(steps: list[int], unit: float, look_alpha: float) -> float:
    import numpy as np  # slow to import, and most runs compare nothing

    def goes_on(total_steps: int, fees: Sequence[float]) -> bool:
        return _log_stake(total_steps * unit, fees) < -math.log(look_alpha)

    # chances[k]: how likely random signs are to make the gains add up to k steps, without a stop.
    chances = np.zeros(sum(map(abs, steps)) + 1)
    chances[0] = 1.0
    stopped, reach, fees = 0.0, 0, [0.0] * len(BETS)
    for size in map(abs, steps):
        chances[size:] += chances[:-size].copy()
        chances /= 2
        reach += size
        fees = [fee + _fee(tilt, size * unit) for fee, tilt in zip(fees, _TILTS, strict=True)]
        totals = range(-reach, reach + 1, 2)  # the sum of the changes, for each k
        stopping = bisect_left(totals, True, key=partial(goes_on, fees=fees))
        stopped += chances[:stopping].sum()
        chances[:stopping] = 0
    gains = sum(step for step in steps if step > 0)
    return min(1.0, float(stopped + chances[: gains + 1].sum()))


def _sampled_after_looks(differences: Sequence[float], look_alpha: float, alpha: float) -> float:
    import numpy as np

    changes = np.array([difference for difference in differences if difference])
    fees = np.log(np.cosh(np.outer(_TILTS, changes))).cumsum(axis=1)
    as_low = sum_with_ties(changes)

    def stops_or_ends_as_low(signs: Any) -> Any:
        totals = (signs * changes).cumsum(axis=1)
        logs = [np.minimum(-tilt * totals - fee, 100) for tilt, fee in zip(_TILTS, fees, strict=True)]  # no overflow
        stakes = sum(map(np.exp, logs)) / len(BETS)
        return np.any(stakes >= 1 / look_alpha, axis=1) | (totals[:, -1] <= as_low)

    return sampled_chance(stops_or_ends_as_low, len(changes), alpha)


def _fee(tilt: float, size: float) -> float:
    """The logarithm of the divisor that makes a bet on the sign of a change fair."""
    return math.log(math.cosh(tilt * size))


def _log_stake(total: float, fees: Sequence[float]) -> float:
    """The logarithm of the stake after changes that add up to `total`."""
    return _log_mean([-tilt * total - fee for tilt, fee in zip(_TILTS, fees, strict=True)])


def _log_mean(logs: Sequence[float]) -> float:
    """The logarithm of the mean of some numbers, from their logarithms."""
    largest = max(logs)
    return largest + math.log(fmean(math.exp(each - largest) for each in logs))


def _last_plausible(is_plausible: Callable[[float], bool], inside: float, outside: float) -> float:
    """Where the plausible values end, between one that is plausible and one that may not be, by bisection."""
    for _ in range(40):
        middle = (inside + outside) / 2
        if is_plausible(middle):
            inside = middle
        else:
            outside = middle
    return outside
