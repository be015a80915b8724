"""Tells a play's clock when the play waits for its turn at a pool, a semaphore or a lock.

Cases share these with each other, and hold them while their calls wait in our queue. How many cases are open at once
is our choice too. So the time that one spends in line behind the others must not count against its deadline.
"""

import asyncio
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from pytest_connections._util.patches import replaced
from pytest_connections.runtime.timing.clock import current_clock


@contextmanager
def turns_observed() -> Iterator[None]:
    """Observe thread pools, and the `with` blocks of semaphores and of asyncio's locks.

    A bare `acquire` is left alone, because it may wait for a signal and not for a turn.
    """
    with ExitStack() as patches:
        patches.enter_context(replaced(ThreadPoolExecutor, submit=_patched_submit(ThreadPoolExecutor.submit)))
        patches.enter_context(replaced(threading.Semaphore, __enter__=_enter, __exit__=_exit))
        for kind in (asyncio.Semaphore, asyncio.Lock):
            patches.enter_context(replaced(kind, __aenter__=_async_enter, __aexit__=_async_exit))
        yield


def _patched_submit(real_submit: Callable[..., Future[Any]]) -> Callable[..., Future[Any]]:
    @functools.wraps(real_submit)
    def submit(pool: ThreadPoolExecutor, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        clock = current_clock()
        if clock is None:
            return real_submit(pool, job, *args, **kwargs)
        in_line = ExitStack()

        def take_turn() -> Any:
            clock.begin_turn(threading.current_thread())
            in_line.close()
            try:
                return job(*args, **kwargs)
            finally:
                clock.end_turn(threading.current_thread())

        in_line.enter_context(clock.waiting_for_a_turn(take_turn))
        try:
            future = real_submit(pool, take_turn)
        except BaseException:
            in_line.close()
            raise
        future.add_done_callback(lambda _: in_line.close())  # a job that is cancelled never starts
        return future

    return submit


@contextmanager
def _getting_a_turn(worker: object) -> Iterator[None]:
    if clock := current_clock():
        with clock.waiting_for_a_turn(worker):
            yield
            clock.begin_turn(worker)
    else:
        yield


def _end_turn(worker: object) -> None:
    if clock := current_clock():
        clock.end_turn(worker)


def _enter(semaphore: threading.Semaphore) -> bool:
    with _getting_a_turn(threading.current_thread()):
        return semaphore.acquire()


def _exit(semaphore: threading.Semaphore, *exception: object) -> None:
    _end_turn(threading.current_thread())
    semaphore.release()


async def _async_enter(lock: asyncio.Semaphore | asyncio.Lock) -> None:
    with _getting_a_turn(asyncio.current_task()):
        await lock.acquire()


async def _async_exit(lock: asyncio.Semaphore | asyncio.Lock, *exception: object) -> None:
    _end_turn(asyncio.current_task())
    lock.release()
