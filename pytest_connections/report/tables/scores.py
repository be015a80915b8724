"""The tables of a task's scores: overall with a column for each arm, by slice, and by field."""

from collections import defaultdict
from collections.abc import Mapping

from pytest_connections.report.tables.table import Table, TableKind, arm_label
from pytest_connections.results.measure import by_slice, estimate, metric_measure, pass_rates
from pytest_connections.results.run import Arm, ArmId, Case, Run, headline_of, known_sum
from pytest_connections.results.stats.classes import f1_names
from pytest_connections.results.wording import counted, dollars, duration, estimated, percent

MOST_FIELDS = 50

Cases = Mapping[ArmId, list[Case]]


def results_table(run: Run, arms: list[Arm], cases: Cases) -> Table:
    """Every overall figure of some arms of one task."""
    columns = [_column(arm, cases[arm.id]) for arm in arms]
    names = dict.fromkeys(name for column in columns for name in column)
    return Table(
        f"{arms[0].task} ({arms[0].rules} rules)" if arms[0].rules else arms[0].task,
        ["", *(arm_label(arm, run) for arm in arms)],
        [[name, *(column.get(name, "-") for column in columns)] for name in names],
        kind=TableKind.RESULTS,
    )


def _column(arm: Arm, cases: list[Case]) -> dict[str, str]:
    """One arm's figures, by the name of their row."""
    played = [case for case in cases if case.error is None]
    if arm.is_graded:
        column = {"cases": str(len(played))}
    else:
        column = {arm.words.tally: f"{sum(bool(case.success) for case in played)}/{len(played)}"}
    if len(played) < len(cases):
        column["errors"] = str(len(cases) - len(played))
    column[f"{arm.headline} (95% interval)"] = estimated(estimate(arm, played))
    if any(case.scores["score"] != case.scores[arm.headline] for case in played):
        column["score"] = estimated(estimate(arm, played, "score"))
    for name in f1_names(arm, played):
        column[name] = estimated(estimate(arm, played, name))
    if repeated := pass_rates(arm, played):
        k, ever, always = repeated
        column |= {f"pass@{k}": percent(ever), f"pass^{k}": percent(always)}

    examples = len({case.key for case in played})
    for name in [*arm.scores, *arm.counts, *(name for name in arm.undeclared if not _is_of_a_field(arm, name))]:
        found = estimate(arm, played, metric_measure(arm, name))
        of_fewer = f" of {found.examples}" if found and found.examples < examples else ""
        # A count is shown as "mean mistakes", and so is any score whose name another row has taken.
        stands_alone = name in (*arm.scores, *arm.ratios) and name not in column
        column[name if stands_alone else f"mean {name}"] = estimated(found) + of_fewer

    if played:
        seconds = known_sum(case.seconds for case in played)
        column["model time per case"] = duration(seconds and seconds / len(played))
        column["cost of the replies"] = dollars(known_sum(case.cost for case in cases))
    if arm.judge:
        column["judge"] = arm.judge
        column["cost of the judge"] = dollars(known_sum(case.metric_cost for case in cases))
    if arm.user:
        column["simulated user"] = arm.user
        column["cost of the user"] = dollars(known_sum(case.user_cost for case in cases))
    return column


def slice_tables(run: Run, arms: list[Arm], cases: Cases) -> list[Table]:
    """The headline score in each slice, and then each ratio that the task declares, for some arms of one task."""
    headline = headline_of(case for arm in arms for case in cases[arm.id])
    ratios = [name for name in (*arms[0].scores, *arms[0].counts) if name in arms[0].ratios]
    return [_slice_table(run, arms, cases, score) for score in [headline, *ratios]]


def _slice_table(run: Run, arms: list[Arm], cases: Cases, score: str) -> Table:
    sliced = {arm.id: by_slice(cases[arm.id]) for arm in arms}
    rows = []
    for name, value in sorted({each for slices in sliced.values() for each in slices}):
        found = [estimate(arm, sliced[arm.id].get((name, value), []), score) for arm in arms]
        rows.append([f"{name}={value}", *(f"{estimated(each)} of {each.examples}" if each else "-" for each in found)])
    headers = ["slice", *(arm_label(arm, run) for arm in arms)]
    return Table(f"{arms[0].task}: {score} by slice", headers, rows, kind=TableKind.SLICES)


def field_table(run: Run, arm: Arm, cases: list[Case]) -> Table:
    """The ratios with names such as `artist.recall`: a row for each field, the commonest first."""
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    examples: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for name in (name for name in case.ratios if _is_of_a_field(arm, name)):
            field, _, score = name.rpartition(".")
            examples[field].add(case.key)
            if score not in cells[field]:
                cells[field][score] = estimated(estimate(arm, cases, name, with_interval=False))
    scores = list(dict.fromkeys(score for row in cells.values() for score in row))
    fields = sorted(cells, key=lambda field: (-len(examples[field]), field))
    rows = [[field, str(len(examples[field])), *(cells[field].get(score, "-") for score in scores)] for field in fields]
    return Table(
        f"{arm.task} on {arm_label(arm, run)}: by field",
        ["field", "examples", *scores],
        rows[:MOST_FIELDS],
        [f"And {counted(len(rows) - MOST_FIELDS, 'rarer field')}."] if len(rows) > MOST_FIELDS else [],
        kind=TableKind.CLASSES,
    )


def _is_of_a_field(arm: Arm, name: str) -> bool:
    return "." in name and name in arm.ratios
