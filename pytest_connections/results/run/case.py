"""A case: one play of one example, before and after it is played."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple, Self, TypeVar

from pydantic import BaseModel, NonNegativeInt, model_validator

from pytest_connections.results.judging.schema import Preference
from pytest_connections.results.run.answers import Answer, Rescored
from pytest_connections.results.run.calls import Call
from pytest_connections.results.run.transcript import DialogueTurn, ToolCall
from pytest_connections.results.run.view import View

Labels = str | tuple[str, ...]
"""A classifier's class, or in a multi-label task its classes, in alphabetical order."""


class Program(StrEnum):
    """Which form of a task's program was played: the one in its source code, or the one that an optimizer compiled."""

    BASELINE = "baseline"
    COMPILED = "compiled"


class ArmId(NamedTuple):
    """What tells an arm from the others of its run."""

    task: str
    model: str
    program: Program


class Usage(BaseModel, frozen=True):
    """What was paid for. A figure that the provider did not give is None, and so is any sum that needs it.

    Attributes:
        calls: The model calls that were sent.
        replayed: The calls that were answered from stored replies, at no cost.
        prompt_tokens: The tokens sent.
        completion_tokens: The tokens received.
        reasoning_tokens: The part of those received that was reasoning.
        cached_tokens: The part of those sent that the provider had cached.
        cost: In dollars.
        possibly_billed: An estimate of the dollars, beyond `cost`, for calls that timed out or broke off, and for
            batches that were not collected.
    """

    calls: int = 0
    replayed: int = 0
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0
    possibly_billed: float | None = 0.0

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> Self:
        """The sum of several."""
        rows = [vars(usage) for usage in usages]
        return cls(**{name: known_sum(row[name] for row in rows) for name in cls.model_fields})


def known_sum(values: Iterable[Any]) -> Any:
    """The sum, or None if any of the values is None."""
    figures = list(values)
    return None if None in figures else sum(figures)


class Case(BaseModel):
    """One play of one example, by one model and program.

    Attributes:
        task: The task's name.
        model: The model under test.
        program: The source program or the compiled one.
        id: The example's name in reports.
        repeat: Which play of the example this is, from 0.
        success: None for a case with an `error`, and for a graded one, whose task has no pass mark.
        error: Why it has no score, such as a provider's failure. A model's own failure is a score and not an error.
        key: A fingerprint of the example's inputs, by which other runs know it.
        labels_id: A fingerprint of the example's labels.
        required: Whether the task requires this example to succeed. Rates leave such cases out.
        expected: A classifier's true class or classes.
        predicted: The class or classes in its answer.
        scores: The metric's numbers. A scored case always has `score`.
        ratios: The numerator and denominator of each `Ratio` that the metric gave.
        texts: The metric's other fields, such as a judge's reasoning.
        slices: The example's values for each name that the task slices by.
        misses: How often the model gave no usable reply, by cause.
        usage: What this run paid for.
        cost: What the program's replies cost when they were bought. Reusing a reply does not change it.
        metric_cost: The same for a judge's replies.
        user_cost: The same for a simulated user's replies.
        seconds: How long the program's replies took when they were bought.
        started: When play began, in seconds since 1970.
        detail: The inputs, labels, prediction and feedback, for people to read.
        view: A picture of the case, if its task's kind draws one.
        calls: The transcript of its model calls.
        tool_calls: The program's tool calls, in order.
        dialogue: What was said, if the program is a conversation.
        answer: The prediction in a form that can be scored again, if it has such a form.
        answer_id: A fingerprint of that answer.
        rescored: Today's scores for the baselines' answers to this example, by their `answer_id`.
        controls: The scores that some of those answers got before the program ran, which show whether the metric
            reads more than the answer. Empty scores mean that the metric raised.
        preferences: The judge's choice between this answer and each baseline's, if the task has `prefer`.
    """

    task: str
    model: str
    program: Program
    id: str
    repeat: NonNegativeInt
    success: bool | None
    error: str | None
    key: str
    labels_id: str = ""
    required: bool = False
    expected: Labels | None = None
    predicted: Labels | None = None
    scores: dict[str, float] = {}
    ratios: dict[str, tuple[float, float]] = {}
    texts: dict[str, str] = {}
    slices: dict[str, list[str]] = {}
    misses: dict[str, int] = {}
    usage: Usage = Usage()
    cost: float | None = None
    metric_cost: float | None = 0.0
    user_cost: float | None = 0.0
    seconds: float | None = None
    started: float | None = None
    detail: dict[str, Any] = {}
    view: View | None = None
    calls: list[Call] = []
    tool_calls: list[ToolCall] = []
    dialogue: list[DialogueTurn] = []
    answer: Answer | None = None
    answer_id: str = ""
    rescored: dict[str, Rescored] = {}
    controls: dict[str, dict[str, float]] = {}
    preferences: dict[str, Preference] = {}

    @model_validator(mode="after")
    def _scored_or_errored(self) -> Self:
        if self.error is not None and self.success is not None:
            raise ValueError("a case has either a success or an error")
        if self.is_graded and "score" not in self.scores:
            raise ValueError("a case has a success, a score or an error")
        if self.success is not None:
            self.scores["success"] = float(self.success)
            self.scores.setdefault("score", float(self.success))
        return self

    @property
    def is_graded(self) -> bool:
        """Whether it has a score, but neither succeeded nor failed."""
        return self.success is None and self.error is None

    @property
    def arm(self) -> ArmId:
        """The arm that played it."""
        return ArmId(self.task, self.model, self.program)

    @property
    def play(self) -> tuple[ArmId, str, int]:
        """What tells it from every other case of its run."""
        return self.arm, self.key, self.repeat


@dataclass(frozen=True)
class PlannedCase:
    """A case that is yet to be played.

    Its fields are those of `Case`, and `lacks`, which lists the scores that do not apply to its example.
    """

    task: str
    model: str
    program: Program
    id: str
    repeat: int
    key: str
    labels_id: str = ""
    required: bool = False
    expected: Labels | None = None
    slices: dict[str, list[str]] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()

    @property
    def arm(self) -> ArmId:
        """The arm that will play it."""
        return ArmId(self.task, self.model, self.program)

    @property
    def play(self) -> tuple[ArmId, str, int]:
        """What tells it from every other case of its run."""
        return self.arm, self.key, self.repeat

    def played(self, **outcome: Any) -> Case:
        """The played case, given its `success`, `scores` or `error`, and any other fields of `Case`."""
        known = {name: value for name, value in vars(self).items() if name != "lacks"}
        return Case.model_validate(known | {"success": None, "error": None} | outcome)


AnyCase = TypeVar("AnyCase", bound=Case | PlannedCase)


def is_rate(value: float) -> bool:
    """Whether a number is from 0 to 1, allowing for rounding, as in a cosine similarity of 1.0000001."""
    return -1e-6 <= value <= 1 + 1e-6


def headline_of(cases: Iterable[Case]) -> str:
    """The name of the score that sums these cases up: `score` if any of them is graded, otherwise `success`."""
    return "score" if any(case.is_graded for case in cases) else "success"
