"""Reads the internals of DSPy's modules, and patches those that would carry state from one case to another."""

import asyncio
import copy
import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import dspy
from dspy.utils import parallelizer

from pytest_connections._util.patches import replaced

_REACT_GAVE_UP = "ReAct failed to produce final outputs after "


def react_gave_up(error: BaseException) -> str | None:
    """If this is the error of a ReAct that got no answer from the model, return its reason. Otherwise return None.

    DSPy raises a plain `ValueError` for it, so only the message tells it from an error in the user's code.
    """
    if isinstance(error, ValueError) and str(error).startswith(_REACT_GAVE_UP):
        return str(error).removeprefix(_REACT_GAVE_UP).partition(":")[0]
    return None


def parallel_gave_up(error: BaseException) -> bool:
    """Whether this is the plain `Exception` that `dspy.Parallel` raises after more errors than it allows."""
    return type(error) is Exception and str(error).startswith("Execution cancelled due to errors")


def predictor_names(program: dspy.Module) -> dict[str, str]:
    """The names of a program's predictors, by each one's `stage`: a random id that its copies share."""
    return {predictor.stage: name for name, predictor in program.named_predictors()}


def calling_module() -> dspy.Module | None:
    """The innermost module that is running, which during a model call is as a rule a predictor."""
    callers: list[Any] = dspy.settings.caller_modules or []
    return callers[-1] if callers else None


def name_of_predictor(predictor: dspy.Module | None, names: Mapping[str, str]) -> str:
    """Return a predictor's name from `names`, a result of `predictor_names`, or else the name of its signature."""
    if predictor is None:
        return ""
    signature = getattr(predictor, "signature", type(predictor))
    return names.get(getattr(predictor, "stage", "")) or str(signature.__name__)


def is_async(module: dspy.Module) -> bool:
    """Whether a module can only be called as `await module.acall(…)`."""
    kind = type(module)
    has_sync_form = hasattr(kind, "forward") or "forward" in vars(module) or kind.__call__ is not dspy.Module.__call__
    return hasattr(kind, "aforward") and not has_sync_form


def is_history_entry(entry: object) -> bool:
    """Whether a value is DSPy's record of a call, which it appends to the `history` of each running module."""
    return type(entry) is dict and "uuid" in entry and "request" in entry


@contextmanager
def modules_fit_for_sharing(on_async_tool: Callable[[str], None], current_play: Callable[[], object]) -> Iterator[None]:
    """Keep DSPy's own bookkeeping from passing between the cases that share a module.

    Args:
        on_async_tool: Is given the name of an async tool that sync code has called. ReAct would only tell the model.
        current_play: Gives an object that stands for the running play, or None outside one.
    """
    asyncify = importlib.import_module("dspy.utils.asyncify")  # `dspy.utils` has a function of the same name
    with ExitStack() as patches:
        for kind in (dspy.BestOfN, dspy.Refine):  # each counts failures down on the instance, and never up again
            patches.enter_context(replaced(kind, forward=_on_a_copy(kind.forward)))
        fresh_lists = _on_a_copy(dspy.Parallel.forward, emptied=("failed_examples", "exceptions"))
        patches.enter_context(replaced(dspy.Parallel, forward=fresh_lists))
        # Parallel empties this set as it starts, and a bar that another case is just then making raises a KeyError.
        patches.enter_context(replaced(parallelizer.tqdm.tqdm._instances, clear=lambda: None))
        patches.enter_context(replaced(asyncify, get_limiter=lambda: _limiter_of(current_play())))
        patches.enter_context(replaced(sys.modules[dspy.Tool.__module__], settings=_ToolSettings(on_async_tool)))
        yield


def _on_a_copy(forward: Callable[..., Any], emptied: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Wrap `forward` to run on a shallow copy of its module, in which the lists named in `emptied` start empty."""

    @functools.wraps(forward)
    def forward_on_a_copy(module: Any, /, *args: Any, **kwargs: Any) -> Any:
        twin = copy.copy(module)
        vars(twin).update({name: [] for name in emptied})
        return forward(twin, *args, **kwargs)

    return forward_on_a_copy


_limiters: WeakKeyDictionary[object, WeakKeyDictionary[asyncio.AbstractEventLoop, Any]] = WeakKeyDictionary()


def _limiter_of(play: object) -> Any:
    """The limiter of `asyncify`'s threads for this play and this loop.

    DSPy has one for the process. Cases would use up their deadlines in line for it, and it hangs once several loops
    wait for it, as sync `streamify`'s do.
    """
    import anyio

    loop = asyncio.get_running_loop()
    by_loop = _limiters.setdefault(play or loop, WeakKeyDictionary())
    return by_loop.setdefault(loop, anyio.CapacityLimiter(dspy.settings.async_max_workers))


class _ToolSettings:
    """Stands in for `dspy.settings` in DSPy's tool module, to learn when sync code calls an async tool.

    That module reads only one setting, and only at that moment. A wrapper around the tool's call could not be used,
    because it would show in the tracebacks that ReAct sends to the model.
    """

    def __init__(self, on_async_tool: Callable[[str], None]) -> None:
        self._on_async_tool = on_async_tool

    @property
    def allow_tool_async_sync_conversion(self) -> bool:
        """DSPy's setting. If it is off, the call is about to fail, and the tool is reported."""
        if not dspy.settings.allow_tool_async_sync_conversion:
            call = sys._getframe(1).f_locals
            call["result"].close()  # or Python would warn that the coroutine was never awaited
            self._on_async_tool(call["self"].name)
        return bool(dspy.settings.allow_tool_async_sync_conversion)
