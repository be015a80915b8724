"""Decides when to try a call again, when to give up on the call, and when to give up on the model."""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pytest_connections.lm.providers.faults import ADVICE, POSSIBLY_BILLED, REQUEST_FAULTS, Failure, Fault
from pytest_connections.lm.stops import CallFailed, PromptTooLong, StopCause, Stopped

# The backoff's first and longest waits, in seconds.
FIRST_WAIT = 0.25
LONGEST_WAIT = 20.0
# A call is given up after this many faults that other calls did not share, or this many that may have been billed.
MOST_FAULTS = 8
MOST_POSSIBLY_BILLED = 4
# A model is given up after this many rejections before its first reply, or this many lost calls in a row.
MOST_EARLY_REJECTIONS = 3
MOST_LOST_CALLS = 3


class Health:
    """How one model's calls have been going. All of its calls share one.

    Attributes:
        patience: How many seconds an outage may last.
        stopped: Why the model is no longer called, once that is so.
        replies: How many replies it has given in this run.
        has_stored_reply: Whether this run has reused a reply of its, which shows that its settings are accepted.
        early_rejections: How many requests it rejected before its first reply.
        lost_calls: How many calls since the last reply were given up after attempts that may all have been billed.
        has_new_failures: Whether any call has failed for the first time since the last reply, as in an outage.
        failing_since: When the present run of failures began.
        calls_started: When each call in flight was sent.
    """

    def __init__(self, patience: float) -> None:
        self.patience = patience
        self.stopped: Stopped | None = None
        self.replies = 0
        self.has_stored_reply = False
        self.early_rejections = 0
        self.lost_calls = 0
        self.has_new_failures = False
        self.failing_since: float | None = None
        self.calls_started: list[float] = []

    @contextmanager
    def calling(self) -> Iterator[float]:
        """Count a call as in flight, and give the time at which it started."""
        self.calls_started.append(started := time.monotonic())
        try:
            yield started
        finally:
            self.calls_started.remove(started)

    def record_reply(self) -> None:
        """Record a reply, which ends any outage."""
        self.replies += 1
        self.lost_calls = 0
        self.has_new_failures = False
        self.failing_since = None

    def record_silence(self, since: float) -> None:
        """Record that a call sent at `since` timed out, and that no other was answered meanwhile.

        The outage is then dated from when the call was sent. That is not done for a lone call to a model that has
        replied before, since it may just have been a hard question.
        """
        if self.calls_started or not self.replies:
            self.failing_since = min(since, self.failing_since or since)

    def record_failure(self) -> float:
        """Record a failed attempt, and return for how many seconds nothing has worked."""
        now = time.monotonic()
        since = self.failing_since = self.failing_since or now
        # A call that was accepted before the trouble began may be a reasoning model still at work.
        is_thinking = any(started < since for started in self.calls_started[:])
        return 0.0 if is_thinking else now - since

    def stop(self, message: str) -> Stopped:
        """Call this model no more, and return the error to raise. Other models go on."""
        self.stopped = self.stopped or Stopped(StopCause.PROVIDER, message)
        return self.stopped.again()


class Retries:
    """Counts the failed attempts of one call, and decides about the next.

    Args:
        health: The health of the call's model.
        key_variable: The variable that holds the model's key, to name if the key is refused.
    """

    def __init__(self, health: Health, key_variable: str | None) -> None:
        self._health = health
        self._key_variable = key_variable
        self._attempts = 0
        self._own_faults = 0
        self._possibly_billed = 0

    def raise_if_permanent(self, failure: Failure) -> None:
        """Raise `Stopped` if every call would meet this failure, and `CallFailed` if this call always would."""
        health, fault = self._health, failure.fault
        if fault is Fault.REJECTED and not (health.replies or health.has_stored_reply):
            # Before any reply, the cause may be in every request or in this one alone.
            health.early_rejections += 1
            if health.early_rejections >= MOST_EARLY_REJECTIONS or failure.blames_setting:
                fault = Fault.BAD_SETUP
        if fault in ADVICE:
            variable = f" in {self._key_variable}" if self._key_variable else ""
            raise health.stop(f"{failure.description}. {ADVICE[fault].format(variable=variable)}")
        if fault is Fault.TOO_LONG:
            raise PromptTooLong(failure.description)
        if fault in REQUEST_FAULTS:
            raise CallFailed(failure.description)

    def wait_after(self, failure: Failure) -> float:
        """Return the seconds until the next attempt, by exponential backoff with jitter.

        Raises:
            CallFailed: If this call should be given up.
            Stopped: If the model should be given up.
        """
        self.raise_if_permanent(failure)
        health, problem, retry_after = self._health, failure.description, failure.retry_after or 0.0
        outage = health.record_failure()
        if outage >= health.patience:
            advice = "Try again later, or allow longer." if failure.fault is Fault.TIMEOUT else "Try again later."
            raise health.stop(f"{problem}. The provider has been down for {outage:.0f} s. {advice}")
        if retry_after > health.patience:
            raise health.stop(f"{problem}. The provider asks for a wait of {retry_after:.0f} s. Try again then.")
        self._count_attempt(failure)
        # A reply that broke off gets few attempts, so they are spread wider to outlast a restart.
        doublings = min(self._attempts - 1, 10) + (2 if failure.fault is Fault.BROKEN_OFF else 0)
        backoff = min(LONGEST_WAIT, health.patience / 4, FIRST_WAIT * 2.0**doublings)
        return retry_after + backoff * random.uniform(0.5, 1.0)

    def _count_attempt(self, failure: Failure) -> None:
        health = self._health
        self._attempts += 1
        if self._attempts == 1:
            health.has_new_failures = True
        # A fault counts against this call only while others succeed, so that an outage costs no call.
        if failure.fault is not Fault.RATE_LIMIT and not health.has_new_failures:
            self._own_faults += 1
        if failure.fault in POSSIBLY_BILLED:
            self._possibly_billed += 1
        if self._possibly_billed >= MOST_POSSIBLY_BILLED:
            health.lost_calls += 1
            if health.lost_calls >= MOST_LOST_CALLS:
                raise health.stop(f"{failure.description}. No reply arrives whole, and each attempt may be billed.")
        if self._own_faults >= MOST_FAULTS or self._possibly_billed >= MOST_POSSIBLY_BILLED:
            raise CallFailed(f"{failure.description} ({self._attempts} attempts)")
