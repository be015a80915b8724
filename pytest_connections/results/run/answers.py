"""Stored answers, and the records of scoring them again with today's metric."""

from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from pytest_connections._util.hashing import fingerprint

Answer = dict[str, Any]
"""All that the metric was given besides the example, as JSON data from which it can be rebuilt.

runtime/answers.py writes and reads the prediction, which is absent if the model gave no answer. For a metric that
takes a transcript, that is under `transcript`.
"""

TYPE_TAG = "$"
"""In an answer, the key that names the type of a value which JSON has no form for."""


def answer_id(answer: Answer | None) -> str:
    """A short name for an answer, or "" for one that could not be stored."""
    return "" if answer is None else fingerprint(answer)


UNSCORED_MISS = answer_id({})
"""The `answer_id` of a miss on which the metric was not called, as it takes no transcript."""


def is_miss(answer: Answer) -> bool:
    """Whether it records that the model gave no answer."""
    return answer.keys() <= {"transcript"}


def without_type_tags(value: Any) -> Any:
    """A stored value as a report shows it."""
    if isinstance(value, list):
        return [without_type_tags(item) for item in value]
    if not isinstance(value, dict):
        return value
    if TYPE_TAG in value:
        return without_type_tags(value.get("value"))
    return {name: without_type_tags(item) for name, item in value.items()}


class Rescored(BaseModel, frozen=True):
    """What today's metric gave a baseline's answer. `predicted` is the answer's class, if the task is a classifier."""

    scores: dict[str, float]
    ratios: dict[str, tuple[float, float]] = {}
    predicted: str | tuple[str, ...] | None = None


class WhyStored(StrEnum):
    """Why a baseline's stored scores were compared, instead of today's metric's scores for its answers."""

    NO_ANSWER = "no answer"  # the baseline does not hold the answer
    NOT_SCORED = "not scored"  # it could not be rebuilt, the metric raised on it, or the run did not know this baseline
    READS_STATE = "reads state"  # one answer got different scores before and after the program ran
    UNCONFIRMED = "unconfirmed"  # the metric lowered the baseline, and nothing shows that it reads only the answer


class Rescoring(BaseModel, frozen=True):
    """How the baseline's side of a comparison was scored.

    Attributes:
        stored: How many cases were compared by their stored scores, for each reason.
        moved: The baseline's headline score as it was stored and as it is now, if the two differ.
        rose: How many answers score higher than they did, although neither they nor their labels have changed.
        fell: How many such answers score lower.
    """

    stored: dict[WhyStored, int] = {}
    moved: tuple[float, float] | None = None
    rose: int = 0
    fell: int = 0
