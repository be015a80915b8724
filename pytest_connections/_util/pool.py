"""Runs work on threads, and async code on one shared event loop.

The threads are daemons, so unlike those of `ThreadPoolExecutor` they do not hold up the exit after Ctrl-C. Work runs in
the context that it was submitted from, so `dspy.context` reaches it.
"""

import asyncio
import contextvars
import itertools
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_Job = tuple[Future[Any], contextvars.Context, Callable[[], Any]]

_LOOP_LOCK = threading.Lock()
_MOST_THREADS_OF_THE_LOOP = 512


class Pool:
    """Runs jobs in order of priority, on up to `size` threads."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = 0
        self._jobs: queue.PriorityQueue[tuple[float, int, _Job | None]] = queue.PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], T], priority: int = 0) -> Future[T]:
        """Queue a job. A lower `priority` runs first."""
        future: Future[T] = Future()
        self._jobs.put((priority, next(self._order), (future, contextvars.copy_context(), job)))
        with self._lock:
            if self._threads < self._size:
                self._threads += 1
                _start_thread(self._work)
        return future

    def close(self) -> None:
        """Let each thread end after the job that it is on."""
        with self._lock:
            self._size = 0
            for _ in range(self._threads):
                self._jobs.put((-float("inf"), next(self._order), None))

    def _work(self) -> None:
        """Run jobs from the queue, until `close` puts a None there."""
        while job := self._jobs.get()[2]:
            future, context, work = job
            context.run(run_into, future, work)


def in_a_thread(job: Callable[[], T]) -> Future[T]:
    """Start a job on a thread of its own."""
    future: Future[T] = Future()
    context = contextvars.copy_context()
    _start_thread(lambda: context.run(run_into, future, job))
    return future


def run_into(future: Future[T], job: Callable[[], T]) -> None:
    """Run a job on this thread, and put its result or its exception into the future."""
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


def awaited(awaitable: Awaitable[T]) -> T:
    """Run async code from sync code, and return its result.

    All cases share one event loop, so they can share semaphores and clients, as the requests in a server do.
    """
    outcome: Future[T] = Future()

    async def wait() -> None:
        try:
            outcome.set_result(await awaitable)
        except BaseException as error:  # SystemExit would end the loop
            outcome.set_exception(error)

    with _LOOP_LOCK:
        running = asyncio.run_coroutine_threadsafe(wait(), _loop())
    running.result()
    return outcome.result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # The default has a few threads for each core, and cases that use `asyncio.to_thread` would queue for them.
    loop.set_default_executor(ThreadPoolExecutor(_MOST_THREADS_OF_THE_LOOP))
    _start_thread(loop.run_forever)
    return loop


def _start_thread(work: Callable[[], object]) -> None:
    # The thread starts from an empty context, because it does not belong to the case that happens to start it.
    contextvars.Context().run(threading.Thread(target=work, name="eval", daemon=True).start)
