"""Names the code of a program or a metric, so that a comparison can tell when it has changed.

Comments, layout, docstrings and type hints are left out, and so is the code of libraries. The user's own functions,
classes and constants are followed wherever the code refers to them.
"""

import argparse
import ast
import datetime
import enum
import functools
import importlib.util
import linecache
import numbers
import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import dspy

from pytest_connections._util.hashing import fingerprint

_NOT_LOGIC = frozenset({"annotation", "returns", "type_comment", "kind", "decorator_list"})
_CHANGES_IN_PLACE = frozenset({"append", "add", "update", "setdefault", "extend", "pop", "clear"})
_VARIES = re.compile(r"__file__|\b(time|now|today|strftime|uuid4|getpid|getcwd|mkdtemp)\(")
_MOST_ITEMS = 1000


def code_id(code: object, *, with_prompts: bool = False) -> str:
    """With `with_prompts`, the instructions, fields and demos of its predictors count as code too."""
    return fingerprint(_Reader(with_prompts).read(code))


class _Reader:
    def __init__(self, with_prompts: bool) -> None:
        self._with_prompts = with_prompts
        self._seen: dict[int, object] = {}
        self._of_this_machine = set(os.environ.values())

    def read(self, value: Any) -> Any:
        if isinstance(value, str):
            return None if (value in self._of_this_machine and len(value) > 8) or _is_a_path(value) else value
        if isinstance(value, int | float | None):
            return value
        if isinstance(value, numbers.Number | enum.Enum | datetime.timedelta):
            return str(getattr(value, "value", value))
        if isinstance(value, re.Pattern):
            return [str(value.pattern), value.flags]
        if isinstance(value, list | tuple | set | frozenset | dict) and len(value) > _MOST_ITEMS:
            return None  # data, not code
        if isinstance(value, set | frozenset):
            return sorted(str(self.read(item)) for item in value if isinstance(item, str | int | float))
        if isinstance(value, tuple):
            return [self.read(item) for item in value]
        if id(value) in self._seen:
            return None
        self._seen[id(value)] = value
        return self._read_object(value)

    def _read_object(self, value: Any) -> Any:
        if isinstance(value, list | dict):
            items = [self.read(item) for item in (value.items() if isinstance(value, dict) else value)]
            return sorted(items, key=repr)  # they may have come from a set, whose order differs between processes
        if isinstance(value, functools.partial):
            return self.read((value.func, value.args, value.keywords))
        if isinstance(value, MethodType):
            return self.read((value.__func__, value.__self__))
        if isinstance(value, dspy.Predict):
            prompt = (value.signature.dump_state(), [dict(demo) for demo in value.demos]) if self._with_prompts else ()
            return self.read((type(value), value.config, prompt))
        if isinstance(value, dspy.Tool):
            return self.read(value.func)
        if isinstance(value, type):
            return self._read_class(value)
        if isinstance(value, FunctionType) and _is_users(value.__globals__.get("__name__", "")):
            return self._read_function(value)
        if wrapped := getattr(value, "__dict__", {}).get("__wrapped__") or getattr(value, "__func__", None):
            return self.read(wrapped)
        if isinstance(value, FunctionType):  # a library's, which may have been made from a function of the user's
            return [value.__name__, self.read(_captured(value))]
        if isinstance(value, dspy.Module | SimpleNamespace | argparse.Namespace) or _is_users(type(value).__module__):
            changing = {"history", "callbacks", "_compiled", *_attributes_changed_by(type(value))}
            slots = {name: getattr(value, name, None) for name in getattr(value, "__slots__", ()) if name[:2] != "__"}
            state = slots | getattr(value, "__dict__", {})
            return self.read((type(value), {name: each for name, each in state.items() if name not in changing}))
        return None

    def _read_class(self, cls: Any) -> Any:
        if issubclass(cls, dspy.Signature):
            return cls.dump_state() if self._with_prompts and cls is not dspy.Signature else None
        members = [
            (name, member.fget if isinstance(member, property) else member)
            for base in cls.__mro__
            if _is_users(base.__module__)
            for name, member in vars(base).items()
            if name in ("__init__", "__call__") or not name.startswith(("__", "_abc"))
        ]
        return self.read(members) if members else cls.__name__

    def _read_function(self, function: FunctionType) -> Any:
        names, source = set(_names_in(function.__code__)), _source_of(function.__code__)
        changing = source.varying | {name for owner, name in _changes_in(source.tree) if not owner}
        trees = source.functions.get((function.__code__.co_name, function.__code__.co_firstlineno), [])
        imported = dict(_imported_in(trees, function.__globals__.get("__package__")))
        names |= imported.keys()
        visible = function.__globals__ | _captured(function) | imported
        used = {name: visible[name] for name in sorted(names - changing) if name in visible}
        for name, module in list(used.items()):
            if isinstance(module, ModuleType) and _is_users(module.__name__):
                used[name] = {member: vars(module)[member] for member in sorted(names & vars(module).keys())}
        # Code that was typed at a prompt has no source.
        logic = [_logic_of(tree, is_top=True) for tree in trees] or _bytecode_of(function.__code__)
        return [logic, self.read((used, function.__defaults__, function.__kwdefaults__))]


def _captured(function: FunctionType) -> dict[str, Any]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {name: cell.cell_contents for name, cell in cells if cell != type(cell)()}


def _imported_in(trees: list[ast.AST], package: str | None) -> Iterator[tuple[str, ModuleType]]:
    """The user's modules that a function imports by itself."""
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = "" if isinstance(node, ast.Import) else "." * node.level + (node.module or "")
            for name in filter(None, [start, *(f"{start}.{each.name}".removeprefix(".") for each in node.names)]):
                with suppress(ImportError):  # a name in a module, or a module that is optional
                    whole = importlib.util.resolve_name(name, package)
                    if _is_users(whole):
                        yield whole, importlib.import_module(whole)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (name for name in (*code.co_names, *code.co_freevars) if name.isidentifier() and name[:2] != "__")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_a_path(text: str) -> bool:
    return bool(re.match(r"/\w[^\s/]*/|[A-Z]:\\", text))


class _Source(NamedTuple):
    tree: ast.AST
    functions: dict[tuple[str, int], list[ast.AST]]
    varying: set[str]  # constants that differ in each run or checkout


def _source_of(code: CodeType) -> _Source:
    linecache.checkcache(code.co_filename)
    return _parsed("".join(linecache.getlines(code.co_filename)))


@functools.lru_cache(maxsize=16)
def _parsed(text: str) -> _Source:
    tree = ast.parse(text)
    functions: dict[tuple[str, int], list[ast.AST]] = {}
    for node in _functions_in(tree):
        first_line = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
        functions.setdefault((getattr(node, "name", "<lambda>"), first_line), []).append(node)
    assignments = [node for node in tree.body if isinstance(node, ast.Assign)]
    varying = {ast.unparse(node.targets[0]) for node in assignments if _VARIES.search(ast.unparse(node.value))}
    return _Source(tree, functions, varying)


def _functions_in(tree: ast.AST) -> list[ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)]


@functools.lru_cache(maxsize=64)
def _changes_in(tree: ast.AST) -> set[tuple[str, str]]:
    """The caches, counters and logs that its functions change, as `("", "cache")` or `("self", "calls")`."""
    changes = set()
    for function in _functions_in(tree):
        for node in ast.walk(function) if getattr(function, "name", "") != "__init__" else ():
            if isinstance(node, ast.Global | ast.Nonlocal):
                changes |= {("", name) for name in node.names}
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                changes.add((ast.unparse(node.value), node.attr))
            elif isinstance(node, ast.Subscript | ast.Attribute) and _changes_its_value(node):
                owner, _, name = ast.unparse(node.value).rpartition(".")
                changes.add((owner, name))
    return changes


def _changes_its_value(node: ast.Subscript | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store) or getattr(node, "attr", "") in _CHANGES_IN_PLACE


def _attributes_changed_by(cls: type) -> set[str]:
    methods = [each for base in cls.__mro__ if _is_users(base.__module__) for each in vars(base).values()]
    trees = {_source_of(each.__code__).tree for each in methods if isinstance(each, FunctionType)}
    return {name for tree in trees for owner, name in _changes_in(tree) if owner == "self"}


def _logic_of(node: object, *, is_top: bool = False) -> Any:
    """Like `ast.dump`, but the same under every version of Python."""
    if isinstance(node, list):
        is_docstring = [isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant) for each in node]
        return [_logic_of(each) for each, skip in zip(node, is_docstring, strict=True) if not skip]
    if not isinstance(node, ast.AST):
        return repr(node)
    ignored = _NOT_LOGIC | {"name"} if is_top else _NOT_LOGIC
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in ignored and value not in (None, [])]
    return [type(node).__name__, {name: _logic_of(value) for name, value in fields}]


def _bytecode_of(code: CodeType) -> Any:
    constants = [_bytecode_of(each) if isinstance(each, CodeType) else repr(each) for each in code.co_consts]
    return [code.co_code.hex(), code.co_names, constants]


@functools.cache
def _is_users(module: str) -> bool:
    """A package that was installed from a folder or from git is the user's, whether or not it is editable."""
    package = module.partition(".")[0]
    if package in ("dspy", "pytest_connections") or (package in sys.stdlib_module_names and package != "__main__"):
        return False
    libraries = Path(sysconfig.get_path("purelib"))
    if package in sys.modules:
        file = getattr(sys.modules.get(module, sys.modules[package]), "__file__", None) or ""
    else:
        file = getattr(importlib.util.find_spec(package) if package.isidentifier() else None, "origin", None) or ""
    return "site-packages" not in Path(file).parts or any(libraries.glob(f"{package}-*.dist-info/direct_url.json"))
