"""The place that every model call passes through."""

import hashlib
import json
import operator
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dspy
from dspy._vendor.lm15.serde import request_to_dict, response_from_dict, response_to_dict
from dspy.clients.backend_selection import CLIENT_KEYS
from dspy.clients.requests import build_request
from dspy.lm15 import Request, Response

from pytest_connections.errors import UsageError
from pytest_connections.lm import faults
from pytest_connections.lm.errors import Stopped
from pytest_connections.lm.ledger import Books
from pytest_connections.lm.limiter import Limiter
from pytest_connections.lm.models import check_model
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.prices import usage_of
from pytest_connections.lm.retries import Retries
from pytest_connections.lm.route import Route
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.store import ReplyStore, Stored, StoreError
from pytest_connections.results.run import Usage
from pytest_connections.results.wording import counted, dollars
from pytest_connections.storage import encodable

_REPLAYED = Usage(replayed=1)
_NOTHING = Usage()
_FREE = Usage(calls=1)
# A reply is masked only for what is too long to be an ordinary word.
_SHORTEST_KEY = 16


@dataclass(frozen=True)
class Reply:
    """`usage` is what this run paid for it just now. `cost` and `seconds` date from when it was bought."""

    response: Response
    usage: Usage
    cost: float | None
    seconds: float


MakeCall = Callable[[Callable[[], Reply]], Reply]


@dataclass(frozen=True)
class Terms:
    """How one caller's requests are treated. A lower priority is served first."""

    priority: int = 0
    any_age: bool = False
    make_call: MakeCall = operator.call


class Gateway:
    def __init__(self, policy: Policy, books: Books, secrets: Secrets) -> None:
        self.policy = policy
        self.limiter = Limiter(policy.slots)
        self.stopped_because: str | None = None
        self.last_fault: str | None = None
        self._books = books
        self.secrets = secrets
        self._stopping = threading.Event()
        self._lock = threading.Lock()
        self._store: ReplyStore | None = None
        self._routes: dict[str, Route] = {}
        self._under_way: dict[str, threading.Lock] = {}
        self._counted: set[str] = set()
        self._calls = 0
        self._spent = 0.0

    def route(self, lm: dspy.BaseLM, options: Mapping[str, Any] = {}) -> Route:
        clients = {key: value for key, value in (lm.kwargs | dict(options)).items() if key in CLIENT_KEYS}
        name = repr((lm.model, lm.model_type, id(lm.engine), clients))
        if name not in self._routes:
            self._routes.setdefault(name, Route(lm.copy(**clients), self.policy, self.secrets))
        return self._routes[name]

    def describe(self, lm: dspy.BaseLM) -> list[object]:
        """All that determines a model's replies, but for the request."""
        route = self.route(lm)
        return [route.endpoint, route.lm.model_type, request_to_dict(build_request(route.lm, "."))]

    def status(self) -> str:
        spent = f", {dollars(self._spent)}" if self._spent else ""
        trouble = f", retrying after {self.last_fault}" if self.last_fault else ""
        return f"{counted(self._calls, 'call')}{spent}, {self.limiter.in_flight} in flight{trouble}"

    def check(self, lm: dspy.BaseLM) -> None:
        """Refuse, before any call, a model that could not be called or whose replies could not be kept."""
        if isinstance(lm.engine, str):
            check_model(lm)
        route = self.route(lm)
        if route.is_local or not self.policy.offline:
            route.check_ready()
        try:
            if not route.is_local:
                self._open_store()
        except StoreError as error:
            raise UsageError(str(error)) from None

    def complete(self, route: Route, request: Request, sample: object, terms: Terms) -> Reply:
        """The reply to a request. Requests that are alike but for `sample` get replies of their own."""
        if request.model != route.lm.model:
            request = replace(request, model=route.lm.model)
        if route.is_local:
            return terms.make_call(partial(self._complete_locally, route, request))
        identity = json.dumps([route.endpoint, route.lm.model_type, request_to_dict(request), sample], default=str)
        key = hashlib.sha256(identity.encode()).hexdigest()
        since = 0.0 if terms.any_age else self.policy.since
        buy = partial(self._buy, route, request, key, terms.priority)
        try:
            # Of two alike requests at once, the second waits and then finds the first's reply in the store.
            with self._under_way.setdefault(key, threading.Lock()):
                try:
                    return self._reuse(route, key, since) or terms.make_call(buy)
                finally:
                    self._under_way.pop(key, None)
        except StoreError as error:
            raise self._stop(str(error)) from None

    def stop(self, reason: str) -> None:
        """Pay for nothing more. Calls in flight go on, and their replies are stored."""
        self.stopped_because = self.stopped_because or reason
        self._stopping.set()

    def close(self, wait: float) -> None:
        """Give the calls in flight some seconds to arrive, since they are paid for."""
        self.stop("The run has ended.")
        deadline = time.monotonic() + wait
        while self.limiter.in_flight and time.monotonic() < deadline:
            time.sleep(0.01)
        if self._store and not self.limiter.in_flight:
            self._store.close()

    def _stop(self, reason: str) -> Stopped:
        self.stop(reason)
        return Stopped(self.stopped_because)

    def _check_running(self) -> None:
        if self.stopped_because:
            raise Stopped(self.stopped_because)

    def _charge(self, usage: Usage) -> None:
        self._calls += usage.calls
        self._spent += usage.cost or 0.0
        if reason := self._books.charge(usage):
            self.stop(reason)

    def _open_store(self) -> ReplyStore:
        if self._store is None:
            with self._lock:
                self._store = self._store or ReplyStore(self.policy.store)
        return self._store

    def _complete_locally(self, route: Route, request: Request) -> Reply:
        self._check_running()
        started = time.thread_time()  # the clock on the wall would count other games' work
        response = route.send(request)
        self._charge(_FREE)
        return Reply(response, _FREE, 0.0, time.thread_time() - started)

    def _reuse(self, route: Route, key: str, since: float) -> Reply | None:
        store = self._open_store()
        if not (stored := store.newest(key, since)):
            return None
        try:
            response = response_from_dict(json.loads(stored.response))
        except (KeyError, TypeError, ValueError) as error:
            raise store.damaged("a reply in it cannot be read") from error
        route.health.has_replied = True
        if key in self._counted:
            return Reply(response, _NOTHING, stored.cost, stored.seconds)
        self._counted.add(key)
        self._charge(_REPLAYED)
        return Reply(response, _REPLAYED, stored.cost, stored.seconds)

    def _buy(self, route: Route, request: Request, key: str, priority: int) -> Reply:
        if self.policy.offline:
            raise self._stop(
                f"--eval-replies replay makes no calls, and no stored reply of {route.name} fits this "
                "request. The prompt, settings or server may have changed. Run without it."
            )
        retries = Retries(route.health, route.key_variable)
        while True:
            # The slot is held until the reply is stored and charged, so the cap is passed only by calls in flight.
            with self.limiter.slot(route.lane, priority):
                self._check_running()
                started = time.monotonic()
                try:
                    response, cost = _attempt(route, request)
                except Exception as error:
                    wait = self._wait_after(error, route, retries)
                else:
                    route.lane.succeeded()
                    self.last_fault = None
                    return self._keep(key, response, cost, time.monotonic() - started)
            self._stopping.wait(wait)

    def _wait_after(self, error: Exception, route: Route, retries: Retries) -> float:
        fault = faults.classify(error)
        if fault is faults.Fault.RATE_LIMIT:
            route.lane.refused()
        self.last_fault = self.secrets.scrub(encodable(faults.describe(error)))[:500]
        problem = f"{route.name} at {route.endpoint}: {self.last_fault}"
        try:
            return retries.wait_after(fault, problem, faults.retry_after(error))
        except Stopped as stopped:
            raise self._stop(str(stopped)) from None

    def _keep(self, key: str, response: Response, cost: float | None, seconds: float) -> Reply:
        text = json.dumps(response_to_dict(response), ensure_ascii=False)
        kept = self.secrets.mask(encodable(text), _SHORTEST_KEY)
        if kept != text:
            response = response_from_dict(json.loads(kept))
        usage = usage_of(response, cost)
        self._counted.add(key)
        try:
            self._open_store().add(key, Stored(kept, cost, seconds, max(time.time(), self.policy.since)))
        except StoreError as error:
            self.stop(str(error))
        self._charge(usage)
        return Reply(response, usage, cost, seconds)


def _attempt(route: Route, request: Request) -> tuple[Response, float | None]:
    health = route.health
    health.calls_started.append(started := time.monotonic())
    try:
        response = route.send(request)
    except Exception as error:
        if (response := faults.reply_in(error, request.model)) is None:
            raise
    finally:
        health.calls_started.remove(started)
    health.succeeded()
    return response, route.cost(request, response)
