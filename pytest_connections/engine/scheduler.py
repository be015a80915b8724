"""Decides when, and on which thread, each job is played."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from typing import Any

import dspy

from pytest_connections._util.pool import Pool, in_a_thread, run_into
from pytest_connections.engine.cases import CaseResult, play_case
from pytest_connections.engine.compiles import Compiles
from pytest_connections.engine.config import Config
from pytest_connections.engine.progress import Progress
from pytest_connections.engine.variants import Job, Variant
from pytest_connections.lm.gateway import CallOptions, Gateway, MakeCall
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.runtime.call_log import CallLog

# With more cases open than slots, the slots stay full until the cases all end together.
WAITING_PER_SLOT = 3
MOST_WAITING = 256
MOST_IN_A_BATCH = 5000
FIRST_OPEN_BEFORE_A_STOP = 8
TICK = 0.1
# While replies come at once, as a local player's or a mock's do, more threads than this only fight over the GIL.
FEW_THREADS = 4
INSTANT_REPLY = 0.005  # seconds
LONGEST_PAUSE = 0.3
BUSY_SHARE = 0.6  # of one core


class Scheduler:
    """Jobs are played ahead on one thread while every reply is stored, and on many once there is waiting to do.

    With `may_stop`, few jobs are open at once, since the run may be cut short. Those in `only_stored` make no call.
    """

    def __init__(
        self,
        config: Config,
        gateway: Gateway,
        compiles: Compiles,
        progress: Progress,
        *,
        total: int,
        may_stop: bool,
        only_free: bool,
        only_stored: frozenset[Job],
    ) -> None:
        self._gateway = gateway
        self._compiles = compiles
        self._progress = progress
        self._total = total
        self._may_stop = may_stop and not config.batch
        self._stops_early = config.stop_early
        self._only_free = only_free
        self._only_stored = only_stored
        self._open: dict[Job, Future[CaseResult]] = {}
        self._abandoned: dict[Variant, threading.Event] = defaultdict(threading.Event)
        self._finished = 0
        self._pool = Pool(1)
        self._is_wide = False
        self._has_called = False
        self._had_instant_reply = False
        self._widens_at_once = may_stop or config.batch
        self._slots = self._width = config.concurrency
        if config.batch:
            self._width = MOST_IN_A_BATCH
        elif not may_stop and not config.max_cost:
            self._width += min(WAITING_PER_SLOT * self._slots, MOST_WAITING)
        if config.optimize:
            self._widen()

    def result(self, job: Job, upcoming: Iterator[Job] | None) -> CaseResult | None:
        """Start this job and those after it, and wait for this one. With no `upcoming`, play it on this thread.

        Returns None for an example that its variant's compile has given away.
        """
        if upcoming is None:
            self._compile([job])
            for _, program in self._playable([job]):
                self._open[job] = Future()
                run_into(self._open[job], partial(self._play, job, program, self.call_aside))
        else:
            self._start_ahead(job, upcoming)
        if job not in self._open:
            self._compiles.raise_any_failure(job.variant)
            return None
        if not self._is_wide and not self._open[job].done():
            # Waking for each of many quick cases would take the GIL from the threads that play them.
            self._wait_a_tick([next(reversed(self._open.values()))])
        self.wait([self._open[job]], partial(self._start_ahead, job, upcoming or iter(())))
        return self._open[job].result()

    def release(self, job: Job) -> None:
        """Forget a result, so that memory does not grow with the run."""
        self._open.pop(job, None)

    def abandon(self, variant: Variant) -> None:
        self._abandoned[variant].set()

    def is_abandoned(self, variant: Variant) -> bool:
        return self._abandoned[variant].is_set()

    def close(self, grace: float) -> list[CaseResult]:
        """Stop spending, wait for the calls in flight, and return the results that were not released."""
        self._pool.close()
        self._compiles.close()
        closing = in_a_thread(partial(self._gateway.close, grace))
        try:
            while wait([closing], TICK).not_done:
                self.show_progress()
        finally:
            self._progress.clear()
        return [each.result() for each in self._open.values() if each.done() and not each.exception()]

    def call_aside(self, call: Callable[[], Reply]) -> Reply:
        """Off the main thread, so that progress shows and Ctrl-C loses no reply."""
        if threading.current_thread() is not threading.main_thread():
            return call()
        reply = in_a_thread(call)
        self.wait([reply])
        return reply.result()

    def wait(self, futures: Iterable[Future[Any]], meanwhile: Callable[[], None] = lambda: None) -> None:
        pending = [future for future in futures if not future.done()]
        while pending and not self._wait_a_tick(pending):
            stopped = self._gateway.stopped
            if stopped and stopped.cause is StopCause.UNMEASURABLE:  # a case may wait for ever on a refused call
                raise stopped.again()
            meanwhile()
            self.show_progress()

    def show_progress(self) -> None:
        for warning in self._gateway.warnings():
            self._progress.say(warning)
        played = f"{min(self._finished, self._total)}/{self._total} cases played"
        self._progress.show(self._compiles.phase(), f"{played}, {self._gateway.status()}")

    def _wait_a_tick(self, futures: list[Future[Any]]) -> bool:
        """Returns whether they are all done."""
        worked = time.process_time()
        if not wait(futures, TICK).not_done:
            return True
        if time.process_time() - worked < TICK / 4 and not self._may_stop:
            self._widen()  # the cases wait for something else, such as a retriever
        return False

    def _start_ahead(self, job: Job, upcoming: Iterator[Job]) -> None:
        jobs = [job, *islice(upcoming, self._room())]
        self._start(jobs)  # during a compile, the baseline's cases keep the slots full
        if self._compiles.is_awaited_by(jobs):
            self._compile(jobs, then_start=jobs)

    def _room(self) -> int | None:
        """How many more jobs may be opened, if there is a limit. What is open when a run stops is paid for."""
        if not self._may_stop:
            return None
        if not self._is_wide:  # all has been stored so far, and a case past the last run's stop would not be
            return 0
        most = 2 * self._slots
        if self._stops_early:
            most = min(most, max(FIRST_OPEN_BEFORE_A_STOP, (self._finished - len(self._open)) // 3))
        return max(0, most - len(self._open))

    def _start(self, jobs: Iterable[Job]) -> None:
        for job, program in self._playable(jobs):
            self._open[job] = self._submit(job, program)

    def _playable(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, dspy.Module]]:
        program_of = cache(self._compiles.program_of)
        for job in jobs:
            is_wanted = job not in self._open and not self.is_abandoned(job.variant)
            if is_wanted and not self._compiles.gives_away(job) and (program := program_of(job.variant)):
                yield job, program

    def _submit(self, job: Job, program: dspy.Module) -> Future[CaseResult]:
        return self._pool.submit(partial(self._play, job, program, self._call_widely))

    def _compile(self, jobs: list[Job], then_start: Iterable[Job] = ()) -> None:
        """Run the compiles that these jobs wait for, side by side, and play the programs that they may replace."""
        beside = self._compiles.run({job.variant for job in jobs}, self.wait)
        self._start(then_start)
        futures = {job: self._submit(job, program) for job, program in beside}
        self.wait(futures.values())  # no test waits for these, and they must end before the user's fixtures do
        for job, future in futures.items():
            self._compiles.side_cases[job.variant].append(future.result().case)

    def _play(self, job: Job, program: dspy.Module, make_call: MakeCall) -> CaseResult:
        variant = job.variant
        options = CallOptions(any_age=self._compiles.reuses_kept(variant), make_call=make_call)
        if job in self._only_stored:
            options = replace(options, make_call=_refuse)
        abandoned = self._abandoned[variant]
        log = CallLog(self._gateway, variant.lm, variant.judge, job.planned.repeat, options, self._only_free, abandoned)
        result = play_case(job, program, log)
        self._finished += 1
        return result

    def _call_widely(self, call: Callable[[], Reply]) -> Reply:
        if self._widens_at_once:
            self._widen()
        elif not self._has_called:
            self._has_called = True
            self._pool.grow(min(FEW_THREADS, self._width))
            in_a_thread(self._widen_once_replies_are_slow)
        started = time.monotonic()
        reply = call()
        if time.monotonic() - started < INSTANT_REPLY:
            self._had_instant_reply = True
        return reply

    def _widen_once_replies_are_slow(self) -> None:
        """The first calls connect and load prices, so at first a busy process is given more time."""
        pause = TICK / 5
        while not self._is_wide and not self._gateway.stopped:
            worked, self._had_instant_reply = time.process_time(), False
            time.sleep(pause)
            is_starting = pause < LONGEST_PAUSE and time.process_time() - worked > BUSY_SHARE * pause
            if not (self._had_instant_reply or is_starting):
                self._widen()
            pause = min(2 * pause, LONGEST_PAUSE)

    def _widen(self) -> None:
        if not self._is_wide:
            self._is_wide = True
            self._pool.grow(self._width)


def _refuse(call: Callable[[], Reply]) -> Reply:
    raise Stopped(StopCause.NOT_NEEDED, "it is not in the estimate's pilot")
