"""Gathers a run's cases, judges the run, and writes its files.

There is one collector for a run. Under xdist it is in the controller, so this module must not import DSPy.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from statistics import fmean, stdev
from typing import Protocol

from pydantic import BaseModel

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.project import git_state
from pytest_connections.lm.budget import Budget
from pytest_connections.lm.providers.settings import parse_settings
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.report.outputs import Outputs, check_writable
from pytest_connections.results.comparison.baseline import check_baselines
from pytest_connections.results.comparison.early import EarlyStop
from pytest_connections.results.gates import misfit_shown_by
from pytest_connections.results.run import Arm, ArmId, Case, EvalVerdict, PlannedCase, Run
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.verdict import judge
from pytest_connections.results.wording import dollars, listed
from pytest_connections.storage.baselines import read_baselines, update_baselines
from pytest_connections.storage.earlier import with_earlier
from pytest_connections.storage.folder_lock import folder_in_use
from pytest_connections.storage.run_file import kept_path

_CASE_COUNTS_FOR_CAP_WARNING = (10, 20, 40, 80, 160)


class Plan(BaseModel, frozen=True, defer_build=True):
    """What the collector is to expect. It is plain data, so that an xdist worker can send it to the controller.

    Attributes:
        arms: Each task, model and program, with its gates.
        cases: Every case to be played, in order.
        notes: Sentences for the run's report.
        is_playable: False if an arm's snapshot is stale. That arm has one case, which only fails with the reason, so
            gates and baselines cannot be fitted to it.
    """

    arms: list[Arm]
    cases: list[PlannedCase]
    notes: list[str]
    is_playable: bool


class Results(Protocol):
    """What a session reports to: the collector, or in an xdist worker, a connection to it."""

    def add(self, case: Case) -> bool:
        """Record a case, and return whether its arm should stop early."""

    def stop(self, stopped: Stopped, *, whole_run: bool) -> None:
        """Record why a case was not played. With `whole_run`, no more calls are allowed."""

    def disqualify(self, reason: str) -> None:
        """Fail the run, because its scores would not be those of the model that they are shown under."""

    def note(self, text: str) -> None:
        """Add a sentence to the run's report."""


@dataclass(frozen=True)
class Written:
    """A judged run, and what became of its files.

    Attributes:
        run: The run with its verdict.
        path: Its file in the eval folder, or None if it could not be kept there.
        lines: Sentences for the user about the other files, with the failures first.
        is_whole: Whether every file that was asked for was written.
    """

    run: Run
    path: Path | None
    lines: list[str]
    is_whole: bool


def secrets_of(config: Config) -> Secrets:
    """The secrets in the environment and in the options, which no file or message may show."""
    secrets = Secrets()
    secrets.add_settings(
        parse_settings(config.lm) | {"--eval-api-base": config.api_base, "--eval-mlflow": config.mlflow}
    )
    return secrets


class Collector:
    """Takes a run's results as they come in, and at the end judges and writes the run. It implements `Results`.

    Making one raises `UsageError` for a baseline or an output path that cannot be used, so that nothing is spent first.

    Args:
        plan: The arms and cases to expect.
        config: The run's options.
        budget: Has the total spent, and is closed when the run must stop.
        secrets: Are masked in the run's messages.
        say: Shows the user a warning while the run is going.
    """

    def __init__(
        self, plan: Plan, config: Config, budget: Budget, secrets: Secrets, say: Callable[[str], None]
    ) -> None:
        self._plan = plan
        self._config = config
        self._budget = budget
        self._secrets = secrets
        self._say = say
        self._outputs = Outputs(config.json, config.html, config.markdown, config.mlflow)
        self._outputs.check(config.baseline)
        for path in config.baseline if config.snapshot_update else ():
            check_writable(path)
        self._keeps_runs = prepare_eval_folder(config)
        self._baselines = read_baselines(config.baseline, plan.arms, updating=config.snapshot_update)
        self._early: EarlyStop | None = None
        if plan.is_playable:
            check_baselines(self._baselines, plan.arms, plan.cases, updating=config.snapshot_update)
            if config.stop_early and not config.estimate:
                self._early = EarlyStop(plan.arms, plan.cases, self._baselines, config.margin, config.repeats)
        self._cases: dict[object, Case] = {}
        self._skipped: dict[object, PlannedCase] = {}
        self._stopped_early: set[ArmId] = set()
        self._failures: dict[str, ArmId | None] = {}
        # These two dicts serve as sets that keep their order.
        self._disqualifications: dict[str, None] = {}
        self._notes = dict.fromkeys(plan.notes)
        self._stopped: Stopped | None = None
        self._has_warned_of_cap = False
        self._folder_lock = ExitStack()
        self._folder_lock.enter_context(folder_in_use(config.dir))

    @property
    def has_a_reason_to_stop(self) -> bool:
        """Whether something has been recorded that would explain why pytest ended early."""
        return bool(self._stopped or self._failures or self._disqualifications)

    def add(self, case: Case) -> bool:
        """Record a case, and return whether its arm should stop early. Cases that come after the stop are dropped."""
        if (case.required or case.arm not in self._stopped_early) and case.play not in self._cases:
            self._cases[case.play] = case
            if refusal := self._refusal(case):
                self.stop(Stopped(StopCause.UNMEASURABLE, refusal))
            if self._early and not case.required and self._early.add(case):
                self._stopped_early.add(case.arm)
            if self._config.max_cost and len(self._cases) in _CASE_COUNTS_FOR_CAP_WARNING:
                self._warn_of_the_cap(self._config.max_cost)
        return case.arm in self._stopped_early

    def _refusal(self, case: Case) -> str | None:
        """Why the run cannot be judged as it was asked to be, if the metric's answer for this case shows it."""
        arm = next(arm for arm in self._plan.arms if arm.id == case.arm)
        if self._disqualifications:  # the first reason is enough
            return None
        return misfit_shown_by(case, arm) or (self._early.refusal(case) if self._early else None)

    def replace(self, case: Case) -> None:
        """Record a case even if it has a result already, as when its worker crashed afterwards."""
        self._cases[case.play] = case

    def skip(self, planned: PlannedCase) -> None:
        """Record that the user skipped a case, so that it does not count as missing."""
        if not planned.required:  # a required case that is skipped shows as missing
            self._skipped[planned.play] = planned

    def fail(self, name: str, arm: ArmId | None = None) -> int:
        """Record a failed test by its name, with the arm of its case if it has one. Returns how many have failed."""
        self._failures[name] = arm
        return len(self._failures)

    @property
    def failed_tests(self) -> Counter[ArmId | None]:
        """How many tests of each arm's cases have failed."""
        return Counter(self._failures.values())

    def stop(self, stopped: Stopped, *, whole_run: bool = True) -> None:
        """Record why a case was not played. With `whole_run`, no more calls are allowed."""
        if stopped.cause is StopCause.UNMEASURABLE:
            self.disqualify(stopped.message)
        elif stopped.cause is not StopCause.TESTS_FAILED:
            self._stopped = self._stopped or stopped
        if whole_run:
            self._budget.close(stopped)

    def disqualify(self, reason: str) -> None:
        """Fail the run, because its scores would not be those of the model that they are shown under."""
        self._disqualifications[reason] = None

    def note(self, text: str) -> None:
        """Add a sentence to the run's report, unless it is there already."""
        self._notes[text] = None

    def gather(self) -> Run:
        """The run as it was played, not yet judged."""
        plan, config = self._plan, self._config
        cases = [self._cases[each.play] for each in plan.cases if each.play in self._cases]
        cases_of = {arm.id: [case for case in cases if case.arm == arm.id] for arm in plan.arms}
        arms = [self._as_played(arm, cases_of[arm.id]) for arm in plan.arms]
        for arm in arms:
            if problem := _never_called(arm, cases_of[arm.id], is_named=bool(config.model)):
                self.disqualify(problem)
        texts = {
            "stopped": self._stopped and self._stopped.message,
            "failures": list(self._failures),
            "unmeasured": list(self._disqualifications),
            "notes": list(self._notes),
        }
        return Run(
            started=datetime.fromtimestamp(config.started, UTC),
            seconds=round(time.time() - config.started, 3),
            versions={name: version(name) for name in ("pytest-connections", "dspy")},
            usage=self._budget.total,
            shard=config.shard,
            arms=arms,
            cases=cases,
            **self._secrets.scrub_data(texts) | git_state(config.root),
        )

    def _as_played(self, planned: Arm, cases: list[Case]) -> Arm:
        """A planned arm with what only play could show: its skips, its judge, and whether it stopped early."""
        skipped = sum(each.arm == planned.id and play not in self._cases for play, each in self._skipped.items())
        judges = {call.model for case in cases for call in case.calls if call.asker is Asker.METRIC}
        arm = planned.model_copy(update={"skipped": skipped, "judge": ", ".join(sorted(judges)) or planned.judge})
        return self._early.recorded(arm) if self._early else arm

    def finish(self, resume: str | None = None, run: Run | None = None) -> Written:
        """Judge the run and write it.

        Args:
            resume: The command to show if the run turns out to be incomplete.
            run: The gathered run, if its compiles or its estimate have been added to it.
        """
        judged = self._judge(run or self.gather())
        if judged.verdict is EvalVerdict.INCOMPLETE and self._config.replies != "replay" and not judged.estimate:
            judged = judged.model_copy(update={"resume": resume})
        return self._write(judged)

    def _judge(self, run: Run) -> Run:
        """Return the run with its checks and verdict, and the baselines' side of each example that flipped."""
        config = self._config
        if run.estimate:
            return judge(run)
        judged = judge(
            run, self._baselines, config.margin, updating=config.snapshot_update, accept_drop=config.accept_drop
        )
        return with_earlier(judged, self._baselines, config.dir)

    def _write(self, run: Run) -> Written:
        """Write the run's files, then its baselines if asked, and log it to MLflow."""
        path = kept_path(run, self._config.dir) if self._keeps_runs else None
        with self._folder_lock:
            problems = self._outputs.write(run, path)
        lines: list[str] = []
        if self._config.snapshot_update and not run.estimate:
            try:
                lines += update_baselines(self._config.baseline, run)
            except OSError as error:
                problems.append(f"Could not write the baseline {error.filename}: {error.strerror}.")
        lines += filter(None, [self._outputs.log(run, str(path or self._config.json))])
        shown = [self._secrets.scrub(line) for line in problems + lines]
        return Written(run, path if path and path.exists() else None, shown, is_whole=not problems)

    def _warn_of_the_cap(self, cap: float) -> None:
        """Warn once if even a low estimate from the cases so far says that the run will reach its cap."""
        first_arm = next(iter(self._cases.values())).arm
        paid = [case.usage.cost or 0.0 for case in self._cases.values() if case.arm == first_arm]
        cases = sum(each.arm == first_arm for each in self._plan.cases)
        if self._has_warned_of_cap or self._config.estimate or len(paid) < 2:
            return
        if cases * (fmean(paid) - 2 * stdev(paid) / math.sqrt(len(paid))) > cap:
            self._has_warned_of_cap = True
            self._say(
                f"At this rate {first_arm.model} will cost about {dollars(cases * fmean(paid))}, so the cap of "
                f"{dollars(cap)} will stop the run. Its replies are kept, so you can stop now and raise the cap."
            )


def prepare_eval_folder(config: Config) -> bool:
    """Make the eval folder, and return whether runs can be kept in it. Only a replay may use a read-only one."""
    try:
        _make_ignored_folder(config.dir)
        check_writable(config.dir / "runs" / "run.json")
    except UsageError:
        if config.replies != "replay":
            raise
        return False
    return True


def _make_ignored_folder(folder: Path) -> None:
    """Make a folder that git ignores, unless it has files already: those may be the user's own."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot write to {folder}: {error.strerror}. Choose another --eval-dir.") from None


def _never_called(arm: Arm, cases: list[Case], *, is_named: bool) -> str | None:
    """A message if the arm's model made none of its answers.

    A program that calls no model at all is fine, unless the user named a model to measure (`is_named`).
    """
    calls = [call for case in cases if case.error is None for call in case.calls if call.asker is Asker.PROGRAM]
    if any(call.under_test for call in calls) or all(case.error is not None for case in cases):
        return None
    never = f"The program of {arm.task} never called {arm.model}"
    if others := sorted({call.model for call in calls if call.request}):
        return f"{never}: {listed(others)} answered. Remove its dspy.context(lm=…) or set_lm, or name that model."
    return f"{never}, or any model through DSPy, so its scores are not that model's." if is_named else None
