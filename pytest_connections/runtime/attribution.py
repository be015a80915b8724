"""Finds the owner of each model call: a case, a compile or a test.

Work that an owner hands to another thread stays the owner's. A call that has no owner is refused, since there is no
telling which model it should go to.
"""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from pytest_connections._dspy.interception import InterceptedCall, Receiver, check_in_effect, intercepted
from pytest_connections._dspy.modules import modules_fit_for_sharing
from pytest_connections._dspy.tools import ToolObserver, tools_observed
from pytest_connections._util.patches import replaced
from pytest_connections.runtime.timing.clock import clocks_in_effect, current_clock, following
from pytest_connections.runtime.timing.queues import turns_observed

_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


class Owner(Protocol):
    """Whoever the running code works for: a case, a compile or a test."""

    @property
    def is_over(self) -> bool:
        """Whether it has ended. A thread or task that it left running may then be working for other cases."""

    def receiver(self) -> Receiver | None:
        """What answers its calls, or None to leave them to DSPy."""

    def tool_observer(self) -> ToolObserver | None:
        """What is told about its tool calls, if anything is."""

    def on_parse_error(self) -> None:
        """Called when an adapter cannot read the last reply."""

    def on_async_tool(self, name: str) -> None:
        """Called when sync code calls an async tool."""

    def in_another_thread(self, *, is_pool_job: bool) -> AbstractContextManager[object]:
        """Take over another thread: a new one, or a pool's for the length of one job."""


OWNER: ContextVar[Owner | None] = ContextVar("owner", default=None)


@contextmanager
def owned_by(owner: Owner | None) -> Iterator[None]:
    """Make the calls in the block this owner's."""
    token = OWNER.set(owner)
    try:
        yield
    finally:
        OWNER.reset(token)


class StrayCallError(RuntimeError):
    """A call had no owner. This is an ordinary exception, so that a worker can hand it to the case that waits."""


class StrayCallHandler(Protocol):
    """What a run does about calls that have no owner."""

    def refuse(self, message: str) -> BaseException:
        """Fail the run."""

    def embed_for_many(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        """Answer an embedding, which needs no owner because it names its own model."""


# The patches belong to the process, so they last from the start of the first open run to the end of the last.
_handlers: list[StrayCallHandler] = []
_patches = ExitStack()
_lock = threading.Lock()


@contextmanager
def attributing_calls(handler: StrayCallHandler) -> Iterator[None]:
    """Send every model call in the process to its owner, for as long as the block lasts."""
    try:
        with _lock:
            _handlers.append(handler)
            if len(_handlers) == 1:
                _patch()
        check_in_effect()
        yield
    finally:
        with _lock:
            _handlers.remove(handler)
            if not _handlers:
                _patches.close()


def _patch() -> None:
    """Patch DSPy and the standard library so that each call, tool and thread finds its owner."""
    process = os.getpid()

    def receiver() -> Receiver | None:
        owner, is_forked = OWNER.get(), os.getpid() != process
        return owner.receiver() if owner and not owner.is_over and not is_forked else _StrayCallRejector(is_forked)

    def on_parse_error() -> None:
        if owner := OWNER.get():
            owner.on_parse_error()

    def on_async_tool(name: str) -> None:
        if owner := OWNER.get():
            owner.on_async_tool(name)

    def tool_observer() -> ToolObserver | None:
        owner = OWNER.get()
        return owner.tool_observer() if owner and not owner.is_over else None

    _patches.enter_context(tools_observed(tool_observer))
    _patches.enter_context(intercepted(receiver, on_parse_error))
    _patches.enter_context(modules_fit_for_sharing(on_async_tool, current_play=current_clock))
    _patches.enter_context(clocks_in_effect())
    _patches.enter_context(turns_observed())
    _patches.enter_context(replaced(threading.Thread, start=_patched_start(threading.Thread.start)))
    _patches.enter_context(replaced(ThreadPoolExecutor, submit=_patched_submit(ThreadPoolExecutor.submit)))
    if pools := sys.modules.get("multiprocessing.pool"):  # a pool that is made later starts its own threads
        methods = {name: _patched_submit(getattr(pools.ThreadPool, name)) for name in _POOL_METHODS}
        _patches.enter_context(replaced(pools.ThreadPool, **methods))


@dataclass(frozen=True)
class _StrayCallRejector:
    """Rejects model calls that have no owner. Embeddings are allowed, since they name their model."""

    is_forked: bool

    def complete(self, call: InterceptedCall) -> NoReturn:
        self._reject(call.lm.model)

    async def acomplete(self, call: InterceptedCall) -> NoReturn:
        self._reject(call.lm.model)

    def embed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        if self.is_forked:
            self._reject(model)
        return _handlers[-1].embed_for_many(model, settings, texts)

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        return self.embed(model, settings, texts)

    def _reject(self, model: str) -> NoReturn:
        message = (
            f"A call to {model} belongs to no case, and was not made. It came from another process, or from a thread "
            "or an asyncio worker that serves many cases. Make the call in the case itself, or hand it to a "
            "ThreadPoolExecutor. To limit how many run at once, use a semaphore."
        )
        for handler in _handlers[:]:
            handler.refuse(message)
        raise StrayCallError(message)


def _as_current_owner(job: Callable[..., Any], *, is_pool_job: bool) -> Callable[..., Any]:
    """The job, made to run as the present owner's on whichever thread picks it up."""
    owner = OWNER.get()
    if owner is None or owner.is_over:
        return job
    clock = current_clock()  # None in the gateway, where an engine's threads must not wait on the stopped clock

    def owned_job(*args: Any, **kwargs: Any) -> Any:
        with owner.in_another_thread(is_pool_job=is_pool_job), following(clock):
            return job(*args, **kwargs)

    return owned_job


def _patched_start(start: Callable[[threading.Thread], None]) -> Callable[[threading.Thread], None]:
    @functools.wraps(start)
    def start_for_owner(thread: threading.Thread) -> None:
        thread.run = _as_current_owner(thread.run, is_pool_job=False)  # type: ignore[method-assign]
        with following(None):  # `start` waits for the thread to begin, which is not the program waiting for a reply
            start(thread)

    return start_for_owner


def _patched_submit(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def submit_for_owner(pool: object, /, *args: Any, **kwargs: Any) -> Any:
        job, *rest = args or [kwargs.pop("func")]
        return submit(pool, _as_current_owner(job, is_pool_job=True), *rest, **kwargs)

    return submit_for_owner


@dataclass
class _UnrelatedCode:
    """The owner of code that has nothing to do with the evals."""

    is_over: bool = False

    def receiver(self) -> None:
        return None

    def tool_observer(self) -> None:
        return None

    def on_parse_error(self) -> None:
        pass

    def on_async_tool(self, name: str) -> None:
        pass

    def in_another_thread(self, *, is_pool_job: bool) -> AbstractContextManager[object]:
        return owned_by(self)


@contextmanager
def bypass_gateway() -> Iterator[None]:
    """Leave the calls in the block to DSPy. This is for code beside the evals, such as an ordinary test."""
    owner = _UnrelatedCode()
    try:
        with owned_by(owner):
            yield
    finally:
        owner.is_over = True
