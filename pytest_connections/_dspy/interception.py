"""The one patch. DSPy has no hook that sees every LM, so we take the place of the functions that execute calls."""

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


class Call:
    """One call of an LM. It makes a request for each of the replies that it wants."""

    def __init__(self, lm: dspy.BaseLM, prepared: execution.PreparedCall) -> None:
        self.lm = lm
        self.requests: list[Request] = [candidate.request for candidate in prepared.candidates()]
        self.options: Mapping[str, Any] = prepared.options
        self.may_be_cached: bool = prepared.cache
        self.rollout_id: object = prepared.rollout_id
        # An adapter makes its second try while it handles the first one's error.
        self.is_second_try = isinstance(sys.exception(), dspy.AdapterParseError)

    def result(self, responses: list[Response]) -> CallResult:
        logprobs, model_type = self.requests[0].config.logprobs is not None, self.lm.model_type
        results = [CallResult.native(response, model_type=model_type, logprobs=logprobs) for response in responses]
        return results[0] if len(results) == 1 else combine(results, model_type=model_type)


class Receiver(Protocol):
    def complete(self, call: Call) -> list[Response]: ...

    async def acomplete(self, call: Call) -> list[Response]: ...

    def embed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]: ...

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]: ...


@contextmanager
def intercepted(find_receiver: Callable[[], Receiver | None], on_parse_error: Callable[[], None]) -> Iterator[None]:
    """Send each call to its receiver. Where there is none, DSPy makes the call."""
    stock_execute, stock_aexecute = execution.execute, execution.aexecute
    stock_parse_error = dspy.AdapterParseError.__init__

    def execute(lm: dspy.BaseLM, prepared: execution.PreparedCall) -> CallResult:
        if receiver := find_receiver():
            call = Call(lm, prepared)
            responses = receiver.complete(call)
            for chunk in _chunks_to_stream(lm, responses):
                require("anyio").from_thread.run(dspy.settings.send_stream.send, chunk)
            return call.result(responses)
        return stock_execute(lm, prepared)

    async def aexecute(lm: dspy.BaseLM, prepared: execution.PreparedCall) -> CallResult:
        if receiver := find_receiver():
            call = Call(lm, prepared)
            responses = await receiver.acomplete(call)
            for chunk in _chunks_to_stream(lm, responses):
                await dspy.settings.send_stream.send(chunk)
            return call.result(responses)
        return await stock_aexecute(lm, prepared)

    def parse_error(*args: Any, **kwargs: Any) -> None:
        stock_parse_error(*args, **kwargs)
        on_parse_error()

    def embeddings(stock: Any) -> Any:
        """DSPy calls the function itself when it may cache, and its `__wrapped__` when it may not."""

        def through(function: Callable[..., Any]) -> Any:
            def compute(model: Any, texts: list[str], caching: bool = True, **settings: Any) -> Any:
                if isinstance(model, str) and (receiver := find_receiver()):
                    is_async = inspect.iscoroutinefunction(stock.__wrapped__)
                    return (receiver.aembed if is_async else receiver.embed)(model, settings, texts)
                return function(model, texts, caching=caching, **settings)

            return compute

        cached = through(stock)
        cached.__wrapped__ = through(stock.__wrapped__)
        return cached

    embedders = {name: embeddings(getattr(embedding, name)) for name in _EMBEDDERS}
    with (
        replaced(execution, execute=execute, aexecute=aexecute),
        replaced(embedding, **embedders),
        replaced(dspy.AdapterParseError, __init__=parse_error),
    ):
        yield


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
    """A listener takes a reply that comes in one piece for a hit in DSPy's cache, and passes none of it on."""
    if event.type != "delta" or event.delta.type != "text":
        return [event]
    words = re.findall(r"\s*\w+|\s*[^\w\s]+|\s+", event.delta.text)
    return [replace(event, delta=replace(event.delta, text=word)) for word in words]


_EMBEDDERS = ("_cached_compute_embeddings", "_cached_acompute_embeddings")


def check_in_effect() -> None:
    """Under a DSPy that executes its calls elsewhere, nothing would be limited, stored or capped."""
    for method, name in ((dspy.BaseLM.__call__, "execute"), (dspy.BaseLM.acall, "aexecute")):
        looked_up = inspect.unwrap(method).__code__.co_names
        is_ours = getattr(execution, name).__module__ == __name__
        if not is_ours or not {execution.__name__, name} <= set(looked_up):
            raise UsageError(f"The calls of DSPy {dspy.__version__} cannot be intercepted. Install DSPy 3.5.")
