"""One model at one endpoint: how a request gets there, and what its reply costs."""

import asyncio
import inspect
import re
import threading
from abc import ABC, abstractmethod
from contextlib import suppress
from urllib.parse import urlsplit

import dspy
from dspy import lm15

from pytest_connections._dspy.providers import DEFAULT_DEADLINE, Backend, DummyEngine
from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.lm.limiter import AdaptiveLimit
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.costs import PriceList, litellm_cost, reported_cost, with_whole_usage
from pytest_connections.lm.providers.endings import vetted
from pytest_connections.lm.providers.faults import Fault
from pytest_connections.lm.providers.listing import Listed, find_model
from pytest_connections.lm.providers.models import origin_of
from pytest_connections.lm.retries import Health
from pytest_connections.lm.secrets import basic_auth, public, without_login

# Nobody else can serve these makers' models, so another address is a proxy, and the list price holds.
_CLOSED_MAKERS = ("openai", "azure", "anthropic", "gemini", "xai")
# OpenAI's reasoning models take only `max_completion_tokens`. DSPy's own test for them stops at gpt-5.
_REFUSES_MAX_TOKENS = re.compile(r"o\d\b|gpt-[5-9]", re.IGNORECASE)


class Route(ABC):
    """A single attempt at a call. Storing is the gateway's, and limiting and retrying the caller's."""

    is_local = False
    """Whether its replies are free, and so neither stored nor limited."""
    is_identified = True
    """Whether we would know if another model took its place, and so may reuse its replies."""
    uses_litellm = False
    deadline = DEFAULT_DEADLINE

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
    def send(self, request: lm15.Request) -> lm15.Response: ...

    def check_ready(self) -> None:  # noqa: B027
        """Find a missing key, or a local model that will not load, without making a call."""

    def weights(self) -> str | None:
        """What tells the model from another of its name at this endpoint, where anything does."""
        return None

    def cost(self, request: lm15.Request, response: lm15.Response) -> float | None:
        if (reported := reported_cost(response)) is not None:
            return reported
        if self.price:
            cache = request.config.cache
            return self.price.of(response.usage, long_cache=cache is not None and cache.retention == "long")
        if "_hidden_params" in (response.provider_data or {}):
            return litellm_cost(response)
        return self.price_list.of(request, response) if self.price_list else None


class EngineRoute(Route):
    """A model with an engine of the user's own."""

    def __init__(self, lm: dspy.BaseLM, policy: Policy) -> None:
        engine = lm.engine or lm.async_engine
        kind = type(engine)
        super().__init__(lm, f"{kind.__module__}.{kind.__qualname__}", policy)
        self.is_local = isinstance(engine, DummyEngine) or bool(getattr(engine, "local", False))
        self.is_identified = hasattr(engine, "dump_state")
        self._weights = fingerprint(engine.dump_state(), _source(kind)) if self.is_identified else None

    def send(self, request: lm15.Request) -> lm15.Response:
        if self.lm.engine is None:
            return asyncio.run(self.lm.async_engine.complete(request))
        return self.lm.engine.complete(request)

    def check_ready(self) -> None:
        if self.is_local and hasattr(self.lm.engine, "prepare"):
            self.lm.engine.prepare()

    def weights(self) -> str | None:
        return self._weights


def _source(kind: type) -> str:
    try:
        return inspect.getsource(kind)
    except (OSError, TypeError):
        return ""


class HostedRoute(Route):
    """A model that DSPy reaches itself, natively or through LiteLLM."""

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
        self._listed: Listed | None = None
        self._is_connected = not backend.is_native
        self._lock = threading.RLock()

    def check_ready(self) -> None:
        try:
            self._connect()
            if self.backend.is_native:
                self.backend.plan()
        except lm15.NotConfiguredError as error:
            variables = " or ".join(error.env_keys or ())
            fix = f"no key: set {variables}." if variables else str(error)
            raise UsageError(f"The model {self.name} has {fix}") from None
        except lm15.LM15Error as error:
            raise UsageError(f"Cannot use the model {self.name}: {error}") from None

    def weights(self) -> str | None:
        return self._listing().weights

    def send(self, request: lm15.Request) -> lm15.Response:
        self._connect()
        wire_model = self._listing().name if origin_of(self.lm).is_redirected else None
        try:
            return vetted(with_whole_usage(self.backend.complete(request, wire_model)))
        except lm15.LM15Error as error:
            self.annotate(error)
            raise

    def annotate(self, error: Exception) -> None:
        """Add to an error of this thread's last request what DSPy has dropped."""
        exchange = self.backend.exchange_behind(error)
        details = vars(error)
        if exchange.timed_out:
            details["fault"] = Fault.TIMEOUT
        elif exchange.status == 200 and not exchange.is_whole and not isinstance(error, lm15.ProviderError):
            details["fault"] = Fault.BROKEN_OFF
        elif exchange.status:
            details.setdefault("body", exchange.body())

    def _connect(self) -> None:
        if self._is_connected:
            return
        origin, url = origin_of(self.lm), self.backend.url
        if origin.key_variable and not self.lm.kwargs.get("api_key"):
            raise lm15.NotConfiguredError(f"{origin.key_variable} is not set", env_keys=(origin.key_variable,))
        old_max_tokens = origin.is_redirected and not _REFUSES_MAX_TOKENS.match(self.lm.model.rpartition("/")[2])
        with self._lock:
            if not self._is_connected:
                # One connection more than the slots, for the listing and for batches.
                connections = self._policy.slots + 1
                self.backend.connect(without_login(url), basic_auth(url), connections, old_max_tokens=old_max_tokens)
                self._is_connected = True

    def _listing(self) -> Listed:
        if self._listed is None:
            with self._lock:
                self._listed = self._listed or self._ask_for_listing()
        return self._listed

    def _ask_for_listing(self) -> Listed:
        backend = self.backend
        is_users_server = bool(backend.url) or backend.provider in ("ollama", "vllm")
        if is_users_server and backend.is_native and backend.speaks_openai and not self._policy.offline:
            with suppress(lm15.LM15Error):  # the call will report it
                self._connect()
                return find_model(backend.list_models(), backend.model, origin_of(self.lm).name)
        return Listed()
