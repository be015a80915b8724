"""When to try a call again, when to give up on it, and when to give up on the model."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_connections.lm.providers.faults import ABOUT_ONE_REQUEST, FIXES, Fault
from pytest_connections.lm.stops import CallFailed, StopCause, Stopped

FIRST_WAIT = 0.25
LONGEST_WAIT = 20.0
MOST_FAULTS = 8
MOST_EARLY_REJECTIONS = 3
# The model may have done its work in these, and be paid for it. So a call has few of them, outage or not.
UNSEEN_BILLS = (Fault.TIMEOUT, Fault.BROKEN_OFF)
MOST_UNSEEN_BILLS = 4
MOST_LOST_CALLS = 3

_ABOUT_THE_SETUP = re.compile(
    r": HTTP .*(model|param|support|unknown|unrecognized|temperature|top_|max_)", re.IGNORECASE
)


class Health:
    """How one model's calls have been going. `patience` is how many seconds an outage may last."""

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.stopped: Stopped | None = None
        self.replies = 0
        self.has_stored_reply = False
        self.early_rejections = 0
        self.lost_calls = 0
        """Calls given up since the last success, each after `MOST_UNSEEN_BILLS` attempts."""
        self.is_spreading = False
        """Whether another call has begun to fail since the last success."""
        self.failing_since: float | None = None
        self.calls_started: list[float] = []

    @contextmanager
    def calling(self) -> Iterator[float]:
        self.calls_started.append(started := time.monotonic())
        try:
            yield started
        finally:
            self.calls_started.remove(started)

    def succeeded(self) -> None:
        self.replies += 1
        self.lost_calls = 0
        self.is_spreading = False
        self.failing_since = None

    def was_silent(self, since: float) -> None:
        """A call timed out, and no other was answered meanwhile. Alone, it may have been the only hard one."""
        if self.calls_started or not self.replies:
            self.failing_since = min(since, self.failing_since or since)

    def outage(self) -> float:
        """Note a failure, and return how long nothing has worked."""
        now = time.monotonic()
        since = self.failing_since = self.failing_since or now
        # A call that was accepted before the trouble began may be a reasoning model at work.
        is_thinking = any(started < since for started in self.calls_started[:])
        return 0.0 if is_thinking else now - since

    def stop(self, message: str) -> Stopped:
        """Call this model no more, and return the error to raise. Other models go on."""
        self.stopped = self.stopped or Stopped(StopCause.PROVIDER, message)
        return self.stopped.again()


class Retries:
    """The attempts of one call."""

    def __init__(self, health: Health, key_variable: str | None) -> None:
        self._health = health
        self._key_variable = key_variable
        self._attempts = 0
        self._faults = 0
        self._unseen_bills = 0

    def refuse_if_lasting(self, fault: Fault, problem: str) -> None:
        """Raise for a fault that another attempt would meet too."""
        health = self._health
        if fault is Fault.REJECTED and not (health.replies or health.has_stored_reply):
            # Before any reply, the fault may be in every request or in this one alone.
            health.early_rejections += 1
            if health.early_rejections >= MOST_EARLY_REJECTIONS or _ABOUT_THE_SETUP.search(problem):
                fault = Fault.BAD_SETUP
        if fault in FIXES:
            variable = f" in {self._key_variable}" if self._key_variable else ""
            raise health.stop(f"{problem}. {FIXES[fault].format(variable=variable)}")
        if fault in ABOUT_ONE_REQUEST:
            raise CallFailed(problem)

    def wait_after(self, fault: Fault, problem: str, retry_after: float | None) -> float:
        """Seconds until the next attempt, by jittered exponential backoff. Raises if there should be none."""
        self.refuse_if_lasting(fault, problem)
        health = self._health
        outage = health.outage()
        if outage >= health.patience:
            advice = "Try again later, or allow longer." if fault is Fault.TIMEOUT else "Try again later."
            raise health.stop(f"{problem}. The provider has been down for {outage:.0f} s. {advice}")
        if retry_after and retry_after > health.patience:
            raise health.stop(f"{problem}. The provider asks for a wait of {retry_after:.0f} s. Try again then.")
        self._count(fault, problem)
        doublings = min(self._attempts - 1, 10) + (2 if fault is Fault.BROKEN_OFF else 0)
        backoff = min(LONGEST_WAIT, health.patience / 4, FIRST_WAIT * 2.0**doublings)
        return (retry_after or 0.0) + backoff * random.uniform(0.5, 1.0)

    def _count(self, fault: Fault, problem: str) -> None:
        health = self._health
        self._attempts += 1
        if self._attempts == 1:
            health.is_spreading = True
        # A fault counts against this call only while others succeed. An outage is not its doing.
        if fault is not Fault.RATE_LIMIT and not health.is_spreading:
            self._faults += 1
        if fault in UNSEEN_BILLS:
            self._unseen_bills += 1
        if self._unseen_bills >= MOST_UNSEEN_BILLS:
            health.lost_calls += 1
            if health.lost_calls >= MOST_LOST_CALLS:
                raise health.stop(f"{problem}. No reply arrives whole, and each attempt may be billed.")
        if self._faults >= MOST_FAULTS or self._unseen_bills >= MOST_UNSEEN_BILLS:
            raise CallFailed(f"{problem} ({self._attempts} attempts)")
