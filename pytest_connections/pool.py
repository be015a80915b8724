"""Threads that run jobs in order of priority."""

import contextvars
import itertools
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

_Job = tuple[Future[Any], Callable[[], Any]]


class Pool:
    """Unlike `ThreadPoolExecutor`'s, these threads do not hold up the exit after Ctrl-C.

    A job runs in the context that it was submitted from, so `dspy.context` reaches it.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads: list[threading.Thread] = []
        self._jobs: queue.PriorityQueue[tuple[float, int, _Job | None]] = queue.PriorityQueue()
        self._order = itertools.count()
        self._lock = threading.Lock()

    def submit(self, job: Callable[[], T], priority: int = 0) -> Future[T]:
        future: Future[T] = Future()
        context = contextvars.copy_context()
        self._jobs.put((priority, next(self._order), (future, lambda: context.run(job))))
        with self._lock:
            if len(self._threads) < self._size:
                self._threads.append(threading.Thread(target=self._work, name="eval", daemon=True))
                self._threads[-1].start()
        return future

    def close(self) -> None:
        """Let each thread end after the job that it is on."""
        with self._lock:
            self._size = 0
            for _ in self._threads:
                self._jobs.put((-float("inf"), next(self._order), None))

    def _work(self) -> None:
        while job := self._jobs.get()[2]:
            run_into(*job)


def run_into(future: Future[T], job: Callable[[], T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)
