"""The tables that answer a run's question, with a row for each model: which is best, did it help, did it drop."""

from collections.abc import Sequence

from pytest_connections.report.tables import notes
from pytest_connections.report.tables.table import Table, TableKind, arm_label
from pytest_connections.results.leaderboard import Standing, standings
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Against, Change, Comparison, Program, Run
from pytest_connections.results.stats.classes import MACRO_F1, f1_names
from pytest_connections.results.wording import (
    change_with_interval,
    counted,
    dollars,
    duration,
    estimated,
    figure,
    percent,
    values_before_and_after,
)

ABOUT_STANDINGS = (
    '"Behind" means that a paired test, on the same examples, tells a model from the leader. "Within noise" means '
    "that it cannot."
)
ABOUT_DROPS = (
    "DROP marks a fall that a paired test confirms and that is larger than the margin. The rows share one 5% chance "
    "of a false alarm, while each interval stands alone, so a row can exclude zero and still be ok."
)


def leaderboard(run: Run, tasks: Sequence[str]) -> Table | None:
    """Rank the models of one task, or tasks that differ only in their program. None if there is only one row."""
    if len({(arm.task, arm.model) for arm in run.arms if arm.task in tasks}) < 2:
        return None
    ranked = standings(run, *tasks)
    if len(ranked) < 2:
        return None
    cases = run.cases_by_arm()
    score, shared = ranked[0].score, ranked[0].rate.examples
    columns = {
        "model" if len(tasks) == 1 else "program": [_name(each, ranked, run) for each in ranked],
        f"{score} (95% interval)": [estimated(each.rate) for each in ranked],
        "standing": [str(each.position) for each in ranked],
    }
    if all(MACRO_F1 in f1_names(each.arm, each.cases) for each in ranked):
        scores = [estimate(each.arm, each.cases, MACRO_F1, with_interval=False) for each in ranked]
        columns[MACRO_F1] = [percent(f1.mean) if f1 else "-" for f1 in scores]
    wholes = [whole for each in ranked if (whole := estimate(each.arm, cases[each.arm.id], score))]
    if any(whole.examples > shared for whole in wholes):
        columns["on all played"] = [f"{figure(whole)} of {whole.examples}" for whole in wholes]
    has_room = len(columns) == 3  # with any optional column, one more would not fit the screen
    columns["cost"] = [dollars(each.cost) for each in ranked]
    if has_room and score == "success":
        columns["per success"] = [dollars(each.cost_per_success) if each.rate.mean else "-" for each in ranked]
    columns["time/case"] = [duration(each.seconds_per_case) for each in ranked]
    subject = ", ".join(tasks)
    if len({each.arm.model for each in ranked}) == 1:
        subject += f" on {ranked[0].arm.model}"
    if all(each.arm.program is Program.COMPILED for each in ranked):
        subject += " (compiled)"
    title = f"{subject}: leaderboard, on {counted(shared, 'shared example')}"
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(title, list(columns), rows, kind=TableKind.HEADLINE, legend=ABOUT_STANDINGS)


def _name(standing: Standing, ranked: Sequence[Standing], run: Run) -> str:
    """What tells a row from the others: its task, its model, its program, or several of those."""
    arm = standing.arm
    if all(each.arm.model == arm.model for each in ranked):
        return arm.task
    label = arm.model if all(each.arm.program is arm.program for each in ranked) else arm_label(arm, run)
    return label if all(each.arm.task == arm.task for each in ranked) else f"{arm.task} on {label}"


def against_baselines(run: Run) -> Table | None:
    """The headline score of each arm against its baseline, and any other score that dropped."""
    found = [each for each in run.comparisons if each.against is Against.BASELINE_RUN]
    if not found:
        return None
    is_repeated = len({each.arm for each in found}) < len(found)
    names = [f"{run.name_of(each)} ({each.earlier_name})" if is_repeated else run.name_of(each) for each in found]
    shown = []
    for name, comparison in zip(names, found, strict=True):
        overall, *others = comparison.changes
        shown.append((name, overall, comparison))
        shown += [(f"… {change.label}", change, comparison) for change in others if change.regressed]
    rows = [[name, *change_cells(change), change_verdict(change, comparison)] for name, change, comparison in shown]
    remarks = [(name, notes.on_comparison(each)) for name, each in zip(names, found, strict=True)]
    headlines = " or ".join(dict.fromkeys(each.changes[0].score for each in found))
    files = ", ".join(dict.fromkeys(each.earlier_name for each in found if each.earlier_name))
    return Table(
        f"{headlines.capitalize()} against the baseline {files}".rstrip(),
        ["model", "examples", "before", "after", "change (95% interval)", "verdict"],
        rows,
        notes.gathered(remarks) + _limits(found, run),
        kind=TableKind.HEADLINE,
        legend=ABOUT_DROPS,
        drops=frozenset(row for row, (_, change, _) in enumerate(shown) if change.regressed),
    )


def change_cells(change: Change) -> list[str]:
    """The cells for a change: examples, before, after, and the difference with its interval."""
    return [str(change.examples), *values_before_and_after(change), change_with_interval(change)]


def change_verdict(change: Change, comparison: Comparison) -> str:
    """ "DROP", "undecided" or "ok"."""
    if change.regressed:
        return "DROP"
    return "undecided" if comparison.undecided or comparison.lacking else "ok"


def _limits(comparisons: Sequence[Comparison], run: Run) -> list[str]:
    """What the comparisons that found no drop could have missed."""
    stopped = {arm.id for arm in run.arms if arm.stopped_early}
    clear = [each for each in comparisons if not each.regressions]
    limits = []
    if tested := [each.changes[0].score for each in clear if each.arm in stopped]:
        limits.append(f"After an early stop, only overall {tested[0]} is tested.")
    caught = [each.changes[0].detectable for each in clear if each.arm not in stopped and not each.changes[0].is_count]
    if None in caught:
        limits.append("So few examples could not be relied on to show any drop.")
    elif caught:
        limits.append(f"A drop of under {100 * max(filter(None, caught)):.0f} points could have gone unseen.")
    return limits
