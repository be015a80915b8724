"""Makes single calls to models, with retries, within the run's limits on calls in flight and on cost."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable

from dspy.lm15 import Request, Response

from pytest_connections._dspy.providers import dspy_would_retry
from pytest_connections._util.writing import encodable
from pytest_connections.lm.budget import NO_RESERVATION, Budget, RemoteBudget
from pytest_connections.lm.limiter import Limiter, QueuePlace
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.providers import faults
from pytest_connections.lm.providers.faults import Failure, Fault
from pytest_connections.lm.providers.prices import usage_of
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.retries import Retries
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import Stopped
from pytest_connections.results.run import Usage
from pytest_connections.results.wording import counted, dollars

_ONE_CALL = Usage(calls=1)
_NOTHING = Usage()
# Seconds until the budget is asked again, since other workers may have freed some of it.
_BUDGET_POLL = 0.05
_LONGEST_ERROR = 500


class Caller:
    """Makes this process's calls, and keeps its account with the run's budget.

    Args:
        slots: How many calls may be in flight.
        budget: The run's budget.
        secrets: What to mask in error messages.
        notices: Where to leave messages for the user.

    Attributes:
        stopped: Why no model is called any more, once that is so.
    """

    def __init__(self, slots: int, budget: Budget | RemoteBudget, secrets: Secrets, notices: Notices) -> None:
        self.budget = budget
        self.stopped: Stopped | None = None
        self._limiter = Limiter(slots)
        self._secrets = secrets
        self._notices = notices
        self._stopping = threading.Event()
        self._reservation_freed = threading.Event()
        self._budget_queues: defaultdict[Route, threading.Lock] = defaultdict(threading.Lock)
        self._last_error: str | None = None
        self._calls = 0
        self._possibly_billed_calls = 0
        self._spent = 0.0
        self._lock = threading.Lock()

    def call(
        self, route: Route, request: Request, size: int, place: QueuePlace, keep: Callable[[Reply], Reply]
    ) -> Reply:
        """Call a model, and try again after the provider's faults until it replies.

        Args:
            route: The model to call.
            request: What to send.
            size: The request's length in characters.
            place: The call's place in the queue for a slot.
            keep: Stores the reply. It runs before the slot is freed, so that `drain` waits for it too.

        Raises:
            CallFailed: If `Retries` gives up on this call.
            Stopped: If this model, or the whole run, makes no more calls.
        """
        asked_at = time.time()
        retries = Retries(route.health, route.key_variable)
        dspy_retries_left = route.lm.num_retries
        while True:
            self.check_running(route)
            with self._limiter.slot(route.limit, place):
                reservation = self._reserve(route, size)
                try:
                    reply = _attempt(route, request, asked_at)
                except Exception as error:
                    failure = self.diagnose(route, error)
                    self.charge(self._usage_of_failure(route, request, size, error, failure.fault), reservation)
                    wait = retries.wait_after(failure)
                    self._last_error = self._describe(error)
                except BaseException:
                    self.charge(_NOTHING, reservation)
                    raise
                else:
                    self._last_error, wait = None, 0.0
                    try:
                        # A rejected reply, such as one that was filtered, is the model's failure and not the
                        # provider's. It is asked for again only as often as plain DSPy would.
                        if not (reply.rejected and dspy_retries_left and dspy_would_retry(reply.error())):
                            return keep(reply)
                        dspy_retries_left -= 1
                    finally:
                        self.charge(reply.usage, reservation)
            self._stopping.wait(wait)

    def call_locally(self, route: Route, request: Request) -> Reply:
        """Call a model that runs in this process, which takes no slot and costs nothing."""
        reservation = self._reserve(route, 0, expected_cost=0.0)
        asked_at = time.time()
        started = time.thread_time()  # Elapsed time would include the work of other cases.
        try:
            return Reply(route.send(request), _ONE_CALL, 0.0, time.thread_time() - started, asked_at)
        finally:
            self.charge(_ONE_CALL, reservation)

    def try_to_reserve(self, route: Route, size: int, expected_cost: float | None) -> int | None:
        """Ask the budget once for room for a call. If the budget is closed, stop the run and raise `Stopped`.

        Args:
            route: The model to call.
            size: The request's length in characters.
            expected_cost: In dollars. With None, the budget judges it from the model's calls so far.

        Returns:
            The number of a reservation, to pass to `charge`, or None if the call has to wait.
        """
        self.check_running(route)
        try:
            return self.budget.reserve(route.name, size, expected_cost)
        except Stopped as stopped:
            raise self.stop(stopped) from None

    def charge(self, usage: Usage, reservation: int = NO_RESERVATION) -> None:
        """Record what was paid, and free what was reserved for it."""
        with self._lock:
            self._calls += usage.calls
            self._spent += usage.cost or 0.0
        self.budget.charge(usage, reservation)
        if reservation != NO_RESERVATION:
            self._reservation_freed.set()

    def diagnose(self, route: Route, error: Exception) -> Failure:
        """Classify an error of a model's, and describe it for the user."""
        description = f"{route.name} at {route.endpoint}: {self._describe(error)}"
        return Failure(faults.classify(error), description, faults.retry_after(error), faults.blames_setting(error))

    def stop(self, stopped: Stopped) -> Stopped:
        """Start no more calls, and return the error to raise. Calls in flight go on, and their replies are stored."""
        self.stopped = self.stopped or stopped
        self._stopping.set()
        return self.stopped.again()

    def check_running(self, route: Route) -> None:
        """Raise `Stopped` if the run or this model has stopped."""
        if stopped := self.stopped or route.health.stopped:
            raise stopped.again()

    def drain(self, seconds: float) -> bool:
        """Wait up to `seconds` for the calls in flight, since they are paid for. Returns whether they all arrived."""
        deadline = time.monotonic() + seconds
        while self._limiter.in_flight and time.monotonic() < deadline:
            time.sleep(0.01)
        return not self._limiter.in_flight

    def status(self, under_way: str) -> str:
        """Return a line of progress, such as "12 calls, $0.0100, 8 in flight", where `under_way` is "8 in flight"."""
        spent = f", {dollars(self._spent)}" if self._spent else ""
        trouble = f", retrying after {self._last_error}" if self._last_error else ""
        return f"{counted(self._calls, 'call')}{spent}, {under_way}{trouble}"

    def _reserve(self, route: Route, size: int, expected_cost: float | None = None) -> int:
        """Wait until the budget has room. Of each model's waiting calls, only the first keeps asking."""
        if (reservation := self.try_to_reserve(route, size, expected_cost)) is not None:
            return reservation
        with self._budget_queues[route]:
            while (reservation := self.try_to_reserve(route, size, expected_cost)) is None:
                self._reservation_freed.wait(_BUDGET_POLL)
                self._reservation_freed.clear()
        return reservation

    def _usage_of_failure(self, route: Route, request: Request, size: int, error: Exception, fault: Fault) -> Usage:
        """Return what a failed attempt was billed, or may have been."""
        billed = faults.billed_response(error, request.model)
        if billed and (cost := route.cost(request, billed)):
            return usage_of(billed, cost).model_copy(update={"calls": 0})
        if fault not in faults.POSSIBLY_BILLED:
            return _NOTHING
        with self._lock:
            self._possibly_billed_calls += 1
            calls = counted(self._possibly_billed_calls, "call")
            self._notices.note(f"{calls} timed out or broke off, and may have been billed.", topic="possibly billed")
        return Usage(calls=1, possibly_billed=route.estimate_cost(request, size))

    def _describe(self, error: Exception) -> str:
        return self._secrets.scrub(encodable(faults.describe(error)))[:_LONGEST_ERROR]


def _attempt(route: Route, request: Request, asked_at: float) -> Reply:
    """Send a request once, and record the outcome in the model's health and its own limit on calls in flight.

    An error that is the provider's fault is raised. One that is the model's own failure is returned as a reply.
    """
    health = route.health
    replies_before = health.replies
    outcome: Response | Exception
    try:
        with health.calling() as started:
            outcome = route.send(request)
    except Exception as error:
        fault = faults.classify(error)
        if fault is Fault.RATE_LIMIT:
            route.limit.refused()
        elif fault is Fault.TIMEOUT:
            route.limit.timed_out(health.replies - replies_before)
            if health.replies == replies_before:
                health.record_silence(started)
        if fault not in faults.MODEL_FAILURES:
            raise
        outcome = error
    seconds = time.monotonic() - started
    health.record_reply()
    route.limit.succeeded(was_slow=seconds > route.deadline / 4)
    return route.make_reply(request, outcome, asked_at, seconds)
