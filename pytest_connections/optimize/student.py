"""The copy of a program that an optimizer is given. When the optimizer calls it, it runs just as it does in a case."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any

import dspy

from pytest_connections._util.errors import UserCodeError
from pytest_connections.runtime.no_answer import NoAnswer
from pytest_connections.runtime.prompted import with_own_predictors
from pytest_connections.runtime.runner import Runner
from pytest_connections.task import Task

_LOCATION = ("__module__", "__qualname__", "__firstlineno__")


def student_of(task: Task) -> dspy.Module:
    """The task's program with predictors of its own, for an optimizer to change.

    Its class is a subclass whose `forward` goes through our `Runner`. It has the name and source of the user's
    class, because MIPROv2 shows the program's source to the model that proposes instructions.
    """
    cls: Any = type(task.module)
    runner = Runner(task, arm="an optimizer's trials")
    own_forward = vars(task.module).get("forward")  # as `dspy.syncify` sets

    def forward(self: dspy.Module, **inputs: Any) -> Any:
        # Make an instance of the user's own class, with the prompts that the optimizer has put into this copy.
        # A `forward` attribute is left out, since GEPA sets one that would call this function again.
        program = object.__new__(cls)
        attributes = {name: value for name, value in vars(self).copy().items() if name != "forward"}
        vars(program).update(attributes)
        if own_forward:
            program.forward = MethodType(own_forward.__func__, program) if _is_bound(own_forward) else own_forward
        try:
            with propagate_user_errors():
                prediction = runner.predict(inputs, prompts=program)
        finally:  # what the program loaded on first use stays loaded
            loaded = {name: value for name, value in vars(program).items() if attributes.get(name) is not value}
            vars(self).update({name: value for name, value in loaded.items() if name != "forward"})
        if trace := dspy.settings.trace:  # if the program is a bare predictor, the optimizer must find its own copy
            trace[:] = [(self if predictor is program else predictor, *rest) for predictor, *rest in trace]
        return prediction

    def _is_bound(function: Any) -> bool:
        return getattr(function, "__self__", None) is task.module

    student = with_own_predictors(task.module)
    vars(student).pop("forward", None)
    student.__class__ = _lookalike_subclass(
        cls, forward=forward, __call__=dspy.Module.__call__, deepcopy=with_own_predictors
    )
    _give_own_signatures(student)
    student._compiled = False  # or DSPy would refuse a program that an earlier optimizer returned
    return student


def _give_own_signatures(student: dspy.Module) -> None:
    """Replace each signature with a subclass that looks the same.

    A signature is a class, so every copy of a predictor shares it. InferRules rewrites its instructions in place, which
    would change the source too, and with it the score that the lift is measured from.
    """
    originals = {predictor.signature for predictor in student.predictors()}
    copies = {each: _lookalike_subclass(each, __doc__=each.__doc__) for each in originals}
    for predictor in student.predictors():
        predictor.signature = copies[predictor.signature]


def _lookalike_subclass(cls: Any, **members: Any) -> Any:
    """A subclass with these members, for which `inspect.getsource` finds the source of `cls`."""
    location = {name: getattr(cls, name) for name in _LOCATION if hasattr(cls, name)}
    return type(cls)(cls.__name__, (cls,), location | members)


@contextmanager
def propagate_user_errors() -> Iterator[None]:
    """Carry an exception of the user's program or metric past the optimizer, which would score it as a loss."""
    try:
        yield
    except NoAnswer:
        raise
    except Exception as error:
        raise UserCodeError from error
