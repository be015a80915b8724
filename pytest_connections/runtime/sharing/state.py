"""Notices when cases change the program instance that they share, which would make results depend on their order."""

import random
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, is_dataclass
from itertools import islice
from time import monotonic, thread_time
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

import dspy
from pydantic import BaseModel

from pytest_connections._dspy.modules import is_history_entry
from pytest_connections._util.users_code import is_users_module
from pytest_connections.runtime.prompted import closed_over

# These limits keep the checks cheap for a program that holds a large index. Reading an attribute stops after
# `_MOST_VALUES` values. After its first few reads, the next one waits `_PAUSE_FACTOR` times as long as the last took.
_MOST_VALUES = 20_000
_PAUSE_FACTOR = 50
_READS_WITHOUT_PAUSE = 5

_DEEPEST_ATTRIBUTE = 3  # as in self.memory.store.items
_HEAD_START = 1.0  # seconds
_SCALARS = (str, bytes, int, float, type(None), type)
# All else on a library's module, such as a Predict or a ReAct, is that library's bookkeeping.
_WATCHED_IN_LIBRARY_MODULES = ("signature", "demos", "config", "tools")


@dataclass
class _Attribute:
    """What one attribute of the program held when it was last read, and when to read it next."""

    contents: list[Any] | None  # None until the attribute exists
    reads: int = 0
    next_read: float = 0.0
    has_changed: bool = False


class SharedState:
    """Watches the attributes of a module that all cases share.

    An attribute may change once, as one does that is loaded on first use. A second change is a fault.
    """

    def __init__(self, module: dspy.Module) -> None:
        self._modules = list(module.named_sub_modules())
        self._attributes: dict[str, _Attribute] = {}
        self._cases_running = 0
        self._has_started = False
        self._first_case_is_under_way = threading.Event()
        self._lock = threading.Lock()

    @contextmanager
    def case_running(self) -> Iterator[None]:
        """Count a case as running during the block. Changes made while no case runs, as by a fixture, are allowed."""
        with self._lock:
            is_first, self._has_started = not self._has_started, True
            if not self._cases_running:
                for _, attribute, contents in self._read_attributes():
                    attribute.contents = contents
            self._cases_running += 1
        if not is_first:
            # The first case gets a head start, to load whatever is loaded on first use. If all began at once, the
            # changes of several cases could be mistaken for that one loading.
            self._first_case_is_under_way.wait(_HEAD_START)
        try:
            yield
        finally:
            with self._lock:
                self._cases_running -= 1

    def changed_again(self) -> str | None:
        """The name of an attribute that has now changed for a second time. Ask at each call, and after each case."""
        try:
            with self._lock:
                for name, attribute, contents in self._read_attributes():
                    if contents != attribute.contents:
                        if attribute.has_changed:
                            return name
                        attribute.contents, attribute.has_changed = contents, True
            return None
        finally:
            self._first_case_is_under_way.set()

    def _read_attributes(self) -> Iterator[tuple[str, _Attribute, list[Any]]]:
        """Each attribute that is due to be read, with what it holds now."""
        now = monotonic()
        for path, module in self._modules:
            for name, value in _attributes_of(module, path, _DEEPEST_ATTRIBUTE):
                attribute = self._attributes.get(name) or self._attributes.setdefault(name, _Attribute(None))
                if now >= attribute.next_read:
                    started = thread_time()
                    with suppress(RuntimeError):  # another thread resized it, which the next read will see
                        yield name, attribute, _contents_of(value)
                    attribute.reads += 1
                    if attribute.reads >= _READS_WITHOUT_PAUSE and (took := thread_time() - started) > 1e-4:
                        attribute.next_read = now + _PAUSE_FACTOR * took


def _attributes_of(owner: Any, path: str, depth: int) -> Iterator[tuple[str, Any]]:
    """The values to watch, by name. An object's attributes are watched apart, since each may be loaded by itself."""
    attributes = _fields_of(owner)
    if isinstance(owner, dspy.Module):
        if not is_users_module(type(owner).__module__):
            attributes = {name: attributes[name] for name in _WATCHED_IN_LIBRARY_MODULES if name in attributes}
        elif isinstance(history := attributes.get("history"), list):
            # DSPy logs its calls in the attribute that a chat program is most likely to use for itself.
            attributes["history"] = [entry for entry in history[-100:] if not is_history_entry(entry)][-1:]
        attributes.pop("callbacks", None)
    for name, value in attributes.items():
        if depth > 1 and _is_record(value):
            yield from _attributes_of(value, f"{path}.{name}", depth - 1)
        else:
            yield f"{path}.{name}", value


def _contents_of(value: Any) -> list[Any]:
    """What a value holds, as a flat list to compare. A library's object, such as a client, counts only by its type."""
    contents: list[Any] = []
    waiting, seen = deque([value]), set()
    room = _MOST_VALUES
    while waiting:
        each = waiting.popleft()
        if isinstance(each, _SCALARS):
            contents.append(each)
            continue
        parts = [] if id(each) in seen else list(islice(_parts_of(each), room))
        seen.add(id(each))
        contents += [type(each), len(each) if isinstance(each, dict | list | set | deque) else None]
        room -= len(parts)
        waiting += parts
    return contents


def _parts_of(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | dspy.Example):
        for key_and_value in value.items():
            yield from key_and_value
    elif isinstance(value, list | tuple | set | frozenset | deque):
        yield from value
    elif isinstance(value, dspy.Tool):  # a tool's state is in the object or the closure that it was made from
        yield from closed_over(value.func) if isinstance(value.func, FunctionType) else [value.func]
    elif isinstance(value, MethodType):
        yield value.__self__
    elif isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        yield hash(value.getstate())
    elif type(value).__name__ == "ndarray":
        yield value.flat[:_MOST_VALUES].tobytes()
    elif type(value).__name__ == "DataFrame" and type(value).__module__.startswith("pandas"):
        yield value.shape
        yield value.head(_MOST_VALUES // max(1, value.shape[1])).to_csv()
    elif _is_record(value):
        yield from _fields_of(value).values()


def _is_record(value: Any) -> bool:
    """Whether it is data or an object of the user's, as opposed to a module, a container or a library's machinery."""
    if isinstance(value, (*_SCALARS, dspy.Module, dspy.Tool, dspy.BaseLM, dict, list, tuple, set, deque)):
        return False
    is_data = isinstance(value, BaseModel | SimpleNamespace) or is_dataclass(value)
    return is_data or is_users_module(type(value).__module__)


def _fields_of(value: Any) -> dict[str, Any]:
    slots = [name for name in getattr(type(value), "__slots__", ()) if not name.startswith("__")]
    return {name: getattr(value, name, None) for name in slots} | dict(getattr(value, "__dict__", {}))
