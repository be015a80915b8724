"""What a reader needs first: each task's main fact, and what may have caused it."""

from collections.abc import Iterator

from pytest_connections.report.tables.notes import caveats, gathered
from pytest_connections.report.tables.sections import arm_label
from pytest_connections.results.leaderboard import comparable_tasks, standings
from pytest_connections.results.run import Against, Comparison, Program, Run
from pytest_connections.results.wording import changed, counted, estimated, measured, noise


def facts(run: Run) -> list[str]:
    if run.unmeasured or run.estimate:  # its rates are not the model's, or only a pilot's
        return []
    found = []
    groups = comparable_tasks(run)
    for tasks in groups:
        lead = f"{', '.join(tasks)}: " if len(groups) > 1 else ""
        lifts = [each for each in run.comparisons if each.task in tasks and each.against is Against.BASELINE_PROGRAM]
        if lifts:
            best = max(lifts, key=lambda lift: lift.changes[0].after - lift.changes[0].before)
            found.append(lead + _lift(best, run, len(lifts)))
        found += [lead + fact for fact in _standing(run, tasks, has_lift=bool(lifts))]
    return found


def _standing(run: Run, tasks: list[str], *, has_lift: bool) -> Iterator[str]:
    ranked = standings(run, *tasks)
    if not ranked or (has_lift and len(ranked) == 1):
        return
    leader, *others = ranked
    name = arm_label(leader.arm, run)
    if len(tasks) > 1:
        name = f"{leader.arm.task} on {name}"
    rate = f"{estimated(leader.rate)} {leader.arm.words.tally}"
    if not others:
        yield f"{name}: {rate}, on {counted(leader.rate.examples, 'example')}."
        return
    close = sum(each.position == "within noise" for each in others)
    field = f"{close} of the {len(others)} others within noise of it" if close else "clearly ahead"
    if close and len(others) == 1:
        field = "within noise of the other"
    yield f"{name} leads with {rate}, {field}."


def _lift(lift: Comparison, run: Run, among: int) -> str:
    overall = lift.changes[0]
    before, after = measured(overall)
    change = f"{changed(overall)} points, {noise(overall)}"
    largest = f" It is the largest lift of {among}." if among > 1 else ""
    return f"Optimizing took {run.name_of(lift)} from {before} to {after}: {change}.{largest}"


def causes(run: Run) -> list[str]:
    cases = run.cases_by_arm()
    has_compiled = any(arm.program is Program.COMPILED for arm in run.arms)
    named = [
        (run.name_of(arm) + (f" ({arm.program})" if has_compiled else ""), caveats(arm, cases[arm.id]))
        for arm in run.arms
    ]
    return gathered(named) + run.notes


def progress(run: Run) -> str:
    planned = sum(arm.selected - arm.skipped for arm in run.arms)
    if len(run.cases) < planned:
        return f"Only {len(run.cases):,} of {counted(planned, 'case')} were played"
    return counted(len(run.cases), "case")
