"""Decides when, and on which thread, each job is played.

A slot is room for one model call in flight, and a job is open from its start until its result is released. More jobs
are played at once than there are slots, so that the slots stay full. A run that may be cut short opens fewer, because
whatever is open when it stops has been paid for.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, wait
from functools import partial
from itertools import islice
from typing import Any

from pytest_connections._util.pool import Pool, in_a_thread, run_into
from pytest_connections.engine.cases import CaseResult, play_case
from pytest_connections.engine.compiles import Compiles
from pytest_connections.engine.estimate import beyond_the_pilot
from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.variants import Job, Variant
from pytest_connections.engine.progress import Progress
from pytest_connections.engine.rescoring import OldAnswers, PlayId
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.stops import StopCause
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.runner import Runner

_WAITING_PER_SLOT = 3  # cases that are being played beside the one whose call is in the slot
_MOST_WAITING = 256
_MOST_IN_A_BATCH = 5000
_FEWEST_OPEN_WITH_EARLY_STOPPING = 8
_PROGRESS_INTERVAL = 0.1  # seconds


class Scheduler:
    """Plays jobs on threads, ahead of the moment at which their results are asked for.

    Args:
        jobs: All of the run's jobs.
        config: The run's options.
        gateway: Answers the jobs' model calls.
        compiles: Gives each job its program.
        progress: Is kept up to date while results are waited for.
        old_answers: The baselines' answers, which each job scores along with its own.
        may_stop: Whether the run may be cut short, as by `-x`.
        only_free: Whether paid models are refused, as under a bare `pytest`.

    Attributes:
        logs_beyond_the_pilot: In an estimate, the calls of each job that may use only stored replies.
    """

    def __init__(
        self,
        jobs: list[Job],
        config: Config,
        gateway: Gateway,
        compiles: Compiles,
        progress: Progress,
        *,
        old_answers: Mapping[PlayId, OldAnswers],
        may_stop: bool,
        only_free: bool,
    ) -> None:
        self._config = config
        self._gateway = gateway
        self._compiles = compiles
        self._progress = progress
        self._old_answers = old_answers
        self._total = len(jobs)
        self._may_stop = (may_stop or config.stop_early) and not config.batch
        self._only_free = only_free
        self._only_stored = beyond_the_pilot(jobs, config) if config.estimate else frozenset()
        self.logs_beyond_the_pilot: dict[Job, CallLog] = {}
        self._open: dict[Job, Future[CaseResult]] = {}
        self._abandoned: dict[Variant, threading.Event] = defaultdict(threading.Event)
        self._asked_for: set[Job] = set()
        self._finished = 0
        self._pool = Pool(self._thread_count())

    def result(self, job: Job, upcoming: Iterator[Job] | None) -> CaseResult | None:
        """Start this job and those after it, and wait for this one. With no `upcoming`, play it on this thread.

        Returns None if the job is not to be played, because a demo of its compiled program gives its answer away.
        """
        self._asked_for.add(job)
        if upcoming is None:
            self._play_here(job)
        else:
            self._start_ahead(job, upcoming)
        if job not in self._open:
            self._compiles.raise_any_failure(job.variant)
            return None
        self._wait([self._open[job]], partial(self._start_ahead, job, upcoming or iter(())))
        self._show_progress()
        return self._open[job].result()

    def release(self, job: Job) -> None:
        """Forget a result, so that memory does not grow with the run."""
        self._open.pop(job, None)

    def abandon(self, variant: Variant) -> None:
        """Make no more calls for a variant."""
        self._abandoned[variant].set()

    def is_abandoned(self, variant: Variant) -> bool:
        """Whether `abandon` has been called for a variant."""
        return self._abandoned[variant].is_set()

    def close(self, grace: float) -> list[CaseResult]:
        """Stop spending, wait up to `grace` seconds for the calls in flight, and return the unreleased results."""
        self._pool.close()
        self._compiles.close()
        try:
            self._show_progress_until(in_a_thread(partial(self._gateway.close, grace)))
        finally:
            self._progress.clear()
        return [each.result() for each in self._open.values() if each.done() and not each.exception()]

    def _show_progress(self) -> None:
        for warning in self._gateway.warnings():
            self._progress.say(warning)
        played = f"{min(self._finished, self._total)}/{self._total} cases played"
        self._progress.show(self._compiles.phase(), f"{played}, {self._gateway.status()}")

    def _thread_count(self) -> int:
        slots = self._config.concurrency
        if self._config.batch:
            return _MOST_IN_A_BATCH
        if self._may_stop or self._config.max_cost:  # a stop should leave few cases half played
            return slots
        return slots + min(_WAITING_PER_SLOT * slots, _MOST_WAITING)

    def _room(self) -> int | None:
        """How many more jobs may be opened now, or None for any number."""
        if not self._may_stop:
            return None
        most = 2 * self._config.concurrency
        if not self._gateway.has_called:
            # Every reply so far was stored, so this may repeat a run that stopped. Looking ahead would pay for
            # cases past that stop.
            return 0
        if self._config.stop_early:  # the first cases may settle the verdict, so start small and grow with the run
            most = min(most, max(_FEWEST_OPEN_WITH_EARLY_STOPPING, (self._finished - len(self._open)) // 3))
        return max(0, most - len(self._open))

    def _start_ahead(self, job: Job, upcoming: Iterator[Job]) -> None:
        """Start a job and as many upcoming ones as there is room for, running any compile that they need."""
        waiting = (each for each in upcoming if each not in self._asked_for)
        jobs = [job, *islice(waiting, self._room())]
        self._start(jobs)  # the source program's cases need no compile, and keep the slots full during one
        if self._compiles.awaited_by(jobs):
            self._compile(jobs, then_start=jobs)

    def _start(self, jobs: Iterable[Job]) -> None:
        for job, runner in self._playable(jobs):
            self._open[job] = self._count_when_done(self._pool.submit(self._prepare_play(job, runner)))

    def _play_here(self, job: Job) -> None:
        """Play a case on the thread of its test, where its fixtures and a debugger work."""
        self._compile([job])
        for _, runner in self._playable([job]):
            self._open[job] = self._count_when_done(Future())
            ticker = in_a_thread(partial(self._show_progress_until, self._open[job]))
            run_into(self._open[job], self._prepare_play(job, runner))
            ticker.result()

    def _playable(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Runner]]:
        """Yield each of these jobs that is still to be played and has a program, with the runner of that program."""
        for job in jobs:
            is_wanted = job not in self._open and not self.is_abandoned(job.variant)
            if (
                is_wanted
                and not self._compiles.is_leaked_by_demos(job)
                and (runner := self._compiles.runner_of(job.variant))
            ):
                yield job, runner

    def _prepare_play(self, job: Job, runner: Runner) -> Callable[[], CaseResult]:
        """Return a function that plays the job, with a call log of its own."""
        variant = job.variant
        options = CallOptions(any_age=self._compiles.accepts_reviewed(variant), only_stored=job in self._only_stored)
        abandoned = self._abandoned[variant]
        log = CallLog(self._gateway, variant.lm, variant.judge, job.planned.repeat, options, self._only_free, abandoned)
        if options.only_stored:
            self.logs_beyond_the_pilot[job] = log
        return partial(play_case, job, runner, log, self._old_answers.get(job.planned.play))

    def _count_when_done(self, play: Future[CaseResult]) -> Future[CaseResult]:
        """Have a play count as finished once it has a result. Returns the same future."""

        def count(_: object) -> None:
            self._finished += not play.exception()

        play.add_done_callback(count)
        return play

    def _compile(self, jobs: list[Job], then_start: Iterable[Job] = ()) -> None:
        """Run the compiles that these jobs need, side by side, and then play their side jobs.

        The jobs in `then_start` are started as soon as the compiles have ended.
        """
        variants = self._compiles.awaited_by(jobs)
        with self._compiles.running(variants) as compiles:
            self._wait(compiles)
        side_jobs = self._compiles.side_jobs(variants)
        self._start(then_start)
        futures = {job: self._pool.submit(self._prepare_play(job, runner)) for job, runner in side_jobs}
        self._wait(futures.values())  # no test waits for these, and they must end before the user's fixtures do
        for job, future in futures.items():
            self._compiles.side_cases[job.variant].append(future.result().case)

    def _wait(self, futures: Iterable[Future[Any]], meanwhile: Callable[[], None] = lambda: None) -> None:
        """Wait for the futures, and every so often show progress and call `meanwhile`."""
        pending = [future for future in futures if not future.done()]
        while pending and wait(pending, _PROGRESS_INTERVAL).not_done:
            stopped = self._gateway.stopped
            if stopped and stopped.cause is StopCause.UNMEASURABLE:  # a case may wait for ever on a refused call
                raise stopped.again()
            meanwhile()
            self._show_progress()

    def _show_progress_until(self, future: Future[Any]) -> None:
        while wait([future], _PROGRESS_INTERVAL).not_done:
            self._show_progress()
