"""Makes a test of each job, and starts the run once pytest has chosen its tests."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.collector import secrets_of
from pytest_connections.engine.planning.config import OPTIONS, Config
from pytest_connections.engine.planning.project import SNAPSHOT_FOLDER
from pytest_connections.engine.planning.variants import Job, build_task, in_shard, jobs_of, models_of, snapshots_of
from pytest_connections.engine.process import keep_dspy_offline
from pytest_connections.engine.session import Remote, Session
from pytest_connections.lm.budget import RemoteBudget
from pytest_connections.lm.providers.models import given_name
from pytest_connections.lm.secrets import Secrets
from pytest_connections.plugin import options
from pytest_connections.plugin.eval_case import EvalCase
from pytest_connections.plugin.lookahead import Lookahead, uses_our_fixture
from pytest_connections.plugin.player import Player
from pytest_connections.plugin.recorder import Recorder
from pytest_connections.plugin.terminal import TerminalProgress
from pytest_connections.report.text import printable
from pytest_connections.results.wording import counted
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.prompt_snapshot import PromptSnapshot
from pytest_connections.task import Task, TaskSource

if TYPE_CHECKING:
    from pytest_connections.plugin.workers import WorkerChannel


@dataclass
class _MarkedTask:
    """A task that tests are marked with. Tests that share a task share its jobs, so each is played once.

    Attributes:
        source: What the marker was given.
        task: The task that it made.
        snapshots: The task's snapshot files.
        jobs: Its jobs, or None until a test needs them.
        asks_for_case: Whether any of its tests takes the `case` fixture.
        bare_tests: The names of its tests that take neither `case` nor `prompt`.
    """

    source: TaskSource
    task: Task
    snapshots: Snapshots
    jobs: list[Job] | None = None
    asks_for_case: bool = False
    bare_tests: list[str] = field(default_factory=list)


class Collection:
    """The pytest plugin that turns marked tasks into tests, and then starts the run."""

    def __init__(self, config: pytest.Config) -> None:
        keep_dspy_offline()
        self._config = config
        self._marked: list[_MarkedTask] = []
        self._usage_error: UsageError | None = None

    @cached_property
    def _eval_config(self) -> Config:
        return options.read_eval_config(self._config)

    @cached_property
    def _secrets(self) -> Secrets:
        return secrets_of(self._eval_config)

    @property
    def _may_spend(self) -> bool:
        """Whether paid models may be called. A bare `pytest`, with no path and no `--model`, spends nothing."""
        return self._config.args_source is pytest.Config.ArgsSource.ARGS or "model" in self._eval_config.typed

    def parametrize(self, metafunc: pytest.Metafunc, source: TaskSource) -> None:
        """Give a test each case of its task as `case`, and each prompt as `prompt`, if it takes those fixtures.

        A `UsageError` is kept until collection ends. Raised here, it would be a collection error with a traceback.
        """
        parameters: dict[str, list[Any]] = {name: [] for name in ("case", "prompt") if uses_our_fixture(metafunc, name)}
        try:
            if self._usage_error is None:
                marked = self._marked_task(source, metafunc)
                parameters = {
                    name: self._cases(marked) if name == "case" else self._prompts(marked) for name in parameters
                }
                if not parameters:
                    marked.bare_tests.append(metafunc.definition.name)
        except UsageError as error:
            self._usage_error = error
        for name, values in parameters.items():
            metafunc.parametrize(name, values, indirect=True)

    def _marked_task(self, source: TaskSource, metafunc: pytest.Metafunc) -> _MarkedTask:
        """Return the task of a marker, building it the first time that it is seen."""
        for marked in self._marked:
            if marked.source == source:
                return marked
        path = metafunc.definition.path
        options.refuse_overlooked_config(self._config, path)
        eval_config = replace(
            self._eval_config, for_tasks=options.read_eval_config(self._config, source.options).for_tasks
        )
        task = build_task(source, eval_config)
        if any(marked.task.name == task.name for marked in self._marked):
            raise UsageError(f"Two different tasks are named {task.name}. Give each a name of its own.")
        nearest = path.parent / self._config.getoption("snapshot_dirname", SNAPSHOT_FOLDER)
        self._marked.append(_MarkedTask(source, task, snapshots_of(task, eval_config, nearest)))
        return self._marked[-1]

    def _cases(self, marked: _MarkedTask) -> list[Any]:
        """The parameters for `case`: one for each job, or a skipped one that says why there are none."""
        task, eval_config = marked.task, self._eval_config
        marked.asks_for_case = True
        if not self._may_spend and (
            eval_config.model or task.model or any(each.lm for each in task.module.predictors())
        ):
            return [_skipped(task.name, "a bare `pytest` spends nothing: name the eval's folder to run it")]
        if marked.jobs is None:
            marked.jobs = jobs_of(task, eval_config, marked.snapshots, self._secrets)
        if not marked.jobs:
            return [_skipped(task.name, "it needs a --model")]
        unplayable = [_skipped(f"skipped-{name}", reason) for name, reason in task.kind.skipped]
        return [pytest.param(EvalCase(job), id=self._test_id(job)) for job in marked.jobs] + unplayable

    def _prompts(self, marked: _MarkedTask) -> list[Any]:
        """The parameters for `prompt`: the source program's, and those of this run's accepted programs."""
        eval_config, files = self._eval_config, []
        if not eval_config.optimize and not eval_config.program:
            named = models_of(marked.task, eval_config) if eval_config.model or marked.task.model else []
            files = marked.snapshots.accepted_files([given_name(lm) for lm in named])
        update = eval_config.snapshot_update and not eval_config.estimate
        prompts = [PromptSnapshot(marked.snapshots, file, update) for file in (None, *files)]
        return [pytest.param(prompt, id=prompt.name) for prompt in prompts]

    def _test_id(self, job: Job) -> str:
        program = [job.planned.program.value] if self._eval_config.optimize else []
        repeat = [f"r{job.planned.repeat}"] if self._eval_config.repeats > 1 else []
        return "-".join([job.planned.model, *program, job.planned.id, *repeat])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Deselect the cases that are not in this run's shard."""
        if self._usage_error or not self._eval_config.shard:
            return
        jobs = _job_of_each_test(items)
        kept = set(in_shard(list(jobs.values()), self._eval_config))
        dropped = {item for item, job in jobs.items() if job not in kept}
        items[:] = [item for item in items if item not in dropped]
        self._config.hook.pytest_deselected(items=list(dropped))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Start the run. This hook goes first, so that a worker has sent its plan before xdist hands out tests."""
        option = self._config.option
        try:
            if self._usage_error:
                raise self._usage_error
            if option.collectonly or option.setuponly or option.setupplan or option.showfixtures:
                return
            jobs = _job_of_each_test(session.items)
            self._refuse_to_measure_nothing(has_jobs=bool(jobs))
            if jobs:
                self._refuse_unread_options()
            if jobs and not option.show_fixtures_per_test:
                self._start_run(session, jobs)
        except UsageError as error:
            session.items.clear()
            secrets = vars(self).get("_secrets") or Secrets()
            raise pytest.UsageError(printable(secrets.scrub(str(error)))) from None

    def _refuse_to_measure_nothing(self, *, has_jobs: bool) -> None:
        """Raise `UsageError` where the run would pass without playing what the user meant it to."""
        option = self._config.option
        for marked in self._marked:
            if marked.bare_tests and not marked.asks_for_case:
                raise UsageError(
                    f"{marked.bare_tests[0]} is marked with {marked.task.name}, and needs a `case` argument."
                )
            if marked.jobs == [] and self._may_spend and not has_jobs and not option.keyword:
                raise UsageError(f"The task {marked.task.name} needs a --model.")
        if not has_jobs and (option.eval_gate or option.eval_baseline):
            raise UsageError("There is a gate, but no case is selected to judge it on.")

    def _refuse_unread_options(self) -> None:
        """Raise `UsageError` for a flag that belongs to a kind of task which this run does not have."""
        read = {each.key for each in OPTIONS} | {each.key for marked in self._marked for each in marked.source.options}
        for group_option in self._config._parser.getgroup("evals").options:
            if group_option.dest not in read and self._config.getoption(group_option.dest):
                raise UsageError(f"{group_option.names()[0]} is for another kind of task. None of these reads it.")

    def _start_run(self, session: pytest.Session, tests: dict[pytest.Item, Job]) -> None:
        """Open the run's `Session`, and register the plugins that play and record it."""
        config, eval_config, secrets = self._config, self._eval_config, self._secrets
        channel = self._connect_to_controller(session) if hasattr(config, "workerinput") else None
        if eval_config.stop_early and any(config.getoption(name, False) for name in ("lf", "failedfirst", "stepwise")):
            raise UsageError("--eval-stop-early needs the cases in their seeded order. Leave out --lf, --ff and --sw.")
        unassigned = iter(list(session.items))  # without xdist, the first call takes them all
        harmless = " ".join(eval_config.harmless_fixtures).split()
        lookahead = Lookahead(tests, harmless, channel.newly_assigned if channel else lambda: unassigned)
        lookahead.refuse_differing_fixtures()
        warnings = self._obstacle_warnings(lookahead, tests)

        jobs = list(dict.fromkeys(tests.values()))
        eval_session = Session(
            jobs,
            eval_config,
            secrets,
            TerminalProgress(config),
            choose_optimizer=lambda recipe: config.hook.pytest_eval_optimizer(recipe=recipe),
            remote=Remote(channel, RemoteBudget(channel.exchange)) if channel else None,
            may_stop=bool(config.getoption("maxfail") or config.getoption("stepwise", False)),
            only_free=not self._may_spend,
            is_rerun=config.getoption("lf", False) or config.getoption("stepwise", False),
        )
        config.pluginmanager.register(Player(session, tests, lookahead, eval_session, secrets))
        position = {job: index for index, job in enumerate(jobs)}
        case_of_test = {item.nodeid: position[job] for item, job in tests.items()}
        plan, collector = eval_session.plan, eval_session.collector
        if collector:
            Recorder(config, eval_config, plan, case_of_test, collector, eval_session.finish, secrets).start(warnings)
        elif channel:
            channel.send_plan(plan.model_dump_json(), case_of_test, warnings)

    def _connect_to_controller(self, session: pytest.Session) -> "WorkerChannel":
        """Return this xdist worker's channel. Raises `UsageError` for options that workers cannot share."""
        from pytest_connections.plugin.workers import WorkerChannel  # it imports xdist, which may be turned off

        if self._eval_config.needs_one_process:
            raise UsageError(
                "--optimize, --eval-stop-early, --eval-estimate and --eval-batch need one process. "
                "Use a plain -n N, without auto, --maxprocesses or --tx, on the eval's folder."
            )
        channel = WorkerChannel(session)
        self._config.pluginmanager.register(channel)
        return channel

    def _obstacle_warnings(self, lookahead: Lookahead, tests: dict[pytest.Item, Job]) -> list[str]:
        """Return warnings about the cases that must run one at a time. In a batch, they raise `UsageError`."""
        obstacles = Counter(filter(None, map(lookahead.obstacle, tests)))
        if self._eval_config.batch and obstacles:
            raise UsageError(f"--eval-batch needs all cases to advance together, but {next(iter(obstacles))}")
        return [f"{counted(count, 'case')} run one at a time: {why}" for why, count in obstacles.items() if count > 1]


def _job_of_each_test(items: list[pytest.Item]) -> dict[pytest.Item, Job]:
    cases = {item: getattr(getattr(item, "callspec", None), "params", {}).get("case") for item in items}
    return {item: case.job for item, case in cases.items() if isinstance(case, EvalCase)}


def _skipped(name: str, reason: str) -> Any:
    return pytest.param(None, id=name, marks=pytest.mark.skip(reason=reason))
