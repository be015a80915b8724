"""Makes a test of each job, and starts the run once pytest has chosen its tests."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.collector import secrets_of
from pytest_connections.engine.config import OPTIONS, Config
from pytest_connections.engine.process import keep_dspy_offline
from pytest_connections.engine.project import SNAPSHOT_FOLDER
from pytest_connections.engine.variants import Job, build_task, in_shard, jobs_of, models_of, snapshots_of
from pytest_connections.lm.providers.models import given_name
from pytest_connections.lm.secrets import Secrets
from pytest_connections.plugin import fixtures, options
from pytest_connections.plugin.case import EvalCase
from pytest_connections.plugin.start import start
from pytest_connections.report.text import printable
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.prompt_snapshot import PromptSnapshot
from pytest_connections.task import Task, TaskSource


@dataclass
class _Marked:
    """A task that tests are marked with. Tests that share a task share its jobs, so each is played once."""

    source: TaskSource
    task: Task
    snapshots: Snapshots
    jobs: list[Job] | None = None
    asks_for_case: bool = False
    bare_tests: list[str] = field(default_factory=list)


class Collection:
    def __init__(self, config: pytest.Config) -> None:
        keep_dspy_offline()
        self._pytest = config
        self._marked: list[_Marked] = []
        self._problem: UsageError | None = None

    @cached_property
    def _config(self) -> Config:
        return options.eval_config(self._pytest)

    @cached_property
    def _secrets(self) -> Secrets:
        return secrets_of(self._config)

    @property
    def _may_spend(self) -> bool:
        """A bare `pytest` does not."""
        return self._pytest.args_source is pytest.Config.ArgsSource.ARGS or "model" in self._config.typed

    def parametrize(self, metafunc: pytest.Metafunc, source: TaskSource) -> None:
        """A usage error is kept for later: raised here, it would be a collection error with a traceback."""
        parameters: dict[str, list[Any]] = {name: [] for name in ("case", "prompt") if fixtures.is_ours(metafunc, name)}
        try:
            if self._problem is None:
                marked = self._find(source, metafunc)
                parameters = {
                    name: self._cases(marked) if name == "case" else self._prompts(marked) for name in parameters
                }
                if not parameters:
                    marked.bare_tests.append(metafunc.definition.name)
        except UsageError as error:
            self._problem = error
        for name, values in parameters.items():
            metafunc.parametrize(name, values, indirect=True)

    def _find(self, source: TaskSource, metafunc: pytest.Metafunc) -> _Marked:
        for marked in self._marked:
            if marked.source == source:
                return marked
        path = metafunc.definition.path
        options.refuse_overlooked_config(self._pytest, path)
        config = replace(self._config, for_tasks=options.eval_config(self._pytest, source.options).for_tasks)
        task = build_task(source, config)
        if any(marked.task.name == task.name for marked in self._marked):
            raise UsageError(f"Two different tasks are named {task.name}. Give each a name of its own.")
        nearest = path.parent / self._pytest.getoption("snapshot_dirname", SNAPSHOT_FOLDER)
        self._marked.append(_Marked(source, task, snapshots_of(task, config, nearest)))
        return self._marked[-1]

    def _cases(self, marked: _Marked) -> list[Any]:
        task, config = marked.task, self._config
        marked.asks_for_case = True
        if not self._may_spend and (config.model or task.model or any(each.lm for each in task.module.predictors())):
            return [_skipped(task.name, "a bare `pytest` spends nothing: name the eval's folder to run it")]
        if marked.jobs is None:
            marked.jobs = jobs_of(task, config, marked.snapshots, self._secrets)
        if not marked.jobs:
            return [_skipped(task.name, "it needs a --model")]
        unplayable = [_skipped(f"skipped-{name}", reason) for name, reason in task.kind.skipped]
        return [pytest.param(EvalCase(job), id=self._test_id(job)) for job in marked.jobs] + unplayable

    def _prompts(self, marked: _Marked) -> list[Any]:
        """The baseline's prompt, and those of the accepted programs that this run answers for."""
        config, files = self._config, []
        if not config.optimize and not config.program:
            named = models_of(marked.task, config) if config.model or marked.task.model else []
            files = marked.snapshots.accepted_files([given_name(lm) for lm in named])
        update = config.snapshot_update and not config.estimate
        prompts = [PromptSnapshot(marked.snapshots, file, update) for file in (None, *files)]
        return [pytest.param(prompt, id=prompt.name) for prompt in prompts]

    def _test_id(self, job: Job) -> str:
        program = [job.planned.program.value] if self._config.optimize else []
        repeat = [f"r{job.planned.repeat}"] if self._config.repeats > 1 else []
        return "-".join([job.planned.model, *program, job.planned.id, *repeat])

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self._problem or not self._config.shard:
            return
        jobs = _jobs_of(items)
        kept = set(in_shard(list(jobs.values()), self._config))
        dropped = {item for item, job in jobs.items() if job not in kept}
        items[:] = [item for item in items if item not in dropped]
        self._pytest.hook.pytest_deselected(items=list(dropped))

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """First, so that a worker has sent its plan before xdist hands out tests."""
        option = self._pytest.option
        try:
            if self._problem:
                raise self._problem
            if option.collectonly or option.setuponly or option.setupplan or option.showfixtures:
                return
            jobs = _jobs_of(session.items)
            self._refuse_to_measure_nothing(has_jobs=bool(jobs))
            if jobs and not option.show_fixtures_per_test:
                start(session, jobs, self._config, self._secrets, only_free=not self._may_spend)
        except UsageError as error:
            session.items.clear()
            secrets = vars(self).get("_secrets") or Secrets()
            raise pytest.UsageError(printable(secrets.scrub(str(error)))) from None

    def _refuse_to_measure_nothing(self, *, has_jobs: bool) -> None:
        option = self._pytest.option
        for marked in self._marked:
            if marked.bare_tests and not marked.asks_for_case:
                raise UsageError(
                    f"{marked.bare_tests[0]} is marked with {marked.task.name}, and needs a `case` argument."
                )
            if marked.jobs == [] and self._may_spend and not has_jobs and not option.keyword:
                raise UsageError(f"The task {marked.task.name} needs a --model.")
        if not has_jobs and (option.eval_gate or option.eval_baseline):
            raise UsageError("There is a gate, but no case is selected to judge it on.")
        read = {each.key for each in OPTIONS} | {each.key for marked in self._marked for each in marked.source.options}
        for group_option in self._pytest._parser.getgroup("evals").options:
            if has_jobs and group_option.dest not in read and self._pytest.getoption(group_option.dest):
                raise UsageError(f"{group_option.names()[0]} is for another kind of task. None of these reads it.")


def _jobs_of(items: list[pytest.Item]) -> dict[pytest.Item, Job]:
    cases = {item: getattr(getattr(item, "callspec", None), "params", {}).get("case") for item in items}
    return {item: case.job for item, case in cases.items() if isinstance(case, EvalCase)}


def _skipped(name: str, reason: str) -> Any:
    return pytest.param(None, id=name, marks=pytest.mark.skip(reason=reason))
