"""What people's reviews say about an arm's metric: how far they agree with it, and what its rate should be."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_connections.results.judging.sample import (
    DEFAULT_SAMPLE,
    FEWEST_REVIEWS,
    ReviewableAnswer,
    ReviewSample,
    best_sample,
    can_be_reviewed,
    with_reviews,
)
from pytest_connections.results.judging.schema import Corrected
from pytest_connections.results.run import Arm, Case
from pytest_connections.results.stats.agreement import Agreement, corrected_rate
from pytest_connections.results.wording import counted


@dataclass(frozen=True)
class Accuracy:
    """How an arm's metric compares with people's reviews.

    Attributes:
        reviewed: Each distinct answer of the arm that has a verdict, leaving out those that the judge was compiled on.
        agreement: How often the metric and people agree on those. None if there are none, or the metric is graded.
        sample: The random sample that the correction uses, or is waiting for.
        corrected: The corrected rate, if there is one.
        obstacle: Why there is none, and what to do about it.
    """

    reviewed: list[ReviewableAnswer]
    agreement: Agreement | None = None
    sample: ReviewSample | None = None
    corrected: Corrected | None = None
    obstacle: str = ""

    @property
    def disagreements(self) -> list[ReviewableAnswer]:
        """The answers on which the metric and people differ."""
        return [each for each in self.reviewed if self.agreement and each.case.success != each.passed]


def review_command(size: int = DEFAULT_SAMPLE) -> str:
    """The command that reviews a sample of the last run."""
    return f"pytest-connections review --sample {size}"


def accuracy(arm: Arm, cases: Sequence[Case]) -> Accuracy:
    """Compares the metric's verdicts on an arm's cases with the people's reviews that the run file holds."""
    if arm.reviews is None:
        return Accuracy([], obstacle="the task names no reviews file")
    if not can_be_reviewed(cases):
        return Accuracy([], obstacle="the run file does not hold the cases' inputs and answers")

    answers, trained_on = with_reviews(cases, arm.reviews.rows), set(arm.reviews.trained_on)
    distinct: dict[tuple[str, str], ReviewableAnswer] = {}
    for answer in answers:
        if (review := answer.review) and review.passed is not None and review.key not in trained_on:
            distinct.setdefault((review.key, review.answer_id), answer)
    reviewed = list(distinct.values())
    agreement = None
    if reviewed and not arm.is_graded:
        agreement = Agreement.of((bool(each.case.success), bool(each.passed)) for each in reviewed)

    sample = best_sample(answers, arm.reviews)
    if obstacle := _obstacle(arm, sample):
        return Accuracy(reviewed, agreement, sample, obstacle=obstacle)
    population = [answer.case for answer in answers if answer.case.key not in trained_on]
    return Accuracy(reviewed, agreement, sample, _corrected(arm, population, sample))


def _obstacle(arm: Arm, sample: ReviewSample) -> str:
    if arm.bias:
        return f"the run {arm.bias}, which biases its rates"
    if sample.is_usable:
        return ""
    if not sample.needed:
        return f"it takes {FEWEST_REVIEWS} reviews, and the run has too few answers"
    needed = f"{counted(sample.needed, 'new review')} {'is' if sample.needed == 1 else 'are'} needed"
    why = "the reviews are no random sample of these answers, so " if sample.skipped else ""
    return f"{why}{needed}. Run: {review_command(sample.size)}"


def _corrected(arm: Arm, population: Sequence[Case], sample: ReviewSample) -> Corrected:
    """The rate that people would give, estimated from the reviewed sample and the metric's scores.

    A skipped answer may have been skipped for being hard, so the interval allows for either verdict on each.
    """
    values = [case.scores[arm.headline] for case in population]
    least, most = (min(values), max(values)) if arm.headline in arm.own_scale else (0.0, 1.0)

    def score_of(case: Case) -> float:
        return (case.scores[arm.headline] - least) / (most - least or 1)

    plays: dict[str, list[float]] = {}
    for case in population:
        plays.setdefault(case.key, []).append(score_of(case))
    mean = fmean(map(fmean, plays.values()))

    decided = [each for each in sample.reached if each.passed is not None]
    people, scores = [bool(each.passed) for each in decided], [score_of(each.case) for each in decided]
    rate = float(corrected_rate(people, scores, mean, len(plays)).rate)
    extremes = [[guess if each.passed is None else each.passed for each in sample.reached] for guess in (False, True)]
    bounds = corrected_rate(extremes, [score_of(each.case) for each in sample.reached], mean, len(plays))
    low, high = min(rate, float(bounds.low.min())), max(rate, float(bounds.high.max()))
    return Corrected(**arm.id._asdict(), rate=rate, low=low, high=high, reviews=sample.reviews)
