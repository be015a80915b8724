"""Turns any value of a user's into JSON data, with the same result in every process."""

import json
import math
from functools import partial
from typing import Any

import dspy
from pydantic_core import to_jsonable_python

from pytest_connections._util.writing import encodable


def plain(value: object) -> Any:
    """Return a value as JSON data for display. An object becomes its own `repr`, or its attributes if it has none."""
    try:
        data = to_jsonable_python(value, bytes_mode="base64", fallback=_plain_object)
    except ValueError:  # its objects refer to each other in a circle
        data = to_jsonable_python(value, bytes_mode="base64", fallback=partial(_plain_object, with_attributes=False))
    try:
        json.dumps(data, ensure_ascii=False, allow_nan=False).encode()  # much quicker than walking through the data
    except ValueError:
        return _storable(data)
    return data


def _storable(data: Any) -> Any:
    """Replace what JSON in UTF-8 cannot hold: lone surrogates, NaN and infinity."""
    if isinstance(data, str):
        return encodable(data)
    if isinstance(data, dict):
        return {_storable(key): _storable(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_storable(item) for item in data]
    return json.dumps(data) if isinstance(data, float) and not math.isfinite(data) else data


def _plain_object(value: object, *, with_attributes: bool = True) -> object:
    if isinstance(value, dspy.Example):
        # A set's order differs from one process to the next.
        return {name: sorted(v, key=repr) if isinstance(v, set | frozenset) else v for name, v in value.items()}
    if hasattr(value, "tolist"):  # NumPy's repr leaves out the middle of an array
        return value.tolist()
    if type(value).__repr__ is not object.__repr__:
        return repr(value)
    # The default repr holds a memory address, which would differ in every run.
    return vars(value) if with_attributes and hasattr(value, "__dict__") else f"<{type(value).__name__}>"
