"""Limits the calls in flight: never more than `-n`, and no more than each provider will take."""

import bisect
import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

# The limit is cut after this many 429s in a row. Fewer are taken for chance, and only their calls back off.
_REFUSALS_BEFORE_CUTTING = 3
# After a cut, one more call is allowed once every slot has succeeded this many times.
_ROUNDS_BEFORE_PROBING = 4
# Each call moves its case this many places per slot back in line. That is twice the cases that are open per slot, so a
# case which has made fewer calls goes first, and yet none waits for ever.
_STRIDE_PER_SLOT = 8


class AdaptiveLimit:
    """How many calls one model takes at once.

    It is found as TCP's CUBIC finds a link's capacity: it is cut on refusals, and then raised again, slowly at first.

    Args:
        most: The limit to start from, which is never exceeded.
    """

    def __init__(self, most: int) -> None:
        self.in_flight = 0
        self._ceiling = most
        self._most = most
        self._refusals = 0
        self._successes = 0

    @property
    def limit(self) -> int:
        """The present limit."""
        probe = (self._successes / (_ROUNDS_BEFORE_PROBING * self._ceiling)) ** 3
        return min(self._most, self._ceiling + int(probe))

    def succeeded(self, *, was_slow: bool = False) -> None:
        """Record a reply. One that was slow, and so came near its deadline, does not raise the limit."""
        self._refusals = 0
        if not was_slow:
            self._successes += 1

    def timed_out(self, replies_meanwhile: int) -> None:
        """Record a timeout. A server that queues calls can take only as many as it answers within one deadline."""
        if replies_meanwhile < self.limit:
            self._ceiling = max(1, replies_meanwhile // 2)
            self._successes = 0

    def refused(self) -> None:
        """Record a 429."""
        self._refusals += 1
        if self._refusals >= _REFUSALS_BEFORE_CUTTING:
            self._ceiling = max(1, min(self.limit, self.in_flight) - 1)
            self._successes = 0


@dataclass
class QueuePlace:
    """Where one case's calls stand in the queue for a slot.

    Attributes:
        priority: Calls with a lower one are served first.
        ticket: Among calls of equal priority, a lower one is served first. It is set at the case's first call, and
            each further call raises it.
    """

    priority: int = 0
    ticket: int | None = None


class _Waiter(NamedTuple):
    priority: int
    ticket: int
    arrival: int
    model_limit: AdaptiveLimit
    admitted: threading.Lock  # This is held until the waiter gets its slot.


class Limiter:
    """Hands out the slots for calls in flight.

    It uses stride scheduling, which favours the case that has made the fewest calls. A case that a slow reply held up
    can so catch up, and is not left running alone at the end.
    """

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self.in_flight = 0
        self._waiting: list[_Waiter] = []
        self._arrivals = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def slot(self, model_limit: AdaptiveLimit, place: QueuePlace) -> Iterator[None]:
        """Wait for a slot, and for room under the model's own limit, and hold both."""
        arrival = next(self._arrivals)
        place.ticket = arrival if place.ticket is None else place.ticket + _STRIDE_PER_SLOT * self.slots
        waiter = _Waiter(place.priority, place.ticket, arrival, model_limit, threading.Lock())
        waiter.admitted.acquire()
        with self._lock:
            bisect.insort(self._waiting, waiter)
            self._admit()
        try:
            waiter.admitted.acquire()
            yield
        finally:
            with self._lock:
                position = bisect.bisect_left(self._waiting, waiter)
                if self._waiting[position : position + 1] == [waiter]:  # It was interrupted while it waited.
                    del self._waiting[position]
                else:
                    self.in_flight -= 1
                    model_limit.in_flight -= 1
                self._admit()

    def _admit(self) -> None:
        while self.in_flight < self.slots:
            ready = (
                n for n, waiter in enumerate(self._waiting) if waiter.model_limit.in_flight < waiter.model_limit.limit
            )
            if (position := next(ready, None)) is None:
                return
            waiter = self._waiting.pop(position)
            self.in_flight += 1
            waiter.model_limit.in_flight += 1
            waiter.admitted.release()
