"""A run as a short summary for a pull request or a job's page."""

import html
from collections.abc import Iterable, Iterator

from pytest_connections.report import flips, prompt_diff
from pytest_connections.report.tables import sections
from pytest_connections.report.text import fenced, markdown, one_line, printable
from pytest_connections.results.prompts import PromptDiff, diff_prompts
from pytest_connections.results.run import Against, EvalVerdict, Run

# A pull request comment holds 65,536 characters, the lowest of GitHub's limits.
MOST_BYTES = 60_000
MOST_ROWS = 40
MOST_FLIPS = 3
LONGEST_CELL = 400
LONGEST_BLOCK = 20_000

_SIGNS = {EvalVerdict.PASSED: "✅", EvalVerdict.FAILED: "❌", EvalVerdict.INCOMPLETE: "⚠️"}


def render(run: Run) -> str:
    """Renders the summary, cut to fit in a GitHub comment."""
    summary = ""
    for block in filter(None, _blocks(run)):
        if len((summary + block).encode()) > MOST_BYTES:
            return summary + "The rest is cut for size. The HTML report has everything.\n"
        summary += block + "\n\n"
    return summary


def _blocks(run: Run) -> Iterator[str]:
    """Yields the summary's sections. The most important come first, since the end may be cut."""
    found, gates = sections.tables(run), sections.checks(run)
    yield f"## {_SIGNS[run.verdict]} Evals {run.verdict}"
    yield _text(run.reason or "")
    yield from (_table(table) for table in [*found, gates] if table.rows and not table.is_detail)
    yield sections.spending(run)
    yield _bullets(run.notes)
    for check in run.checks:
        if check.prompts and (diff := diff_prompts(*check.prompts)).changed:
            yield f"### The prompt of {_text(run.name_of(check))}\n\n{_diff(diff)}"
    for comparison in run.comparisons:
        if comparison.against is Against.BASELINE_RUN and (text := flips.flips_text(run, comparison, most=MOST_FLIPS)):
            yield _folded(f"Cases that changed: {run.name_of(comparison)}", fenced(text[:LONGEST_BLOCK], "text"))
    yield from (_table(table) for table in found if table.is_detail)


def _diff(diff: PromptDiff) -> str:
    text = printable(prompt_diff.as_markdown(diff))
    if len(text) <= LONGEST_BLOCK:
        return text
    sentences = [f"{predictor.name}: {predictor.sentence}." for predictor in diff.predictors]
    return _bullets([*sentences, "The diff is too long for this summary. The HTML report has it."])


def _table(table: sections.Table) -> str:
    lines = [_row(table.headers), "|" + " --- |" * len(table.headers), *map(_row, table.rows[:MOST_ROWS])]
    notes = list(table.notes)
    if len(table.rows) > MOST_ROWS:
        notes.insert(0, f"{len(table.rows) - MOST_ROWS} more rows are in the HTML report.")
    body = "\n\n".join(filter(None, ["\n".join(lines), _bullets(notes)]))
    return _folded(table.title, body) if table.is_detail else f"### {_text(table.title)}\n\n{body}"


def _folded(title: str, body: str) -> str:
    """A section that opens on a click.

    Its title is in a code element, which keeps GitHub from linking a mention. Markdown's escapes do not work in a tag.
    """
    label = html.escape(one_line(title)[:LONGEST_CELL])
    return f"<details><summary><code>{label}</code></summary>\n\n{body}\n\n</details>"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _bullets(notes: Iterable[str]) -> str:
    return "\n".join(f"- {_text(note)}" for note in notes)


def _text(text: str) -> str:
    return markdown(text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…")
