"""An example's identity: a fingerprint of its whole content, the same in every process."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import dspy
from pydantic import BaseModel, SecretBytes, SecretStr
from pydantic_core import PydanticSerializationError, to_jsonable_python

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections._util.users_code import is_users_module

SCALARS = (str, int, float, bool, bytes, type(None))


class _NoContent(Exception):
    """A value, such as a function or a connection, has no content that could be read."""


def key_of(example: dspy.Example) -> str:
    """Names an example by its inputs, and by its `id` too where an input cannot be read. Raises `ValueError`."""
    inputs, unreadable = read_fields(example.inputs())
    if not unreadable:
        return fingerprint(inputs)
    if "id" not in example:
        raise ValueError(
            f"its input {unreadable[0]} has no content by which to know it in the next run. "
            "Give each example an id of its own: dspy.Example(id=…, …)."
        )
    return fingerprint(inputs, str(example["id"]))


def read_fields(fields: Mapping[str, Any] | dspy.Example) -> tuple[dict[str, Any], list[str]]:
    """The content of the fields as JSON data, and the names of those that had to be left out."""
    content, unreadable = {}, []
    for name, value in fields.items():
        try:
            content[name] = plain(_content_of(value))
        except (_NoContent, RecursionError):
            unreadable.append(name)
    return content, unreadable


def _content_of(value: Any) -> Any:
    if type(value) in SCALARS:
        return value
    if isinstance(value, Mapping | dspy.Example):
        return {key: _content_of(each) for key, each in value.items()}
    if isinstance(value, list | tuple | deque):
        return [_content_of(each) for each in value]
    if isinstance(value, set | frozenset):  # a set's order differs from one process to the next
        return sorted(map(_content_of, value), key=repr)
    if isinstance(value, type | FunctionType | BuiltinFunctionType | MethodType | ModuleType | Iterator):
        raise _NoContent
    if isinstance(value, BaseModel):
        dump, hidden = value.model_dump(by_alias=True, serialize_as_any=True), _hidden_fields(value)
        return _content_of([dump, hidden] if hidden else dump)
    if isinstance(value, SecretStr | SecretBytes):
        return fingerprint(repr(value.get_secret_value()))
    if dataclasses.is_dataclass(value):
        return {field.name: _content_of(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if type(value).__module__.startswith("pandas") and hasattr(value, "to_csv"):
        return value.to_csv(lineterminator="\n")
    if hasattr(value, "tolist"):  # an array or a tensor
        return _content_of(value.tolist())
    with suppress(PydanticSerializationError):
        return to_jsonable_python(value, bytes_mode="base64")  # a date, an enum, a path and the like
    return _content_of(_state_of(value))


def _hidden_fields(model: BaseModel) -> dict[str, Any]:
    """The fields of a user's model that a dump leaves out, though the program can read them."""
    if not is_users_module(type(model).__module__):
        return {}
    excluded = {name: getattr(model, name) for name, field in type(model).model_fields.items() if field.exclude}
    return excluded | (model.__pydantic_private__ or {})


def _state_of(value: Any) -> Any:
    """What `copy` and `pickle` would make the object again from."""
    try:
        _, arguments, *rest = value.__reduce_ex__(2)
    except (TypeError, ValueError):
        raise _NoContent from None
    if len(arguments) == 1 and arguments[0] is type(value):  # an ordinary object, whose state is its attributes
        return [type(value).__qualname__, rest[0] or {}]
    return [arguments, *rest]
