"""Plots with a score on each row: the headline score, the named scores, the slices, and before and after."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

from pytest_connections.report.tables.sections import arm_label
from pytest_connections.results.gates import Gate
from pytest_connections.results.leaderboard import Rank, Standing, standings
from pytest_connections.results.measure import Estimate, Slice, by_slice, estimate
from pytest_connections.results.run import Arm, ArmId, Case, Change, Comparison, Run, judged_arms
from pytest_connections.results.stats.classes import f1_names
from pytest_connections.results.wording import change_with_interval, counted, estimated, values_before_and_after

MOST_SLICES = 12
LONGEST_NARROW_LABEL = 20  # a plot with a longer label takes the page's whole width

Cases = Mapping[ArmId, list[Case]]


@dataclass(frozen=True)
class Axis:
    """The range of scores that a plot covers. The default is that of a rate, from 0% to 100%."""

    low: float = 0.0
    high: float = 1.0
    steps: int = 4
    is_rate: bool = True

    @classmethod
    def covering(cls, values: Collection[float]) -> Self:
        """Makes an axis for a score on its own scale, with round numbers as ticks."""
        low, high = min(values), max(values)
        if math.isclose(low, high):
            low, high = low - 1, high + 1
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(size * power for size in (1, 2, 5, 10, 20) if high - low <= 5 * size * power)
        first, last = math.floor(round(low / step, 6)), math.ceil(round(high / step, 6))
        return cls(first * step, last * step, last - first, is_rate=False)

    def place(self, score: float) -> float:
        """Where a score lies, from 0 at the low end to 1 at the high end."""
        return (score - self.low) / (self.high - self.low)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The place and the label of each grid line."""
        scores = [self.low + (self.high - self.low) * step / self.steps for step in range(self.steps + 1)]
        return [(self.place(each), f"{each:.0%}" if self.is_rate else f"{round(each, 9) + 0.0:,g}") for each in scores]


def axis_for(score: str, arms: Iterable[Arm], cases: Iterable[Case], marks: Iterable[float]) -> Axis:
    """Chooses the axis for a score.

    A score on its own scale gets the whole range that its cases took, since an axis that covered only the means
    would make any small difference look large.

    Args:
        score: The score's name.
        arms: The arms that are plotted.
        cases: Their cases.
        marks: Further values that must fit, such as the ends of intervals, and gates.
    """
    if not any(score in arm.own_scale for arm in arms):
        return Axis()
    return Axis.covering([*marks, *(case.scores[score] for case in cases if score in case.scores)])


@dataclass(frozen=True)
class PlotRow:
    """One row of a plot: a dot at `value`, with a bar for its `interval` or a line from `before`.

    `label` stands to its left, and `text` and `note` to its right. Rows with the same `heading` stand under it.
    `gates` are the thresholds to draw, and `color` is the dot's if the task gives its score one.
    """

    label: str
    value: float
    text: str
    note: str = ""
    interval: tuple[float, float] | None = None
    before: float | None = None
    gates: list[float] = field(default_factory=list)
    is_drop: bool = False
    color: str = ""
    heading: str = ""

    @property
    def marks(self) -> list[float]:
        """Every value that the row draws."""
        return [self.value, *(self.interval or ()), *self.gates, *([] if self.before is None else [self.before])]


@dataclass(frozen=True)
class ScorePlot:
    """Rows that share an axis. `macro` names the macro in plots.html.jinja that draws it."""

    macro: ClassVar[str] = "scores"
    title: str
    rows: list[PlotRow]
    axis: Axis = Axis()
    caption: str = ""

    @property
    def is_wide(self) -> bool:
        """Whether it needs the page's whole width."""
        return any(len(row.label) > LONGEST_NARROW_LABEL for row in self.rows)


def of_tasks(run: Run, tasks: list[str]) -> list[ScorePlot]:
    """Makes the plots of a group of comparable tasks. The first is that of the headline score."""
    cases = run.cases_by_arm()
    arms = [arm for arm in judged_arms(run.arms) if arm.task in tasks]
    score = "score" if any(arm.is_graded for arm in arms) else "success"
    headline = _headline_plot(run, tasks, score, cases)
    rates, *own_scales = _named_score_plots(run, arms, cases)
    plots = [headline, rates]
    if len(arms) == len(headline.rows) == 1 and headline.axis.is_rate:  # one row is too little for a plot of its own
        [only] = headline.rows
        plots = [ScorePlot("Rates", [replace(only, label=score), *rates.rows], caption=only.label)]
    return [plot for plot in [*plots, *own_scales, *_slice_plots(run, arms, score, cases)] if plot.rows]


def headline_title(score: str) -> str:
    """What a plot's title calls a headline score."""
    return "Success" if score == "success" else "Mean score"


def plot_label(arm: Arm, run: Run, tasks: Collection[str]) -> str:
    """Names an arm in a plot, with its task if the plot has several."""
    return f"{arm.task}: {arm_label(arm, run)}" if len(tasks) > 1 else arm_label(arm, run)


def _plot(title: str, rows: list[PlotRow], score: str, arms: Sequence[Arm], cases: Cases, caption: str) -> ScorePlot:
    """Makes a plot of one score, on the axis that suits it."""
    if not rows:
        return ScorePlot(title, [])
    marks = [mark for row in rows for mark in row.marks]
    return ScorePlot(title, rows, axis_for(score, arms, (c for arm in arms for c in cases[arm.id]), marks), caption)


def _headline_plot(run: Run, tasks: list[str], score: str, cases: Cases) -> ScorePlot:
    """Ranks several models on the examples that they share. A single model gets a row for each of its programs."""
    arms = [arm for arm in run.arms if arm.task in tasks]
    ranked = standings(run, *tasks)
    if len(ranked) > 1:
        rows = [_ranked_row(plot_label(each.arm, run, tasks), each, cases) for each in ranked]
        caption = f"On {counted(ranked[0].rate.examples, 'shared example')}."
    else:
        estimates = [(arm, estimate(arm, cases[arm.id], score)) for arm in arms]
        rows = [_row(plot_label(arm, run, tasks), arm, score, found) for arm, found in estimates if found]
        caption = ""
    return _plot(headline_title(score), rows, score, arms, cases, caption)


def _ranked_row(label: str, standing: Standing, cases: Cases) -> PlotRow:
    arm = standing.arm
    row = _row(label, arm, standing.score, standing.rate)
    # A gate is judged on all of the arm's examples, so it would mislead beside a score on only some of them.
    gates = row.gates if standing.rate == estimate(arm, cases[arm.id], standing.score) else []
    note = "behind the leader" if standing.position is Rank.BEHIND else str(standing.position)
    return replace(row, note=note, gates=gates)


def _named_score_plots(run: Run, arms: list[Arm], cases: Cases) -> list[ScorePlot]:
    """Makes one plot of all the task's named rates, and then one of each score that has its own scale."""
    names = (name for arm in arms for name in (*f1_names(arm, cases[arm.id]), *arm.scores, *arm.ratios))
    scores = [name for name in dict.fromkeys(names) if not any(name in arm.counts for arm in arms)]
    caption = _caption(arms, run)
    rate_rows, own_scales = [], []
    for score in scores:
        rows = [
            _grouped(_row(score, arm, score, found), arm, arms, run)
            for arm in arms
            if (found := estimate(arm, cases[arm.id], score))
        ]
        if any(score in arm.own_scale for arm in arms):
            own_scales.append(_plot(f"Mean {score}", rows, score, arms, cases, caption))
        else:
            rate_rows += rows
    return [ScorePlot("By score", rate_rows, caption=caption), *own_scales]


def _slice_plots(run: Run, arms: list[Arm], score: str, cases: Cases) -> Iterator[ScorePlot]:
    """Yields a plot of the headline score for each field that divides the examples into several slices."""
    by_arm = {arm.id: by_slice(cases[arm.id]) for arm in arms}
    pooled = by_slice(case for arm in arms for case in cases[arm.id])
    for name in dict.fromkeys(name for name, _ in pooled):
        slices = [each for each in pooled if each[0] == name]
        if len(slices) < 2:
            continue
        largest = sorted(sorted(slices, key=lambda each: -len(pooled[each]))[:MOST_SLICES])
        rows = [
            _grouped(_row(each[1], arm, score, found, where=(each,)), arm, arms, run)
            for each in largest
            for arm in arms
            if (found := estimate(arm, by_arm[arm.id].get(each, []), score))
        ]
        title = f"{headline_title(score)} by {name}"
        if len(largest) < len(slices):
            title += f", in the {len(largest)} largest of {len(slices):,} slices"
        yield _plot(title, rows, score, arms, cases, _caption(arms, run))


def of_comparison(run: Run, comparison: Comparison) -> list[ScorePlot]:
    """Plots each overall score, and each slice that dropped, before and after. Counts are left to the table.

    The rates share a plot, and each score on its own scale has another.
    """
    arm = run.arm(comparison.arm)
    rows_by_scale: dict[str | None, list[PlotRow]] = {}  # the rates are under None
    for change in comparison.changes:
        if change.score not in arm.counts and (change.regressed or not change.slice):
            rows_by_scale.setdefault(change.score if change.is_count else None, []).append(_change_row(arm, change))
    plots = []
    for score, rows in rows_by_scale.items():
        if score is None:
            plots.append(ScorePlot("", rows))
        else:
            scored = [case.scores[score] for case in run.cases if case.task == arm.task and score in case.scores]
            plots.append(ScorePlot("", rows, Axis.covering([*scored, *(mark for row in rows for mark in row.marks)])))
    return plots


def _change_row(arm: Arm, change: Change) -> PlotRow:
    return PlotRow(
        label=change.label,
        value=change.after,
        before=change.before,
        text=" → ".join(values_before_and_after(change)),
        note=("DROP " if change.regressed else "") + change_with_interval(change),
        is_drop=change.regressed,
        color=_color(arm, change.score),
    )


def _row(label: str, arm: Arm, score: str, found: Estimate, where: tuple[Slice, ...] = ()) -> PlotRow:
    """Makes the row of an estimate, with the gates that are set on that very score and slice."""
    gates = [
        gate.bound
        for gate in map(Gate.parse, arm.gates)
        if (gate.score, gate.slices, gate.percentile) == (score, where, None)
    ]
    note = counted(found.examples, "example")
    return PlotRow(label, found.mean, estimated(found), note, found.interval, gates=gates, color=_color(arm, score))


def _grouped(row: PlotRow, arm: Arm, arms: list[Arm], run: Run) -> PlotRow:
    """With several arms, turns the row's label into a heading, under which each arm has a row."""
    if len(arms) == 1:
        return row
    return replace(row, heading=row.label, label=plot_label(arm, run, {each.task for each in arms}))


def _caption(arms: list[Arm], run: Run) -> str:
    """Names the arm where there is only one, since the rows then do not."""
    return arm_label(arms[0], run) if len(arms) == 1 else ""


def _color(arm: Arm, score: str) -> str:
    """The task's colour for a score. Anything but a hex colour is ignored, since it goes into an attribute."""
    color = arm.colors.get(score, "")
    return color if re.fullmatch(r"#[\da-fA-F]{3,8}", color) else ""
