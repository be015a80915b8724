"""The metric of a task that has a label and no metric of its own."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import dspy


@dataclass(frozen=True)
class LabelEquality:
    """Says whether the prediction's label equals the example's.

    Spaces around a text do not count, and case does. A list, tuple or set is compared as a set.

    Args:
        label: The name of the field to compare.
    """

    label: str

    def __call__(self, example: dspy.Example, prediction: Any, trace: object = None) -> bool:
        """Raises `TypeError` if the prediction lacks the field, which would otherwise score as all wrong."""
        fields = list(prediction.keys()) if hasattr(prediction, "keys") else []
        if self.label not in fields:
            returned = f"the fields {', '.join(fields)}" if fields else f"a {type(prediction).__name__}"
            raise TypeError(
                f"The task's label is {self.label}, but the program returned {returned}. "
                f"Return dspy.Prediction({self.label}=...), or give the task a metric."
            )
        return _are_equal(example[self.label], prediction[self.label])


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
