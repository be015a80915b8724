"""The metric of a task that has a label and no metric of its own."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from enum import Enum
from numbers import Number
from typing import Any

import dspy

from pytest_connections.task.cells import CellConverter, written_value


@dataclass(frozen=True)
class LabelEquality:
    """Says whether the prediction's label equals the example's.

    Spaces around a text do not count, and case does. A list, tuple or set is compared as a set.

    Args:
        label: The name of the field to compare.
    """

    label: str

    def __call__(self, example: dspy.Example, prediction: Any, trace: object = None) -> bool:
        """Raises `TypeError` where right answers would score as wrong: the field is missing, or of another type."""
        fields = list(prediction.keys()) if hasattr(prediction, "keys") else []
        if self.label not in fields:
            returned = f"the fields {', '.join(fields)}" if fields else f"a {type(prediction).__name__}"
            raise TypeError(
                f"The task's label is {self.label}, but the program returned {returned}. "
                f"Return dspy.Prediction({self.label}=...), or give the task a metric."
            )
        expected, predicted = example[self.label], prediction[self.label]
        if _are_equal(expected, predicted):
            return True
        # Counting this as right would not do, since F1 and the confusion matrix would still see two classes.
        if isinstance(expected, str) and _is_equal_once_converted(expected, predicted):
            raise TypeError(
                f"The example's {self.label} is the text {expected!r}, and the program returned {predicted!r}. "
                f"No signature gives {self.label} that type, so convert the column yourself, and give the task the "
                "rows as a list of dspy.Example."
            )
        return False


def _is_equal_once_converted(cell: str, predicted: Any) -> bool:
    """Whether a cell spells the predicted value, as `TRUE` spells True and `a, b` spells a list."""
    value = predicted.tolist() if hasattr(predicted, "tolist") else predicted  # NumPy's values, as Python's
    if _is_collection(value):
        written = written_value(cell)
        return _are_equal(cell.split(",") if written is None else written, value)
    if isinstance(value, Number | date | dict | Enum):
        with suppress(ValueError):
            return bool(CellConverter(type(value)).convert(cell) == value)
    return False


def _are_equal(expected: object, predicted: object) -> bool:
    if _is_collection(expected) or _is_collection(predicted):
        wanted, given = _items(expected), _items(predicted)
        return all(any(_are_equal(a, b) for b in given) for a in wanted) and all(
            any(_are_equal(a, b) for a in wanted) for b in given
        )
    # Comparing the text too lets the cell "3" equal the number 3, where the program declares no type for the field.
    return bool(expected == predicted) or (predicted is not None and _text(expected) == _text(predicted))


def _is_collection(value: object) -> bool:
    return isinstance(value, list | tuple | set | frozenset)


def _items(value: Any) -> list[object]:
    return list(value) if _is_collection(value) else [value]


def _text(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value).strip()
