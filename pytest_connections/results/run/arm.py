"""An arm: a task, a model and a program, which is the unit that a run measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple, Self

from pydantic import BaseModel

from pytest_connections.results.judging.schema import Reviews
from pytest_connections.results.run.case import AnyCase, ArmId, Case, Program, headline_of, is_rate


class Words(NamedTuple):
    """What reports call a case that succeeded, one that did not, and the count of those that succeeded."""

    success: str = "right"
    failure: str = "wrong"
    tally: str = "right"


class Source(BaseModel, frozen=True):
    """When a run was made, at which git commit, and with which versions of this package and DSPy."""

    started: datetime
    commit: str
    versions: dict[str, str]


class Unrecorded(StrEnum):
    """Something that the release which played an arm did not record."""

    LABELS = "labels"
    JUDGE = "judge"
    SHARD = "shard"


class Arm(BaseModel, frozen=True):
    """A task, a model and a program: the unit that is measured. Scores are never pooled across arms.

    Attributes:
        task: The task's name.
        model: The model under test.
        program: The source program or the compiled one.
        rules: The name of a game's rules.
        rules_id: A fingerprint of their text.
        scores: The scores that the task declares, where higher is better.
        counts: The other numbers that it declares.
        lower_is_better: For each count that declares a direction, True if lower is better and False if higher is.
        label: The field that holds a classifier's class.
        words: What reports call its outcomes.
        colors: The tint of a score in plots.
        settings: The model's settings, such as its temperature.
        origin: The file that the program was loaded from, if any.
        program_id: A fingerprint of the program's instructions and demos.
        prompt: Those instructions and demos, as text.
        metric_of: The name of the run's first task with the very same metric and pass mark. Tasks must share it
            to be ranked together.
        judge: The model that the metric runs under, with its settings.
        reviews: People's reviews of the task's answers, if it names a file of them.
        user: The model that plays the user in its conversations, if one does.
        prefer: The criterion by which the judge compares its answers with a baseline's, if it has one.
        data_keys: The key of every example of the task, played or not.
        former_keys: Maps the fingerprint that an older release gave to inputs or labels to today's, where they differ.
        sample_id: A fingerprint of the collected cases, which shards have in common.
        collected: How many cases there were before -k, --eval-shard and the like.
        selected: How many there were after.
        required: How many cases of examples that must succeed were selected. `collected` and `selected` omit them.
        is_rerun: Whether its cases were picked by how they did last time, as --lf does. That is no fair sample.
        skipped: How many of the selected cases the user skipped.
        left_out: How many examples were not played because the program has seen them.
        gates: The thresholds that it must meet.
        could_stop_early: Whether its comparison with a baseline was looked at along the way.
        stopped_early: Whether it ended before its last case because its verdict was clear.
        source: In a baseline, the earlier run that it was kept from.
        unrecorded: What the release that played it did not record.
        headline: The score that sums it up: "score" if any of its cases is graded, otherwise "success". An arm with
            no scored case, as after a failed compile, goes by the other cases of its task.
        own_scale: The scores that left 0 to 1, and so are never shown as percentages.
        ratios: The names under which the metric gave a `Ratio`.
        undeclared: The numbers that the metric gave and the task does not declare.

    The last four are observed in the cases, whenever a `Run` is made.
    """

    task: str
    model: str
    program: Program
    rules: str = ""
    rules_id: str = ""
    scores: list[str] = []
    counts: list[str] = []
    lower_is_better: dict[str, bool] = {}
    label: str = ""
    words: Words = Words()
    colors: dict[str, str] = {}
    settings: dict[str, Any] = {}
    origin: str = ""
    program_id: str = ""
    prompt: str = ""
    metric_of: str = ""
    judge: str = ""
    user: str = ""
    reviews: Reviews | None = None
    prefer: str = ""
    data_keys: list[str] = []
    former_keys: dict[str, str] = {}
    sample_id: str = ""
    collected: int
    selected: int
    required: int = 0
    is_rerun: bool = False
    skipped: int = 0
    left_out: int = 0
    gates: list[str] = []
    could_stop_early: bool = False
    stopped_early: bool = False
    source: Source | None = None
    unrecorded: list[Unrecorded] = []
    headline: str = "success"
    own_scale: list[str] = []
    ratios: list[str] = []
    undeclared: list[str] = []

    def observed(self, cases: Sequence[Case]) -> Self:
        """This arm with `headline`, `own_scale`, `ratios` and `undeclared` worked out from what the metric returned.

        Args:
            cases: The cases of the arm's task, on any model. A scale belongs to the metric, so a model that got the
                lowest mark on a scale of 1 to 5 every time is not shown as 100%.
        """
        own = [case for case in cases if case.arm == self.id]
        scores = ["score", *self.scores]
        own_scale = {name for name in scores if not all(is_rate(case.scores.get(name, 0)) for case in cases)}
        own_scale |= {name for case in cases for name, (above, below) in case.ratios.items() if above > below}
        given = {name for case in own for name in (*case.scores, *case.ratios)}
        has_scores = any(case.error is None for case in own)
        facts = {
            "headline": headline_of(own if has_scores else cases),
            "own_scale": sorted(own_scale),
            "ratios": sorted({name for case in cases for name in case.ratios}),
            "undeclared": sorted(given - {"success", *scores, *self.counts}),
        }
        is_known = all(getattr(self, name) == value for name, value in facts.items())
        return self if is_known else self.model_copy(update=facts)

    @property
    def id(self) -> ArmId:
        """What tells it from the run's other arms."""
        return ArmId(self.task, self.model, self.program)

    @property
    def is_graded(self) -> bool:
        """Whether its cases have scores, with no pass mark to say which succeeded."""
        return self.headline == "score"

    @property
    def bias(self) -> str | None:
        """Why its cases are no fair sample, if they are not, in words that follow "the run"."""
        if self.stopped_early:
            return "stopped early"
        return "is a rerun of some cases" if self.is_rerun else None

    @property
    def score_names(self) -> list[str]:
        """The metric's numbers that can be gated, with the headline first."""
        return list(dict.fromkeys([self.headline, "score", *self.scores, *self.counts]))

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
            return f"score {round(case.scores['score'], 3):g}"
        return self.words.success if case.success else self.words.failure


def by_arm(arms: Iterable[Arm], cases: Iterable[AnyCase]) -> dict[ArmId, list[AnyCase]]:
    """The cases that each arm is measured on, in their order. Required ones are no random sample, and are left out."""
    grouped: dict[ArmId, list[AnyCase]] = defaultdict(list)
    for case in cases:
        if not case.required:
            grouped[case.arm].append(case)
    return {arm.id: grouped[arm.id] for arm in arms}


def judged_arms(arms: Iterable[Arm]) -> list[Arm]:
    """The arms that gates and baselines apply to: for each task and model, the compiled program if there is one."""
    chosen: dict[tuple[str, str], Arm] = {}
    for arm in arms:
        if arm.program is Program.COMPILED or (arm.task, arm.model) not in chosen:
            chosen[arm.task, arm.model] = arm
    return list(chosen.values())
