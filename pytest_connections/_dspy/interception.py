"""Intercepts every model call and embedding that DSPy makes.

DSPy has no hook that sees every LM, so the functions with which it executes calls are replaced while a run lasts.
"""

import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Protocol

import dspy
from dspy._vendor.lm15.result import response_to_events
from dspy.clients import embedding, execution
from dspy.clients.call_result import CallResult, combine
from dspy.lm15 import Request, Response
from dspy.utils.lazy_import import require

from pytest_connections._util.errors import UsageError
from pytest_connections._util.patches import replaced

_EMBEDDERS = ("_cached_compute_embeddings", "_cached_acompute_embeddings")


class InterceptedCall:
    """A call of an LM that DSPy was about to execute.

    Attributes:
        lm: The model that was called.
        requests: One request for each reply that the caller wants, so several with `n=`.
        options: The settings given for this call alone.
        may_be_cached: Whether DSPy's own cache would have applied.
        rollout_id: What the caller gave to get a new reply to a repeated request.
        is_second_try: Whether an adapter is asking again, because it could not parse the last reply.
    """

    def __init__(self, lm: dspy.BaseLM, prepared: execution.PreparedCall) -> None:
        self.lm = lm
        self.requests: list[Request] = [candidate.request for candidate in prepared.candidates()]
        self.options: Mapping[str, Any] = prepared.options
        self.may_be_cached: bool = prepared.cache
        self.rollout_id: object = prepared.rollout_id
        # An adapter makes its second try while it handles the first one's error.
        self.is_second_try = isinstance(sys.exception(), dspy.AdapterParseError)

    def result(self, responses: list[Response]) -> CallResult:
        """Return the responses in the form that DSPy's caller expects."""
        logprobs, model_type = self.requests[0].config.logprobs is not None, self.lm.model_type
        results = [CallResult.native(response, model_type=model_type, logprobs=logprobs) for response in responses]
        return results[0] if len(results) == 1 else combine(results, model_type=model_type)


class Receiver(Protocol):
    """Answers intercepted calls in DSPy's place."""

    def complete(self, call: InterceptedCall) -> list[Response]:
        """Return a response for each request of the call."""

    async def acomplete(self, call: InterceptedCall) -> list[Response]:
        """The async form of `complete`."""

    def embed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        """Return a vector for each text, from a hosted embedding model."""

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        """The async form of `embed`."""


@contextmanager
def intercepted(find_receiver: Callable[[], Receiver | None], on_parse_error: Callable[[], None]) -> Iterator[None]:
    """Send each model call in the block to its receiver.

    Args:
        find_receiver: Returns the receiver for the running code, or None to let DSPy make the call itself.
        on_parse_error: Is called whenever an adapter fails to parse a reply.
    """
    stock_execute, stock_aexecute = execution.execute, execution.aexecute
    stock_parse_error = dspy.AdapterParseError.__init__

    def execute(lm: dspy.BaseLM, prepared: execution.PreparedCall) -> CallResult:
        if receiver := find_receiver():
            call = InterceptedCall(lm, prepared)
            responses = receiver.complete(call)
            for chunk in _chunks_to_stream(lm, responses):
                require("anyio").from_thread.run(dspy.settings.send_stream.send, chunk)
            return call.result(responses)
        return stock_execute(lm, prepared)

    async def aexecute(lm: dspy.BaseLM, prepared: execution.PreparedCall) -> CallResult:
        if receiver := find_receiver():
            call = InterceptedCall(lm, prepared)
            responses = await receiver.acomplete(call)
            for chunk in _chunks_to_stream(lm, responses):
                await dspy.settings.send_stream.send(chunk)
            return call.result(responses)
        return await stock_aexecute(lm, prepared)

    def parse_error(*args: Any, **kwargs: Any) -> None:
        stock_parse_error(*args, **kwargs)
        on_parse_error()

    embedders = {name: _intercepting_embedder(getattr(embedding, name), find_receiver) for name in _EMBEDDERS}
    with (
        replaced(execution, execute=execute, aexecute=aexecute),
        replaced(embedding, **embedders),
        replaced(dspy.AdapterParseError, __init__=parse_error),
    ):
        yield


def _intercepting_embedder(stock: Any, find_receiver: Callable[[], Receiver | None]) -> Any:
    """Return a replacement for one of DSPy's functions that compute embeddings."""

    def intercepting(function: Callable[..., Any]) -> Any:
        def compute(model: Any, texts: list[str], caching: bool = True, **settings: Any) -> Any:
            if isinstance(model, str) and (receiver := find_receiver()):
                is_async = inspect.iscoroutinefunction(stock.__wrapped__)
                return (receiver.aembed if is_async else receiver.embed)(model, settings, texts)
            return function(model, texts, caching=caching, **settings)

        return compute

    # DSPy calls the function itself when it may cache, and its `__wrapped__` when it may not.
    cached = intercepting(stock)
    cached.__wrapped__ = intercepting(stock.__wrapped__)
    return cached


def _chunks_to_stream(lm: dspy.BaseLM, responses: list[Response]) -> Iterator[Any]:
    """Under `dspy.streamify`, the chunks that the program would have got while these replies arrived."""
    if dspy.settings.send_stream is None:
        return
    for response in responses:
        bridge = execution._bridge(lm)
        with suppress(TypeError):  # a part that has no chunks, such as a refusal
            for event in response_to_events(response):
                yield from filter(None, map(bridge.chunk, _word_by_word(event)))


def _word_by_word(event: Any) -> list[Any]:
    """Split a text event into one for each word.

    A stream listener would take a reply that comes in one piece for a hit in DSPy's cache, and pass none of it on.
    """
    if event.type != "delta" or event.delta.type != "text":
        return [event]
    words = re.findall(r"\s*\w+|\s*[^\w\s]+|\s+", event.delta.text)
    return [replace(event, delta=replace(event.delta, text=word)) for word in words]


def check_in_effect() -> None:
    """Raise `UsageError` unless DSPy's calls now reach our functions.

    Another version of DSPy may execute its calls elsewhere, and nothing would then be limited, stored or capped.
    """
    for method, name in ((dspy.BaseLM.__call__, "execute"), (dspy.BaseLM.acall, "aexecute")):
        looked_up = inspect.unwrap(method).__code__.co_names
        is_ours = getattr(execution, name).__module__ == __name__
        if not is_ours or not {execution.__name__, name} <= set(looked_up):
            raise UsageError(f"The calls of DSPy {dspy.__version__} cannot be intercepted. Install DSPy 3.5.")
