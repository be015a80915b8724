"""A run, from its jobs to its written result. `evaluate()` and the pytest plugin both drive one `Session`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass, replace

from pytest_connections._dspy.logs import each_warning_once
from pytest_connections._util.errors import CompileError
from pytest_connections.engine.cases import CaseResult
from pytest_connections.engine.collector import Collector, Results, Written
from pytest_connections.engine.compiles import ChooseOptimizer, Compiles
from pytest_connections.engine.estimate import with_estimate
from pytest_connections.engine.gateways import open_gateway
from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.plan import make_plan
from pytest_connections.engine.planning.variants import Job, Variant
from pytest_connections.engine.process import INTERRUPT_GRACE, STOP_GRACE
from pytest_connections.engine.progress import Progress
from pytest_connections.engine.rescoring import old_answers_by_play
from pytest_connections.engine.scheduler import Scheduler
from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import NoReply, StopCause, Stopped
from pytest_connections.results.run.calls import Asker
from pytest_connections.runtime.attribution import attributing_calls
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.transcript import transcript


class NotPlayed(Exception):
    """A job has no result. The message says why in a few words, and the run already knows the cause."""


@dataclass(frozen=True)
class Remote:
    """What an xdist worker uses in place of a collector and a budget of its own."""

    results: Results
    budget: RemoteBudget


class Session:
    """One run in one process. Ask it for each job's `result` in order, and then `finish` it.

    Making one raises `UsageError` for whatever can be refused before any spending. From then until it is closed, every
    DSPy call in the process passes through its gateway.

    Args:
        jobs: Everything that this process may be asked to play.
        config: The run's options.
        secrets: What must not be stored or shown.
        progress: Shows how far the run has got.
        choose_optimizer: Gives the optimizer for a compile, or None for the one that the config names.
        remote: Where the results go, if this process is an xdist worker.
        may_stop: Whether the run may be cut short, as by `-x`.
        only_free: Whether paid models are refused, as under a bare `pytest`.
        is_rerun: Whether the jobs were picked by how they did last time, as by `--lf`.

    Attributes:
        plan: The arms and cases that the run will have.
        collector: What gathers and writes the run, or None in an xdist worker.
    """

    def __init__(
        self,
        jobs: list[Job],
        config: Config,
        secrets: Secrets,
        progress: Progress,
        *,
        choose_optimizer: ChooseOptimizer,
        remote: Remote | None = None,
        may_stop: bool = False,
        only_free: bool = False,
        is_rerun: bool = False,
    ) -> None:
        self._jobs = jobs
        self._config = config
        budget = Budget(config.max_cost)
        self._gateway = _open_gateway(jobs, config, remote.budget if remote else budget, secrets)
        self.plan = make_plan(jobs, config, self._gateway, is_rerun=is_rerun)
        self._compiles = Compiles(jobs, config, self._gateway, choose_optimizer)
        self._results = remote.results if remote else Collector(self.plan, config, budget, secrets, progress.say)
        self.collector = self._results if isinstance(self._results, Collector) else None
        old_answers = old_answers_by_play(self.plan, config)
        self._scheduler = Scheduler(
            jobs,
            config,
            self._gateway,
            self._compiles,
            progress,
            old_answers=old_answers,
            may_stop=may_stop,
            only_free=only_free,
        )
        self._calls_outside_cases = CallLog(self._gateway, jobs[0].variant.lm, only_free=only_free)
        # Calls that tests make for each case are logged apart, because an estimate must multiply them by the number
        # of cases. Those of a session fixture are made only once.
        self._calls_for_each_case = replace(self._calls_outside_cases, calls=[], parent=self._calls_outside_cases)
        self._without_program: set[Variant] = set()
        self._is_closed = False
        self._patches = ExitStack()
        self._patches.enter_context(attributing_calls(self._calls_for_each_case))
        self._patches.enter_context(each_warning_once(secrets.scrub))

    def result(self, job: Job, upcoming: Iterator[Job] | None) -> CaseResult:
        """Play a job, record its case, and return it.

        Args:
            job: The job to play.
            upcoming: The jobs that may be started ahead. With None, this job is played on the calling thread.

        Raises:
            NotPlayed: The job has no result, for a reason that the run has recorded.
            Exception: Once for each variant, the error that left it without a program.
        """
        variant = job.variant
        if self._scheduler.is_abandoned(variant):
            raise NotPlayed("the verdict is settled")
        if variant in self._without_program:
            raise NotPlayed("there is no compiled program")
        try:
            if variant.stale:
                raise CompileError(variant.stale)
            result = self._scheduler.result(job, upcoming)
        except Stopped as stopped:
            if stopped.cause is StopCause.NOT_NEEDED:
                raise NotPlayed(stopped.message) from None
            self._record_stop(stopped)
            raise NotPlayed("the run stopped") from None
        except Exception as error:
            self._without_program.add(variant)
            self._results.disqualify(f"{variant.id.model} has no program for {variant.task.name}: {error}")
            raise
        if result is None:
            raise NotPlayed("an estimate compiles nothing" if self._config.estimate else "a demo gives it away")
        if self._results.add(result.case):
            self._scheduler.abandon(variant)
        return result

    def release(self, job: Job) -> None:
        """Forget a job's prediction, so that memory does not grow with the run."""
        self._scheduler.release(job)

    def has_stopped(self) -> bool:
        """Whether the whole run may make no more calls. If so, the reason is recorded."""
        if stopped := self._gateway.stopped:
            self._results.stop(stopped, whole_run=True)
        return stopped is not None

    def calls_of_a_test(self, *, for_each_case: bool) -> AbstractContextManager[object]:
        """Limit, store and cap the calls that a test's own code makes in the block.

        Args:
            for_each_case: Whether the code runs for every case, as a test's body does.
        """
        return (self._calls_for_each_case if for_each_case else self._calls_outside_cases).part(asker=Asker.TEST)

    def close(self, *, interrupted: bool = False) -> None:
        """Stop spending, keep what has been paid for, and record the cases that nobody has asked for yet."""
        if self._is_closed:
            return
        self._is_closed = True
        if interrupted:
            self._results.stop(Stopped(StopCause.INTERRUPTED, "The run was interrupted."), whole_run=True)
        stopped = self._gateway.stopped
        if stopped and stopped.cause in (StopCause.UNMEASURABLE, StopCause.STORE):
            self._record_stop(stopped)
        for failure in (call.failure for call in self._calls_outside_cases.calls if call.failure):
            self._record_stop(failure)
        with self._patches, suppress(KeyboardInterrupt):  # a second Ctrl-C ends the wait, and the run is written
            for result in self._scheduler.close(INTERRUPT_GRACE if interrupted else STOP_GRACE):
                if not result.exception:
                    self._results.add(result.case)
        for note in self._gateway.notes():
            self._results.note(note)

    def finish(self, resume: str | None = None) -> Written:
        """Close the run, settle its snapshots or its estimate, and have it judged and written.

        `resume` is the command to show if the run turns out to be incomplete.
        """
        assert self.collector, "only xdist's controller writes a run that has workers"
        self.close()
        run = self.collector.gather()
        if self._config.estimate:
            helpers = [case for cases in self._compiles.side_cases.values() for case in cases]
            others = transcript(self._calls_for_each_case.calls)
            logs, optimizers = self._scheduler.logs_beyond_the_pilot, self._compiles.optimizers()
            run = with_estimate(run, self._jobs, logs, helpers, others, optimizers, self._config)
        else:
            run = self._compiles.settle(run, self.collector.failed_tests)
        return self.collector.finish(resume, run)

    def _record_stop(self, reason: NoReply) -> None:
        """Record why a call got no reply. A failed call outside any case makes the run incomplete."""
        if not isinstance(reason, Stopped):
            reason = Stopped(StopCause.PROVIDER, f"A call outside the cases failed: {reason}")
        self._results.stop(reason, whole_run=self._gateway.stopped is not None)


def _open_gateway(jobs: list[Job], config: Config, budget: Budget | RemoteBudget, secrets: Secrets) -> Gateway:
    """The run's gateway. Raises `UsageError` for a model that could not be called."""
    variants = list(dict.fromkeys(job.variant for job in jobs))
    tested = [each.lm for each in variants if not each.task.model]
    others = [each.lm for each in variants if each.task.model] + [each.judge for each in variants if each.judge]
    others += [user for each in variants for user in each.users]
    return open_gateway(config, budget, secrets, tested=tested, others=others)
