"""One run in one process. `evaluate()` and the plugin both ask it for each job's result, in order."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace

from pytest_connections._util.errors import CompileError
from pytest_connections.engine.cases import CaseResult
from pytest_connections.engine.collector import Results, prepare_folder
from pytest_connections.engine.compiles import ChooseOptimizer, Compiles
from pytest_connections.engine.config import Config
from pytest_connections.engine.estimate import beyond_the_pilot, with_estimate
from pytest_connections.engine.process import INTERRUPT_GRACE, STOP_GRACE
from pytest_connections.engine.progress import Progress
from pytest_connections.engine.scheduler import Scheduler
from pytest_connections.engine.variants import Job, Variant
from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.models import given_name
from pytest_connections.lm.providers.prices import parse_prices
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import NoReply, StopCause, Stopped
from pytest_connections.results.calls import Asker
from pytest_connections.results.run import Run
from pytest_connections.runtime.attribution import attributing_calls
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.transcript import transcript


class NotPlayed(Exception):
    """The job has no result. The message says why in a few words, and the run already knows the cause."""


def open_gateway(jobs: list[Job], config: Config, budget: Budget | RemoteBudget, secrets: Secrets) -> Gateway:
    """Refuses, before any call, a model that could not be called."""
    variants = list(dict.fromkeys(job.variant for job in jobs))
    prepare_folder(config)
    secrets.add_environment()
    policy = Policy(
        store=config.dir / "replies.sqlite",
        slots=config.concurrency,
        since=config.replies_since,
        offline=config.replies == "replay",
        api_base=config.api_base,
        patience=config.patience,
        prices=parse_prices(config.price, [given_name(each.lm) for each in variants if not each.task.model]),
        batch=config.batch and not config.estimate,
        fresh=config.replies == "fresh",
    )
    gateway = Gateway(policy, budget, secrets)
    for variant in variants:
        for lm in filter(None, [variant.lm, variant.judge]):
            gateway.check(lm)
    return gateway


class Evaluation:
    """From its making until `close`, every DSPy call in the process passes the gateway."""

    def __init__(
        self,
        jobs: list[Job],
        config: Config,
        gateway: Gateway,
        results: Results,
        progress: Progress,
        *,
        choose_optimizer: ChooseOptimizer,
        may_stop: bool = False,
        only_free: bool = False,
    ) -> None:
        self._jobs = jobs
        self._config = config
        self._gateway = gateway
        self._results = results
        self._compiles = Compiles(jobs, config, gateway, choose_optimizer)
        self.scheduler = Scheduler(
            config,
            gateway,
            self._compiles,
            progress,
            total=len(jobs),
            may_stop=may_stop,
            only_free=only_free,
            only_stored=beyond_the_pilot(jobs, config) if config.estimate else frozenset(),
        )
        self._tests_log = CallLog(gateway, jobs[0].variant.lm, only_free=only_free)
        self._per_case_log = replace(self._tests_log, calls=[], whole=self._tests_log)
        self._without_program: set[Variant] = set()
        self._in_effect = ExitStack()
        self._in_effect.enter_context(attributing_calls(self._per_case_log))
        self._in_effect.enter_context(_quiet_dspy(gateway.secrets))

    def has_stopped(self) -> bool:
        """Whether the whole run may call no more. If so, the run is told why."""
        if stopped := self._gateway.stopped:
            self._results.stop(stopped, whole_run=True)
        return stopped is not None

    def result(self, job: Job, upcoming: Iterator[Job] | None) -> CaseResult:
        """Play and record a job. Raises `NotPlayed`, or once for a variant, the error that left it with no program."""
        variant = job.variant
        if self.scheduler.is_abandoned(variant):
            raise NotPlayed("the verdict is settled")
        if variant in self._without_program:
            raise NotPlayed("there is no compiled program")
        try:
            if variant.stale:
                raise CompileError(variant.stale)
            result = self.scheduler.result(job, upcoming)
        except Stopped as stopped:
            if stopped.cause is StopCause.NOT_NEEDED:
                raise NotPlayed(stopped.message) from None
            self.stop(stopped)
            raise NotPlayed("the run stopped") from None
        except Exception as error:
            self._without_program.add(variant)
            self._results.disqualify(f"{variant.id.model} has no program for {variant.task.name}: {error}")
            raise
        if result is None:
            raise NotPlayed("an estimate compiles nothing" if self._config.estimate else "a demo gives it away")
        if self._results.add(result.case):
            self.scheduler.abandon(variant)
        return result

    def testing(self, *, per_case: bool) -> AbstractContextManager[object]:
        """For a test's own code, whose calls are limited, stored and capped. An estimate scales those `per_case`."""
        return (self._per_case_log if per_case else self._tests_log).part(asker=Asker.TEST)

    def stop(self, reason: NoReply) -> None:
        stopped = (
            reason
            if isinstance(reason, Stopped)
            else Stopped(StopCause.PROVIDER, f"A call outside the cases failed: {reason}")
        )
        self._results.stop(stopped, whole_run=self._gateway.stopped is not None)

    def close(self, *, interrupted: bool = False) -> None:
        """Stop spending, keep what has been paid for, and record the cases that nobody has asked for yet."""
        stopped = self._gateway.stopped
        if stopped and stopped.cause in (StopCause.UNMEASURABLE, StopCause.STORE):
            self.stop(stopped)
        for failure in (call.failure for call in self._tests_log.calls if call.failure):
            self.stop(failure)
        with self._in_effect, suppress(KeyboardInterrupt):  # it ends the wait, and the run is still written
            for result in self.scheduler.close(INTERRUPT_GRACE if interrupted else STOP_GRACE):
                if not result.exception:
                    self._results.add(result.case)
        for note in self._gateway.notes():
            self._results.note(note)

    def complete(self, run: Run) -> Run:
        """The gathered run, with its compiles or its estimate."""
        if not self._config.estimate:
            return self._compiles.settle(run)
        helpers = [case for cases in self._compiles.side_cases.values() for case in cases]
        others = transcript(self._per_case_log.calls)
        return with_estimate(run, self._jobs, helpers, others, self._compiles.optimizers(), self._config)


@contextmanager
def _quiet_dspy(secrets: Secrets) -> Iterator[None]:
    """A module such as ReAct logs a traceback for each bad reply. Each kind is shown once."""
    shown: set[tuple[str, int]] = set()

    def is_new(record: logging.LogRecord) -> bool:
        record.msg, record.args = secrets.scrub(record.getMessage()), ()
        place = (record.pathname, record.lineno)
        is_first = place not in shown
        shown.add(place)
        return is_first or record.levelno < logging.WARNING

    with ExitStack() as filters:
        for handler in logging.getLogger("dspy").handlers:
            if handler.name == "dspy_handler":  # the one that writes to the terminal
                handler.addFilter(is_new)
                filters.callback(handler.removeFilter, is_new)
        yield
