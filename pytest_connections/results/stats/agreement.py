"""How far a judge agrees with people, and the rate that people would give if they reviewed every answer.

The corrected rate is prediction-powered inference with a tuned weight (PPI++, Angelopoulos et al. 2023). It starts from
the share of a random sample that people passed. The judge has scored the sample and everything else, so it shows
whether the sample was lucky or unlucky, and the rate is moved by that much, times a weight. The weight is near 1 for a
judge that follows people, and 0 for one that does not.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from pytest_connections.results.stats.fixed import Z_95

if TYPE_CHECKING:  # NumPy is slow to import, and most runs have no reviews
    from numpy.typing import ArrayLike, NDArray

# Variances are taken as if each of the four pairs of verdicts had been seen this many times more. Otherwise a sample in
# which the judge happened to make no mistake would be taken for proof that it makes none.
_PADDING = 0.5


@dataclass(frozen=True)
class Agreement:
    """Counts of answers by the judge's verdict and a person's.

    Attributes:
        both_pass: The judge and the person passed it.
        both_fail: Both failed it.
        false_passes: The judge passed it, and the person failed it.
        false_fails: The judge failed it, and the person passed it.
    """

    both_pass: int
    both_fail: int
    false_passes: int
    false_fails: int

    @classmethod
    def of(cls, verdicts: Iterable[tuple[bool, bool]]) -> Self:
        """Counts pairs of the judge's verdict and the person's, in that order."""
        count = list(verdicts).count
        return cls(count((True, True)), count((False, False)), count((True, False)), count((False, True)))

    @property
    def agreed(self) -> int:
        """How many answers got the same verdict from both."""
        return self.both_pass + self.both_fail

    @property
    def people_passed(self) -> int:
        """How many answers people passed. The rate of false fails is out of these."""
        return self.both_pass + self.false_fails

    @property
    def people_failed(self) -> int:
        """How many answers people failed. The rate of false passes is out of these."""
        return self.both_fail + self.false_passes

    @property
    def total(self) -> int:
        """How many answers were counted."""
        return self.people_passed + self.people_failed

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa: 1 for full agreement, and 0 for that of chance. None if every verdict is the same."""
        judge_passed = self.both_pass + self.false_passes
        by_chance = judge_passed * self.people_passed + (self.total - judge_passed) * self.people_failed
        if by_chance == self.total**2:
            return None
        return (self.agreed * self.total - by_chance) / (self.total**2 - by_chance)


class CorrectedRate(NamedTuple):
    """A rate and its 95% interval. Each has one value for each sample that was given."""

    rate: NDArray[Any]
    low: NDArray[Any]
    high: NDArray[Any]


def corrected_rate(people: ArrayLike, judge: ArrayLike, judge_mean: ArrayLike, examples: int) -> CorrectedRate:
    """Estimates the share of answers that people would pass.

    Like every other interval in a report, this one takes the run's examples for a sample of all that might be asked.
    It is Agresti and Coull's, for the number of reviews that would be as precise without a judge. Wilson's interval
    covered as little as 89% in simulation, at rates near 0 and 1.

    Args:
        people: People's verdicts, 1 or 0, on a random sample of the examples. Several samples may be given as rows.
        judge: The judge's scores for the same answers, from 0 to 1.
        judge_mean: The judge's mean score over all the examples, including those of the sample.
        examples: How many examples that mean is over.
    """
    import numpy as np

    verdicts, scores = np.asarray(people, dtype=float), np.asarray(judge, dtype=float)
    reviews = verdicts.shape[-1]
    padded = reviews + 4 * _PADDING
    verdict_mean = (verdicts.sum(-1) + 2 * _PADDING) / padded
    score_mean = (scores.sum(-1) + 2 * _PADDING) / padded
    verdict_variance = verdict_mean * (1 - verdict_mean)
    score_variance = ((scores**2).sum(-1) + 2 * _PADDING) / padded - score_mean**2
    covariance = ((verdicts * scores).sum(-1) + _PADDING) / padded - verdict_mean * score_mean

    weight = np.clip(covariance / score_variance, 0, 1)
    rate = np.clip(verdicts.mean(-1) + weight * (judge_mean - scores.mean(-1)), 0, 1)

    # The share of the variance that the judge explains is averaged over all the examples, and the rest over the sample.
    explained = (2 * weight * covariance - weight**2 * score_variance) / verdict_variance
    trials = 1 / (explained / examples + (1 - explained) / reviews)
    centre = (rate * trials + Z_95**2 / 2) / (trials + Z_95**2)
    half = Z_95 * np.sqrt(centre * (1 - centre) / (trials + Z_95**2))
    return CorrectedRate(rate, np.clip(centre - half, 0, rate), np.clip(centre + half, rate, 1))
