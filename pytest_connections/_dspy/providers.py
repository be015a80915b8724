"""Wraps DSPy's private code for reaching a provider, one attempt at a time, and for reading errors and prices.

DSPy sends a request through an engine: its native one, called lm15, or else LiteLLM. Some of its functions answer only
about a request, so they are given one that says "Hello". That request is never sent.
"""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

import dspy
from dspy import lm15
from dspy._vendor.lm15.errors import map_http_error
from dspy._vendor.lm15.providers.gemini import _gemini_usage
from dspy._vendor.lm15.router import LITELLM_PROVIDER_PREFIXES
from dspy.clients import embedding, execution
from dspy.clients.backend_selection import CLIENT_KEYS, select_backend
from dspy.clients.costs import estimate_cost
from dspy.clients.engines.dummy_engine import DummyEngine
from dspy.clients.engines.lm15_engine import LM15Engine
from dspy.clients.errors import wrap_error
from dspy.clients.model_metadata import model_info
from dspy.clients.requests import build_request, passthrough_keys
from dspy.utils.exceptions import is_retryable_lm_error

from pytest_connections._dspy.transport import Exchange, Transport

__all__ = [
    "CLIENT_KEYS",
    "DEFAULT_DEADLINE",
    "NATIVE_PREFIXES",
    "Backend",
    "DummyEngine",
    "as_dspy_raises",
    "build_request",
    "dspy_would_retry",
    "embedding_client",
    "embeddings_in",
    "gemini_usage",
    "listed_cost",
    "map_http_error",
    "model_info",
    "passthrough_keys",
]

NATIVE_PREFIXES = tuple(LITELLM_PROVIDER_PREFIXES)
# Reasoning models can think for minutes, and a reply that is given up on is still paid for.
DEFAULT_DEADLINE = 600.0
_LISTING_SECONDS = 5.0

embedding_client = embedding._embedding_client
embeddings_in = embedding._response_embeddings


class Backend:
    """The provider that DSPy chooses for an LM. Nothing is connected, and no key is read, until `connect`.

    Attributes:
        is_native: Whether DSPy has its own client for it. Otherwise it goes through LiteLLM.
        is_known: Whether DSPy recognizes the model's prefix.
        is_registered: Whether the user has registered the provider with DSPy.
        provider: DSPy's name for the provider, or "litellm".
        model: The model's name without its prefix.
        key_variable: The environment variable in which DSPy looks for the key.
        speaks_openai: Whether its API is OpenAI's, or compatible with it.
        url: The server that the user named, or "".
        deadline: How many seconds a call may take.
    """

    def __init__(self, lm: dspy.LM) -> None:
        selection = select_backend(lm, request=build_request(lm, "Hello"))
        resolution = selection.resolution
        timeout = selection.clients.get("timeout")
        self._lm = lm
        self._key = selection.clients.get("api_key")
        self._engine: Any = None
        self._transport: Transport | None = None
        self.is_native: bool = selection.native
        self.is_known = resolution is not None
        self.is_registered: bool = getattr(resolution, "declared", False)
        self.provider: str = getattr(resolution, "provider", "litellm")
        self.model: str = getattr(resolution, "model", lm.model)
        self.key_variable: str | None = getattr(resolution, "env_key", None)
        self.speaks_openai = getattr(resolution, "adapter", "") in ("OpenAILM", "OpenAIChatLM")
        self.url: str = selection.clients.get("api_base") or selection.clients.get("base_url") or ""
        self.deadline = float(getattr(timeout, "read", timeout) or DEFAULT_DEADLINE)

    def connect(self, url: str, basic_auth: str | None, connections: int, *, old_max_tokens: bool) -> None:
        """Build the engine that DSPy would build, on our transport.

        Args:
            url: `self.url` without any "user:password@".
            basic_auth: That user and password, as HTTP's basic scheme sends them.
            connections: How many connections may be open.
            old_max_tokens: Whether to send the token limit as `max_tokens` in place of `max_completion_tokens`. Only
                the older name is heeded by all local servers.
        """
        self._transport = Transport(self.deadline, connections, basic_auth)
        self._engine = self._make_engine(url, self._key or self._key_that_dspy_would_miss())
        try:
            adapter = self.adapter
        except lm15.NotConfiguredError:
            if not url:
                raise
            self._engine = self._make_engine(url, "no-key")  # A server of the user's own may need none.
            adapter = self.adapter
        if old_max_tokens and self.provider == "openai-chat":
            adapter.compat = replace(adapter._compat_partial, max_tokens_field="max_tokens")
            adapter.__post_init__()  # This is where the client reads `compat`.

    def _key_that_dspy_would_miss(self) -> str | None:
        """Return the API key in the two cases where DSPy would not get it right, and otherwise None.

        A key that was saved with a line break is stripped, since no header may hold one. Azure's key is also looked for
        under the name that LiteLLM uses.
        """
        if key := os.environ.get(self.key_variable or ""):
            return key.strip() if key != key.strip() else None
        return os.environ.get("AZURE_API_KEY") if self.provider in ("azure", "azure-chat") else None

    def _make_engine(self, url: str, key: object) -> Any:
        config = lm15.RouterConfig(
            api_keys={self.provider: key} if key else None,
            base_urls={self.provider: url} if url else None,
            transport=self._transport,
            providers=tuple(registered.definition for registered in self._lm._providers),
        )
        return LM15Engine(config, model_type=self._lm.model_type)

    @cached_property
    def adapter(self) -> Any:
        """DSPy's client for this provider. lm15 calls it an adapter, but it has nothing to do with `dspy.Adapter`."""
        return self._engine._target(build_request(self._lm, "Hello"))[0]

    def check_settings(self) -> None:
        """Raise what a call with the LM's own settings would raise before it is sent."""
        self._engine.plan(build_request(self._lm, "Hello"))

    def complete(self, request: lm15.Request, wire_model: str | None = None) -> lm15.Response:
        """Make one attempt at a call. `wire_model` replaces the name that DSPy would send."""
        # A request's extensions are its provider-specific settings. Some of them make DSPy choose LiteLLM after all.
        if self.is_native and (not request.config.extensions or select_backend(self._lm, request=request).native):
            try:
                routed = replace(request, model=f"{self.provider}:{wire_model}") if wire_model else request
                return self._engine.complete(routed)
            except lm15.UnsupportedFeatureError:
                # If DSPy would hand this request to LiteLLM, so does the last line. Otherwise the error stands.
                if isinstance(self._engine_for(request), LM15Engine):
                    raise
        return self._engine_for(request).complete(request)

    def _engine_for(self, request: lm15.Request) -> Any:
        """Return the engine that DSPy would choose, which is LiteLLM's if the native one cannot carry the request."""
        return execution._engine(self._lm, execution.prepare(self._lm, request, {}), False)[0]

    def exchange_behind(self, error: Exception) -> Exchange:
        """Return the HTTP status and body, as far as they arrived, of the request that has just raised `error`.

        Our transport keeps them for each thread. LiteLLM does not use it, so for LiteLLM they are read from the error.
        """
        cause = error.__cause__
        if type(cause).__module__.startswith("litellm"):
            content = getattr(getattr(cause, "response", None), "_content", b"")
            status = getattr(error, "status", None) if content else None
            return Exchange(status, [content], is_whole=True, timed_out=type(cause).__name__ == "Timeout")
        return self._transport.take_exchange() if self._transport else Exchange()

    def list_models(self) -> object:
        """Return the JSON of an OpenAI-compatible server's `/models`, or None if that fails."""
        return self._json_or_none(replace(self.adapter._models_request(), read_timeout=_LISTING_SECONDS))

    def post_completion(self, body: dict[str, Any]) -> object:
        """Post to an OpenAI-compatible server's `/completions`, and return the JSON, or None if that fails."""
        url = f"{self.adapter.base_url.rstrip('/')}/completions"
        headers = self.adapter._headers()
        return self._json_or_none(self.adapter._emit(method="POST", url=url, headers=headers, payload=body))

    def _json_or_none(self, request: Any) -> object:
        try:
            response = self.adapter._send(request)
            return response.json() if response.status == 200 else None
        except (lm15.LM15Error, ValueError):
            return None


def as_dspy_raises(error: Exception) -> Exception:
    """Return the `dspy.LMError` that a program would see for a client's error."""
    wrapped: Exception = wrap_error(error, model="")
    return wrapped


def dspy_would_retry(error: Exception) -> bool:
    """Whether DSPy would try a call again after this error."""
    return bool(is_retryable_lm_error(as_dspy_raises(error)))


def gemini_usage(metadata: dict[str, Any]) -> lm15.Usage:
    """Read the token counts in Gemini's `usageMetadata`."""
    return _gemini_usage(metadata, output_keys=("candidatesTokenCount",))


def listed_cost(provider: str, model: str, request: lm15.Request, response: lm15.Response) -> float | None:
    """Return a reply's cost in dollars by DSPy's price list, or None if that does not cover it."""
    cost, _ = estimate_cost(response, provider=provider, requested_model=model, request=request)
    return None if cost is None else float(cost)
