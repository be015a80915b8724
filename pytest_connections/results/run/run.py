"""A whole run."""

from collections import defaultdict
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, model_validator

from pytest_connections.results.judging.schema import Corrected
from pytest_connections.results.run.arm import Arm, Source, by_arm
from pytest_connections.results.run.case import ArmId, Case, Usage
from pytest_connections.results.run.checks import Change, Check, Comparison, EvalVerdict
from pytest_connections.results.run.forecast import JobEstimate

FORMAT = 3


class RunnerUp(BaseModel, frozen=True):
    """How a program did on the held-out examples, after another optimizer's was chosen in its place.

    Attributes:
        lift: Its headline score against the source's, or None if it played no example.
        tokens_per_case: What it read and wrote in a mean case.
        cost_per_case: What its replies cost in a mean case.
        cost_of_cases: What all its cases cost, with the metric's calls.
    """

    lift: Change | None
    tokens_per_case: float | None
    cost_per_case: float | None
    cost_of_cases: float | None


class Compile(BaseModel, frozen=True):
    """The record of one optimization. Its validation score is left out on purpose: it is optimistic.

    Attributes:
        task: The task's name.
        model: The model that the program was compiled for.
        optimizer: The optimizer's name.
        train: How many training examples it had.
        validation: How many validation examples it had.
        proposals: How many new instructions the optimizer asked a model for.
        usable_proposals: How many of those came whole, could be parsed, and were not empty.
        proposal_fault: What was wrong with replies that were not usable, such as "cut off".
        seconds: How long it took.
        usage: What this run paid for.
        reused_cost: What the replies that it did not pay for cost when they were bought.
        runner_up: None if its program is the run's compiled arm, as that of a single optimizer always is.
    """

    task: str
    model: str
    optimizer: str
    train: int
    validation: int
    proposals: int = 0
    usable_proposals: int = 0
    proposal_fault: str = ""
    seconds: float
    usage: Usage
    reused_cost: float | None = 0.0
    runner_up: RunnerUp | None = None


class Run(BaseModel):
    """The result of one `pytest` or `evaluate()` call: everything that was played, and how it was judged.

    Attributes:
        format: The version of this schema.
        verdict: Whether the run passed, failed or could not be judged.
        reason: Why it did not pass.
        usage: What it paid for in all, compiles and judges included.
        started: When it began.
        seconds: How long it took.
        versions: Those of this package and DSPy.
        commit: The git commit, with a mark if files had changed.
        branch: The git branch.
        shard: Which shard of how many it is, if it is one.
        stopped: Why play ended before the last case, if it did.
        failures: The tests that failed.
        unmeasured: Why it did not measure what it was asked to. Any reason fails it.
        notes: Other things that a reader should know.
        resume: The command that would finish it.
        estimate: For --eval-estimate, the forecast of the whole job.
        arms: Each task, model and program that was played.
        compiles: Each optimization.
        snapshots: The checks of the compiles against their snapshots, which judging copies into `checks`.
        checks: Every gate, baseline and snapshot, with its verdict.
        comparisons: Each arm against a baseline, or against another program.
        corrected: The rate that people would give, for each arm that has a random sample of reviews.
        cases: Every play of every example.
    """

    format: Literal[3] = 3
    verdict: EvalVerdict = EvalVerdict.INCOMPLETE
    reason: str | None = None
    usage: Usage = Usage()
    started: datetime
    seconds: float = 0.0
    versions: dict[str, str] = {}
    commit: str = ""
    branch: str = ""
    shard: tuple[int, int] | None = None
    stopped: str | None = None
    failures: list[str] = []
    unmeasured: list[str] = []
    notes: list[str] = []
    resume: str | None = None
    estimate: JobEstimate | None = None
    arms: list[Arm]
    compiles: list[Compile] = []
    snapshots: list[Check] = []
    checks: list[Check] = []
    comparisons: list[Comparison] = []
    corrected: list[Corrected] = []
    cases: list[Case]

    @model_validator(mode="after")
    def _observe_scores(self) -> Self:
        of_task: dict[str, list[Case]] = defaultdict(list)
        for case in self.cases:
            of_task[case.task].append(case)
        self.arms = [arm.observed(of_task[arm.task]) for arm in self.arms]
        return self

    def cases_by_arm(self) -> dict[ArmId, list[Case]]:
        """The cases of each arm."""
        return by_arm(self.arms, self.cases)

    def arm(self, arm_id: ArmId) -> Arm:
        """The arm that has this id."""
        return next(arm for arm in self.arms if arm.id == arm_id)

    def name_of(self, record: Arm | Check | Comparison | Compile) -> str:
        """The record's model, with its task where the run has several."""
        is_one_task = all(arm.task == record.task for arm in self.arms)
        return record.model if is_one_task else f"{record.task} on {record.model}"

    def source_of(self, arm: Arm) -> Source:
        """When and where an arm was played, which in a baseline may differ from arm to arm."""
        return arm.source or Source(started=self.started, commit=self.commit, versions=self.versions)
