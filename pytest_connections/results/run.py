"""The run file: the one result, of which every gate and report is a function."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, NonNegativeInt, model_validator

from pytest_connections.results.answers import Answer, Rescored, Rescoring
from pytest_connections.results.calls import Call
from pytest_connections.results.forecast import JobEstimate
from pytest_connections.results.view import View

FORMAT = 3


class Verdict(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"

    @property
    def exit_status(self) -> int:
        return list(Verdict).index(self)


class Program(StrEnum):
    BASELINE = "baseline"
    COMPILED = "compiled"


class ArmId(NamedTuple):
    task: str
    model: str
    program: Program


class Usage(BaseModel, frozen=True):
    """What was paid for. A figure that the provider did not give is None, and so is any sum that needs it."""

    calls: int = 0
    replayed: int = 0
    prompt_tokens: int | None = 0
    completion_tokens: int | None = 0
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> Self:
        rows = [vars(usage) for usage in usages]
        return cls(**{name: known_sum(row[name] for row in rows) for name in cls.model_fields})


def known_sum(values: Iterable[Any]) -> Any:
    figures = list(values)
    return None if None in figures else sum(figures)


class Case(BaseModel):
    """One play of one example.

    `success` is None for a case that has an `error`, and for a graded one: its metric gave a score, and the task has
    no pass mark. `scores` holds the metric's numbers, and `texts` its other fields, such as a judge's reasoning.

    `usage` is what this run paid for. `cost` and `seconds` are what the program's replies cost and took when they
    were bought, so reusing a reply changes neither. `metric_cost` is the same for a judge's replies.
    """

    task: str
    model: str
    program: Program
    id: str
    repeat: NonNegativeInt
    success: bool | None
    error: str | None
    key: str
    labels_id: str = ""  # names the example's labels, as `key` names its inputs
    expected: str | None = None  # a classifier's true class
    predicted: str | None = None
    scores: dict[str, float] = {}
    texts: dict[str, str] = {}
    slices: dict[str, list[str]] = {}
    misses: dict[str, int] = {}
    usage: Usage = Usage()
    cost: float | None = None
    metric_cost: float | None = 0.0
    seconds: float | None = None
    started: float | None = None
    detail: dict[str, Any] = {}
    view: View | None = None
    calls: list[Call] = []
    answer: Answer | None = None  # the prediction in a form that can be scored again, if it has such a form
    answer_id: str = ""  # names that answer
    rescored: dict[str, Rescored] = {}  # today's scores for the baselines' answers to this example, by `answer_id`
    controls: dict[str, dict[str, float]] = {}  # the same before the program ran. Empty scores: the metric raised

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
        return ArmId(self.task, self.model, self.program)

    @property
    def play(self) -> tuple[ArmId, str, int]:
        return self.arm, self.key, self.repeat


@dataclass(frozen=True)
class PlannedCase:
    """A case that is yet to be played. `lacks` lists the scores that its example cannot have."""

    task: str
    model: str
    program: Program
    id: str
    repeat: int
    key: str
    labels_id: str = ""
    expected: str | None = None
    slices: dict[str, list[str]] = field(default_factory=dict)
    lacks: tuple[str, ...] = ()

    @property
    def arm(self) -> ArmId:
        return ArmId(self.task, self.model, self.program)

    @property
    def play(self) -> tuple[ArmId, str, int]:
        return self.arm, self.key, self.repeat

    def played(self, **outcome: Any) -> Case:
        """The result, from `success` or `error` and any other fields of `Case`."""
        known = {name: value for name, value in vars(self).items() if name != "lacks"}
        return Case.model_validate(known | {"success": None, "error": None} | outcome)


AnyCase = TypeVar("AnyCase", bound=Case | PlannedCase)


def is_rate(value: float) -> bool:
    """Whether a number is from 0 to 1, allowing for rounding, as in a cosine similarity of 1.0000001."""
    return -1e-6 <= value <= 1 + 1e-6


def headline_of(cases: Iterable[Case]) -> str:
    """The name of the score that sums these cases up: `score` if any of them is graded, otherwise `success`."""
    return "score" if any(case.is_graded for case in cases) else "success"


class Words(NamedTuple):
    """What reports call a case that succeeded, one that did not, and the count of the first."""

    success: str = "right"
    failure: str = "wrong"
    tally: str = "right"


class Source(BaseModel):
    """When and where a run was made."""

    started: datetime
    commit: str
    versions: dict[str, str]


class Unrecorded(StrEnum):
    """Something that the release which played an arm did not record."""

    LABELS = "labels"
    JUDGE = "judge"
    SHARD = "shard"


class Arm(BaseModel):
    """A task, a model and a program: the unit that is measured. Rates are never pooled across arms."""

    task: str
    model: str
    program: Program
    rules: str = ""
    rules_id: str = ""
    scores: list[str] = []
    counts: list[str] = []
    lower_is_better: dict[str, bool] = {}  # for the counts that say which way is worse
    label: str = ""  # the field that holds a classifier's class
    words: Words = Words()
    colors: dict[str, str] = {}  # the tint of a score in plots
    settings: dict[str, Any] = {}
    origin: str = ""  # the file that the program was loaded from, if any
    program_id: str = ""
    prompt: str = ""  # the program's instructions and demos
    metric_of: str = ""  # the run's first task that has the very same metric and pass mark
    judge: str = ""  # the model that a metric runs under, with its settings
    data_keys: list[str] = []  # every example of the task, played or not
    sample_id: str = ""  # names the set of collected cases, which shards have in common
    collected: int  # cases before -k, --eval-shard and the like
    selected: int
    skipped: int = 0
    left_out: int = 0  # examples not played because the program has seen them
    gates: list[str] = []
    could_stop_early: bool = False  # its comparison with a baseline was looked at along the way
    stopped_early: bool = False
    source: Source | None = None  # in a baseline, the earlier run that this arm was kept from
    unrecorded: list[Unrecorded] = []
    # The last three are observed in the run's cases. See `observed`.
    headline: str = "success"  # the score that sums the arm up: "score" if any of its cases is graded
    own_scale: list[str] = []  # the scores that left 0 to 1, and so are never shown as percentages
    undeclared: list[str] = []  # numbers that the metric gave and the task does not name

    def observed(self, cases: Sequence[Case]) -> Self:
        """This arm with what the metric's answers show about its scores.

        Args:
            cases: The cases of the arm's task, on any model. A scale belongs to the metric, so a model that got the
                lowest mark on a scale of 1 to 5 every time is not shown as 100%.
        """
        own = [case for case in cases if case.arm == self.id]
        scores = ["score", *self.scores]
        declared = {"success", *scores, *self.counts}
        facts = {
            "headline": headline_of(own),
            "own_scale": [name for name in scores if not all(is_rate(case.scores.get(name, 0)) for case in cases)],
            "undeclared": sorted({name for case in own for name in case.scores} - declared),
        }
        is_known = all(getattr(self, name) == value for name, value in facts.items())
        return self if is_known else self.model_copy(update=facts)

    @property
    def is_graded(self) -> bool:
        """Whether its cases have scores, with no pass mark to say which succeeded."""
        return self.headline == "score"

    @property
    def id(self) -> ArmId:
        return ArmId(self.task, self.model, self.program)

    @property
    def score_names(self) -> list[str]:
        """The metric's numbers that can be gated, with the headline first."""
        return list(dict.fromkeys([self.headline, "score", *self.scores, *self.counts]))

    @property
    def has_macro_f1(self) -> bool:
        return bool(self.label) and "macro_f1" not in self.score_names

    @property
    def flip_words(self) -> tuple[str, str]:
        """What to call the examples that a comparison lost, and those that it gained."""
        if self.is_graded:
            return "scored lower", "scored higher"
        return f"newly {self.words.failure}", f"newly {self.words.success}"

    def outcome(self, case: Case) -> str:
        """How a case went, in a word or two, such as "right", "lost" or "score 0.8"."""
        if case.error is not None:
            return "error"
        if self.is_graded or case.is_graded:
            return f"score {case.scores['score']:g}"
        return self.words.success if case.success else self.words.failure


class Compile(BaseModel):
    """One optimization. Its validation score is left out on purpose: it is optimistic."""

    task: str
    model: str
    optimizer: str
    train: int
    validation: int
    seconds: float
    usage: Usage
    reused_cost: float | None = 0.0  # what the replies that it did not pay for cost when they were bought
    kept: bool = False  # taken from an earlier run, to be accepted


BASELINE_CHECK = "no drop from the baseline"


class Check(BaseModel):
    """A gate, a comparison or a snapshot, with its verdict. `INCOMPLETE` means that it could not be judged."""

    name: str
    task: str
    model: str
    verdict: Verdict
    summary: str
    detail: str = ""
    prompts: tuple[str, str] | None = None  # the snapshot's and the new one, each in the form of `Arm.prompt`

    @property
    def title(self) -> str:
        """A failure must not read as "no drop"."""
        return "baseline" if self.name == BASELINE_CHECK else self.name

    @property
    def headline(self) -> str:
        """In one sentence. A drop reads as a drop, and not under the name of the check that it fails."""
        if self.name == BASELINE_CHECK:
            return self.summary
        is_missed = self.verdict is Verdict.FAILED and any(sign in self.name for sign in "<>")
        return f"{self.name}{' is not met' if is_missed else ''}: {self.summary}"


class Change(BaseModel):
    """A score before and after, on the examples that both sides played."""

    score: str
    slice: str
    examples: int
    before: float
    after: float
    interval: tuple[float, float]
    p_drop: float
    alpha: float
    detectable: float | None  # the smallest drop that would be caught 4 times in 5
    regressed: bool
    is_count: bool = False  # a count, or a score on its own scale. Otherwise it is a rate

    @property
    def label(self) -> str:
        return f"{self.score}[{self.slice}]" if self.slice else self.score


class Against(StrEnum):
    BASELINE_RUN = "baseline run"
    BASELINE_PROGRAM = "baseline program"
    ACCEPTED_PROGRAM = "accepted program"


class Comparison(BaseModel):
    """An arm against an earlier one. The first change is the headline score. `lost` and `gained` are ids."""

    task: str
    model: str
    program: Program
    against: Against
    changes: list[Change]
    lost: list[str]
    gained: list[str]
    undecided: bool = False  # the arm stopped early, for another reason
    differences: list[str] = []
    unrecorded: list[str] = []  # what one side does not record, and so may differ unseen
    rescoring: Rescoring = Rescoring()  # how the baseline's side was scored
    relabelled: int = 0  # examples left out because their labels changed
    unpaired: int = 0  # examples that the other side did not play
    earlier_name: str = ""  # the file that the other side came from
    earlier_prompt: str = ""
    earlier_cases: list[Case] = []  # the other side of each example that flipped, unless the run has it

    @property
    def arm(self) -> ArmId:
        return ArmId(self.task, self.model, self.program)

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.regressed]


class Run(BaseModel):
    format: Literal[3] = 3
    verdict: Verdict = Verdict.INCOMPLETE
    reason: str | None = None
    usage: Usage = Usage()
    started: datetime
    seconds: float = 0.0
    versions: dict[str, str] = {}
    commit: str = ""
    branch: str = ""
    shard: tuple[int, int] | None = None
    stopped: str | None = None  # why play ended before the last case
    failures: list[str] = []  # the tests that failed
    unmeasured: list[str] = []  # why the scores are not those of the model that they are under
    notes: list[str] = []
    resume: str | None = None
    estimate: JobEstimate | None = None
    arms: list[Arm]
    compiles: list[Compile] = []
    snapshots: list[Check] = []
    checks: list[Check] = []
    comparisons: list[Comparison] = []
    cases: list[Case]

    @model_validator(mode="after")
    def _observe_scores(self) -> Self:
        of_task: dict[str, list[Case]] = defaultdict(list)
        for case in self.cases:
            of_task[case.task].append(case)
        self.arms = [arm.observed(of_task[arm.task]) for arm in self.arms]
        return self

    def cases_by_arm(self) -> dict[ArmId, list[Case]]:
        return by_arm(self.arms, self.cases)

    def arm(self, arm_id: ArmId) -> Arm:
        return next(arm for arm in self.arms if arm.id == arm_id)

    def name_of(self, record: Arm | Check | Comparison | Compile) -> str:
        """The model, with its task where the run has several."""
        is_one_task = all(arm.task == record.task for arm in self.arms)
        return record.model if is_one_task else f"{record.task} on {record.model}"

    def source_of(self, arm: Arm) -> Source:
        return arm.source or Source(started=self.started, commit=self.commit, versions=self.versions)


def by_arm(arms: Iterable[Arm], cases: Iterable[AnyCase]) -> dict[ArmId, list[AnyCase]]:
    grouped: dict[ArmId, list[AnyCase]] = defaultdict(list)
    for case in cases:
        grouped[case.arm].append(case)
    return {arm.id: grouped[arm.id] for arm in arms}


def judged_arms(arms: Iterable[Arm]) -> list[Arm]:
    """For each task and model, the compiled program where there is one, else the baseline."""
    chosen: dict[tuple[str, str], Arm] = {}
    for arm in arms:
        if arm.program is Program.COMPILED or (arm.task, arm.model) not in chosen:
            chosen[arm.task, arm.model] = arm
    return list(chosen.values())
