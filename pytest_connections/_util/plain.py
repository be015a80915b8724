"""Any value of a user's as JSON data, the same in every process."""

import json
import math
from typing import Any

import dspy
from pydantic_core import to_jsonable_python

from pytest_connections._util.writing import encodable


def plain(value: object) -> Any:
    return _storable(to_jsonable_python(value, bytes_mode="base64", fallback=_plain_object))


def _storable(data: Any) -> Any:
    """Texts are not copied, since they can be long."""
    if isinstance(data, str):
        return encodable(data)
    if isinstance(data, dict):
        return {_storable(key): _storable(value) for key, value in data.items()}
    if isinstance(data, list):
        return [_storable(item) for item in data]
    return json.dumps(data) if isinstance(data, float) and not math.isfinite(data) else data


def _plain_object(value: object) -> object:
    if isinstance(value, dspy.Example):
        # A set's order differs from one process to the next.
        return {name: sorted(v, key=repr) if isinstance(v, set | frozenset) else v for name, v in value.items()}
    if hasattr(value, "tolist"):  # NumPy's repr leaves out the middle of an array
        return value.tolist()
    # A default repr holds a memory address, which would give an example a new key in every run.
    return vars(value) if type(value).__repr__ is object.__repr__ else repr(value)
