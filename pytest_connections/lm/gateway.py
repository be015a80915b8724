"""The gateway, which every model call passes through."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ParamSpec

import dspy
from dspy.lm15 import Message, Request

from pytest_connections._dspy.providers import CLIENT_KEYS, build_request
from pytest_connections._util.errors import UsageError
from pytest_connections._util.pool import in_a_thread
from pytest_connections.lm.batch.batch_sender import BatchSender
from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.caller import Caller
from pytest_connections.lm.limiter import QueuePlace
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.embeddings import EmbeddingRoute, vectors_in
from pytest_connections.lm.providers.models import at_server, check_model, origin_of
from pytest_connections.lm.providers.route import EngineRoute, HostedRoute, Route
from pytest_connections.lm.providers.settings import harmless
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.sender import Sender
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.lm.store.database import StoreError
from pytest_connections.lm.store.reuse import StoredReplies
from pytest_connections.lm.store.serialize import RequestKey, request_key, to_data
from pytest_connections.results.wording import counted

P = ParamSpec("P")


@dataclass(frozen=True)
class CallOptions:
    """How one caller's requests are treated.

    Attributes:
        place: The caller's place in the queue for a slot.
        any_age: Whether stored replies are reused however old they are.
        only_stored: Whether a request that the store cannot answer stops the caller, instead of being sent.
    """

    place: QueuePlace = field(default_factory=QueuePlace)
    any_age: bool = False
    only_stored: bool = False


class Gateway:
    """Answers every request to a model in this process: from the store if it can, and otherwise by paying for a reply.

    Get a model's `route`, and pass it to `complete` with a request. Threads may share one gateway.

    Args:
        policy: The run's options.
        budget: The run's budget, which all processes share.
        secrets: What must be kept out of messages and the store.

    Attributes:
        has_called: Whether any request has needed more than the store.
    """

    def __init__(self, policy: Policy, budget: Budget | RemoteBudget, secrets: Secrets) -> None:
        self.policy = policy
        self.secrets = secrets
        self.has_called = False
        self._notices = Notices()
        self._caller = Caller(policy.slots, budget, secrets, self._notices)
        sender_class = BatchSender if policy.batch and not policy.offline else Sender
        self._sender = sender_class(policy, self._caller, self._stored, self._notices)
        self._stored_replies: StoredReplies | None = None
        self._routes: dict[str, Any] = {}
        self._lock = threading.RLock()

    def route(self, lm: dspy.BaseLM, options: Mapping[str, Any] = {}) -> Route:
        """Return the route to a model. `options` are those of one call, which may name another key or server."""
        clients = {key: value for key, value in (lm.kwargs | dict(options)).items() if key in CLIENT_KEYS}
        name = repr((lm.model, origin_of(lm), lm.model_type, lm.num_retries, id(lm.engine or lm.async_engine), clients))

        def make() -> Route:
            served = at_server(lm.copy(**clients), self.policy.api_base)
            return HostedRoute(served, self.policy) if isinstance(lm.engine, str) else EngineRoute(served, self.policy)

        route: Route = self._routes.get(name) or self._add_route(name, lm.kwargs | clients, make)
        return route

    def check(self, lm: dspy.BaseLM) -> None:
        """Raise `UsageError`, before any call, for a model that cannot be called or whose replies cannot be stored."""
        self.secrets.add_settings(lm.kwargs)
        if isinstance(lm.engine, str):
            check_model(at_server(lm, self.policy.api_base))
        route = self.route(lm)
        if route.is_local:
            route.check_ready()
            return
        try:
            if not self.policy.offline:
                route.check_ready()
                self._sender.check(route)
            self._stored()
        except StoreError as error:
            raise UsageError(str(error)) from None

    def complete(self, route: Route, request: Request, sample: object, options: CallOptions) -> Reply:
        """Return the reply to a request.

        Args:
            route: The model to ask.
            request: What to ask it.
            sample: JSON data that tells apart alike requests which should each get a reply of their own.
            options: How this caller's requests are treated.

        Raises:
            NoReply: If there is no reply to be had, through no fault of the model's.
        """
        if request.model != route.lm.model:
            request = replace(request, model=route.lm.model)
        if route.is_local:
            self._allow_call(options)
            return _off_the_main_thread(self._caller.call_locally)(route, request)
        if request.config.extensions:  # LiteLLM's credentials travel in these.
            self.secrets.add_settings(request.config.extensions)
        key = request_key(route.endpoint, route.lm.model_type, request, sample)
        with self._stopping_if_the_store_fails():
            self._sender.resume(route)
            reply = self._reuse(route, key, options)
            if reply is None:
                self._allow_call(options)
                reply = _off_the_main_thread(self._buy)(route, request, key, options)
        if reply.cost is None:
            self._notices.note(f"The cost of {route.name} is unknown. Set --eval-price to count it.")
        return reply

    def embed(
        self, model: str, settings: Mapping[str, Any], texts: list[str], options: CallOptions
    ) -> tuple[list[list[float]], Reply]:
        """Return the vectors for one request of a hosted `dspy.Embedder`, and a reply that stands for them in the log.

        `settings` are those that DSPy would give to OpenAI's client.
        """
        name = repr(("embedding", model, settings))
        route = self._routes.get(name) or self._add_route(
            name, settings, partial(EmbeddingRoute, model, settings, self.policy)
        )
        reply = self.complete(route, route.request_for(texts), None, options)
        summary = replace(reply.response, message=Message.assistant(counted(len(texts), "vector")))
        return vectors_in(reply.response), replace(reply, response=summary)

    def describe(self, lm: dspy.BaseLM) -> list[object]:
        """Return, as JSON data, everything but the prompt that determines a model's replies."""
        route = self.route(lm)
        request = self.secrets.scrub_data(to_data(build_request(lm.copy(model=route.lm.model), ".")))
        with self._stopping_if_the_store_fails():
            weights = route.look_up().weights if route.is_local else self._stored().weights_of(route)
        return [route.endpoint, route.lm.model_type, request, *([weights] if weights else [])]

    def settings(self, lm: dspy.BaseLM) -> dict[str, Any]:
        """Return a model's endpoint, and those of its settings that are safe to record in a run file."""
        shown = {key: value for key, value in harmless(lm.kwargs).items() if key not in ("api_base", "base_url")}
        return shown | {"endpoint": self.route(lm).endpoint}

    def distrust(self, reply: Reply) -> None:
        """Have later runs ask for this reply again. It stays in the store, and a replay still uses it."""
        if reply.key and not self.policy.offline:
            try:
                self._stored().store.distrust(reply.key)
            except StoreError as error:
                self.stop(Stopped(StopCause.STORE, str(error)))

    def working(self) -> AbstractContextManager[None]:
        """Mark a case or job that may yet make a request, so that a batch waits for it."""
        return self._sender.working()

    @property
    def stopped(self) -> Stopped | None:
        """Why the whole run makes no more calls, once that is so. One model's stop does not set it."""
        return self._caller.stopped

    def stop(self, stopped: Stopped) -> Stopped:
        """Start no more calls, and return the error to raise. Stored replies are still served."""
        return self._caller.stop(stopped)

    def status(self) -> str:
        """Return a line of progress: the calls so far, their cost, and what is under way."""
        in_flight = sum(len(route.health.calls_started) for route in list(self._routes.values()))
        return self._caller.status(self._sender.status() or f"{in_flight} in flight")

    def notes(self) -> list[str]:
        """Return every note and warning, for the report."""
        if self._stored_replies:
            self._stored_replies.note_ages()
        return self._notices.all()

    def warnings(self) -> list[str]:
        """Return the warnings that have not been shown yet."""
        return self._notices.take_unshown()

    def close(self, grace: float) -> None:
        """Stop, and wait up to `grace` seconds for the calls in flight. If any is left, the store stays open for it."""
        self.stop(Stopped(StopCause.ENDED, "The run has ended."))
        if self._sender.close(grace) and self._stored_replies:
            self._stored_replies.close()

    def _add_route(self, name: str, settings: Mapping[str, Any], make: Callable[[], Route]) -> Any:
        with self._lock:
            if name not in self._routes:
                self.secrets.add_environment()
                self.secrets.add_settings(settings)
                route = self._routes[name] = make()
                if warning := route.shutdown_warning():
                    self._notices.warn(warning)
            return self._routes[name]

    def _stored(self) -> StoredReplies:
        """Return the store. It is opened when first needed, since a run of local models keeps nothing."""
        if self._stored_replies is None:
            with self._lock:
                if self._stored_replies is None:
                    self._stored_replies = StoredReplies(self.policy, self.secrets, self._notices)
        return self._stored_replies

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

    def _allow_call(self, options: CallOptions) -> None:
        """Note that a request needs a call. Raises `Stopped` if this caller may only reuse replies."""
        if options.only_stored:
            raise Stopped(StopCause.NOT_NEEDED, "it is not in the estimate's pilot")
        self.has_called = not self.policy.offline

    def _buy(self, route: Route, request: Request, key: RequestKey, options: CallOptions) -> Reply:
        """Pay for a reply that the store does not have."""
        if self.policy.offline:
            message = (
                f"--eval-replies replay makes no calls, and no stored reply of {route.name} fits this "
                "request: the prompt, settings or server have changed, or no run got this far. Run without it."
            )
            raise self.stop(Stopped(StopCause.NOT_STORED, message))
        stored = self._stored()
        if key.portable:
            stored.store.add_alias(key.portable, key.exact)
        if not route.is_identified:
            self._notices.note(
                f"The replies of {route.name} are reused only by `replay`: its engine has no dump_state()."
            )
            return self._sender.send(route, request, key, options.place)
        # Of two alike requests at once, the second waits for the claim, and then finds the first's reply in the store.
        claim = stored.claims.claim(key.exact, route.deadline, partial(self._caller.check_running, route))
        with self._sender.waiting(route), claim:
            return self._reuse(route, key, options) or self._sender.send(route, request, key, options.place)


def _off_the_main_thread(call: Callable[P, Reply]) -> Callable[P, Reply]:
    """Return `call`, made to run on another thread if this is the main one, where Ctrl-C would lose its reply."""
    if threading.current_thread() is not threading.main_thread():
        return call
    return lambda *args, **kwargs: in_a_thread(partial(call, *args, **kwargs)).result()
