"""A run as a short summary for a pull request or a job's page."""

from collections.abc import Iterable

from pytest_connections.report import tables
from pytest_connections.report.text import markdown
from pytest_connections.results.run import Run, Verdict

# A pull request comment holds 65,536 characters, the lowest of GitHub's limits.
MOST_BYTES = 60_000
MOST_ROWS = 40
LONGEST_CELL = 400

_SIGNS = {Verdict.PASSED: "✅", Verdict.FAILED: "❌", Verdict.INCOMPLETE: "⚠️"}


def render(run: Run) -> str:
    gates = tables.checks(run)
    gates.rows.sort(key=lambda row: row[0] == tables.VERDICT_WORDS[Verdict.PASSED])
    blocks = [f"## {_SIGNS[run.verdict]} Evals {run.verdict}", _text(run.reason or ""), tables.spending(run)]
    blocks += [_table(table) for table in [gates, *tables.tables(run)] if table.rows]
    blocks.append(_bullets(run.notes))
    summary = ""
    for block in filter(None, blocks):
        if len((summary + block).encode()) > MOST_BYTES:
            return summary + "The rest is cut for size. The HTML report has everything.\n"
        summary += block + "\n\n"
    return summary


def _table(table: tables.Table) -> str:
    lines = [_row(table.headers), "|" + " --- |" * len(table.headers), *map(_row, table.rows[:MOST_ROWS])]
    hidden = len(table.rows) - MOST_ROWS
    notes = [f"{hidden} more rows are in the HTML report."] * (hidden > 0) + table.notes
    body = "\n\n".join(filter(None, ["\n".join(lines), _bullets(notes)]))
    if table.is_detail:
        return f"<details><summary>Details</summary>\n\n### {_text(table.title)}\n\n{body}\n\n</details>"
    return f"### {_text(table.title)}\n\n{body}"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _bullets(notes: Iterable[str]) -> str:
    return "\n".join(f"- {_text(note)}" for note in notes)


def _text(text: str) -> str:
    return markdown(text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…")
