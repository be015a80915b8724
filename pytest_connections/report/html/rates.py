"""Plots with a rate on each row: success, before and after, by score and by slice."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

from pytest_connections.report.tables.sections import arm_label
from pytest_connections.results.gates import Gate
from pytest_connections.results.leaderboard import Standing, standings
from pytest_connections.results.measure import Estimate, Slice, by_slice, estimate
from pytest_connections.results.run import Arm, ArmId, Case, Change, Comparison, Run, judged_arms
from pytest_connections.results.stats.classes import MACRO_F1
from pytest_connections.results.wording import changed, counted, estimated, percent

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
    is_drop: bool = False
    color: str = ""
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


def plots(run: Run, tasks: list[str]) -> list[RatePlot]:
    cases = run.cases_by_arm()
    arms = [arm for arm in judged_arms(run.arms) if arm.task in tasks]
    success, scores = _success(run, tasks, cases), _scores(run, arms, cases)
    found = [success, scores]
    if len(arms) == len(success.rows) == 1:  # too little for a plot of its own
        [only] = success.rows
        found = [RatePlot("Rates", [replace(only, label="success"), *scores.rows], only.label)]
    return [plot for plot in [*found, *_slices(run, arms, cases)] if plot.rows]


def _success(run: Run, tasks: list[str], cases: Cases) -> RatePlot:
    if len(ranked := standings(run, *tasks)) > 1:
        rows = [_ranked_row(label(each.arm, run, tasks), each, cases) for each in ranked]
        return RatePlot("Success", rows, f"On {counted(ranked[0].rate.examples, 'shared example')}.")
    rows = [
        _row(label(arm, run, tasks), arm, rate)
        for arm in run.arms
        if arm.task in tasks and (rate := estimate(arm, cases[arm.id]))
    ]
    return RatePlot("Success", rows)


def _ranked_row(name: str, standing: Standing, cases: Cases) -> Row:
    arm = standing.arm
    row = _row(name, arm, standing.rate)
    # A gate is judged on all of the arm's examples, so it has no place beside a rate on some of them.
    gates = row.gates if standing.rate == estimate(arm, cases[arm.id]) else []
    return replace(row, note="behind the leader" if standing.position == "behind" else standing.position, gates=gates)


def _scores(run: Run, arms: list[Arm], cases: Cases) -> RatePlot:
    scores = list(dict.fromkeys(score for arm in arms for score in arm.scores))
    if any(arm.has_macro_f1 for arm in arms):
        scores.insert(0, MACRO_F1)
    rows = [
        _named(_row(score, arm, rate, score), arm, arms, run)
        for score in scores
        for arm in arms
        if (rate := estimate(arm, cases[arm.id], score))
    ]
    return RatePlot("By score", rows, _of_one(arms, run))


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


def change_plot(arm: Arm, comparison: Comparison) -> RatePlot:
    """Each overall rate, and every slice that dropped. Counts have no place on this axis."""
    shown = [change for change in comparison.changes if not change.is_count and (change.regressed or not change.slice)]
    return RatePlot("", [_change_row(arm, change) for change in shown])


def _change_row(arm: Arm, change: Change) -> Row:
    return Row(
        label=change.label,
        rate=change.after,
        before=change.before,
        text=f"{percent(change.before)} → {percent(change.after)}",
        note=("DROP " if change.regressed else "") + changed(change),
        is_drop=change.regressed,
        color=_color(arm, change.score),
    )


def _row(name: str, arm: Arm, rate: Estimate, score: str = "success", where: tuple[Slice, ...] = ()) -> Row:
    gates = [
        gate.bound
        for gate in map(Gate.parse, arm.gates)
        if (gate.score, gate.slices, gate.percentile) == (score, where, None)
    ]
    note = counted(rate.examples, "example")
    return Row(name, rate.mean, estimated(rate), note, interval=rate.interval, gates=gates, color=_color(arm, score))


def label(arm: Arm, run: Run, tasks: Collection[str]) -> str:
    return f"{arm.task}: {arm_label(arm, run)}" if len(tasks) > 1 else arm_label(arm, run)


def _named(row: Row, arm: Arm, arms: list[Arm], run: Run) -> Row:
    """With several models, the row's label becomes a heading over a row for each."""
    if len(arms) == 1:
        return row
    return replace(row, group=row.label, label=label(arm, run, {each.task for each in arms}))


def _of_one(arms: list[Arm], run: Run) -> str:
    return arm_label(arms[0], run) if len(arms) == 1 else ""


def _color(arm: Arm, score: str) -> str:
    color = arm.colors.get(score, "")
    return color if re.fullmatch(r"#[\da-fA-F]{3,8}", color) else ""
