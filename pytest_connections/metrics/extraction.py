"""A ready metric for extraction: precision, recall and F1 of the values that a program extracts."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import dspy

from pytest_connections._util.plain import plain
from pytest_connections.metrics.ratio import Ratio

_EMPTY: tuple[Any, ...] = (None, "", [], {})


class _Item(NamedTuple):
    """One extracted value, as text, and the field that it is counted under."""

    field: str
    value: str


class ExtractionF1:
    """A metric that compares the values in a prediction with those in the example's label.

    A dict, a pydantic model or a dataclass has one value for each field that is not empty. A list has one for each
    item, in any order, and an item with several fields is right only if all of them are. Values are compared as text,
    so 1986 matches "1986".

    A case's score is its F1. `precision`, `recall` and `f1` are micro averages over all the examples, and each field
    has its own, such as `artist.recall`. Name those that you want to gate or compare in the task's `scores`.

    Args:
        *fields: The output fields to compare. The examples hold their labels under the same names.
        by: For a list of items, the field of an item to report by, such as an entity's `type`.
        normalize: Applied to each text on both sides, as in `str.casefold`. Space at either end never counts.
    """

    def __init__(self, *fields: str, by: str | None = None, normalize: Callable[[str], str] = str) -> None:
        if not fields or not all(isinstance(field, str) for field in fields):
            raise TypeError(
                'ExtractionF1 takes the names of the output fields to compare, as in ExtractionF1("slots").'
            )
        self.fields = fields
        self.by = by
        self.normalize = normalize

    def __call__(
        self,
        example: dspy.Example,
        prediction: dspy.Prediction | None,
        trace: Any = None,
        pred_name: str | None = None,
        pred_trace: Any = None,
        transcript: Any = None,
    ) -> dspy.Prediction | bool:
        """Score one prediction. When an optimizer is looking for demos, say only whether it is wholly right.

        `transcript` is not read. A metric that has this parameter is also called when the model gave no answer, with
        the prediction None, and that example's labels then count against the recall.
        """
        expected = self._items(example, "example")
        found = Counter[_Item]() if prediction is None else self._items(prediction, "prediction")
        if trace is not None and pred_name is None:  # bootstrapping passes a trace alone, and GEPA a name with it
            return found == expected
        scores = _scores(found, expected)
        for field in sorted({item.field for item in found + expected}):
            of_field = _scores(_only(field, found), _only(field, expected))
            scores |= {f"{field}.{name}": ratio for name, ratio in of_field.items()}
        f1 = scores["f1"]
        # Finding nothing where there is nothing is right, but giving no answer is not.
        score = f1.numerator / f1.denominator if f1.denominator else float(prediction is not None)
        return dspy.Prediction(score=score, feedback=_feedback(found, expected), **scores)

    def _items(self, record: dspy.Example, side: str) -> Counter[_Item]:
        items: Counter[_Item] = Counter()
        for field in self.fields:
            if field not in record:
                raise KeyError(f"ExtractionF1 compares {field}, and the {side} has only {', '.join(record.keys())}")
            value = plain(record[field])
            if side == "example" and _is_unparsed_json(value):
                raise TypeError(f"The example's {field} is JSON text. Parse it with json.loads, to compare its parts.")
            # If one dict is the whole answer, its fields are reported as `artist`, and not as `slots.artist`.
            is_whole_answer = len(self.fields) == 1 and isinstance(value, dict)
            items.update(self._flattened(value, () if is_whole_answer else (field,)))
        return items

    def _flattened(self, value: Any, path: tuple[str, ...]) -> Iterator[_Item]:
        if isinstance(value, dict):
            for name, inner in value.items():
                yield from self._flattened(inner, (*path, name))
            return
        for item in value if isinstance(value, list) else [value]:
            if (text := self._normalized(item)) not in _EMPTY:
                group = text.get(self.by) if isinstance(text, dict) else None
                yield _Item(str(group or ".".join(path)), json.dumps(text, sort_keys=True, ensure_ascii=False))

    def _normalized(self, value: Any) -> Any:
        """The value with every number as text, every text normalized, and no empty field."""
        if isinstance(value, dict):
            fields = {name: self._normalized(inner) for name, inner in value.items()}
            return {name: inner for name, inner in fields.items() if inner not in _EMPTY}
        if isinstance(value, list):
            return [self._normalized(inner) for inner in value]
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return None if value is None else self.normalize(str(value).strip())


def _is_unparsed_json(value: Any) -> bool:
    try:
        return isinstance(value, str) and isinstance(json.loads(value), dict | list)
    except ValueError:
        return False


def _only(field: str, items: Counter[_Item]) -> Counter[_Item]:
    return Counter({item: count for item, count in items.items() if item.field == field})


def _scores(found: Counter[_Item], expected: Counter[_Item]) -> dict[str, Ratio]:
    right = (found & expected).total()
    return {
        "precision": Ratio(right, found.total()),
        "recall": Ratio(right, expected.total()),
        "f1": Ratio(2 * right, found.total() + expected.total()),
    }


def _feedback(found: Counter[_Item], expected: Counter[_Item]) -> str:
    faults = {"Missing": expected - found, "Not in the label": found - expected}
    sentences = [
        f"{fault}: {', '.join(f'{field}={value}' for field, value in items.elements())}."
        for fault, items in faults.items()
        if items
    ]
    return " ".join(sentences) or "Every value is right."
