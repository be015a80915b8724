"""Paired tests that hold however often they are looked at. Each difference is from -1 to 1.

They bet a share of a stake on each example's change. If nothing has changed the game is fair, so by Ville's
inequality the stake ever grows to 1/alpha with a chance of at most alpha.
"""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import partial
from statistics import fmean

from pytest_connections.results.stats.fixed import GRID, Interval, farthest

# The stake is divided among these shares. Large ones find a large drop soonest, and small ones suit a noisy model.
BETS = (0.25, 0.5, 0.7, 0.85)
_TILTS = [math.atanh(bet) / GRID for bet in BETS]


def paired_interval(differences: Sequence[float], alpha: float) -> Interval:
    """A confidence sequence for the mean difference. Each end is ever wrong with a chance of at most alpha."""
    return -_upper_end([-difference for difference in differences], alpha), _upper_end(differences, alpha)


def _upper_end(differences: Sequence[float], alpha: float) -> float:
    counts = Counter(differences).items()

    def is_plausible(mean: float) -> bool:
        stakes = [sum(n * math.log1p(bet * (mean - value) / (1 - mean)) for value, n in counts) for bet in BETS]
        return _log_mean(stakes) < -math.log(alpha)

    mean = fmean(differences)
    return 1.0 if mean > 1 - 1e-3 else farthest(is_plausible, mean, 1.0)


def p_of_drop_so_far(differences: Sequence[float]) -> float:
    """The sign-flip test of `stats.p_of_drop`, in a form that may be looked at after every example."""
    steps = _steps(differences)
    sizes = Counter(map(abs, steps)).items()
    fees = [sum(n * _fee(tilt, size) for size, n in sizes) for tilt in _TILTS]
    return math.exp(-max(0.0, _log_stake(sum(steps), fees)))


def p_of_drop_after_looks(differences: Sequence[float], look_alpha: float) -> float:
    """The exact p-value of a run that would have stopped once `p_of_drop_so_far` fell to `look_alpha`.

    It is the chance that random signs either stop the run or end as low as this. So the early looks and the last
    one share one alpha, and the last is charged only for the false alarms that it would not have raised itself.
    """
    import numpy as np  # slow to import, and most runs compare nothing

    steps = _steps(differences)
    if not steps:
        return 1.0
    unit = math.gcd(*steps)
    # chances[k]: how likely random signs are to make the gains add up to k units, without a stop.
    chances = np.zeros(sum(map(abs, steps)) // unit + 1)
    chances[0] = 1.0
    stopped, total, fees = 0.0, 0, [0.0] * len(BETS)
    for size in map(abs, steps):
        chances[size // unit :] += chances[: -size // unit].copy()
        chances /= 2
        total += size
        fees = [fee + _fee(tilt, size) for fee, tilt in zip(fees, _TILTS, strict=True)]
        sums = range(-total, total + 1, 2 * unit)
        stopping = bisect_left(sums, True, key=partial(_goes_on, fees=fees, alpha=look_alpha))
        stopped += chances[:stopping].sum()
        chances[:stopping] = 0
    gains = sum(step for step in steps if step > 0) // unit
    return min(1.0, float(stopped + chances[: gains + 1].sum()))


def _steps(differences: Sequence[float]) -> list[int]:
    return [step for difference in differences if (step := round(difference * GRID))]


def _fee(tilt: float, size: int) -> float:
    """What makes a bet on the sign of a step fair."""
    return math.log(math.cosh(tilt * size))


def _log_stake(total: int, fees: Sequence[float]) -> float:
    return _log_mean([-tilt * total - fee for tilt, fee in zip(_TILTS, fees, strict=True)])


def _goes_on(total: int, fees: Sequence[float], alpha: float) -> bool:
    return _log_stake(total, fees) < -math.log(alpha)


def _log_mean(logs: Sequence[float]) -> float:
    largest = max(logs)
    return largest + math.log(fmean(math.exp(each - largest) for each in logs))
