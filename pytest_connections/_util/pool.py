"""Threads and an event loop. Unlike `ThreadPoolExecutor`'s, they do not hold up the exit after Ctrl-C.

A job runs in the context that it was submitted from, so `dspy.context` reaches it.
"""

import asyncio
import contextvars
import itertools
import queue
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_Job = tuple[Future[Any], Callable[[], Any]]


class Pool:
    """Runs jobs in order of priority, on up to `size` threads."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = 0
        self._jobs: queue.PriorityQueue[tuple[float, int, _Job | None]] = queue.PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], T], priority: int = 0) -> Future[T]:
        future: Future[T] = Future()
        context = contextvars.copy_context()
        self._jobs.put((priority, next(self._order), (future, lambda: context.run(job))))
        self._add_threads(1)
        return future

    def grow(self, size: int) -> None:
        with self._lock:
            self._size = self._size and max(self._size, size)
        self._add_threads(self._jobs.qsize())

    def close(self) -> None:
        """Let each thread end after the job that it is on."""
        with self._lock:
            self._size = 0
            for _ in range(self._threads):
                self._jobs.put((-float("inf"), next(self._order), None))

    def _add_threads(self, wanted: int) -> None:
        with self._lock:
            count = max(0, min(wanted, self._size - self._threads))
            self._threads += count
        for _ in range(count):
            _start(self._work)

    def _work(self) -> None:
        while job := self._jobs.get()[2]:
            run_into(*job)


def in_a_thread(job: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()
    context = contextvars.copy_context()
    _start(lambda: context.run(run_into, future, job))
    return future


def run_into(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)


def awaited(awaitable: Awaitable[T]) -> T:
    """On one loop for all cases, as in an application, where they share semaphores and clients."""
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


_LOOP_LOCK = threading.Lock()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    _start(loop.run_forever)
    return loop


def _start(work: Callable[[], object]) -> None:
    # From an empty context, since the thread is not the starting case's.
    contextvars.Context().run(threading.Thread(target=work, name="eval", daemon=True).start)
