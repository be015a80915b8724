"""A route is one model at one endpoint: how a request gets there, and what its reply costs."""

import asyncio
import inspect
import re
import threading
from abc import ABC, abstractmethod
from datetime import date
from urllib.parse import urlsplit

import dspy
from dspy import lm15

from pytest_connections._dspy.providers import DEFAULT_DEADLINE, Backend, DummyEngine
from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.lm.limiter import AdaptiveLimit
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers import endings, faults
from pytest_connections.lm.providers.faults import Fault
from pytest_connections.lm.providers.models import origin_of
from pytest_connections.lm.providers.prices import PriceList, fill_in_usage, litellm_cost, reported_cost, usage_of
from pytest_connections.lm.providers.served_model import PROBE, Reading, ServedModel, find_in_listing, read_probe
from pytest_connections.lm.providers.shutdowns import shutdown_warning
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.retries import Health
from pytest_connections.lm.secrets import basic_auth, public, without_login

# How long a reply is taken to be, in an estimate for a request that sets no `max_tokens`.
ASSUMED_MAX_TOKENS = 8192
_CHARACTERS_PER_TOKEN = 4
# Nobody else can serve these makers' models, so any other address is a proxy, and the list price holds.
_CLOSED_MAKERS = ("openai", "azure", "anthropic", "gemini", "xai")
# OpenAI's reasoning models take only `max_completion_tokens`. DSPy's own test for them stops at gpt-5.
_REFUSES_MAX_TOKENS = re.compile(r"o\d\b|gpt-[5-9]", re.IGNORECASE)


class Route(ABC):
    """One model at one endpoint. It makes single attempts: the caller limits and retries them.

    Attributes:
        lm: The model, with its server and key.
        endpoint: Its address without any secret, or else the name of its provider or engine.
        name: Its label in reports.
        key_variable: The environment variable that holds its key, if one does.
        price: The price that the user gave for it.
        price_list: DSPy's prices for it, where they apply.
        limit: How many calls it takes at once.
        health: How its calls have been going.
    """

    is_local = False
    """Whether its replies are free, and so neither stored nor limited."""
    is_identified = True
    """Whether we would know if another model took its place, and so may reuse its replies."""
    uses_litellm = False
    """Whether DSPy reaches it through LiteLLM."""
    deadline = DEFAULT_DEADLINE
    """How many seconds one attempt may take."""

    def __init__(self, lm: dspy.BaseLM, endpoint: str, policy: Policy) -> None:
        origin = origin_of(lm)
        self.lm = lm
        self.endpoint = endpoint
        self.name = origin.label
        self.key_variable = origin.key_variable
        self.price = policy.prices.get(origin.label) or policy.prices.get(origin.name)
        self.price_list: PriceList | None = None
        self.limit = AdaptiveLimit(policy.slots)
        self.health = Health(policy.patience)

    @abstractmethod
    def send(self, request: lm15.Request) -> lm15.Response:
        """Make one attempt at a call."""

    def check_ready(self) -> None:  # noqa: B027
        """Raise `UsageError` for a missing key or a local model that will not load, without making a call."""

    def look_up(self) -> ServedModel:
        """Find out which model is behind the name just now. This may ask the server."""
        return ServedModel()

    def probe(self) -> Reading | None:
        """Take a reading of the model's weights, or return None if the server gives none."""
        return None

    def shutdown_warning(self) -> str | None:
        """Return a warning if the model's maker is about to shut it down."""
        return None

    def unknown_ending(self, response: lm15.Response) -> str | None:
        """Return the provider's word for how a reply ended, if it is one that we do not know."""
        return None

    def make_reply(
        self, request: lm15.Request, outcome: lm15.Response | Exception, asked: float, seconds: float | None
    ) -> Reply:
        """Price the outcome of an attempt: a response, or an error that is one of `faults.MODEL_FAILURES`."""
        if isinstance(outcome, Exception):
            response = faults.stand_in_response(faults.classify(outcome), outcome, request.model)
            rejection, ending = endings.rejection_in(outcome), None
        else:
            response, rejection, ending = outcome, None, self.unknown_ending(outcome)
        cost = self.cost(request, response)
        usage = usage_of(response, cost)
        return Reply(response, usage, cost, seconds, asked, rejection=rejection, unknown_ending=ending)

    def cost(self, request: lm15.Request, response: lm15.Response) -> float | None:
        """Return a reply's cost in dollars: as reported, else at the user's price, else at the list price."""
        if (reported := reported_cost(response)) is not None:
            return reported
        if self.price:
            cache = request.config.cache
            return self.price.of(response.usage, long_cache=cache is not None and cache.retention == "long")
        if "_hidden_params" in (response.provider_data or {}):
            return litellm_cost(response)
        return self.price_list.of(request, response) if self.price_list else None

    def estimate_cost(self, request: lm15.Request, size: int, output_tokens: int | None = None) -> float | None:
        """Return what a call would cost in dollars, or None if the model's price is unknown.

        Args:
            request: The call's request.
            size: The request's length in characters.
            output_tokens: The length of the reply. By default, it is as long as the request allows.
        """
        if output_tokens is None:
            output_tokens = request.config.max_tokens or ASSUMED_MAX_TOKENS
        tokens = lm15.Usage(size // _CHARACTERS_PER_TOKEN, output_tokens)
        return self.cost(request, lm15.Response(None, request.model, lm15.Message.assistant("-"), "stop", tokens))


class EngineRoute(Route):
    """A model with an engine of the user's own, which is known by its `dump_state()` and its source code."""

    def __init__(self, lm: dspy.BaseLM, policy: Policy) -> None:
        engine = lm.engine or lm.async_engine
        engine_class = type(engine)
        super().__init__(lm, f"{engine_class.__module__}.{engine_class.__qualname__}", policy)
        self.is_local = isinstance(engine, DummyEngine) or bool(getattr(engine, "local", False))
        self.is_identified = hasattr(engine, "dump_state")
        self._weights = fingerprint(engine.dump_state(), _source_of(engine_class)) if self.is_identified else None

    def send(self, request: lm15.Request) -> lm15.Response:
        if self.lm.engine is None:
            return asyncio.run(self.lm.async_engine.complete(request))
        return self.lm.engine.complete(request)

    def check_ready(self) -> None:
        if self.is_local and hasattr(self.lm.engine, "prepare"):
            self.lm.engine.prepare()

    def look_up(self) -> ServedModel:
        return ServedModel(weights=self._weights)


def _source_of(engine_class: type) -> str:
    try:
        return inspect.getsource(engine_class)
    except (OSError, TypeError):
        return ""


class HostedRoute(Route):
    """A model that DSPy reaches over HTTP, natively or through LiteLLM."""

    def __init__(self, lm: dspy.LM, policy: Policy) -> None:
        self.backend = backend = Backend(lm)
        super().__init__(lm, public(backend.url) or backend.provider, policy)
        self.key_variable = self.key_variable or backend.key_variable
        self.uses_litellm = not backend.is_native
        self.deadline = backend.deadline
        maker = backend.provider.removesuffix("-chat")
        if not backend.url or maker in _CLOSED_MAKERS or maker in (urlsplit(backend.url).hostname or "").split("."):
            self.price_list = PriceList(backend.provider, backend.model)
        self._policy = policy
        self._listed_name: str | None = None
        self._is_connected = not backend.is_native
        self._lock = threading.Lock()

    def send(self, request: lm15.Request) -> lm15.Response:
        self._connect()
        try:
            return endings.check_finish_reason(fill_in_usage(self.backend.complete(request, self._listed_name)))
        except lm15.LM15Error as error:
            self.annotate(error)
            raise

    def check_ready(self) -> None:
        try:
            self._connect()
            if self.backend.is_native:
                self.backend.check_settings()
        except lm15.NotConfiguredError as error:
            variables = " or ".join(error.env_keys or ())
            problem = f"no key: set {variables}." if variables else str(error)
            raise UsageError(f"The model {self.name} has {problem}") from None
        except lm15.LM15Error as error:
            raise UsageError(f"Cannot use the model {self.name}: {error}") from None

    def look_up(self) -> ServedModel:
        """Ask a server of the user's own for its list of models. Later calls use the name that it lists."""
        backend, origin = self.backend, origin_of(self.lm)
        is_users_server = bool(backend.url) or backend.provider in ("ollama", "vllm")
        if self._policy.offline or not (is_users_server and backend.is_native and backend.speaks_openai):
            return ServedModel()
        try:
            self._connect()
        except lm15.LM15Error:
            return ServedModel()  # The first call will report the error.
        served = find_in_listing(backend.list_models(), backend.model, origin.name)
        self._listed_name = served.name if origin.is_redirected else None
        return served

    def probe(self) -> Reading | None:
        return read_probe(self.backend.post_completion({"model": self._listed_name or self.backend.model, **PROBE}))

    def shutdown_warning(self) -> str | None:
        if self.price_list is None:  # An open model on the user's own server runs for as long as they like.
            return None
        return shutdown_warning(self.backend.provider, self.backend.model, date.today())

    def unknown_ending(self, response: lm15.Response) -> str | None:
        return endings.unknown_ending(response)

    def annotate(self, error: Exception) -> None:
        """Add to an error of this thread's last request what DSPy has dropped. See `faults.classify`."""
        exchange = self.backend.exchange_behind(error)
        attributes = vars(error)
        if exchange.timed_out:
            attributes["fault"] = Fault.TIMEOUT
        elif exchange.status == 200 and not exchange.is_whole and not isinstance(error, lm15.ProviderError):
            attributes["fault"] = Fault.BROKEN_OFF
        elif exchange.status:
            attributes.setdefault("body", exchange.body())

    def _connect(self) -> None:
        if self._is_connected:
            return
        origin, url = origin_of(self.lm), self.backend.url
        if origin.key_variable and not self.lm.kwargs.get("api_key"):
            raise lm15.NotConfiguredError(f"{origin.key_variable} is not set", env_keys=(origin.key_variable,))
        old_max_tokens = origin.is_redirected and not _REFUSES_MAX_TOKENS.match(self.lm.model.rpartition("/")[2])
        with self._lock:
            if not self._is_connected:
                connections = self._policy.slots + 1  # One is for requests that take no slot, such as the listing.
                self.backend.connect(without_login(url), basic_auth(url), connections, old_max_tokens=old_max_tokens)
                self._is_connected = True
