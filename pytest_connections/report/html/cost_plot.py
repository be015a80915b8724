"""The plot of each model's headline score against its cost."""

import math
from dataclasses import dataclass
from typing import ClassVar

from pytest_connections.report.html.score_plots import Axis, axis_for, headline_title, plot_label
from pytest_connections.results.leaderboard import standings
from pytest_connections.results.measure import Estimate
from pytest_connections.results.run import Run
from pytest_connections.results.wording import counted, dollars, figure, listed

SMALLEST_HEIGHT = 192  # pixels
LINE_HEIGHT = 16  # the pixels that a dot's number needs
# These two are shares of the plot's width, and are large enough for a phone.
NUMBER_OFFSET = 0.05  # from the dots to their numbers
CLUSTER_GAP = 0.15  # dots that are closer in cost than this share one column of numbers

Place = tuple[float, float]
"""A place in the plot, from (0, 0) at the bottom left to (1, 1) at the top right."""


@dataclass(frozen=True)
class CostDot:
    """One model. Its dot is at `place`, with a line to its number at `number_place`, which the legend explains."""

    label: str
    text: str
    score: Estimate
    place: Place
    number_place: Place


@dataclass(frozen=True)
class CostPlot:
    """A dot for each model, best first. `macro` names the macro in plots.html.jinja that draws it."""

    macro: ClassVar[str] = "costs"
    is_wide: ClassVar[bool] = False
    title: str
    caption: str
    dots: list[CostDot]
    score_axis: Axis
    cost_ticks: list[tuple[float, str]]
    height: int


@dataclass(frozen=True)
class _CostAxis:
    """A log scale over whole powers of ten, since prices differ by factors.

    A log scale has no zero, so a free model gets one more step, at the left.
    """

    powers: range
    has_free: bool

    def place(self, cost: float) -> float:
        steps = math.log10(cost) - self.powers.start + self.has_free if cost else 0
        return steps / (len(self.powers) - 1 + self.has_free)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        paid = [(self.place(10.0**power), f"${10.0**power:,.{max(0, -power)}f}") for power in self.powers]
        return [(0.0, dollars(0)), *paid] if self.has_free else paid


def of_tasks(run: Run, tasks: list[str]) -> CostPlot | None:
    """Makes the plot for a group of comparable tasks, if two models have a known cost and one of them is not free."""
    ranked = standings(run, *tasks)
    priced = [(each, each.cost) for each in ranked if each.cost is not None]
    powers = [math.floor(math.log10(cost)) for _, cost in priced if cost]
    if len(priced) < 2 or not powers:
        return None
    cost_axis = _CostAxis(range(min(powers), max(powers) + 2), has_free=len(powers) < len(priced))
    score = ranked[0].score
    marks = [mark for each in ranked for mark in (each.rate.mean, *(each.rate.interval or ()))]
    score_axis = axis_for(score, [each.arm for each in ranked], (c for each in ranked for c in each.cases), marks)

    height = max(SMALLEST_HEIGHT, LINE_HEIGHT * len(priced))
    places = [(cost_axis.place(cost), score_axis.place(each.rate.mean)) for each, cost in priced]
    dots = [
        CostDot(plot_label(each.arm, run, tasks), f"{figure(each.rate)}, {dollars(cost)}", each.rate, place, number)
        for (each, cost), place, number in zip(priced, places, _number_places(places, height), strict=True)
    ]
    caption = f"The cost of the replies for {counted(ranked[0].rate.examples, 'shared example')}, on a log scale."
    if unknown := [each.arm.model for each in ranked if each.cost is None]:
        caption += f" Cost unknown: {listed(unknown)}."
    return CostPlot(f"{headline_title(score)} against cost", caption, dots, score_axis, cost_axis.ticks, height)


def _number_places(dots: list[Place], height: int) -> list[Place]:
    """Places each dot's number so that none covers a dot or another number. The dots come best first.

    Dots of like cost form a cluster, whose numbers stand in a column to the right of it.
    """
    clusters: list[list[int]] = []
    for dot in sorted(range(len(dots)), key=lambda dot: dots[dot][0]):
        if clusters and dots[dot][0] - dots[clusters[-1][-1]][0] < CLUSTER_GAP:
            clusters[-1].append(dot)
        else:
            clusters.append([dot])

    places: dict[int, Place] = {}
    line = LINE_HEIGHT / height
    for cluster in clusters:
        x = dots[cluster[-1]][0] + NUMBER_OFFSET
        y = math.inf
        for position, dot in enumerate(sorted(cluster)):
            # A number is level with its dot, unless it must make way for the number above or for those still to come.
            room_for_the_rest = line * (len(cluster) - 1 - position)
            y = min(y - line, max(dots[dot][1], room_for_the_rest))
            places[dot] = x, y
    return [places[dot] for dot in range(len(dots))]
