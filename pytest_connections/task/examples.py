"""Makes a task's examples from a CSV, JSON or JSON Lines file, or from any iterable of dicts."""

import inspect
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections._util.reading import FormatError, Record, errors_naming, parse_json, read_text
from pytest_connections._util.spreadsheet import keys_for_columns, read_sheet, read_sheet_with_any
from pytest_connections.results.gist import shortened
from pytest_connections.task.cells import CellConverter, is_blank
from pytest_connections.task.declared import DeclaredFields, declared_fields

_SHEET_SUFFIXES = (".csv", ".tsv", ".txt")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


class PlacedExample(NamedTuple):
    """An example, and where it came from, such as "data.csv, line 7" or "Example 7 of quiz"."""

    place: str
    example: dspy.Example


def from_callers_folder(path: str | os.PathLike[str]) -> Path:
    """Makes a path absolute, starting from the folder of the user's file that is being run.

    In a notebook there is no such file, and it starts from the working directory.
    """
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("pytest_connections", "dataclasses"):
        frame = frame.f_back
    file = frame.f_globals.get("__file__", "") if frame else ""
    return (Path(file).parent / Path(path).expanduser()).absolute()


def load_examples(
    source: os.PathLike[str] | Iterable[Any],
    program: dspy.Module,
    *,
    task_name: str,
    label: str | None = None,
    other_fields: Collection[str] = (),
) -> list[PlacedExample]:
    """Reads examples, marks the program's inputs in them, and converts their cells to the types that it declares.

    Args:
        source: A file, or an iterable of dicts. A `dspy.Example` in the iterable is used as it is.
        program: Says which fields are inputs, and their types.
        task_name: For error messages.
        label: A field that every example must have, and that the program must not be given.
        other_fields: More fields that the task reads, so that a column `Topic` is found for `topic`.

    Raises:
        UsageError: With the file and line, or the example's number, and the cause.
    """
    if isinstance(source, os.PathLike):
        maker = _ExampleMaker(declared_fields(program), label, other_fields)
        with errors_naming(path := Path(source)):
            records = _read_records(path, maker)
            return [PlacedExample(f"{path}, {record.place}", maker.make(record)) for record in records]
    if isinstance(source, Mapping) or hasattr(source, "to_records") or not isinstance(source, Iterable):
        raise UsageError(
            f"The examples of {task_name} must be a path or a list of dicts, not a {type(source).__name__}. "
            'For a data frame, pass frame.to_dict("records"). For a data set with splits, pass one: data["test"].'
        )
    rows = [Record(f"Example {number} of {task_name}", row) for number, row in enumerate(source, start=1)]
    if all(isinstance(row.data, dspy.Example) for row in rows):
        return [PlacedExample(*row) for row in rows]
    maker = _ExampleMaker(declared_fields(program), label, other_fields)
    return [PlacedExample(row.place, maker.make(row)) for row in rows if not _is_empty(row.data)]


class _ExampleMaker:
    """Turns rows into examples for one program."""

    def __init__(self, declared: DeclaredFields, label: str | None, other_fields: Collection[str]) -> None:
        if label in declared.required:
            raise UsageError(f"The label, {label}, is one of the program's inputs. It must be an output.")
        self._declared = replace(declared, optional=tuple(name for name in declared.optional if name != label))
        self._label = label
        self._converters: dict[str, CellConverter] = {}
        self.required = (*declared.required, *([label] if label else []))
        self.optional = self._declared.optional
        self.known = (*self.required, *declared.optional, *declared.types, *other_fields, "id")

    def make(self, record: Record) -> dspy.Example:
        """Raises `FormatError` for a row that lacks a field, or has a cell that is not of its field's type."""
        place, row = record
        if isinstance(row, dspy.Example):
            return row
        if not isinstance(row, Mapping):
            raise FormatError(
                place, f"an example must be a dict of its fields, and this is {shortened(repr(row), 60)}."
            )
        cells = dict(zip(keys_for_columns(list(map(str, row)), self.known, place), row.values(), strict=True))
        if missing := [name for name in self.required if name not in cells]:
            raise FormatError(place, f"it has no {missing[0]}. Its fields are {', '.join(cells) or 'none'}.")
        inputs = self._declared.required
        if inputs and all(is_blank(cells[name]) for name in inputs):
            raise FormatError(place, f"its {inputs[0]} is empty. Fill it in, or remove the row.")
        fields = {
            name: self._value(name, cell, place)
            for name, cell in cells.items()
            if not (is_blank(cell) and name in (*self._declared.optional, "id") and name not in self.required)
        }
        return dspy.Example(fields).with_inputs(*inputs, *(name for name in self._declared.optional if name in fields))

    def _value(self, name: str, cell: object, place: str) -> Any:
        if name not in self._declared.types:
            return None if is_blank(cell) and not isinstance(cell, str) else cell
        if name not in self._converters:
            self._converters[name] = CellConverter(self._declared.types[name])
        try:
            return self._converters[name].convert(cell)
        except ValueError as error:
            if is_blank(cell) and name not in self.required:
                return None
            is_free = name not in (*self.required, *self._declared.optional)
            advice = " To keep the column as it is, give it a name that the program does not use." if is_free else ""
            quoted = shortened(repr(cell), 60)
            problem = f"its {name}, {quoted}, does not fit the program's type for that field: {error}.{advice}"
            raise FormatError(place, problem) from None


def _read_records(path: Path, maker: _ExampleMaker) -> list[Record]:
    if path.suffix.lower() in _SHEET_SUFFIXES:
        sheet = read_sheet(path, maker.required) if maker.required else read_sheet_with_any(path, maker.optional)
        return sheet.records(maker.known)
    if path.suffix.lower() in _JSON_SUFFIXES:
        return [record for record in _json_records(list(parse_json(read_text(path)))) if not _is_empty(record.data)]
    raise UsageError(
        f"{path}: the name of a file of examples ends in one of {', '.join(_SHEET_SUFFIXES + _JSON_SUFFIXES)}. "
        'Save a spreadsheet as "CSV UTF-8". Load any other format yourself, and pass its rows as dicts.'
    )


def _json_records(values: list[Record]) -> Iterator[Record]:
    """The objects of a JSON Lines file, or of a JSON list, which may be under one key: `{"examples": […]}`."""
    rows = values[0].data
    if isinstance(rows, dict) and len(rows) == 1:
        [rows] = rows.values()
    if len(values) == 1 and isinstance(rows, list):
        return (Record(f"record {number}", row) for number, row in enumerate(rows, start=1))
    return iter(values)


def _is_empty(row: object) -> bool:
    """Whether a row is what a data frame keeps of a spreadsheet's empty row."""
    return isinstance(row, Mapping) and all(map(is_blank, row.values()))
