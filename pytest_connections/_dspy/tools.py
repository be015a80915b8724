"""Reports the tool calls that models ask for, and those that DSPy runs.

DSPy's callbacks cannot serve. They nearly double the cost of every model call, and they change a line of the traceback
that ReAct sends to the model when a tool raises. The wrappers here take their own frame out of that traceback, so a
program's requests are the same with them as without.
"""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import dspy

from pytest_connections._util.patches import replaced

# ReAct gives its answer by calling this function as a tool. It is not one of the agent's own tool calls.
_REACT_SUBMIT = "ReAct._make_submit_tool.<locals>.submit"


class ToolRun(Protocol):
    """A call of a tool that has begun."""

    def returned(self, result: object) -> None:
        """Called with what the tool returned."""

    def failed(self, error: str) -> None:
        """Called with the reason that the tool gave no result."""


class ToolObserver(Protocol):
    """Is told about the tool calls of one play of a program."""

    def tool_requested(self, name: str, args: Mapping[str, Any], call_id: str | None) -> None:
        """Called when a model asks for a tool. The program may run it in a way that we cannot see."""

    def tool_started(self, name: str, args: Mapping[str, Any]) -> ToolRun:
        """Called when DSPy is about to run a tool."""

    def tool_reported(self, name: str | None, call_id: str | None, result: object, *, is_error: bool) -> None:
        """Called when the program tells a model a tool's result."""


FindObserver = Callable[[], ToolObserver | None]


@contextmanager
def tools_observed(find_observer: FindObserver) -> Iterator[None]:
    """Report tool calls to the observer of the running code, if it has one."""
    tool, request = dspy.Tool, dspy.ToolCalls.ToolCall
    with (
        replaced(
            tool,
            __call__=_observed_call(tool.__call__, find_observer),
            acall=_observed_acall(tool.acall, find_observer),
        ),
        replaced(request, execute=_observed_execute(request.execute, find_observer)),
        replaced(
            dspy.Predict, _forward_postprocess=_observed_postprocess(dspy.Predict._forward_postprocess, find_observer)
        ),
    ):
        yield


def _observed_call(stock: Callable[..., Any], find_observer: FindObserver) -> Callable[..., Any]:
    @functools.wraps(stock)
    def call(tool: dspy.Tool, /, *args: Any, **kwargs: Any) -> Any:
        run = _report_start(tool, kwargs, find_observer())
        try:
            result = stock(tool, *args, **kwargs)
        except BaseException as error:
            _report_failure(run, error)
            raise
        if run:
            run.returned(result)
        return result

    return call


def _observed_acall(stock: Callable[..., Any], find_observer: FindObserver) -> Callable[..., Any]:
    @functools.wraps(stock)
    async def acall(tool: dspy.Tool, /, *args: Any, **kwargs: Any) -> Any:
        run = _report_start(tool, kwargs, find_observer())
        try:
            result = await stock(tool, *args, **kwargs)
        except BaseException as error:
            _report_failure(run, error)
            raise
        if run:
            run.returned(result)
        return result

    return acall


def _observed_execute(stock: Callable[..., Any], find_observer: FindObserver) -> Callable[..., Any]:
    """Wraps `ToolCall.execute`, which runs the plain function behind a model's request."""

    @functools.wraps(stock)
    def execute(request: Any, functions: Any = None) -> Any:
        if functions is None:  # DSPy looks among its caller's variables, and its caller is now this wrapper
            caller = sys._getframe(1)
            functions = {request.name: caller.f_locals.get(request.name) or caller.f_globals.get(request.name)}
        reports_itself = isinstance(functions, dict) and isinstance(functions.get(request.name), dspy.Tool)
        observer = None if reports_itself else find_observer()
        run = observer.tool_started(request.name, request.args) if observer else None
        try:
            result = stock(request, functions)
        except BaseException as error:
            _report_failure(run, error, reason=error.__cause__)
            raise
        if run and not inspect.isawaitable(result):
            run.returned(result)
        return result

    return execute


def _report_start(tool: dspy.Tool, args: Mapping[str, Any], observer: ToolObserver | None) -> ToolRun | None:
    if observer is None or getattr(tool.func, "__qualname__", "") == _REACT_SUBMIT:
        return None
    return observer.tool_started(tool.name, args)


def _report_failure(run: ToolRun | None, error: BaseException, reason: BaseException | None = None) -> None:
    """Report an error that a wrapper caught, and take the wrapper's frame out of it. A bare `raise` adds none."""
    if error.__traceback__:
        error.__traceback__ = error.__traceback__.tb_next
    if run:
        reason = reason or error
        run.failed(f"{type(reason).__name__}: {reason}")


def _observed_postprocess(stock: Callable[..., Any], find_observer: FindObserver) -> Callable[..., Any]:
    """Wraps the step at which a predictor has its outputs. Native calls and those in a field look alike there."""

    @functools.wraps(stock)
    def postprocess(predictor: dspy.Predict, completions: Any, signature: Any, inputs: dict[str, Any]) -> Any:
        prediction = stock(predictor, completions, signature, inputs)
        if observer := find_observer():
            requests = [request for field in _tool_fields(prediction) for request in field.tool_calls]
            if react := _react_behind(predictor):
                _report_unknown_tools(react, requests, observer)
            else:
                _report_results(inputs, observer)
                for request in requests:
                    observer.tool_requested(request.name, request.args, request.id)
        return prediction

    return postprocess


def _tool_fields(fields: Any) -> list[dspy.ToolCalls]:
    return [value for value in fields.values() if isinstance(value, dspy.ToolCalls)]


def _react_behind(predictor: dspy.Predict) -> dspy.ReAct | None:
    """The running ReAct that this predictor chooses the tools for, if there is one."""
    callers = dspy.settings.caller_modules or []
    return next((each for each in callers if isinstance(each, dspy.ReAct) and each.react is predictor), None)


def _report_unknown_tools(react: dspy.ReAct, requests: list[Any], observer: ToolObserver) -> None:
    """Report ReAct's requests for tools that it does not have.

    Its other requests need no report here: it runs them as `dspy.Tool`s, which report themselves, or it drops them
    because they came after its last turn.
    """
    for request in requests:
        if request.name not in react.tools:
            observer.tool_started(request.name, request.args).failed(f"Unknown tool: {request.name}")


def _report_results(inputs: dict[str, Any], observer: ToolObserver) -> None:
    """Report the tool results in the latest event of a `History` that a predictor was given."""
    events = [value.messages[-1] for value in inputs.values() if isinstance(value, dspy.History) and value.messages]
    for field in (field for event in events for field in _tool_fields(event)):
        if field.tool_call_results is not None:
            for told in dspy.ToolCallResults.model_validate(field.tool_call_results).tool_call_results:
                observer.tool_reported(told.name, told.call_id, told.value, is_error=told.is_error)
