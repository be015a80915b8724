"""Makes calls: within the slots and the budget, again after a passing fault, and no more once told to stop."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable

from dspy.lm15 import Request

from pytest_connections._dspy.providers import dspy_retries
from pytest_connections._util.writing import encodable
from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.limiter import Limiter, Turn
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.providers import faults
from pytest_connections.lm.providers.costs import usage_of
from pytest_connections.lm.providers.endings import rejection_in
from pytest_connections.lm.providers.faults import Fault
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.retries import UNSEEN_BILLS, Retries
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import Stopped
from pytest_connections.results.run import Usage
from pytest_connections.results.wording import counted, dollars

_ONE_CALL = Usage(calls=1)
_NOTHING = Usage()
# How often to ask the budget again, for what other workers may have freed.
_BUDGET_POLL = 0.05


class Caller:
    def __init__(self, slots: int, budget: Budget | RemoteBudget, secrets: Secrets, notices: Notices) -> None:
        self.budget = budget
        self.stopped: Stopped | None = None
        self._limiter = Limiter(slots)
        self._secrets = secrets
        self._notices = notices
        self._stopping = threading.Event()
        self._charged = threading.Event()
        self._budget_queues: defaultdict[Route, threading.Lock] = defaultdict(threading.Lock)
        self._last_fault: str | None = None
        self._calls = 0
        self._unseen_bills = 0
        self._spent = 0.0
        self._lock = threading.Lock()

    def call(self, route: Route, request: Request, size: int, turn: Turn, keep: Callable[[Reply], Reply]) -> Reply:
        """`keep` stores the reply. `size` is the request's length in characters."""
        asked = time.time()
        retries = Retries(route.health, route.key_variable)
        dspys_retries = route.lm.num_retries
        while True:
            self.check_running(route)
            # The slot is held until the reply is kept and charged, so that waiting for the slots loses no reply.
            with self._limiter.slot(route.limit, turn):
                reservation = self.reserve(route, size)
                try:
                    reply = _attempt(route, request, asked)
                except Exception as error:
                    wait = self._wait_after(error, route, request, reservation, retries)
                except BaseException:
                    self.charge(_NOTHING, reservation)
                    raise
                else:
                    self._last_fault, wait = None, 0.0
                    try:
                        # The model's own failure gets the further chances that DSPy gives it, and no more.
                        if not (reply.rejected and dspys_retries and dspy_retries(reply.error())):
                            return keep(reply)
                        dspys_retries -= 1
                    finally:
                        self.charge(reply.usage, reservation)
            self._stopping.wait(wait)

    def call_locally(self, route: Route, request: Request) -> Reply:
        reservation = self.reserve(route, 0, expected=0.0)
        asked, started = time.time(), time.thread_time()  # the clock on the wall would count other games' work
        try:
            return Reply(route.send(request), _ONE_CALL, 0.0, time.thread_time() - started, asked)
        finally:
            self.charge(_ONE_CALL, reservation)

    def reserve(self, route: Route, size: int, expected: float | None = None) -> int:
        """Wait until the budget has room. Of each model's calls, only the first in line keeps asking."""
        if (reservation := self.try_to_reserve(route, size, expected)) is not None:
            return reservation
        with self._budget_queues[route]:
            while (reservation := self.try_to_reserve(route, size, expected)) is None:
                self._charged.wait(_BUDGET_POLL)
                self._charged.clear()
        return reservation

    def try_to_reserve(self, route: Route, size: int, expected: float | None) -> int | None:
        self.check_running(route)
        try:
            return self.budget.reserve(route.name, size, expected)
        except Stopped as stopped:
            raise self.stop(stopped) from None

    def charge(self, usage: Usage, reservation: int = 0, *, bill_unseen: bool = False) -> None:
        with self._lock:
            self._calls += usage.calls
            self._spent += usage.cost or 0.0
            self._unseen_bills += bill_unseen
        self.budget.charge(usage, reservation, bill_unseen)
        if reservation:
            self._charged.set()

    def stop(self, stopped: Stopped) -> Stopped:
        """Pay for nothing more, and return the error to raise. Calls in flight go on, and are kept."""
        self.stopped = self.stopped or stopped
        self._stopping.set()
        return self.stopped.again()

    def check_running(self, route: Route) -> None:
        if stopped := self.stopped or route.health.stopped:
            raise stopped.again()

    def drain(self, seconds: float) -> bool:
        """Wait for the calls in flight, since they are paid for. Returns whether they all arrived."""
        deadline = time.monotonic() + seconds
        while self._limiter.in_flight and time.monotonic() < deadline:
            time.sleep(0.01)
        return not self._limiter.in_flight

    def status(self, in_flight: str) -> str:
        spent = f", {dollars(self._spent)}" if self._spent else ""
        trouble = f", retrying after {self._last_fault}" if self._last_fault else ""
        return f"{counted(self._calls, 'call')}{spent}, {in_flight}{trouble}"

    def problem(self, route: Route, error: Exception) -> str:
        return f"{route.name} at {route.endpoint}: {self._describe(error)}"

    def _describe(self, error: Exception) -> str:
        return self._secrets.scrub(encodable(faults.describe(error)))[:500]

    def _wait_after(
        self, error: Exception, route: Route, request: Request, reservation: int, retries: Retries
    ) -> float:
        """Settle a failed attempt, and return the seconds until the next."""
        fault, billed = faults.classify(error), getattr(error, "partial", None)
        if billed and (cost := route.cost(request, billed)):
            self.charge(usage_of(billed, cost).model_copy(update={"calls": 0}), reservation)
        elif fault in UNSEEN_BILLS:
            self.charge(_ONE_CALL, reservation, bill_unseen=True)
            lost = counted(self._unseen_bills, "call")
            self._notices.note(f"{lost} timed out or broke off, and may be billed beyond the cost shown.", "unseen")
        else:
            self.charge(_NOTHING, reservation)
        if fault is Fault.RATE_LIMIT:
            route.limit.refused()
        wait = retries.wait_after(fault, self.problem(route, error), faults.retry_after(error))
        self._last_fault = self._describe(error)
        return wait


def _attempt(route: Route, request: Request, asked: float) -> Reply:
    health = route.health
    replies_before, rejection = health.replies, None
    try:
        with health.calling() as started:
            response = route.send(request)
    except Exception as error:
        fault = faults.classify(error)
        if fault is Fault.TIMEOUT:
            route.limit.timed_out(health.replies - replies_before)
            if health.replies == replies_before:
                health.was_silent(started)
        if fault not in faults.MISSES:
            raise
        response, rejection = faults.response_for(fault, error, request.model), rejection_in(error)
    seconds = time.monotonic() - started
    health.succeeded()
    route.limit.succeeded(was_slow=seconds > route.deadline / 4)
    cost = route.cost(request, response)
    return Reply(response, usage_of(response, cost), cost, seconds, asked, rejection=rejection)
