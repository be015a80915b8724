"""The tables and sentences that every report shares."""

from dataclasses import replace

from pytest_connections.report.tables import cheapest, headlines, judges, lifts, notes
from pytest_connections.report.tables.classes import class_tables
from pytest_connections.report.tables.forecast import forecast_table
from pytest_connections.report.tables.scores import Cases, field_table, results_table, slice_tables
from pytest_connections.report.tables.table import Table, TableKind, arm_label
from pytest_connections.results.leaderboard import comparable_tasks
from pytest_connections.results.run import Against, Arm, Comparison, EvalVerdict, Run, judged_arms
from pytest_connections.results.wording import counted, dollars, duration, listed

__all__ = ["VERDICT_WORDS", "Table", "TableKind", "arm_label", "changes", "checks", "spending", "tables"]

ARMS_PER_TABLE = 4  # a column each
VERDICT_WORDS = {EvalVerdict.PASSED: "passed", EvalVerdict.FAILED: "FAILED", EvalVerdict.INCOMPLETE: "undecided"}


def tables(run: Run) -> list[Table]:
    """Every table of a run: those that answer its question first, and then the detail.

    The checks are not among them, so that each format can put those where its readers look.
    """
    if run.estimate:
        return [forecast_table(run.estimate)]
    cases = run.cases_by_arm()
    found = [table for tasks in comparable_tasks(run) for table in _of_tasks(run, tasks, cases)]
    found += filter(None, [headlines.against_baselines(run)])
    found += judges.preferences(run)
    found += [changes(run, comparison) for comparison in run.comparisons]
    return sorted((table for table in found if table.rows), key=lambda table: table.is_detail)


def checks(run: Run) -> Table:
    """The run's checks, with failures first."""
    ordered = sorted(run.checks, key=lambda check: check.verdict is EvalVerdict.PASSED)
    rows = [[VERDICT_WORDS[check.verdict], run.name_of(check), check.headline] for check in ordered]
    return Table("Gates", ["verdict", "model", "gate"], rows, kind=TableKind.GATES)


def spending(run: Run, *, with_tokens: bool = True) -> str:
    """A sentence on the run's time, calls, tokens and cost."""
    usage = run.usage
    parts = [duration(run.seconds), counted(usage.calls, "call")]
    if usage.replayed:
        parts.append(f"{usage.replayed:,} stored {'reply' if usage.replayed == 1 else 'replies'} reused")
    if usage.prompt_tokens is None or usage.completion_tokens is None:
        parts.append("tokens unknown")
    elif with_tokens and (usage.prompt_tokens or usage.completion_tokens):
        cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
        reasoning = f" ({usage.reasoning_tokens:,} reasoning)" if usage.reasoning_tokens else ""
        parts.append(f"{usage.prompt_tokens:,} tokens in{cached}, {usage.completion_tokens:,} out{reasoning}")
    if usage.possibly_billed == 0:
        parts.append("nothing paid" if usage.cost == 0 else f"cost {dollars(usage.cost)}")
    else:
        cost = "$0" if usage.cost == 0 else dollars(usage.cost)
        more = dollars(usage.possibly_billed) if usage.possibly_billed else "an unknown sum"
        parts.append(f"cost {cost}, and possibly {more} more for replies that did not arrive")
    return "This run: " + ", ".join(parts) + "."


def _of_tasks(run: Run, tasks: list[str], cases: Cases) -> list[Table]:
    """The tables of some comparable tasks.

    The lifts lead if there are any, else the leaderboard, else the results. The caveats go under the last table of the
    leading kind, and the tables of the other two kinds are detail.
    """
    arms = [arm for arm in run.arms if arm.task in tasks]
    if not any(cases[arm.id] for arm in arms):
        return []
    pages = [page for task in tasks for page in _pages([arm for arm in arms if arm.task == task])]
    lift_tables = [
        replace(table, notes=table.notes + cheapest.cheapest_note(run, task))
        for task in tasks
        if (table := lifts.lift_table(run, task))
    ]
    of_compiles = [
        table for task in tasks for table in (lifts.compile_table(run, task), *cheapest.cross_tables(run, task))
    ]
    board = [table] if (table := headlines.leaderboard(run, tasks)) else []
    results = [results_table(run, page, cases) for page in pages]
    first_kind, *other_kinds = [kind for kind in (lift_tables, board, results) if kind]
    *leading, last = first_kind
    detail = [table for kind in other_kinds for table in kind]
    detail += [table for page in pages for table in slice_tables(run, page, cases)]
    for arm in judged_arms(arms):
        detail += [field_table(run, arm, cases[arm.id]), *class_tables(run, arm, cases[arm.id])]
    return [
        *leading,
        replace(last, notes=last.notes + _caveats(run, arms, cases)),
        *(table for page in pages for table in judges.against_reviews(run, page, cases)),
        *filter(None, of_compiles),
        *(replace(table, is_detail=True) for table in detail),
    ]


def _caveats(run: Run, arms: list[Arm], cases: Cases) -> list[str]:
    """The notes on these arms, each said once."""
    if len({arm.origin for arm in arms} - {""}) > 1:  # a line for each file would fill the screen
        arms = [arm.model_copy(update={"origin": arm.origin and "its own snapshot"}) for arm in arms]
    is_one_task = len({arm.task for arm in arms}) == 1
    names = [arm_label(arm, run) if is_one_task else f"{arm.task} on {arm_label(arm, run)}" for arm in arms]
    return notes.gathered([(name, notes.caveats(arm, cases[arm.id])) for name, arm in zip(names, arms, strict=True)])


def _pages(arms: list[Arm]) -> list[list[Arm]]:
    """The arms in groups that fit side by side in one table."""
    return [arms[start : start + ARMS_PER_TABLE] for start in range(0, len(arms), ARMS_PER_TABLE)]


def changes(run: Run, comparison: Comparison) -> Table:
    """Every score and slice that a comparison tested."""
    rows = [
        [
            change.label,
            *headlines.change_cells(change),
            "-" if change.detectable is None else f"{100 * change.detectable:.0f} points",
            headlines.change_verdict(change, comparison),
        ]
        for change in comparison.changes
    ]
    flipped = zip(run.arm(comparison.arm).flip_words, (comparison.lost, comparison.gained), strict=True)
    remarks = [f"{words.capitalize()} ({len(ids)}): {listed(ids)}." for words, ids in flipped if ids]
    if comparison.against is Against.BASELINE_RUN:
        remarks += notes.on_comparison(comparison)
    return Table(
        f"{comparison.task}: {comparison.model} against the {comparison.against} {comparison.earlier_name}".rstrip(),
        ["", "examples", "before", "after", "change (95% interval)", "smallest drop caught", "verdict"],
        rows,
        remarks,
        kind=TableKind.CHANGES,
        is_detail=True,
        legend=headlines.ABOUT_DROPS,
        drops=frozenset(row for row, change in enumerate(comparison.changes) if change.regressed),
    )
