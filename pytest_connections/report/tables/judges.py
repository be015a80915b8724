"""The tables about judges: a metric against people's reviews, and preferences against a baseline's answers."""

from collections.abc import Mapping, Sequence

from pytest_connections.report.tables.headlines import change_verdict
from pytest_connections.report.tables.table import Table, TableKind, arm_label
from pytest_connections.results.comparison.preference import PREFERRED
from pytest_connections.results.gist import answer_of, shortened
from pytest_connections.results.judging.accuracy import Accuracy, accuracy
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Arm, ArmId, Case, Run
from pytest_connections.results.wording import counted, estimated, listed, percent, rate_with_interval

LONGEST_REASON = 300
MOST_IDS = 5

_LEGEND = (
    "The corrected rate is the share of answers that people would pass, estimated from a random sample of reviews and "
    "from the metric's scores for every answer. A false pass is an answer that people failed and the metric passed, "
    "and a false fail is the reverse. Kappa is 1 for full agreement, and 0 for that of chance."
)
_PREFERENCE_LEGEND = (
    "The judge compares each changed answer with the baseline's, in both orders. A verdict that flips with the order "
    "is a tie. DROP marks significantly more losses than wins."
)


def against_reviews(run: Run, arms: Sequence[Arm], cases: Mapping[ArmId, list[Case]]) -> list[Table]:
    """For some arms of one task, the agreement and the corrected rate, and then each arm's disagreements."""
    found = [(arm, accuracy(arm, cases[arm.id])) for arm in arms if arm.reviews and arm.reviews.has_verdicts]
    if not found:
        return []
    columns = [_column(arm, cases[arm.id], its) for arm, its in found]
    names = dict.fromkeys(name for column in columns for name in column)
    remarks = [
        f"{arm_label(arm, run)}: {remark}" if len(found) > 1 else remark[0].upper() + remark[1:]
        for arm, its in found
        for remark in _remarks(arm, its)
    ]
    summary = Table(
        f"{arms[0].task}: the metric against people's reviews",
        ["", *(arm_label(arm, run) for arm, _ in found)],
        [[name, *(column.get(name, "-") for column in columns)] for name in names],
        remarks,
        kind=TableKind.HEADLINE,
        legend=_LEGEND,
    )
    return [summary, *(_disagreements(run, arm, its) for arm, its in found if its.disagreements)]


def _column(arm: Arm, cases: list[Case], found: Accuracy) -> dict[str, str]:
    corrected = found.corrected
    column = {
        f"{arm.headline}, by the metric": estimated(estimate(arm, cases)),
        "corrected (95% interval)": rate_with_interval(corrected.rate, corrected.low, corrected.high)
        if corrected
        else "-",
        "reviewed answers": str(len(found.reviewed)),
    }
    if agreement := found.agreement:
        column |= {
            "agreement": _share(agreement.agreed, agreement.total),
            "kappa": "-" if agreement.kappa is None else f"{agreement.kappa:.2f}",
            "false passes": _share(agreement.false_passes, agreement.people_failed, " that people failed"),
            "false fails": _share(agreement.false_fails, agreement.people_passed, " that people passed"),
        }
    return column


def _share(count: int, total: int, which: str = "") -> str:
    return f"{percent(count / total)} ({count} of {total}{which})" if total else "-"


def _remarks(arm: Arm, found: Accuracy) -> list[str]:
    remarks = []
    if found.obstacle:
        remarks.append(f"no corrected rate: {found.obstacle}")
    elif found.sample:
        if found.sample.reviews < len(found.reviewed):
            remarks.append(f"the correction uses the {found.sample.reviews} reviews that are a random sample.")
        if found.sample.skipped:
            blank = counted(found.sample.skipped, "answer")
            remarks.append(f"{blank} left blank. The interval allows for either verdict on each.")
    if arm.reviews and (trained_on := len(arm.reviews.trained_on)):
        remarks.append(
            f"the judge was compiled on the reviews of {counted(trained_on, 'example')}, which do not count."
        )
    if arm.is_graded:
        remarks.append("agreement needs a verdict from the metric. Add a pass_mark to the task.")
    if ids := [answer.case.id for answer in found.disagreements]:
        remarks.append(f"they disagree on {listed(ids, MOST_IDS)}.")
    return remarks


def _disagreements(run: Run, arm: Arm, found: Accuracy) -> Table:
    rows = []
    for answer in found.disagreements:
        case = answer.case
        reason = case.detail.get("feedback") or " ".join(case.texts.values())
        note = answer.review.note if answer.review else ""
        texts = [answer_of(case), shortened(reason, LONGEST_REASON), shortened(note, LONGEST_REASON)]
        rows.append([case.id, "false pass" if case.success else "false fail", *texts])
    return Table(
        f"{arm.task} on {arm_label(arm, run)}: where the metric and people disagree",
        ["case", "error", "answer", "metric's reason", "reviewer's note"],
        rows,
        kind=TableKind.SENTENCES,
        is_detail=True,
    )


def preferences(run: Run) -> list[Table]:
    """Each arm's wins, ties and losses against a baseline's answers, and then the judge's reason for each loss."""
    rows: list[list[str]] = []
    remarks, details = [], []
    drops = set()
    compared = [(each, each.preference) for each in run.comparisons if each.preference]
    is_repeated = len({each.arm for each, _ in compared}) < len(compared)
    for comparison, tally in compared:
        name = f"{run.name_of(comparison)} ({comparison.earlier_name})" if is_repeated else run.name_of(comparison)
        change = next((change for change in comparison.changes if change.score == PREFERRED), None)
        if change and change.regressed:
            drops.add(len(rows))
        verdict = change_verdict(change, comparison) if change else "not tested"
        rows.append([name, *map(str, (tally.wins, tally.ties, tally.losses, tally.unchanged)), verdict])
        if tally.unjudged:
            remarks.append(f"{name}: {counted(tally.unjudged, 'case')} left out, for lack of the baseline's answer.")
        reasons = [[case_id, shortened(reason, LONGEST_REASON)] for case_id, reason in tally.reasons.items()]
        title = f"{name}: where the judge prefers the baseline's answer, which it calls the first"
        details.append(Table(title, ["case", "the judge's reason"], reasons, kind=TableKind.SENTENCES, is_detail=True))
    summary = Table(
        "The judge's preference, against the baseline's answers",
        ["model", "wins", "ties", "losses", "unchanged", "verdict"],
        rows,
        remarks,
        kind=TableKind.HEADLINE,
        legend=_PREFERENCE_LEGEND,
        drops=frozenset(drops),
    )
    return [summary, *details]
