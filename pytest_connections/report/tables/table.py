"""A table that any report can show. Cells are plain text, which each format escapes."""

from dataclasses import dataclass, field
from enum import StrEnum

from pytest_connections.results.run import Arm, Program, Run


class Kind(StrEnum):
    HEADLINE = "headline"
    RESULTS = "results"
    SLICES = "slices"
    CLASSES = "classes"
    CONFUSION = "confusion"
    CHANGES = "changes"
    GATES = "gates"


@dataclass(frozen=True)
class Table:
    title: str
    headers: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    kind: Kind = Kind.RESULTS
    is_detail: bool = False
    """A short report may leave it out."""


def arm_label(arm: Arm, run: Run) -> str:
    any_compiled = any(other.program is Program.COMPILED for other in run.arms if other.task == arm.task)
    return f"{arm.model} ({arm.program})" if any_compiled else arm.model
