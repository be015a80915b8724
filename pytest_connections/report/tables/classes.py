"""A classifier's tables: precision, recall and F1 by class, and the confusion matrix."""

from collections import Counter

from pytest_connections.report.tables.table import Table, TableKind, arm_label
from pytest_connections.results.run import Arm, Case, Run
from pytest_connections.results.stats import classes
from pytest_connections.results.wording import percent

MOST_CLASSES_IN_MATRIX = 12
MOST_CONFUSIONS = 30
NO_CLASS = "(none)"

Confusion = Counter[tuple[str, str | None]]


def class_tables(run: Run, arm: Arm, cases: list[Case]) -> list[Table]:
    """An arm's tables by class. Free-text labels get none, and several labels get no confusion matrix."""
    scores = classes.class_scores(cases)
    if not scores or classes.is_free_text(cases):
        return []
    subject = f"{arm.task} on {arm_label(arm, run)}"
    rows = [
        [each.name, str(each.cases), _rate(each.precision), percent(each.recall), percent(each.f1)] for each in scores
    ]
    tables = [
        Table(f"{subject}: by class", [arm.label, "cases", "precision", "recall", "F1"], rows, kind=TableKind.CLASSES)
    ]
    if counts := classes.confusion(cases):
        names = [each.name for each in scores]
        is_small = len(names) <= MOST_CLASSES_IN_MATRIX
        tables.append(_matrix(subject, names, counts) if is_small else _commonest_confusions(subject, counts))
    return tables


def _rate(rate: float | None) -> str:
    return "-" if rate is None else percent(rate)


def _commonest_confusions(subject: str, counts: Confusion) -> Table:
    wrong = [[true, said or NO_CLASS, str(count)] for (true, said), count in counts.most_common() if true != said]
    headers = ["true", "predicted", "cases"]
    return Table(f"{subject}: commonest confusions", headers, wrong[:MOST_CONFUSIONS], kind=TableKind.CONFUSION)


def _matrix(subject: str, names: list[str], counts: Confusion) -> Table:
    cells: Confusion = Counter()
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
        kind=TableKind.CONFUSION,
    )
