"""Whose call it is. Work that is handed to another thread stays its owner's, and a call of nobody's is refused."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn, Protocol

from pytest_connections._dspy.interception import Call, Receiver, check_in_effect, intercepted
from pytest_connections._util.patches import replaced

_POOL_METHODS = ("apply_async", "map", "map_async", "starmap", "starmap_async", "imap", "imap_unordered")


class Owner(Protocol):
    """A case, a compile or a test."""

    @property
    def is_over(self) -> bool:
        """Whether it has ended, so that a thread which it left running may now be serving a case."""

    def receiver(self) -> Receiver | None:
        """None leaves the call to DSPy."""

    def on_timeout(self) -> None: ...

    def on_parse_error(self) -> None: ...

    def in_another_thread(self, *, outlives: bool) -> AbstractContextManager[object]:
        """A thread that `outlives` its job, unlike a pool's job, may go on to serve other cases."""


OWNER: ContextVar[Owner | None] = ContextVar("owner", default=None)


class StrayCallError(RuntimeError):
    """An ordinary exception, so that a worker can hand it to the case that waits for it."""


class Watcher(Protocol):
    """A run."""

    def on_stray_call(self, message: str) -> None: ...

    def embed_for_many(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]: ...


# The patches are the process's, so they last from the first open run to the last.
_watchers: list[Watcher] = []
_patches = ExitStack()
_lock = threading.Lock()


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    try:
        with _lock:
            _watchers.append(watcher)
            if len(_watchers) == 1:
                _patch()
        check_in_effect()
        yield
    finally:
        with _lock:
            _watchers.remove(watcher)
            if not _watchers:
                _patches.close()


def _patch() -> None:
    process = os.getpid()

    def receiver() -> Receiver | None:
        owner, is_forked = OWNER.get(), os.getpid() != process
        return owner.receiver() if owner and not owner.is_over and not is_forked else _Nobody(is_forked)

    _patches.enter_context(intercepted(receiver, _on_parse_error))
    _patches.enter_context(replaced(threading.Thread, start=_starting(threading.Thread.start)))
    _patches.enter_context(replaced(ThreadPoolExecutor, submit=_submitting(ThreadPoolExecutor.submit)))
    _patches.enter_context(replaced(Future, result=_noting_timeouts(Future.result)))
    if pools := sys.modules.get("multiprocessing.pool"):  # a pool that is made later starts its own threads
        methods = {name: _submitting(getattr(pools.ThreadPool, name)) for name in _POOL_METHODS}
        _patches.enter_context(replaced(pools.ThreadPool, **methods))


@dataclass(frozen=True)
class _Nobody:
    """Which model a stray call should go to cannot be known. An embedding's can."""

    is_forked: bool

    def complete(self, call: Call) -> NoReturn:
        self._refuse(call.lm.model)

    async def acomplete(self, call: Call) -> NoReturn:
        self._refuse(call.lm.model)

    def embed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        if self.is_forked:
            self._refuse(model)
        return _watchers[-1].embed_for_many(model, settings, texts)

    async def aembed(self, model: str, settings: Mapping[str, Any], texts: list[str]) -> list[list[float]]:
        return self.embed(model, settings, texts)

    def _refuse(self, model: str) -> NoReturn:
        message = (
            f"A call to {model} belongs to no case, and was not made. It came from another process, or from a thread "
            "that serves many cases. Hand such work to a ThreadPoolExecutor."
        )
        for watcher in _watchers[:]:
            watcher.on_stray_call(message)
        raise StrayCallError(message)


def _on_parse_error() -> None:
    if owner := OWNER.get():
        owner.on_parse_error()


def _carried(job: Callable[..., Any], *, outlives: bool) -> Callable[..., Any]:
    if (owner := OWNER.get()) is None:
        return job

    def carried(*args: Any, **kwargs: Any) -> Any:
        with owner.in_another_thread(outlives=outlives):
            return job(*args, **kwargs)

    return carried


def _starting(start: Callable[[threading.Thread], None]) -> Callable[[threading.Thread], None]:
    @functools.wraps(start)
    def start_for_owner(thread: threading.Thread) -> None:
        thread.run = _carried(thread.run, outlives=True)  # type: ignore[method-assign]
        start(thread)

    return start_for_owner


def _submitting(submit: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(submit)
    def submit_for_owner(pool: object, /, *args: Any, **kwargs: Any) -> Any:
        job, *rest = args or [kwargs.pop("func")]
        return submit(pool, _carried(job, outlives=False), *rest, **kwargs)

    return submit_for_owner


def _noting_timeouts(result: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(result)
    def result_for_owner(future: object, timeout: float | None = None) -> Any:
        try:
            return result(future, timeout)
        except TimeoutError:
            if owner := OWNER.get():
                owner.on_timeout()
            raise

    return result_for_owner


@contextmanager
def owned_by(owner: Owner | None) -> Iterator[None]:
    token = OWNER.set(owner)
    try:
        yield
    finally:
        OWNER.reset(token)


@dataclass
class _Unrelated:
    is_over: bool = False

    def receiver(self) -> None:
        return None

    def on_timeout(self) -> None:
        pass

    def on_parse_error(self) -> None:
        pass

    def in_another_thread(self, *, outlives: bool) -> AbstractContextManager[object]:
        return owned_by(self)


@contextmanager
def left_alone() -> Iterator[None]:
    """For code beside the evals, such as an ordinary test. Its calls are DSPy's to make."""
    owner = _Unrelated()
    try:
        with owned_by(owner):
            yield
    finally:
        owner.is_over = True
