"""A run as text for a terminal: one screen by default, and everything when verbose."""

import textwrap
from collections.abc import Iterator

from tabulate import tabulate

from pytest_connections.report import flips, prompt_diff
from pytest_connections.report.tables import sections
from pytest_connections.report.tables.table import TableKind
from pytest_connections.report.text import one_line, printable
from pytest_connections.results.prompts import diff_prompts
from pytest_connections.results.run import Against, Check, CheckKind, EvalVerdict, Run
from pytest_connections.results.wording import counted, listed

WIDTH = 100
NARROWEST_NAME = 20
MOST_ROWS = 80
MOST_CHECKS = 5
MORE_DETAIL = "Add -v for the detail."
MOST_FLIPS = 3


def render(run: Run, *, verbose: bool = False) -> str:
    """Renders the run's tables, checks and notes. The verdict is left to the caller, which colours it."""
    found = sections.tables(run)
    blocks = [render_table(table, MOST_ROWS) for table in found if verbose or not table.is_detail]
    blocks += [*_flips(run, verbose), _checks(run, verbose), *_diffs(run, verbose)]
    spending = sections.spending(run)
    if not verbose and len(spending) > WIDTH:
        spending = sections.spending(run, with_tokens=False)
    closing = [*run.notes, spending]
    if not verbose and any(table.is_detail for table in found):
        closing.insert(0, MORE_DETAIL)
    blocks.append("\n".join(map(one_line, closing)))
    return "\n\n".join(filter(None, blocks))


def verdict_line(run: Run) -> str:
    """The verdict with its reason, and for an incomplete run the command that resumes it."""
    reason = run.reason or ("" if run.checks else "There was no gate to fail.")
    line = one_line(f"Verdict: {run.verdict}. {reason}")
    return f"{line}\nResume with: {printable(run.resume)}" if run.resume else line


def render_table(table: sections.Table, most_rows: int | None = None) -> str:
    """Renders a table with its title and notes, and at most `most_rows` rows. Long names wrap to fit the width."""
    rows = [[one_line(cell) for cell in row] for row in [table.headers, *table.rows[:most_rows]]]
    if table.kind is TableKind.SENTENCES:
        rows = _wrapped_to_fit(rows)
    lines = _grid(rows)
    if (excess := max(map(len, lines)) - WIDTH) > 0:
        width = max(NARROWEST_NAME, max(len(row[0]) for row in rows) - excess)
        lines = _grid([[textwrap.fill(name, width), *cells] for name, *cells in rows])
    notes = list(table.notes)
    if most_rows and len(table.rows) > most_rows:
        notes.insert(0, f"… and {len(table.rows) - most_rows} more rows, which --eval-html shows.")
    return printable("\n".join([one_line(table.title), *lines, *map(one_line, notes)]))


def _wrapped_to_fit(rows: list[list[str]]) -> list[list[str]]:
    """Wraps every cell at the greatest width with which the table fits."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    room = WIDTH - 2 * (len(widths) - 1)
    limit = max(limit for limit in range(1, WIDTH) if sum(min(width, limit) for width in widths) <= room)
    return [[textwrap.fill(cell, limit) for cell in row] for row in rows]


def _grid(rows: list[list[str]]) -> list[str]:
    """Aligns the rows. The header is passed as a row, because tabulate pads a real header by two characters."""
    rule, header, *body, _ = tabulate(rows, disable_numparse=True).splitlines()
    return [header, rule, *body]


def _checks(run: Run, verbose: bool) -> str:
    """A line for each check. Unless verbose, failures come first and a long list is summed up."""
    if verbose:
        return "\n".join(_check(check, run) for check in run.checks)
    passed = [check for check in run.checks if check.verdict is EvalVerdict.PASSED and not _is_in_table(check, run)]
    others = [check for check in run.checks if check.verdict is not EvalVerdict.PASSED]
    others.sort(key=lambda check: check.verdict is not EvalVerdict.FAILED)
    lines = [_check(check, run) for check in others[:MOST_CHECKS]]
    if len(others) > MOST_CHECKS:
        lines.append(f"{len(others) - MOST_CHECKS} more did not pass.")
    if len(others) + len(passed) <= MOST_CHECKS:
        lines += [_check(check, run) for check in passed]
    elif passed:
        lines.append(f"{counted(len(passed), 'check')} passed.")
    return "\n".join(lines)


def _is_in_table(check: Check, run: Run) -> bool:
    """Whether a passed check needs no line, because the comparison's table shows it. A tolerated drop needs one."""
    dropped = {(each.task, each.model) for each in run.comparisons if each.regressions}
    return check.kind is CheckKind.BASELINE and (check.task, check.model) not in dropped


def _check(check: Check, run: Run) -> str:
    return one_line(f"{sections.VERDICT_WORDS[check.verdict]} {run.name_of(check)}: {check.headline}")


def _diffs(run: Run, verbose: bool) -> Iterator[str]:
    """Yields the prompt diffs. One that awaits review is shown whole, and several are summed up unless verbose."""
    awaiting = [check for check in run.checks if check.prompts and check.verdict is EvalVerdict.FAILED]
    sentences = []
    for check in run.checks:
        if check.detail:
            yield printable(check.detail)
        if check.prompts and (diff := diff_prompts(*check.prompts)).changed:
            name = one_line(run.name_of(check))
            if verbose or awaiting == [check]:
                yield printable(f"The prompt of {name}\n{prompt_diff.as_text(diff)}")
            elif check in awaiting:
                sentences += [f"{name}, {each.name}: {each.sentence}." for each in diff.predictors if each.changed]
    yield "\n".join(map(one_line, sentences))


def _flips(run: Run, verbose: bool) -> Iterator[str]:
    """Yields a few flipped cases of each baseline comparison. Unless verbose, only the ids that the worst one lost."""
    found = [each for each in run.comparisons if each.against is Against.BASELINE_RUN]
    if verbose:
        for comparison in found:
            if text := flips.flips_text(run, comparison, most=MOST_FLIPS):
                yield f"What changed for {one_line(run.name_of(comparison))}\n{text}"
    elif losing := [each for each in found if each.lost]:
        worst = max(losing, key=lambda each: (bool(each.regressions), len(each.lost)))
        what = run.arm(worst.arm).flip_words[0].capitalize()
        lost = f"{what} for {run.name_of(worst)}: {listed(worst.lost, MOST_FLIPS)}."
        yield f"{one_line(lost)}\n{one_line(flips.how_to_see_why(worst))}"
