"""Stores a prediction as JSON data, typed fields included, and rebuilds it.

A baseline may come from anyone's pull request, so rebuilding imports nothing and runs none of the user's code. It uses
only enums, dataclasses and pydantic models that are already loaded, and fills in their fields without calling them.
"""

import dataclasses
import json
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property
from types import MemberDescriptorType
from typing import Any
from uuid import UUID

import dspy
from pydantic import BaseModel

from pytest_connections.results.run.answers import TYPE_TAG, Answer

LARGEST_ANSWER = 100_000  # bytes of JSON. A larger line would make the baseline unfit to commit

_JSON_SCALARS = (str, int, float, bool, type(None))
# For each of these types, how a value is written as JSON data and how it is read back.
_SIMPLE_TYPES: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    date: (date.isoformat, date.fromisoformat),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
}
_BUILT_IN_TYPES = {
    kind.__name__: kind for kind in (*_SIMPLE_TYPES, tuple, set, frozenset, dict, dspy.Prediction, dspy.Example)
}
# A class that is defined inside a function cannot be reached through its module, so those that were met are noted.
_classes_stored: dict[str, type] = {}


class CannotRebuild(Exception):
    """A stored answer names a class that is not loaded or has other fields now, or it is damaged."""


def store_prediction(prediction: object) -> Answer | None:
    """What a program returned, as an answer. It is None unless the answer is seen to rebuild to an equal value."""
    try:
        if type(prediction) is dspy.Prediction:
            answer = {"prediction": _encode_fields(_fields_of(prediction))}
            answer |= _encode_fields(_state_of(prediction))
        else:
            answer = {"returned": _encode(prediction)}
        text = json.dumps(answer, ensure_ascii=False, allow_nan=False).encode()
        if len(text) > LARGEST_ANSWER:
            return None
        rebuilt = rebuild_prediction(json.loads(text))
        if rebuilt == prediction and _state_of(rebuilt) == _state_of(prediction):
            return answer
    except Exception:  # an unknown type, a cycle, text that is not Unicode, or an `__eq__` of the user's that raises
        return None
    return None


def rebuild_prediction(answer: Answer) -> Any:
    """The value that `store_prediction` was given. Raises `CannotRebuild`."""
    try:
        if "prediction" in answer:
            prediction = _with_fields(dspy.Prediction(), _decode_fields(answer["prediction"]))
            if "state" in answer:
                vars(prediction)["state"] = _decode(answer["state"])
            return prediction
        return _decode(answer["returned"])
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise CannotRebuild(f"{type(error).__name__}: {error}") from error


def _state_of(prediction: object) -> dict[str, Any]:
    """`{"state": …}` for a conversation's prediction, which holds its state beside its fields. Else empty."""
    attributes = vars(prediction) if type(prediction) is dspy.Prediction else {}
    return {"state": attributes["state"]} if "state" in attributes else {}


def _encode(value: Any) -> Any:
    """A value as JSON data, tagged with its type unless JSON has that type.

    Types are matched exactly, since a subclass would come back as its base class.
    """
    kind = type(value)
    if kind in _JSON_SCALARS:
        return value
    if kind is list:
        return [_encode(item) for item in value]
    if kind is dict and TYPE_TAG not in value and all(type(key) is str for key in value):
        return _encode_fields(value)
    is_built_in = _BUILT_IN_TYPES.get(kind.__name__) is kind
    if not is_built_in:
        _classes_stored[_name_of(kind)] = kind
    tagged = {TYPE_TAG: kind.__name__ if is_built_in else _name_of(kind), "value": _encode_content(value)}
    if isinstance(value, BaseModel) and (unset := kind.model_fields.keys() - value.model_fields_set):
        tagged["unset"] = sorted(unset)
    return tagged


def _encode_content(value: Any) -> Any:
    kind = type(value)
    if kind in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[kind][0](value)
    if kind is tuple:
        return [_encode(item) for item in value]
    if kind in (set, frozenset):  # sorted, because a set's order differs from one process to the next
        return sorted((_encode(item) for item in value), key=json.dumps)
    if kind is dict:
        return [[_encode(key), _encode(item)] for key, item in value.items()]
    if isinstance(value, Enum):
        return value.name
    return _encode_fields(_fields_of(value))


def _fields_of(value: Any) -> dict[str, Any]:
    """The whole content of an object that has fields. Raises `TypeError` if it holds more, or is no such object."""
    kind = type(value)
    if kind in (dspy.Prediction, dspy.Example):
        if kind is dspy.Prediction and len(value.completions or ()) > 1:
            raise TypeError("only the first of several completions would be stored")
        return dict(value.items(include_dspy=True))
    names = _declared_fields(kind)
    others = getattr(value, "__dict__", {}).keys() - set(names)
    if any(not isinstance(getattr(kind, name, None), cached_property) for name in others):
        raise TypeError(f"{kind.__name__} has attributes that are not fields")
    return {name: getattr(value, name) for name in names}


def _declared_fields(kind: Any) -> list[str]:
    if issubclass(kind, BaseModel):
        return list(kind.model_fields)
    return [field.name for field in dataclasses.fields(kind)]  # a TypeError for any other class


def _encode_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: _encode(value) for name, value in fields.items()}


def _decode_fields(data: dict[str, Any]) -> dict[str, Any]:
    return {name: _decode(value) for name, value in data.items()}


def _decode(data: Any) -> Any:
    if isinstance(data, list):
        return [_decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if TYPE_TAG not in data:
        return _decode_fields(data)
    kind: Any = _BUILT_IN_TYPES.get(data[TYPE_TAG]) or _loaded_class(data[TYPE_TAG])
    content = data["value"]
    if kind in _SIMPLE_TYPES:
        return _SIMPLE_TYPES[kind][1](content)
    if kind in (tuple, set, frozenset, dict):
        return kind(_decode(content))
    if kind in (dspy.Prediction, dspy.Example):
        return _with_fields(kind(), _decode_fields(content))
    if issubclass(kind, Enum):
        return kind.__members__[content]
    return _instance(kind, _decode_fields(content), data.get("unset", ()))


def _with_fields(example: dspy.Example, fields: dict[str, Any]) -> dspy.Example:
    """The fields are set one by one, since the constructor gives a meaning of its own to the name `base`."""
    for name, value in fields.items():
        example[name] = value
    return example


def _instance(kind: type, fields: dict[str, Any], unset: list[str]) -> Any:
    """A dataclass or pydantic model with these fields, made without running its constructor or its validators."""
    if fields.keys() != set(_declared_fields(kind)):
        raise ValueError(f"{kind.__name__} has other fields now")
    if hasattr(kind, "__del__"):
        raise TypeError(f"{kind.__name__} would run its __del__ on the stored values")
    instance: Any = object.__new__(kind)
    if isinstance(instance, BaseModel):
        state = {"__pydantic_fields_set__": fields.keys() - unset, "__pydantic_private__": None}
        extra: dict[str, Any] | None = {} if instance.model_config.get("extra") == "allow" else None
        BaseModel.__setstate__(instance, state | {"__dict__": fields, "__pydantic_extra__": extra})
        return instance
    for name, value in fields.items():
        slot = getattr(kind, name, None)
        if isinstance(slot, MemberDescriptorType):
            slot.__set__(instance, value)
        else:
            vars(instance)[name] = value
    return instance


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _loaded_class(name: str) -> type:
    """The one loaded class of this name. Raises `LookupError` if there is none, or more than one."""
    module, _, qualified_name = name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, "__dict__", {}).get(part)  # `getattr` could make a lazy module import something
    if isinstance(found, type) and _name_of(found) == name:
        return found
    return _classes_stored.get(name) or _search_for_class(name)


def _search_for_class(name: str) -> type:
    """Searches every class in the process, for one that was defined inside a function."""
    seen: set[type] = set()
    waiting: list[type] = [object]
    while waiting:
        subclasses: set[type] = set(type.__subclasses__(waiting.pop())) - seen
        seen |= subclasses
        waiting += subclasses
    found = [kind for kind in seen if _name_of(kind) == name]
    if len(found) != 1:
        raise LookupError(f"{len(found)} loaded classes are named {name}")
    return found[0]
