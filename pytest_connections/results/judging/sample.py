"""Draws the answers to review, and finds out whether the reviews at hand are a random sample of a run's answers.

Examples have one fixed random order, and a sample of 50 is the first 50 of them that a run has scored. So a later run,
another model or a shard draws the same examples, and only an answer that has changed needs another review.

Which examples belong to the sample never depends on this run's answers. If it did, then after a change of prompt the
sample would be the answers that stayed the same, and those are usually the easy ones.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.judging.schema import Review, Reviews
from pytest_connections.results.judging.texts import answer_fingerprint
from pytest_connections.results.run import Case

DEFAULT_SAMPLE = 50
FEWEST_REVIEWS = 10
MAX_SHARE_SKIPPED = 0.2  # the share of a sample that may be left blank, at the price of a wider interval

# This is --eval-limit's default seed too, so the reviews of a short run are the start of the full run's sample.
_SEED = 0


@dataclass(frozen=True)
class ReviewableAnswer:
    """A scored case, with the row of the reviews file that is about its answer, if there is one."""

    case: Case
    review: Review | None

    @property
    def is_miss(self) -> bool:
        """Whether the model gave no answer. That fails without a review."""
        return self.case.detail["prediction"] is None

    @property
    def passed(self) -> bool | None:
        """People's verdict, or None if they have given none."""
        if self.is_miss:
            return False
        return self.review.passed if self.review else None


@dataclass(frozen=True)
class ReviewSample:
    """A random sample of a run's answers.

    Attributes:
        size: The size that was asked for.
        drawn: Its answers, in random order. There are fewer than `size` if the run has fewer.
        reached: The start of `drawn`, up to the last example that has a verdict. So a reviewer who stops halfway has
            still reviewed a random sample, only a smaller one.
        unasked: How many of `reached` were never put to a reviewer, or have changed since their example was reviewed.
    """

    size: int
    drawn: list[ReviewableAnswer]
    reached: list[ReviewableAnswer]
    unasked: int

    @cached_property
    def reviews(self) -> int:
        """How many of its answers a person has passed or failed."""
        return sum(answer.passed is not None and not answer.is_miss for answer in self.reached)

    @property
    def needed(self) -> int:
        """How many of its answers have no verdict yet."""
        return sum(answer.passed is None for answer in self.drawn)

    @property
    def skipped(self) -> int:
        """How many answers reviewers have passed over."""
        return sum(answer.passed is None for answer in self.reached)

    @property
    def is_usable(self) -> bool:
        """Whether it gives a corrected rate: there are enough reviews, and every answer was put to a reviewer."""
        return (
            not self.unasked
            and self.reviews >= FEWEST_REVIEWS
            and self.skipped <= MAX_SHARE_SKIPPED * len(self.reached)
        )


def can_be_reviewed(cases: Iterable[Case]) -> bool:
    """Whether the run file holds the cases' inputs and answers. A baseline does not, and a `Kind` may not."""
    return all({"inputs", "prediction"} <= case.detail.keys() for case in cases if case.error is None)


def prediction_of(case: Case) -> Any:
    """What a reviewer reads as a case's answer. For a conversation that is all of it, and not just the last reply."""
    prediction = case.detail["prediction"]
    if case.dialogue and isinstance(prediction, dict):
        return prediction | {"dialogue": [turn.model_dump() for turn in case.dialogue]}
    return prediction


def with_reviews(cases: Iterable[Case], rows: Iterable[Review]) -> list[ReviewableAnswer]:
    """Each scored case with its review, in the examples' random order, and by repeat within an example."""
    # An answer may have a blank row and, further down or up, one with a verdict. The verdict is sorted last, to win.
    by_answer = {(row.key, row.answer_id): row for row in sorted(rows, key=lambda row: row.passed is not None)}
    scored = sorted((c for c in cases if c.error is None), key=lambda case: (fingerprint(_SEED, case.key), case.repeat))
    return [
        ReviewableAnswer(case, by_answer.get((case.key, answer_fingerprint(prediction_of(case))))) for case in scored
    ]


def draw(answers: Sequence[ReviewableAnswer], size: int, reviews: Reviews) -> ReviewSample:
    """The sample of this size. It has each example's first answer, since repeats are no new evidence.

    The examples that the judge was compiled on are then left out, whatever their answers are now.

    Args:
        answers: An arm's answers, from `with_reviews`.
        size: How many examples to draw.
        reviews: The task's reviews.
    """
    first_answers: dict[str, ReviewableAnswer] = {}
    for answer in answers:
        first_answers.setdefault(answer.case.key, answer)
    trained_on = set(reviews.trained_on)
    drawn = [answer for answer in list(first_answers.values())[:size] if answer.case.key not in trained_on]

    # A verdict on any answer to an example shows that reviewers came as far as that example.
    ever_reviewed = {row.key for row in reviews.rows if row.passed is not None}
    end = max((number for number, each in enumerate(drawn, start=1) if each.case.key in ever_reviewed), default=0)
    while end < len(drawn) and drawn[end].is_miss:
        end += 1
    undecided = [each for each in drawn[:end] if each.passed is None]
    unasked = sum(each.review is None or each.case.key in ever_reviewed for each in undecided)
    return ReviewSample(size, drawn, drawn[:end], unasked)


def best_sample(answers: Sequence[ReviewableAnswer], reviews: Reviews) -> ReviewSample:
    """Of the samples that were ever drawn for the file, the largest usable one, or else the nearest to being done."""
    sizes = sorted({row.sample for row in reviews.rows}) or [DEFAULT_SAMPLE]
    samples = [draw(answers, size, reviews) for size in sizes]
    if usable := [sample for sample in samples if sample.is_usable]:
        return usable[-1]
    large_enough = [sample for sample in samples if sample.reviews + sample.needed >= FEWEST_REVIEWS]
    return large_enough[0] if large_enough else draw(answers, sizes[-1] + DEFAULT_SAMPLE, reviews)
