"""Converts a cell to the type that the program declares for its field. Pydantic does the conversion."""

import ast
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import dspy
from pydantic import ConfigDict, TypeAdapter, ValidationError

_CONFIG = ConfigDict(arbitrary_types_allowed=True, coerce_numbers_to_str=True, allow_inf_nan=False)
_COLLECTIONS = (list, set, frozenset, tuple)
_LIST_SEPARATOR = re.compile(r"[,;|\n]")
_GROUPED_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


def is_blank(cell: object) -> bool:
    """Whether a cell is empty: None, no text, or the NaN that pandas puts for a missing value."""
    if isinstance(cell, str):
        return not cell.strip()
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


class CellConverter:
    """Converts cells to one declared type.

    Args:
        declared: The field's annotation, such as `int`, `list[str]` or `Literal["yes", "no"]`.
    """

    def __init__(self, declared: Any) -> None:
        # Inside a tuple, a pydantic model keeps its own config, and every other type takes ours.
        self._adapter: TypeAdapter[tuple[Any]] = TypeAdapter(tuple[declared], config=_CONFIG)
        self._members = get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)
        self._choices = [choice for member in self._members for choice in _choices_of(member)]
        collection = next((each for each in self._members if (get_origin(each) or each) in _COLLECTIONS), None)
        self._items = CellConverter((*get_args(collection), Any)[0]) if collection else None

    def convert(self, cell: object) -> Any:
        """The cell as a value of the type. Raises a `ValueError` that says why it is not one."""
        if is_blank(cell):
            return self._empty_value()
        if isinstance(cell, str) and self._is_ambiguous_integer(cell):
            raise ValueError("the point may be a decimal point or part the thousands. Write the digits alone")
        if isinstance(cell, float) and cell.is_integer() and set(self._members) - {NoneType} == {str}:
            # pandas makes floats of whole numbers as soon as their column has a blank.
            raise ValueError(f'as text it could be "{cell:.0f}" or "{cell}". Read the column as text, with dtype=str')
        problems = []
        for reading in self._readings(cell):
            try:
                return self._adapter.validate_python((reading,))[0]
            except ValidationError as error:
                problems.append(error.errors()[0]["msg"])
        raise ValueError(problems[-1 if self._items else 0].replace("Input should", "it should"))

    def _empty_value(self) -> Any:
        readings: list[object] = [None] if NoneType in self._members else ["", []]
        for reading in readings:
            with suppress(ValidationError):
                return self._adapter.validate_python((reading,))[0]
        raise ValueError("it needs a value")

    def _is_ambiguous_integer(self, cell: str) -> bool:
        """Pydantic reads "1.000" as 1, and in much of Europe it is a thousand."""
        return set(self._members) - {NoneType} == {int} and bool(_GROUPED_THOUSANDS.fullmatch(cell))

    def _readings(self, cell: Any) -> Iterator[object]:
        """What the cell may stand for, with the most literal reading first."""
        yield cell.tolist() if hasattr(cell, "tolist") else cell  # a data frame may hold NumPy's values
        if isinstance(cell, str):
            yield from (choice for choice in self._choices if _spelling(choice) == _spelling(cell))
            if dspy.Image in self._members:  # pydantic does not take a URL for one
                yield dspy.Image(cell)
            if (written := written_value(cell)) is not None:
                yield written
            if self._items and not cell.startswith("["):
                yield self._items._listed_in(cell)

    def _listed_in(self, cell: str) -> list[Any]:
        """The items in a cell such as `billing, urgent`. Free text is not split, since it may hold commas itself."""
        if self._choices:
            with suppress(ValueError):
                return [self.convert(cell)]
            return [self.convert(item.strip()) for item in _LIST_SEPARATOR.split(cell) if item.strip()]
        if _LIST_SEPARATOR.search(cell):
            raise ValueError('it could be one item or several. Write it as a list: ["first", "second"]')
        return [self.convert(cell)]


def _choices_of(declared: Any) -> tuple[Any, ...]:
    """The values of a `Literal` or an `Enum`."""
    if get_origin(declared) is Literal:
        return get_args(declared)
    return tuple(declared) if isinstance(declared, type) and issubclass(declared, Enum) else ()


def _spelling(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value).strip().casefold()


def written_value(cell: str) -> object:
    """The list or dict that a cell holds as JSON, or as pandas writes it. None if it holds neither."""
    if cell.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
                return parse(cell.strip())
    return None
