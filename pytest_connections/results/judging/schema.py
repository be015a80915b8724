"""What a run file holds about people's reviews and a judge's preferences."""

from pydantic import BaseModel

CORRECTED = "corrected"
"""The name by which a gate refers to the corrected rate."""

PREFERENCE_PREDICTOR = "Prefer"
"""The predictor under whose name a transcript lists the calls that compare two answers."""


class Review(BaseModel, frozen=True):
    """A row of a reviews file: one answer to one example, and what a person said of it.

    Attributes:
        key: The fingerprint of the example's inputs.
        answer_id: The fingerprint of the answer's text.
        sample: The size of the random sample in which the answer was drawn.
        passed: The person's verdict, or None if the row is blank.
        note: The person's remark.
    """

    key: str
    answer_id: str
    sample: int
    passed: bool | None = None
    note: str = ""


class Reviews(BaseModel, frozen=True):
    """A task's reviews file, as it was when it was read.

    Attributes:
        path: Where the file is, from the project's root. It may not exist yet.
        rows: Its rows.
        criteria: What a `Judge` is asked, so that a reviewer can be asked the same.
        trained_on: The keys of the examples on whose reviews the judge was compiled.
    """

    path: str
    rows: list[Review] = []
    criteria: list[str] = []
    trained_on: list[str] = []

    @property
    def has_verdicts(self) -> bool:
        """Whether any row has been filled in."""
        return any(row.passed is not None for row in self.rows)


class Corrected(BaseModel, frozen=True):
    """The share of an arm's answers that people would pass, estimated from their reviews and the metric's scores.

    Attributes:
        task: The arm's task.
        model: The arm's model.
        program: The arm's program, "baseline" or "compiled".
        rate: The estimate.
        low: The lower end of its 95% interval.
        high: The upper end.
        reviews: How many reviews it rests on.
    """

    task: str
    model: str
    program: str
    rate: float
    low: float
    high: float
    reviews: int


class Preference(BaseModel, frozen=True):
    """A judge's choice between a case's answer and a baseline's answer to the same example.

    Attributes:
        outcome: 1 if the case's answer won in both orders, -1 if it lost in both, and otherwise 0.
        reason: The judge's reason, from the order in which the baseline's answer was the first.
        is_changed: Whether the answers differ. If they do not, the judge was not asked.
    """

    outcome: int
    reason: str = ""
    is_changed: bool = True


class PreferenceTally(BaseModel, frozen=True):
    """How an arm's answers fared against a baseline's, in the judge's opinion. The counts are of cases.

    Attributes:
        wins: How many were preferred in both orders.
        ties: How many differ from the baseline's, and neither won nor lost.
        losses: How many lost in both orders.
        unchanged: How many are the same as the baseline's.
        unjudged: How many could not be compared, because the run did not have the baseline's answer.
        reasons: The judge's reason for each example that lost, by its id.
    """

    wins: int
    ties: int
    losses: int
    unchanged: int
    unjudged: int
    reasons: dict[str, str] = {}
