"""Lists a run's failed cases, a line each, for `pytest-connections show` without an id."""

import shlex
from collections.abc import Sequence

from tabulate import tabulate

from pytest_connections.report.text import one_line
from pytest_connections.results.case_facts import by_score, failures
from pytest_connections.results.gist import answer_of, expected_of, question_of, shortened
from pytest_connections.results.run import Arm, Case, Program, Run, judged_arms
from pytest_connections.results.wording import counted

MOST_LISTED = 30
_NARROWEST_COLUMN = 12


def listed_cases(run: Run, *, full: bool) -> list[Case]:
    """The cases that `render_failures` shows, so that only their transcripts need be read."""
    by_arm = run.cases_by_arm()
    return [case for arm in judged_arms(run.arms) for case in _in_order(arm, by_arm[arm.id])[: _limit(full)]]


def render_failures(run: Run, *, width: int, full: bool, run_argument: str = "") -> str:
    """A table of failed cases for each task and model, and the command that opens one. Graded cases go by score.

    Args:
        run: The run, with the transcripts of `listed_cases`.
        width: The columns of the terminal.
        full: List every case, however many there are.
        run_argument: How the user named the run, if they did.
    """
    by_arm = run.cases_by_arm()
    blocks = [_arm_block(arm, by_arm[arm.id], width, full) for arm in judged_arms(run.arms)]
    if listed := listed_cases(run, full=full):
        command = shlex.join(filter(None, ["pytest-connections", "show", listed[0].id, run_argument]))
        blocks.append(one_line(f"To open one, with every call that it made: {command}"))
    return "\n\n".join(blocks)


def _in_order(arm: Arm, cases: Sequence[Case]) -> list[Case]:
    """The cases to list. For a graded arm that is all of them: errors first, and then from the lowest score up."""
    if not arm.is_graded:
        return failures(cases)
    return [case for case in cases if case.error is not None] + by_score(cases)


def _limit(full: bool) -> int | None:
    return None if full else MOST_LISTED


def _arm_block(arm: Arm, cases: Sequence[Case], width: int, full: bool) -> str:
    ordered = _in_order(arm, cases)
    shown = ordered[: _limit(full)]
    name = f"{arm.task} on {arm.model}{' (compiled)' if arm.program is Program.COMPILED else ''}"
    lines = [one_line(f"{name}: {_summary(arm, cases)}")]
    if shown:
        lines += _table(arm, shown, width)
    if len(ordered) > len(shown):
        lines.append(f"… and {len(ordered) - len(shown):,} more, which --full lists.")
    return "\n".join(lines)


def _summary(arm: Arm, cases: Sequence[Case]) -> str:
    errors = sum(case.error is not None for case in cases)
    if arm.is_graded:
        summary = f"{counted(len(cases), 'case')}, lowest score first"
    else:
        summary = f"{sum(case.success is False for case in cases):,} of {len(cases):,} {arm.words.failure}"
    return f"{summary}, and {errors:,} with an error" if errors else summary


def _table(arm: Arm, cases: Sequence[Case], width: int) -> list[str]:
    """The table of some failed cases. The id, repeat and score are shown whole, and the texts are cut to fit."""
    whole = {"id": [case.id for case in cases]}
    if any(case.repeat for case in cases):
        whole["repeat"] = [str(case.repeat) for case in cases]
    if arm.is_graded:
        whole["score"] = [f"{case.scores['score']:.3g}" if case.error is None else "" for case in cases]
    texts = {
        "input": [question_of(case) for case in cases],
        "expected": [expected_of(case) for case in cases],
        "answer": [answer_of(case) if case.error is None else f"error: {case.error}" for case in cases],
    }
    columns = {name: [name, *map(one_line, cells)] for name, cells in (whole | texts).items() if any(cells)}
    widths = {name: max(map(len, cells)) for name, cells in columns.items()}
    room = width - 2 * len(columns) - sum(widths[name] for name in columns if name in whole)
    narrowest_first = sorted((name for name in columns if name in texts), key=widths.__getitem__)
    # Each text column may take an equal share of the room. What a narrow one does not need goes to the wider ones.
    for position, name in enumerate(narrowest_first):
        share = min(widths[name], max(room // (len(narrowest_first) - position), _NARROWEST_COLUMN))
        columns[name] = [shortened(cell, share) for cell in columns[name]]
        room -= share
    rule, header, *rows, _ = tabulate(zip(*columns.values(), strict=True), disable_numparse=True).splitlines()
    return [header, rule, *rows]
