"""The records of judging a run: verdicts, checks and comparisons."""

from enum import StrEnum

from pydantic import BaseModel

from pytest_connections.results.judging.schema import PreferenceTally
from pytest_connections.results.run.answers import Rescoring
from pytest_connections.results.run.case import ArmId, Case, Program


class EvalVerdict(StrEnum):
    """The outcome of a check or of a whole run. `INCOMPLETE` means that it could not be judged."""

    PASSED = "passed"
    FAILED = "failed"
    INCOMPLETE = "incomplete"

    @property
    def exit_status(self) -> int:
        """The status that a command exits with: 0, 1 or 2."""
        return list(EvalVerdict).index(self)


class CheckKind(StrEnum):
    """What a check is of."""

    GATE = "gate"  # a threshold
    BASELINE = "baseline"  # no drop from an earlier run
    REQUIRED = "required"  # the examples that must all succeed
    SNAPSHOT = "snapshot"  # a compiled program against the accepted one


class Check(BaseModel, frozen=True):
    """One thing that a task and model must pass, with its verdict.

    Attributes:
        kind: What it is a check of. Code tells checks apart by this, and never by `name`.
        name: What people call it, such as the text of a gate.
        task: The task's name.
        model: The model under test.
        verdict: How it came out.
        summary: What was found, in a line.
        detail: Anything longer.
        prompts: For a snapshot, the accepted prompt and the new one, each in the form of `Arm.prompt`.
    """

    kind: CheckKind
    name: str
    task: str
    model: str
    verdict: EvalVerdict
    summary: str
    detail: str = ""
    prompts: tuple[str, str] | None = None

    @property
    def title(self) -> str:
        """A name that suits either verdict. A baseline's full name, "no drop from the baseline", does not."""
        return "baseline" if self.kind is CheckKind.BASELINE else self.name

    @property
    def headline(self) -> str:
        """The check and what it found, in one sentence."""
        if self.kind is CheckKind.BASELINE:
            return self.summary
        is_missed = self.kind is CheckKind.GATE and self.verdict is EvalVerdict.FAILED
        return f"{self.name}{' is not met' if is_missed else ''}: {self.summary}"


class Change(BaseModel, frozen=True):
    """A score before and after, on the examples that both sides played.

    Attributes:
        score: The score's name.
        slice: Such as "year=2025", or "" for all the examples.
        examples: How many examples were compared.
        before: The earlier side's value.
        after: This side's value.
        interval: The 95% interval of `after - before`.
        p_drop: The p-value of the test that it got worse.
        alpha: This test's share of the 5% chance of a false alarm.
        detectable: The smallest drop that would be caught 4 times in 5, where that is known.
        regressed: Whether it is significantly worse, and by more than the margin.
        is_count: Whether it is a count or a score on its own scale, rather than a rate.
    """

    score: str
    slice: str
    examples: int
    before: float
    after: float
    interval: tuple[float, float]
    p_drop: float
    alpha: float
    detectable: float | None
    regressed: bool
    is_count: bool = False

    @property
    def label(self) -> str:
        """The score with its slice, as a gate would name it."""
        return f"{self.score}[{self.slice}]" if self.slice else self.score


class Against(StrEnum):
    """What the earlier side of a comparison is."""

    BASELINE_RUN = "baseline run"  # a saved run
    BASELINE_PROGRAM = "baseline program"  # the source program, in this run
    ACCEPTED_PROGRAM = "accepted program"  # the program in the snapshot, in this run


class Comparison(BaseModel, frozen=True):
    """An arm against an earlier one.

    Attributes:
        task: The task of this side's arm.
        model: Its model.
        program: Its program.
        against: What the earlier side is.
        changes: Every score that was tested. The first is the headline score, over all the examples.
        lost: The ids of the examples whose headline score fell.
        gained: The ids of those whose headline score rose.
        undecided: Whether the arm stopped early, for another reason, before this comparison was decided.
        lacking: For each tested number that some of this side's cases lack, how many do.
        remedy: What the user can do about the cases that lack a number.
        differences: What differs in how the two sides were played.
        unrecorded: What one side does not record, and so may differ unseen.
        rescoring: How the baseline's side was scored.
        preference: The judge's choices between the two sides' answers, if the task has `prefer`.
        relabelled: How many examples were left out because their labels changed.
        unpaired: How many examples the earlier side did not play.
        earlier_name: The file that the earlier side came from.
        earlier_prompt: Its instructions and demos.
        earlier_cases: The earlier side of each example that was lost or gained, unless the run has it.
    """

    task: str
    model: str
    program: Program
    against: Against
    changes: list[Change]
    lost: list[str]
    gained: list[str]
    undecided: bool = False
    lacking: dict[str, int] = {}
    remedy: str = ""
    differences: list[str] = []
    unrecorded: list[str] = []
    rescoring: Rescoring = Rescoring()
    preference: PreferenceTally | None = None
    relabelled: int = 0
    unpaired: int = 0
    earlier_name: str = ""
    earlier_prompt: str = ""
    earlier_cases: list[Case] = []

    @property
    def arm(self) -> ArmId:
        """This side's arm."""
        return ArmId(self.task, self.model, self.program)

    @property
    def regressions(self) -> list[Change]:
        """The changes that fail it."""
        return [change for change in self.changes if change.regressed]

    @property
    def has_failed(self) -> bool:
        """Whether it shows a drop, or could be hiding one among the cases that lack a number."""
        return bool(self.regressions or self.lacking)
