"""A table that any report can show. Cells are plain text, which each format escapes."""

from dataclasses import dataclass, field
from enum import StrEnum

from pytest_connections.results.run import Arm, Program, Run


class TableKind(StrEnum):
    """What a table shows, for a format that draws some kinds in its own way."""

    HEADLINE = "headline"
    RESULTS = "results"
    SLICES = "slices"
    CLASSES = "classes"
    CONFUSION = "confusion"
    CHANGES = "changes"
    GATES = "gates"
    SENTENCES = "sentences"  # its cells are too long for one line


@dataclass(frozen=True)
class Table:
    """A titled grid of text, which the terminal, Markdown and the HTML page all show.

    Attributes:
        title: What the table is about.
        headers: The name of each column. The first column names the rows.
        rows: A cell for each header.
        notes: What a reader must know to trust the table.
        kind: What it shows. One of the kind `HEADLINE` answers the run's question, and stands at the top of the page.
        is_detail: Whether a short report may leave the table out.
        legend: How to read the table. Only the HTML page has room for it.
        drops: The indexes of the rows that show a significant drop, for the page to mark.
    """

    title: str
    headers: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    kind: TableKind = TableKind.RESULTS
    is_detail: bool = False
    legend: str = ""
    drops: frozenset[int] = frozenset()


def arm_label(arm: Arm, run: Run) -> str:
    """An arm's name in a table: its model, with its program if the task has a compiled one."""
    any_compiled = any(other.program is Program.COMPILED for other in run.arms if other.task == arm.task)
    return f"{arm.model} ({arm.program})" if any_compiled else arm.model
