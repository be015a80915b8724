"""The run file: the one result, of which every gate and report is a function."""

import json
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, NonNegativeInt, ValidationError, model_validator

from pytest_connections.errors import UsageError

FORMAT = 1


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

    `usage` is what this run paid for. `cost` and `seconds` are what the case's replies cost and took
    when they were bought, so reusing a reply changes neither.
    """

    task: str
    model: str
    program: Program
    id: str
    repeat: NonNegativeInt
    success: bool | None
    error: str | None
    key: str
    scores: dict[str, float] = {}
    slices: dict[str, list[str]] = {}
    misses: dict[str, int] = {}
    usage: Usage = Usage()
    cost: float | None = None
    seconds: float | None = None
    started: float | None = None
    detail: dict[str, Any] = {}

    @model_validator(mode="after")
    def _scored_or_errored(self) -> Self:
        if (self.success is None) == (self.error is None):
            raise ValueError("a case has either a success or an error")
        if self.success is not None:
            self.scores["success"] = float(self.success)
        return self

    @property
    def arm(self) -> ArmId:
        return ArmId(self.task, self.model, self.program)

    @property
    def outcome(self) -> str:
        return "error" if self.error is not None else "won" if self.success else "lost"

    @property
    def play(self) -> tuple[ArmId, str, int]:
        return self.arm, self.key, self.repeat


class Arm(BaseModel):
    """A task, a model and a program: the unit that is measured. Rates are never pooled across arms."""

    task: str
    model: str
    program: Program
    rules: str = ""
    rules_id: str = ""
    scores: list[str] = []
    counts: list[str] = []
    settings: dict[str, Any] = {}
    origin: str = ""  # the file that the program was loaded from, if any
    program_id: str = ""
    prompt: str = ""  # the program's instructions and demos
    sample_id: str = ""  # names the set of collected cases, which shards have in common
    collected: int  # cases before -k, --eval-shard and the like
    selected: int
    skipped: int = 0
    left_out: int = 0  # examples not played because the program has seen them
    gates: list[str] = []
    stopped_early: bool = False

    @property
    def id(self) -> ArmId:
        return ArmId(self.task, self.model, self.program)

    @property
    def score_names(self) -> list[str]:
        return ["success", "score", *self.scores, *self.counts]


class Compile(BaseModel):
    """One optimization. Its validation score is left out on purpose: it is optimistic."""

    task: str
    model: str
    optimizer: str
    train: int
    validation: int
    seconds: float
    usage: Usage
    kept: bool = False  # taken from an earlier run, to be accepted


class Check(BaseModel):
    """A gate, a comparison or a snapshot, with its verdict. `INCOMPLETE` means that it could not be judged."""

    name: str
    task: str
    model: str
    verdict: Verdict
    summary: str
    detail: str = ""


class Change(BaseModel):
    """A rate before and after, on the examples that both sides played."""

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

    @property
    def label(self) -> str:
        return f"{self.score}[{self.slice}]" if self.slice else self.score


class Against(StrEnum):
    BASELINE_RUN = "baseline run"
    BASELINE_PROGRAM = "baseline program"
    ACCEPTED_PROGRAM = "accepted program"


class Comparison(BaseModel):
    """An arm against an earlier one. The first change is overall success. `lost` and `gained` are ids."""

    task: str
    model: str
    program: Program
    against: Against
    changes: list[Change]
    lost: list[str]
    gained: list[str]
    differences: list[str] = []

    @property
    def arm(self) -> ArmId:
        return ArmId(self.task, self.model, self.program)

    @property
    def regressions(self) -> list[Change]:
        return [change for change in self.changes if change.regressed]


class Run(BaseModel):
    format: Literal[1] = 1
    verdict: Verdict = Verdict.INCOMPLETE
    reason: str | None = None
    usage: Usage = Usage()
    started: datetime
    seconds: float = 0.0
    versions: dict[str, str] = {}
    stopped: str | None = None  # why play ended before the last case
    failures: list[str] = []  # the tests that failed
    notes: list[str] = []
    resume: str | None = None
    arms: list[Arm]
    compiles: list[Compile] = []
    snapshots: list[Check] = []
    checks: list[Check] = []
    comparisons: list[Comparison] = []
    cases: list[Case]

    def cases_by_arm(self) -> dict[ArmId, list[Case]]:
        grouped: dict[ArmId, list[Case]] = defaultdict(list)
        for case in self.cases:
            grouped[case.arm].append(case)
        return {arm.id: grouped[arm.id] for arm in self.arms}

    def dumps(self, *, as_baseline: bool = False) -> str:
        """JSON with a case per line. A baseline keeps only what a comparison reads, to be fit for review."""
        left_out: Any = {"cases": True}
        fields = None
        if as_baseline:
            left_out |= {"checks": True, "comparisons": True, "notes": True, "arms": {"__all__": {"prompt"}}}
            fields = {"task", "model", "program", "id", "repeat", "success", "error", "key", "scores"}
        head = json.dumps(self.model_dump(mode="json", exclude=left_out), indent=1, ensure_ascii=False)
        cases = ",\n".join(case.model_dump_json(include=fields) for case in self.cases)
        return f'{head.removesuffix("}").rstrip()},\n "cases": [\n{cases}\n]}}\n'


def judged_arms(arms: Iterable[Arm]) -> list[Arm]:
    """For each task and model, the compiled program where there is one, else the baseline."""
    chosen: dict[tuple[str, str], Arm] = {}
    for arm in arms:
        if arm.program is Program.COMPILED or (arm.task, arm.model) not in chosen:
            chosen[arm.task, arm.model] = arm
    return list(chosen.values())


def read_run(path: Path) -> Run:
    try:
        return Run.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read the run file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not a run file: it is not UTF-8 text.") from None
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format",):
            problem = f"it has format {first['input']!r}, and this release reads {FORMAT}. Upgrade to read it"
        else:
            problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise UsageError(f"{path} is damaged or is not a run file: {problem}.") from None
