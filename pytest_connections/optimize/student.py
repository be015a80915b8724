"""The program as an optimizer gets it. Optimizers call it themselves, and it then runs as it does for a case."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dspy

from pytest_connections._util.errors import UserCodeError
from pytest_connections.copies import copy_of
from pytest_connections.runtime.call_log import current_log
from pytest_connections.runtime.play import NoAnswer, predict


def student_of(program: dspy.Module) -> dspy.Module:
    """A copy, of a subclass that passes for the user's class, since MIPROv2 shows its source to the proposer."""
    kind: Any = type(program)

    def forward(self: dspy.Module, **inputs: Any) -> Any:
        original = object.__new__(kind)
        vars(original).update(vars(self))
        vars(original).pop("forward", None)  # GEPA's wrapper, which called this
        try:
            with like_a_case():
                prediction = predict(original, inputs)
        except NoAnswer as miss:
            # GEPA drops an example, and miscounts the rest, unless it can lay the miss at one predictor's door.
            signatures = [predictor.signature for predictor in self.predictors()]
            if miss.signature not in signatures:
                miss.signature = signatures[-1]
            raise
        if trace := dspy.settings.trace:  # the program may itself be the predictor
            trace[:] = [(self if predictor is original else predictor, *rest) for predictor, *rest in trace]
        return prediction

    names = {name: getattr(kind, name, None) for name in ("__module__", "__qualname__", "__firstlineno__")}
    student = copy_of(program)
    student.__class__ = type(kind)(kind.__name__, (kind,), names | {"forward": forward, "deepcopy": copy_of})
    student._compiled = False  # or DSPy would refuse a program that an earlier optimizer returned
    return student


@contextmanager
def like_a_case() -> Iterator[None]:
    """The user's code, whose bugs must not pass for losses, and whose replies do not depend on what ran before."""
    with current_log().part() as log:
        log.uncached = Counter()
        try:
            yield
        except NoAnswer:
            raise
        except Exception as error:
            raise UserCodeError from error
