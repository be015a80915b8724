"""The tables and sentences that every report shares."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from pytest_connections.report.tables import cheapest, headlines, lifts, notes
from pytest_connections.report.tables.forecast import forecast_table
from pytest_connections.report.tables.table import Kind, Table, arm_label
from pytest_connections.results.leaderboard import comparable_tasks
from pytest_connections.results.measure import by_slice, estimate, pass_rates
from pytest_connections.results.run import Against, Arm, ArmId, Case, Comparison, Run, Verdict, judged_arms, known_sum
from pytest_connections.results.stats import classes
from pytest_connections.results.wording import counted, dollars, duration, estimated, listed, percent

__all__ = ["VERDICT_WORDS", "Kind", "Table", "arm_label", "changes", "checks", "spending", "tables"]

ARMS_PER_TABLE = 4  # a column each
MOST_CLASSES_IN_MATRIX = 12
MOST_CONFUSIONS = 30
NO_CLASS = "(none)"
VERDICT_WORDS = {Verdict.PASSED: "passed", Verdict.FAILED: "FAILED", Verdict.INCOMPLETE: "undecided"}

Cases = Mapping[ArmId, list[Case]]


def tables(run: Run) -> list[Table]:
    """The answer first, then the detail. The checks are apart, for each format to put where its readers look."""
    if run.estimate:
        return [forecast_table(run.estimate)]
    cases = run.cases_by_arm()
    found = [table for tasks in comparable_tasks(run) for table in _of_tasks(run, tasks, cases)]
    found += filter(None, [headlines.against_baselines(run)])
    found += [changes(run, comparison) for comparison in run.comparisons]
    return sorted((table for table in found if table.rows), key=lambda table: table.is_detail)


def checks(run: Run) -> Table:
    """Failures first."""
    ordered = sorted(run.checks, key=lambda check: check.verdict is Verdict.PASSED)
    rows = [[VERDICT_WORDS[check.verdict], run.name_of(check), check.headline] for check in ordered]
    return Table("Gates", ["verdict", "model", "gate"], rows, kind=Kind.GATES)


def spending(run: Run, *, with_tokens: bool = True) -> str:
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
    parts.append("nothing paid" if usage.cost == 0 else f"cost {dollars(usage.cost)}")
    return "This run: " + ", ".join(parts) + "."


def _of_tasks(run: Run, tasks: list[str], cases: Cases) -> list[Table]:
    """One kind of table leads, and carries the caveats: the lifts, else the leaderboard, else the results."""
    arms = [arm for arm in run.arms if arm.task in tasks]
    if not any(cases[arm.id] for arm in arms):
        return []
    pages = [page for task in tasks for page in _pages([arm for arm in arms if arm.task == task])]
    gains = [
        replace(table, notes=table.notes + cheapest.cheapest_note(run, task))
        for task in tasks
        if (table := lifts.lift_table(run, task))
    ]
    of_compiles = [
        table for task in tasks for table in (lifts.compile_table(run, task), *cheapest.cross_tables(run, task))
    ]
    board = [table] if (table := headlines.leaderboard(run, tasks)) else []
    results = [_results(run, page, cases) for page in pages]
    (*leading, last), *others = [kind for kind in (gains, board, results) if kind]
    detail = [table for kind in others for table in kind] + [_slices(run, page, cases) for page in pages]
    for arm in judged_arms(arms):
        detail += _classes(arm, cases[arm.id], run)
    return [
        *leading,
        replace(last, notes=last.notes + _caveats(run, arms, cases)),
        *filter(None, of_compiles),
        *(replace(table, is_detail=True) for table in detail),
    ]


def _caveats(run: Run, arms: list[Arm], cases: Cases) -> list[str]:
    if len({arm.origin for arm in arms} - {""}) > 1:  # a line for each file would fill the screen
        arms = [arm.model_copy(update={"origin": arm.origin and "its own snapshot"}) for arm in arms]
    is_one_task = len({arm.task for arm in arms}) == 1
    names = [arm_label(arm, run) if is_one_task else f"{arm.task} on {arm_label(arm, run)}" for arm in arms]
    return notes.gathered([(name, notes.caveats(arm, cases[arm.id])) for name, arm in zip(names, arms, strict=True)])


def _pages(arms: list[Arm]) -> list[list[Arm]]:
    return [arms[start : start + ARMS_PER_TABLE] for start in range(0, len(arms), ARMS_PER_TABLE)]


def _results(run: Run, arms: list[Arm], cases: Cases) -> Table:
    columns = [_column(arm, cases[arm.id]) for arm in arms]
    names = dict.fromkeys(name for column in columns for name in column)
    return Table(
        f"{arms[0].task} ({arms[0].rules} rules)" if arms[0].rules else arms[0].task,
        ["", *(arm_label(arm, run) for arm in arms)],
        [[name, *(column.get(name, "-") for column in columns)] for name in names],
        kind=Kind.RESULTS,
    )


def _column(arm: Arm, cases: list[Case]) -> dict[str, str]:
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
    if arm.has_macro_f1:
        column[classes.MACRO_F1] = estimated(estimate(arm, played, classes.MACRO_F1))
    if not arm.is_graded and (repeated := pass_rates(played)):
        k, ever, always = repeated
        column |= {f"pass@{k}": percent(ever), f"pass^{k}": percent(always)}
    examples = len({case.key for case in played})
    for score in [*arm.scores, *arm.counts, *arm.undeclared]:
        found = estimate(arm, played, score)
        of_fewer = f" of {found.examples}" if found and found.examples < examples else ""
        column[f"mean {score}" if score not in arm.scores or score in column else score] = estimated(found) + of_fewer
    if played:
        seconds = known_sum(case.seconds for case in played)
        column["model time per case"] = duration(seconds and seconds / len(played))
        column["cost of the replies"] = dollars(known_sum(case.cost for case in cases))
    if arm.judge:
        column["judge"] = arm.judge
        column["cost of the judge"] = dollars(known_sum(case.metric_cost for case in cases))
    return column


def _slices(run: Run, arms: list[Arm], cases: Cases) -> Table:
    sliced = [by_slice(cases[arm.id]) for arm in arms]
    score = "score" if any(arm.is_graded for arm in arms) else "success"
    rows = []
    for name, value in sorted({each for slices in sliced for each in slices}):
        found = [estimate(arm, slices.get((name, value), []), score) for arm, slices in zip(arms, sliced, strict=True)]
        rows.append([f"{name}={value}", *(f"{estimated(e)} of {e.examples}" if e else "-" for e in found)])
    headers = ["slice", *(arm_label(arm, run) for arm in arms)]
    return Table(f"{arms[0].task}: {score} by slice", headers, rows, kind=Kind.SLICES)


def _classes(arm: Arm, cases: list[Case], run: Run) -> list[Table]:
    counts = classes.confusion(cases)
    if not counts:
        return []
    scores = classes.class_scores(counts)
    rows = [
        [each.name, str(each.cases), _share(each.precision), percent(each.recall), percent(each.f1)] for each in scores
    ]
    subject = f"{arm.task} on {arm_label(arm, run)}"
    return [
        Table(f"{subject}: by class", [arm.label, "cases", "precision", "recall", "F1"], rows, kind=Kind.CLASSES),
        _confusion(subject, [each.name for each in scores], counts),
    ]


def _share(rate: float | None) -> str:
    return "-" if rate is None else percent(rate)


def _confusion(subject: str, names: list[str], counts: Counter[tuple[str, str | None]]) -> Table:
    if len(names) > MOST_CLASSES_IN_MATRIX:
        wrong = [[true, said or NO_CLASS, str(n)] for (true, said), n in counts.most_common() if true != said]
        headers = ["true", "predicted", "cases"]
        return Table(f"{subject}: commonest confusions", headers, wrong[:MOST_CONFUSIONS], kind=Kind.CONFUSION)
    cells: Counter[tuple[str, str | None]] = Counter()
    for (true, said), count in counts.items():
        cells[true, said if said in names else None] += count
    columns: list[str | None] = [*names]
    remarks = []
    if any(said is None for _, said in cells):
        columns.append(None)
        remarks.append(f"{NO_CLASS} is a miss, or an answer that is none of these classes.")
    return Table(
        f"{subject}: confusion matrix",
        ["true \\ predicted", *(NO_CLASS if said is None else said for said in columns)],
        [[true, *(str(cells[true, said]) for said in columns)] for true in names],
        remarks,
        kind=Kind.CONFUSION,
    )


def changes(run: Run, comparison: Comparison) -> Table:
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
        kind=Kind.CHANGES,
        is_detail=True,
        legend=headlines.ABOUT_DROPS,
        drops=frozenset(row for row, change in enumerate(comparison.changes) if change.regressed),
    )
