"""Imports run downward, only plugin/ knows pytest, and only _dspy/ knows DSPy's internals."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_connections

PACKAGE = Path(pytest_connections.__file__).parent
LAYERS = [
    "plugin",
    "cli",
    "api",
    "engine",
    "connections",
    "optimize",
    "snapshots",
    "runtime",
    "metrics",
    "task",
    "lm",
    "report",
    "storage",
    "results",
    "_dspy",
    "_util",
]
DEPTH = {layer: depth for depth, layer in enumerate(LAYERS)}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


IMPORTS = [
    (path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path.name, name.split("."))
    for path in PACKAGE.rglob("*.py")
    for name in imports_of(path)
    if path != PACKAGE / "__init__.py"
]
RULES = {
    "downward": lambda part, name: name[0] != "pytest_connections" or DEPTH[name[1]] >= DEPTH[part],
    "pytest": lambda part, name: name[0] not in ("pytest", "_pytest", "xdist", "syrupy") or part == "plugin",
    "DSPy's internals": lambda part, name: name[0] != "dspy" or len(name) < 3 or name[1] == "lm15" or part == "_dspy",
    "no DSPy in results": lambda part, name: name[0] != "dspy" or part not in ("results", "report"),
    "no puzzles": lambda part, name: name[1:2] != ["connections"] or part in ("connections", "plugin", "cli"),
}


@pytest.mark.parametrize("allows", RULES.values(), ids=RULES)
def test_imports(allows):
    assert not [f"{part}/{file}: {'.'.join(name)}" for part, file, name in IMPORTS if not allows(part, name)]


def test_the_top_of_the_package_has_only_its_entry_points():
    assert {path.name for path in PACKAGE.glob("*.py")} == {"__init__.py", "api.py", "cli.py"}


def test_what_pytest_and_xdists_controller_load_imports_no_dspy():
    modules = ", ".join(f"pytest_connections.plugin.{name}" for name in ("guard", "memory", "workers", "recorder"))
    script = f"import sys, {modules}; print('dspy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
