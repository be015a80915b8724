"""The time that a program sees, in which a model call takes as long as the provider took over it.

A program's own deadline is part of the program. It must neither expire because a call waited in our queue, nor be met
because the reply came from the store. So each play has a clock that stops while a call is in the gateway, and then
moves on by the reply's recorded time. The program's timeouts, sleeps and readings of the time all follow that clock.
It also stops while the play waits in line behind other cases: see `queues`.
"""

import asyncio
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from time import monotonic, sleep  # bound here, so that the clock itself always uses the real ones
from types import ModuleType
from typing import Any

from pytest_connections._util.patches import replaced
from pytest_connections._util.users_code import is_users_module

_TICK = 0.01  # seconds between two looks at a clock that may be stopped


class Clock:
    """The clock of one play of a program or a metric. Make it on the thread that plays."""

    def __init__(self) -> None:
        self.ended_at: float | None = None
        self._thread = threading.get_ident()
        self._offset = 0.0
        self._stopped_at: float | None = None
        self._calls_in_gateway = 0
        self._workers_in_line: set[object] = set()
        self._turns_held: Counter[object] = Counter()
        self._deadlines: list[float] = []
        self._replies_due: list[float] = []
        self._waits_with_a_limit = 0
        self._watches_the_time = False
        self._waits_without_limit = False
        self._lock = threading.RLock()

    def now(self) -> float:
        """The time by this clock, in seconds."""
        with self._lock:
            return self._offset + (monotonic() if self._stopped_at is None else self._stopped_at)

    def end(self) -> None:
        """Note that the play has returned. What it has left running follows the real time from now on."""
        self.ended_at = self.now()

    @property
    def has_ended(self) -> bool:
        """Whether the play has returned."""
        return self.ended_at is not None

    @property
    def is_on_its_thread(self) -> bool:
        """Whether the caller runs on the thread that started the play."""
        return threading.get_ident() == self._thread

    def stop(self) -> float:
        """Stop the clock as a call enters the gateway, and return the time at which the call was made."""
        with self._lock:
            self._calls_in_gateway += 1
            self._stop_or_run()
            return self.now()

    def resume(self) -> None:
        """Let the clock run again, once every call has left the gateway."""
        with self._lock:
            self._calls_in_gateway -= 1
            self._stop_or_run()

    @contextmanager
    def waiting_for_a_turn(self, worker: object) -> Iterator[None]:
        """Note that a thread, task or job of the play is in line for a pool, a semaphore or a lock."""
        with self._lock:
            self._workers_in_line.add(worker)
            self._stop_or_run()
        try:
            yield
        finally:
            with self._lock:
                self._workers_in_line.remove(worker)
                self._stop_or_run()

    def begin_turn(self, worker: object) -> None:
        """Note that a thread or task of the play has got its turn."""
        with self._lock:
            self._turns_held[worker] += 1
            self._stop_or_run()

    def end_turn(self, worker: object) -> None:
        """Note that a thread or task of the play has given up its turn."""
        with self._lock:
            self._turns_held -= Counter([worker])
            self._stop_or_run()

    def wait_for_reply(self, asked: float, seconds: float, *, was_stored: bool, is_async: bool) -> None:
        """Hold a reply back until `seconds` have passed since it was asked for, skipping what time can be skipped."""
        due = asked + seconds
        with self._lock:
            self._replies_due.append(due)
            has_a_timer_running = self._waits_with_a_limit > 0
        while not self.has_ended and self.now() < due:
            with self._lock:
                if not (has_a_timer_running or self._may_be_racing(is_async)):
                    self._skip_to(due)
                elif not was_stored and self._stopped_at is None:
                    self._skip_time_already_spent(asked)
            if self.now() < due:
                sleep(_TICK)
        with self._lock:
            self._replies_due.remove(due)

    def set_deadline(self, seconds: float) -> float:
        """Note that the program has begun a wait with a limit, and return the time at which that ends."""
        with self._lock:
            self._watches_the_time = True
            self._deadlines.append(deadline := self.now() + seconds)
        return deadline

    def wait(self, attempt: Callable[[float | None], bool], timeout: float | None) -> bool:
        """Wait for `timeout` by this clock. `attempt` waits for some real seconds, and says if the wait is over."""
        if timeout is None:
            self._waits_without_limit |= self.is_on_its_thread
            try:
                return attempt(None)
            finally:
                self._waits_without_limit &= not self.is_on_its_thread
        with self._lock:
            deadline = self.set_deadline(timeout)
            self._waits_with_a_limit += 1
        try:
            is_over = attempt(timeout)
            while not is_over and self.now() < deadline:
                is_over = attempt(_TICK)
            return is_over
        finally:
            with self._lock:
                self._waits_with_a_limit -= 1

    def read_offset(self) -> float:
        """How far this clock is ahead of the real one, for a program that reads the time."""
        self._watches_the_time = True
        return self.now() - monotonic()

    def _stop_or_run(self) -> None:
        # While the play is using a turn, its time runs: what it is in line behind may be its own work.
        is_behind_others = self._workers_in_line and self._turns_held.keys() <= self._workers_in_line
        if self._calls_in_gateway or is_behind_others:
            self._stopped_at = self._stopped_at or monotonic()
        elif self._stopped_at is not None:
            self._offset -= monotonic() - self._stopped_at
            self._stopped_at = None

    def _may_be_racing(self, is_async: bool) -> bool:
        """Whether the program could do something else because the reply has not come yet."""
        if self.is_on_its_thread:  # the program is blocked in the call itself
            return False
        return self._watches_the_time or not (is_async or self._waits_without_limit)

    def _skip_time_already_spent(self, asked: float) -> None:
        """A new reply's time has really passed, so it is skipped up to the next thing that the program could notice.

        After a deadline has expired, the clock runs in real time, so that the program can act on that.
        """
        self._skip_to(min(self._replies_due + [deadline for deadline in self._deadlines if deadline > asked]))

    def _skip_to(self, moment: float) -> None:
        # The microsecond keeps a rounding error from leaving the clock just short of the moment.
        self._offset += max(0.0, moment + 1e-6 - self.now())


_CLOCK: ContextVar[Clock | None] = ContextVar("clock", default=None)


@contextmanager
def following(clock: Clock | None) -> Iterator[None]:
    """Have the code in the block follow this clock, or with None the real one."""
    token = _CLOCK.set(clock)
    try:
        yield
    finally:
        _CLOCK.reset(token)


def current_clock() -> Clock | None:
    """The clock that the running code follows, or None if it follows the real time."""
    clock = _CLOCK.get()
    return None if clock is None or clock.has_ended else clock


@contextmanager
def clocks_in_effect() -> Iterator[None]:
    """Make the standard library's ways to wait and to tell the time follow the current play's clock."""
    by_clock: dict[object, object] = {time.sleep: _patched_sleep(time.sleep)}
    for read in (time.monotonic, time.perf_counter, time.time):
        by_clock[read] = _patched_reading(read)
    for read in (time.monotonic_ns, time.perf_counter_ns, time.time_ns):
        by_clock[read] = _patched_reading(read, unit=lambda seconds: round(seconds * 1e9))
    with ExitStack() as patches:
        for module, functions in _modules_that_hold(by_clock):
            patches.enter_context(replaced(module, **{name: by_clock[real] for name, real in functions.items()}))
        # Futures, events, queues and semaphores all wait on a Condition.
        patches.enter_context(replaced(threading.Condition, wait=_patched_wait(threading.Condition.wait)))
        patches.enter_context(replaced(threading.Thread, join=_patched_join(threading.Thread.join)))
        patches.enter_context(replaced(asyncio.BaseEventLoop, call_at=_patched_call_at(asyncio.BaseEventLoop.call_at)))
        yield


def _modules_that_hold(functions: Iterable[object]) -> Iterator[tuple[ModuleType, dict[str, object]]]:
    """`time`, and each module of the user's that has imported from it, with these functions by their names there."""
    ids = set(map(id, functions))
    for module_name, module in sys.modules.copy().items():
        if type(module) is ModuleType:  # reading a lazy module would import it
            held = {name: value for name, value in vars(module).copy().items() if id(value) in ids}
            if held and (module is time or is_users_module(module_name)):
                yield module, held


def _patched_reading(real_reading: Callable[[], float], unit: Callable[[float], float] = float) -> Callable[[], float]:
    def reading() -> float:
        # Libraries keep the real time: their pools and caches are shared by cases whose clocks differ.
        if clock := current_clock():
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if is_users_module(caller) or caller == "concurrent.futures._base":  # as_completed keeps a deadline
                return real_reading() + unit(clock.read_offset())
        return real_reading()

    return staticmethod(reading)  # like the built-in, it must not bind when a class keeps it as an attribute


def _patched_sleep(real_sleep: Callable[[float], None]) -> Callable[[float], None]:
    def attempt(real_seconds: float | None) -> bool:
        real_sleep(real_seconds or 0)
        return False

    def sleep_by_clock(seconds: float) -> None:
        if clock := current_clock():
            clock.wait(attempt, seconds)
        else:
            real_sleep(seconds)

    return staticmethod(sleep_by_clock)


def _patched_join(real_join: Callable[..., None]) -> Callable[..., None]:
    def join(thread: threading.Thread, timeout: float | None = None) -> None:
        def attempt(real_seconds: float | None) -> bool:
            real_join(thread, real_seconds)
            return not thread.is_alive()

        if clock := current_clock():
            clock.wait(attempt, timeout)
        else:
            real_join(thread, timeout)

    return join


def _patched_wait(real_wait: Callable[..., bool]) -> Callable[..., bool]:
    def wait(condition: Any, timeout: float | None = None) -> bool:
        clock = current_clock()
        if clock is None or (timeout is not None and timeout <= 0):
            return real_wait(condition, timeout)
        # One waiter lasts for the whole wait. Calling the real wait again and again could miss a notify in between.
        waiter = threading.Lock()
        waiter.acquire()
        condition._waiters.append(waiter)
        saved_lock = condition._release_save()
        try:
            return clock.wait(lambda seconds: waiter.acquire(timeout=-1 if seconds is None else seconds), timeout)
        finally:
            condition._acquire_restore(saved_lock)
            with suppress(ValueError):  # a notify has already removed it
                condition._waiters.remove(waiter)

    return wait


def _patched_call_at(real_call_at: Callable[..., asyncio.TimerHandle]) -> Callable[..., asyncio.TimerHandle]:
    def call_at(loop: Any, when: float, callback: Any, *args: Any, context: Any = None) -> asyncio.TimerHandle:
        clock = current_clock()
        if clock is None:
            return real_call_at(loop, when, callback, *args, context=context)
        deadline = clock.set_deadline(when - loop.time())

        def call_when_due() -> None:
            if handle.cancelled():
                return
            if clock.now() < deadline and not clock.has_ended:
                real_call_at(loop, loop.time() + _TICK, call_when_due, context=context)
            else:
                callback(*args)

        handle = real_call_at(loop, when, call_when_due, context=context)
        return handle

    return call_at
