"""Gives a program predictors of its own, so that their prompts can change while the source's stay as they are."""

import copy
import functools
from collections import defaultdict
from contextlib import suppress
from types import CellType, FunctionType, MethodType
from typing import Any, TypeVar

import dspy

from pytest_connections._dspy.modules import is_async
from pytest_connections._util.pool import awaited
from pytest_connections._util.users_code import is_users_module

M = TypeVar("M", bound=dspy.Module)

_SCALARS = frozenset({str, bytes, int, float, bool, type(None)})


def with_own_predictors(program: M) -> M:
    """A copy of a program with new predictors. Only they, and the objects that lead to them, are copied.

    DSPy's `deepcopy` will not do. It also copies an index or a client, so that the program no longer shares them with
    the globals that hold them, and it leaves a closure calling the old predictors.
    """
    found, holders = _holders_of_predictors(program)
    # `deepcopy` takes what its memo holds as already copied.
    memo = {key: value for key, value in found.items() if key not in holders}
    closures = [value for key, value in found.items() if key in holders and isinstance(value, FunctionType)]
    for function in closures:
        memo[id(function)] = _with_empty_cells(function, holders)
    copied = copy.deepcopy(program, memo)
    for function in closures:
        for old, new in zip(function.__closure__ or (), memo[id(function)].__closure__, strict=True):
            if new is not old:
                new.cell_contents = copy.deepcopy(old.cell_contents, memo)
    for key in holders:
        if isinstance(original := found[key], dspy.Module):
            memo[key].callbacks = original.callbacks  # DSPy drops them from a copy
        if isinstance(original, dspy.Predict):  # optimizers change these in place
            memo[key].demos, memo[key].config = list(original.demos), dict(original.config)
            memo[key].fields = copy.deepcopy(original.fields)
    return copied


def with_prompts_of(prompted: dspy.Module, module: M) -> M:
    """Give a newly made module the instructions, demos and settings of another instance of the same program."""
    # Copies of a predictor keep its `stage`, a random id, so a shared one belongs to a global or a closure.
    stages = {predictor.stage for predictor in prompted.predictors()}
    if any(predictor.stage in stages for predictor in module.predictors()):
        module = with_own_predictors(module)
    for predictor, given in zip(module.predictors(), prompted.predictors(), strict=True):
        predictor.signature, predictor.lm, predictor.stage = given.signature, given.lm, given.stage
        predictor.demos, predictor.config = list(given.demos), dict(given.config)
    return module


def call_module(module: dspy.Module, arguments: dict[str, Any]) -> Any:
    """Call a module with keyword arguments, and wait for its result if it is async."""
    return awaited(module.acall(**arguments)) if is_async(module) else module(**arguments)


def rename_steps(module: dspy.Module, prompted: dspy.Module) -> None:
    """Rewrite DSPy's trace so that the steps of `module` name the matching predictors of `prompted`.

    `module` was made for one play, and an optimizer recognises only the predictors of the program that it holds.
    """
    if module is not prompted and (trace := dspy.settings.trace):
        known = {id(own): given for own, given in zip(module.predictors(), prompted.predictors(), strict=False)}
        trace[:] = [(known.get(id(predictor), predictor), *rest) for predictor, *rest in trace]


def _holders_of_predictors(program: dspy.Module) -> tuple[dict[int, Any], set[int]]:
    """Every object that the program holds, by id, and the ids of its predictors and of the objects that lead to one."""
    found: dict[int, Any] = {id(program): program}
    held_by: dict[int, list[int]] = defaultdict(list)
    waiting = [program]
    while waiting:
        holder = waiting.pop()
        for part in _parts_of(holder):
            if type(part) not in _SCALARS:
                held_by[id(part)].append(id(holder))
                if id(part) not in found:
                    found[id(part)] = part
                    waiting.append(part)
    holders: set[int] = set()
    climbing = [key for key, value in found.items() if isinstance(value, dspy.Predict) or value is program]
    while climbing:
        if (key := climbing.pop()) not in holders:
            holders.add(key)
            climbing += held_by[key]
    return found, holders


def _parts_of(value: Any) -> list[Any]:
    """The objects that a value holds directly. Other libraries' objects are not looked into."""
    if isinstance(value, dict):
        return [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, MethodType):
        return [value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, FunctionType):
        return closed_over(value)
    if isinstance(value, dspy.Module):
        return [part for name, part in list(vars(value).items()) if name not in ("history", "callbacks")]
    if isinstance(value, dspy.Tool) or (is_users_module(type(value).__module__) and not isinstance(value, type)):
        return list(getattr(value, "__dict__", {}).values())
    return []


def closed_over(function: FunctionType) -> list[Any]:
    """The values in a function's closure."""
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # a variable that has no value yet
            values.append(cell.cell_contents)
    return values


def _with_empty_cells(function: FunctionType, holders: set[int]) -> FunctionType:
    """A copy of a closure, with an empty cell in place of each one that leads to a predictor."""
    cells = tuple(
        CellType() if cell != CellType() and id(cell.cell_contents) in holders else cell
        for cell in function.__closure__ or ()
    )
    copied = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__, cells)
    copied.__kwdefaults__ = function.__kwdefaults__
    functools.update_wrapper(copied, function)
    return copied
