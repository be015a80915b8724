"""Evals for DSPy programs as pytest cases.

The names are imported on first use: pytest loads this package in every run, and DSPy is slow to import.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_connections._util.option import Option as Option
    from pytest_connections.api import evaluate as evaluate
    from pytest_connections.connections.formats import read_puzzles as read_puzzles
    from pytest_connections.connections.players.deducing import DeducingSolver as DeducingSolver
    from pytest_connections.connections.players.solver import ConnectionsSolver as ConnectionsSolver
    from pytest_connections.connections.task import Connections as Connections
    from pytest_connections.metrics.extraction import ExtractionF1 as ExtractionF1
    from pytest_connections.metrics.judge import Judge as Judge
    from pytest_connections.metrics.judge_task import judge_task as judge_task
    from pytest_connections.metrics.ratio import Ratio as Ratio
    from pytest_connections.metrics.tool_calls import ToolCallMatch as ToolCallMatch
    from pytest_connections.results.run import Words as Words
    from pytest_connections.results.run.transcript import ToolCall as ToolCall
    from pytest_connections.results.run.transcript import Transcript as Transcript
    from pytest_connections.results.run.view import Row as Row
    from pytest_connections.results.run.view import View as View
    from pytest_connections.runtime.conversation import Conversation as Conversation
    from pytest_connections.snapshots.export import export_program as export_program
    from pytest_connections.snapshots.program import load_program as load_program
    from pytest_connections.task import Task as Task
    from pytest_connections.task.kind import Kind as Kind

_MODULES = {
    "Connections": "connections.task",
    "ConnectionsSolver": "connections.players.solver",
    "Conversation": "runtime.conversation",
    "DeducingSolver": "connections.players.deducing",
    "ExtractionF1": "metrics.extraction",
    "Judge": "metrics.judge",
    "Kind": "task.kind",
    "Option": "_util.option",
    "Ratio": "metrics.ratio",
    "Row": "results.run.view",
    "Task": "task",
    "ToolCall": "results.run.transcript",
    "ToolCallMatch": "metrics.tool_calls",
    "Transcript": "results.run.transcript",
    "View": "results.run.view",
    "Words": "results.run",
    "evaluate": "api",
    "export_program": "snapshots.export",
    "judge_task": "metrics.judge_task",
    "load_program": "snapshots.program",
    "read_puzzles": "connections.formats",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    """Import one of the public names on its first use."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from pytest_connections.engine.process import fewer_collections

    with fewer_collections():
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
