"""Can a cheaper model do? The tables of a run that optimizes several models, on the examples that all played."""

from pytest_connections.report.tables.table import Table, TableKind, arm_label
from pytest_connections.results.case_facts import cost_per_case
from pytest_connections.results.gates.required import required_check
from pytest_connections.results.leaderboard import Standing, cheapest_not_behind, overall_change, standings
from pytest_connections.results.run import EvalVerdict, Program, Run, judged_arms
from pytest_connections.results.wording import amount, change_with_interval, counted, dollars, figure, listed

MODELS_PER_TABLE = 3  # a column each


def cheapest_note(run: Run, task: str) -> list[str]:
    """Names the cheapest model and program that will do. One that failed a required example will not."""
    failed = {
        arm.id
        for arm in judged_arms(run.arms)
        if arm.required and required_check(arm, run.cases).verdict is EvalVerdict.FAILED
    }
    ranked = _every_program(run, task)
    lines = _on_the_cheapest([each for each in ranked if each.arm.id not in failed], run)
    if lines and (passed_over := [arm_label(each.arm, run) for each in ranked if each.arm.id in failed]):
        lines.append(f"That passes over {listed(passed_over)}, which failed a required example.")
    return lines


def _on_the_cheapest(ranked: list[Standing], run: Run) -> list[str]:
    """Names the best, the cheapest that is not shown to be worse, and the largest likely gap between them."""
    if not ranked or not any(each.cost for each in ranked):
        return []
    best, cheapest = ranked[0], cheapest_not_behind(ranked)
    if cheapest is None:
        return ["The cheapest model that will do cannot be named, since a price is unknown. Give it with --eval-price."]
    shared, played = best.rate.examples, len({case.key for case in run.cases_by_arm()[best.arm.id]})
    the_best = (
        "The best" if shared == played else f"On the {counted(shared, 'example')} that every model played, the best"
    )
    if cheapest is best:
        return [f"{the_best} is {_described(best, run)}. Nothing cheaper is within noise of it."]
    gap = overall_change(cheapest.arm, best.cases, cheapest.cases)
    assert gap  # both played the same examples
    worst = max(0.0, -gap.interval[0])
    return [
        f"{the_best} is {_described(best, run)}.",
        f"The cheapest that is not shown to be worse is {_described(cheapest, run)}.",
        f"It may still be up to {amount(worst) if gap.is_count else f'{100 * worst:.1f} points'} worse (95% interval).",
    ]


def cross_tables(run: Run, task: str) -> list[Table]:
    """Each compiled model against each uncompiled one."""
    ranked = _every_program(run, task)
    compiled, sources = (
        [each for each in ranked if each.arm.program is kind] for kind in (Program.COMPILED, Program.BASELINE)
    )
    tables = []
    for start in range(0, len(sources), MODELS_PER_TABLE):
        columns = sources[start : start + MODELS_PER_TABLE]
        shared = counted(ranked[0].rate.examples, "shared example")
        tables.append(
            Table(
                f"{task}: each compiled model against each uncompiled one, on {shared} (95% intervals)",
                ["compiled", *(f"against {source.arm.model}" for source in columns)],
                [[row.arm.model, *(_difference(source, row) for source in columns)] for row in compiled],
                kind=TableKind.CHANGES,
                is_detail=True,
            )
        )
    return tables


def _every_program(run: Run, task: str) -> list[Standing]:
    """The ranking of every model's compiled and uncompiled program.

    It is empty unless several models have played, and at least one of them played both its programs.
    """
    arms = [arm for arm in run.arms if arm.task == task]
    return standings(run, task, with_sources=True) if 1 < len({arm.model for arm in arms}) < len(arms) else []


def _described(standing: Standing, run: Run) -> str:
    return f"{arm_label(standing.arm, run)}: {figure(standing.rate)}, {dollars(cost_per_case(standing.cases))} a case"


def _difference(before: Standing, after: Standing) -> str:
    change = overall_change(after.arm, before.cases, after.cases)
    return change_with_interval(change) if change else "-"
