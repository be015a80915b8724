"""The place that every model call passes through. A request is answered from the store, or sent and stored."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import dspy
from dspy.lm15 import Message, Request

from pytest_connections._dspy.providers import CLIENT_KEYS, build_request
from pytest_connections._util.errors import UsageError
from pytest_connections._util.pool import in_a_thread
from pytest_connections.lm.batch.dispatcher import Batches, check_batchable, is_batchable
from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.caller import Caller
from pytest_connections.lm.limiter import Turn
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.embeddings import EmbeddingRoute, vectors_in
from pytest_connections.lm.providers.models import at_server, check_model, origin_of
from pytest_connections.lm.providers.route import EngineRoute, HostedRoute, Route
from pytest_connections.lm.providers.settings import harmless
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.lm.store.database import StoreError
from pytest_connections.lm.store.reuse import StoredReplies
from pytest_connections.lm.store.serialize import RequestKey, request_key, to_data
from pytest_connections.results.wording import counted


@dataclass(frozen=True)
class CallOptions:
    """How one caller's requests are treated.

    Attributes:
        turn: The caller's place in the line for a slot.
        any_age: Whether stored replies are reused however old they are.
        only_stored: Whether a request that the store cannot answer stops the caller, instead of being sent.
    """

    turn: Turn = field(default_factory=Turn)
    any_age: bool = False
    only_stored: bool = False


class Gateway:
    def __init__(self, policy: Policy, budget: Budget | RemoteBudget, secrets: Secrets) -> None:
        self.policy = policy
        self.secrets = secrets
        self.has_called = False
        """Whether any request has needed more than the store."""
        self._notices = Notices()
        self._caller = Caller(policy.slots, budget, secrets, self._notices)
        self._batches = (
            Batches(self._caller, self._stored, self._notices) if policy.batch and not policy.offline else None
        )
        self._opened: StoredReplies | None = None
        self._in_open_batches: set[str] = set()
        self._routes: dict[str, Any] = {}
        self._lock = threading.RLock()

    def route(self, lm: dspy.BaseLM, options: Mapping[str, Any] = {}) -> Route:
        """`options` are one call's, which may name another key or server."""
        clients = {key: value for key, value in (lm.kwargs | dict(options)).items() if key in CLIENT_KEYS}
        name = repr((lm.model, origin_of(lm), lm.model_type, lm.num_retries, id(lm.engine or lm.async_engine), clients))

        def make() -> Route:
            served = at_server(lm.copy(**clients), self.policy.api_base)
            return HostedRoute(served, self.policy) if isinstance(lm.engine, str) else EngineRoute(served, self.policy)

        route: Route = self._routes.get(name) or self._add_route(name, lm.kwargs | clients, make)
        return route

    def describe(self, lm: dspy.BaseLM) -> list[object]:
        """All that determines a model's replies, but for the request."""
        route = self.route(lm)
        request = self.secrets.scrub_data(to_data(build_request(lm.copy(model=route.lm.model), ".")))
        weights = route.weights()
        return [route.endpoint, route.lm.model_type, request, *([weights] if weights else [])]

    def settings(self, lm: dspy.BaseLM) -> dict[str, Any]:
        """What a run may record of a model."""
        shown = {key: value for key, value in harmless(lm.kwargs).items() if key not in ("api_base", "base_url")}
        return shown | {"endpoint": self.route(lm).endpoint}

    def check(self, lm: dspy.BaseLM) -> None:
        """Refuse, before any call, a model that could not be called or whose replies could not be kept."""
        self.secrets.add_settings(lm.kwargs)
        if isinstance(lm.engine, str):
            check_model(at_server(lm, self.policy.api_base))
        route = self.route(lm)
        if self._batches and not route.is_local:
            check_batchable(route)
        if route.is_local or not self.policy.offline:
            route.check_ready()
        try:
            if not route.is_local:
                self._stored()
        except StoreError as error:
            raise UsageError(str(error)) from None

    def complete(self, route: Route, request: Request, sample: object, options: CallOptions) -> Reply:
        """The reply to a request. Requests that are alike but for `sample` get replies of their own."""
        if request.model != route.lm.model:
            request = replace(request, model=route.lm.model)
        if route.is_local:
            return self._send(partial(self._caller.call_locally, route, request), options)
        if request.config.extensions:  # where LiteLLM's credentials travel
            self.secrets.add_settings(request.config.extensions)
        key = request_key(route.endpoint, route.lm.model_type, request, sample)
        with self._stopping_if_the_store_fails():
            if self._batches:
                self._batches.resume(route)
            reply = self._reuse(route, key, options) or self._send(
                partial(self._obtain, route, request, key, options), options
            )
        if reply.cost is None:
            self._notices.note(f"The cost of {route.name} is unknown. Give its price with --eval-price.")
        return reply

    def embed(
        self, model: str, settings: Mapping[str, Any], texts: list[str], options: CallOptions
    ) -> tuple[list[list[float]], Reply]:
        """One batch of a hosted `dspy.Embedder`. `settings` are as DSPy would give them to OpenAI's client."""
        name = repr(("embedding", model, settings))
        route = self._routes.get(name) or self._add_route(
            name, settings, partial(EmbeddingRoute, model, settings, self.policy)
        )
        reply = self.complete(route, route.request_for(texts), None, options)
        summary = replace(reply.response, message=Message.assistant(counted(len(texts), "vector")))
        return vectors_in(reply.response), replace(reply, response=summary)

    def distrust(self, reply: Reply) -> None:
        """Have later runs ask again. The row stays, and a replay still uses it."""
        if reply.key and not self.policy.offline:
            try:
                self._stored().store.distrust(reply.key)
            except StoreError as error:
                self.stop(Stopped(StopCause.STORE, str(error)))

    def working(self) -> AbstractContextManager[None]:
        """Marks a case or job that may yet ask for something, so that a batch waits for it."""
        return self._batches.working() if self._batches else nullcontext()

    @property
    def stopped(self) -> Stopped | None:
        """Set once the whole run may call no more. One model's end is not the run's."""
        return self._caller.stopped

    def stop(self, stopped: Stopped) -> Stopped:
        return self._caller.stop(stopped)

    def status(self) -> str:
        in_flight = sum(len(route.health.calls_started) for route in list(self._routes.values()))
        return self._caller.status((self._batches and self._batches.status()) or f"{in_flight} in flight")

    def notes(self) -> list[str]:
        """For the report."""
        if self._opened:
            self._opened.note_ages()
        return self._notices.all()

    def warnings(self) -> list[str]:
        """What to show while running. Each is returned once."""
        return self._notices.take_unshown()

    def close(self, grace: float) -> None:
        self.stop(Stopped(StopCause.ENDED, "The run has ended."))
        has_settled = self._batches is None or self._batches.close(grace)
        if self._caller.drain(grace) and has_settled and self._opened:
            self._opened.close()

    def _add_route(self, name: str, settings: Mapping[str, Any], make: Callable[[], Route]) -> Any:
        with self._lock:
            if name not in self._routes:
                self.secrets.add_environment()
                self.secrets.add_settings(settings)
                self._routes[name] = make()
            return self._routes[name]

    def _stored(self) -> StoredReplies:
        """Opened when first needed, since a run of local models keeps nothing."""
        if self._opened is None:
            with self._lock:
                if self._opened is None:
                    self._opened = StoredReplies(self.policy, self.secrets, self._notices)
                    if not (self.policy.batch or self.policy.offline):
                        self._in_open_batches.update(*(batch.keys for batch in self._opened.store.open_batches()))
                    if self._in_open_batches:
                        self._notices.warn("A paid batch awaits collection, which takes --eval-batch.")
        return self._opened

    @contextmanager
    def _stopping_if_the_store_fails(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            raise self.stop(Stopped(StopCause.STORE, str(error))) from None

    def _reuse(self, route: Route, key: RequestKey, options: CallOptions) -> Reply | None:
        reply = self._stored().find(route, key, any_age=options.any_age)
        if reply and reply.usage.replayed:
            self._caller.charge(reply.usage)
        return reply

    def _send(self, call: Callable[[], Reply], options: CallOptions) -> Reply:
        if options.only_stored:
            raise Stopped(StopCause.NOT_NEEDED, "it is not in the estimate's pilot")
        self.has_called = not self.policy.offline
        if threading.current_thread() is threading.main_thread():  # where Ctrl-C would lose the reply
            return in_a_thread(call).result()
        return call()

    def _obtain(self, route: Route, request: Request, key: RequestKey, options: CallOptions) -> Reply:
        stored = self._stored()
        if stored.claims is None:
            message = (
                f"--eval-replies replay makes no calls, and no stored reply of {route.name} fits this "
                "request: the prompt, settings or server have changed, or no run got this far. Run without it."
            )
            raise self.stop(Stopped(StopCause.NOT_STORED, message))
        if key.exact in self._in_open_batches and not self.policy.fresh:
            message = (
                f"This request to {route.name} is in a batch that is already paid for. Collect it with --eval-batch "
                "(and no --eval-estimate), or pay again with --eval-replies fresh."
            )
            raise self.stop(Stopped(StopCause.STORE, message))
        call = partial(self._caller.call, route, request, key.size, options.turn, partial(self._keep, route, key))
        if key.portable:
            stored.store.add_alias(key.portable, key.exact)
        if not route.is_identified:
            self._notices.note(
                f"The replies of {route.name} are reused only by `replay`: its engine has no dump_state()."
            )
            return call()
        waiting: AbstractContextManager[None] = nullcontext()
        if self._batches and is_batchable(route):
            call, waiting = partial(self._batches.call, route, request, key), self._batches.waiting()
        elif self._batches:
            self._notices.warn(f"{route.name} has no batch API, and is called at its full price.")
        # Of two alike requests at once, the second waits and then finds the first's reply in the store.
        with waiting, stored.claims.claim(key.exact, route.deadline, partial(self._caller.check_running, route)):
            return self._reuse(route, key, options) or call()

    def _keep(self, route: Route, key: RequestKey, reply: Reply) -> Reply:
        row, reply = self._stored().row_for(route, key.exact, reply)
        try:
            self._stored().store.add(row)
        except StoreError as error:
            self.stop(Stopped(StopCause.STORE, str(error)))
        return reply
