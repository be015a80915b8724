"""What the history page shows of one task and model: a plot of its runs, and the runs of each unstable example."""

import shlex
from dataclasses import dataclass
from typing import Any

from pytest_connections.report.html.score_plots import Axis, axis_for
from pytest_connections.report.tables.history import commit_of, step_text
from pytest_connections.results.history import Point, Trend
from pytest_connections.results.measure import Estimate
from pytest_connections.results.wording import estimated


@dataclass(frozen=True)
class RunDot:
    """One run in the plot. Runs stand evenly apart, in their order.

    Attributes:
        x: Its place, from 0 at the left to 1 at the right.
        score: Its headline score.
        title: Its tooltip.
        style: Its CSS class: `up` or `drop` after a significant step, `partial` for a run that is not whole.
        step: The size of a significant step, to write above it.
        earlier: The `x` and the score of the run that it is compared with, where the line to it starts.
    """

    x: float
    score: Estimate
    title: str
    style: str
    step: str
    earlier: tuple[float, float] | None


@dataclass(frozen=True)
class TrendPlot:
    """A dot for each run, and the axis of their scores."""

    dots: list[RunDot]
    axis: Axis


def plot(trend: Trend) -> TrendPlot:
    """Plots the headline score of each run."""
    places = {id(point): (number + 0.5) / len(trend.points) for number, point in enumerate(trend.points)}
    dots = []
    for point, step in zip(trend.points, trend.steps, strict=True):
        style, size = "partial" if point.is_biased else "", ""
        if step and step.is_significant:
            style, size = "up" if step.change > 0 else "drop", step_text(point, step)
        title = f"{point.name}, {commit_of(point)}: {estimated(point.rate)}, step {step_text(point, step)}"
        earlier = (places[id(step.earlier)], step.earlier.rate.mean) if step else None
        dots.append(RunDot(places[id(point)], point.rate, title, style, size, earlier))
    on_own_scale = [point for point in trend.points if point.arm.headline in point.arm.own_scale]
    marks = [mark for point in trend.points for mark in (point.rate.mean, *(point.rate.interval or ()))]
    cases = (case for point in on_own_scale for case in point.cases)
    return TrendPlot(dots, axis_for("score", [point.arm for point in on_own_scale], cases, marks))


def unstable_examples(trend: Trend) -> dict[str, Any]:
    """Makes the data from which history.js lists an unstable example's runs, when the example is opened."""
    outcomes = [_outcomes_by_example(point) for point in trend.points]
    words = trend.points[-1].arm.words
    return {
        "words": {"success": words.success, "failure": words.failure, "error": "error"},
        "runs": [
            {"name": point.name, "argument": shlex.quote(point.name), "started": f"{point.run.started:%Y-%m-%d %H:%M}"}
            for point in trend.points
        ],
        # Each example has an entry for each run, which is null if that run did not play it.
        "examples": [[of_run.get(example.key) for of_run in outcomes] for example in trend.unstable],
    }


def _outcomes_by_example(point: Point) -> dict[str, list[str]]:
    """For each example of a run: its id in that run, quoted for a shell, and then the outcome of each repeat."""
    outcomes: dict[str, list[str]] = {}
    for case in [] if point.arm.is_graded else sorted(point.cases, key=lambda case: case.repeat):
        outcome = "error" if case.error is not None else "success" if case.success else "failure"
        outcomes.setdefault(case.key, [shlex.quote(case.id)]).append(outcome)
    return outcomes
