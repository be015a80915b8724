"""Plots with a rate on each row: success, before and after, by score and by slice."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from pytest_connections.report.tables import arm_label
from pytest_connections.results.gates import Gate
from pytest_connections.results.leaderboard import Standing, standings
from pytest_connections.results.measure import Estimate, Slice, by_slice, estimate
from pytest_connections.results.run import Against, Arm, ArmId, Case, Change, Comparison, Run, judged_arms
from pytest_connections.results.wording import changed, counted, estimated, percent

COLORS = ("yellow", "green", "blue", "purple")
MOST_SLICES = 12
LONGEST_BESIDE_ANOTHER = 20  # a plot with a longer label takes the whole width

Cases = Mapping[ArmId, list[Case]]


@dataclass(frozen=True)
class Row:
    """A dot at `rate`, with a bar for its interval or a line from `before`."""

    label: str
    rate: float
    text: str
    note: str = ""
    interval: tuple[float, float] | None = None
    before: float | None = None
    gates: list[float] = field(default_factory=list)
    tone: str = ""
    group: str = ""


@dataclass(frozen=True)
class RatePlot:
    kind: ClassVar[str] = "rates"
    title: str
    rows: list[Row]
    caption: str = ""

    @property
    def is_wide(self) -> bool:
        return any(len(row.label) > LONGEST_BESIDE_ANOTHER for row in self.rows)


def plots(run: Run, task: str) -> list[RatePlot]:
    cases = run.cases_by_arm()
    arms = [arm for arm in judged_arms(run.arms) if arm.task == task]
    success, scores = _success(run, task, cases), _scores(run, arms, cases)
    if len(arms) == len(success.rows) == 1:  # too little for a plot of its own
        [only] = success.rows
        found = [RatePlot("Rates", [replace(only, label="success"), *scores.rows], only.label), *_changes(run, task)]
    else:
        found = [success, *_changes(run, task), scores]
    found += _slices(run, arms, cases)
    return [plot for plot in found if plot.rows]


def _success(run: Run, task: str, cases: Cases) -> RatePlot:
    if len(ranked := standings(run, task)) > 1:
        rows = [_ranked_row(run, each, cases) for each in ranked]
        return RatePlot("Success", rows, f"On {counted(ranked[0].rate.examples, 'shared example')}.")
    rows = [
        _row(arm_label(arm, run), arm, rate)
        for arm in run.arms
        if arm.task == task and (rate := estimate(arm, cases[arm.id]))
    ]
    return RatePlot("Success", rows)


def _ranked_row(run: Run, standing: Standing, cases: Cases) -> Row:
    arm = standing.arm
    row = _row(arm_label(arm, run), arm, standing.rate)
    # A gate is judged on all of the arm's examples, so it has no place beside a rate on some of them.
    return replace(
        row, note=standing.position, gates=row.gates if standing.rate == estimate(arm, cases[arm.id]) else []
    )


def _scores(run: Run, arms: list[Arm], cases: Cases) -> RatePlot:
    scores = list(dict.fromkeys(score for arm in arms for score in arm.scores))
    rows = [
        _named(_row(score, arm, rate, score), arm, arms, run)
        for score in scores
        for arm in arms
        if (rate := estimate(arm, cases[arm.id], score))
    ]
    title = "By colour" if set(scores) <= set(COLORS) else "By score"
    return RatePlot(title, rows, _of_one(arms, run))


def _slices(run: Run, arms: list[Arm], cases: Cases) -> Iterator[RatePlot]:
    sliced = {arm.id: by_slice(cases[arm.id]) for arm in arms}
    everyone = by_slice(case for arm in arms for case in cases[arm.id])
    for name in dict.fromkeys(name for name, _ in everyone):
        values = [each for each in everyone if each[0] == name]
        shown = sorted(sorted(values, key=lambda each: -len(everyone[each]))[:MOST_SLICES])
        rows = [
            _named(_row(each[1], arm, rate, where=(each,)), arm, arms, run)
            for each in shown
            for arm in arms
            if (rate := estimate(arm, sliced[arm.id].get(each, [])))
        ]
        cut = f", in the {len(shown)} largest of {len(values):,} slices" if len(shown) < len(values) else ""
        if len(values) > 1:
            yield RatePlot(f"Success by {name}{cut}", rows, _of_one(arms, run))


def _changes(run: Run, task: str) -> Iterator[RatePlot]:
    for against in Against:
        found = [each for each in run.comparisons if each.task == task and each.against is against]
        rows = [row for comparison in found for row in _change_rows(comparison, alone=len(found) == 1)]
        yield RatePlot("Before and after", rows, f"Against the {against}. Changes are in points, with 95% intervals.")


def _change_rows(comparison: Comparison, *, alone: bool) -> list[Row]:
    """Overall success and every drop, and each score if there is room."""
    overall, *others = comparison.changes
    shown = [overall, *(change for change in others if change.regressed or (alone and not change.slice))]
    return [replace(_change_row(change), group=comparison.model) for change in shown]


def _change_row(change: Change) -> Row:
    return Row(
        label=change.label,
        rate=change.after,
        before=change.before,
        text=f"{percent(change.before)} → {percent(change.after)}",
        note=("DROP " if change.regressed else "") + changed(change),
        tone="drop" if change.regressed else _tone(change.score),
    )


def _row(label: str, arm: Arm, rate: Estimate, score: str = "success", where: tuple[Slice, ...] = ()) -> Row:
    gates = [gate.bound for gate in map(Gate.parse, arm.gates) if (gate.score, gate.slices) == (score, where)]
    note = f"of {rate.examples:,}"
    return Row(label, rate.mean, estimated(rate), note, interval=rate.interval, gates=gates, tone=_tone(score))


def _named(row: Row, arm: Arm, arms: list[Arm], run: Run) -> Row:
    """With several models, the row's label becomes a heading over a row for each."""
    return replace(row, group=row.label, label=arm_label(arm, run)) if len(arms) > 1 else row


def _of_one(arms: list[Arm], run: Run) -> str:
    return arm_label(arms[0], run) if len(arms) == 1 else ""


def _tone(score: str) -> str:
    return score if score in COLORS else ""
