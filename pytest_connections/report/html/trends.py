"""The plot of a task and model's history. Runs stand evenly apart, in their order."""

from dataclasses import dataclass

from pytest_connections.report.tables.history import commit_of, step_text
from pytest_connections.results.history import Trend
from pytest_connections.results.measure import Estimate
from pytest_connections.results.wording import estimated, points


@dataclass(frozen=True)
class Dot:
    """`step` is written beside a significant one. `start` is where the line to it begins."""

    x: float
    rate: Estimate
    title: str
    tone: str
    step: str
    start: tuple[float, float] | None


def dots(trend: Trend) -> list[Dot]:
    places = {id(point): (at + 0.5) / len(trend.points) for at, point in enumerate(trend.points)}
    found = []
    for point, step in zip(trend.points, trend.steps, strict=True):
        tone, label = "partial" if point.is_biased else "", ""
        if step and step.is_significant:
            tone, label = "up" if step.change > 0 else "drop", points(step.change)
        title = f"{point.name}, {commit_of(point)}: {estimated(point.rate)}, step {step_text(point, step)}"
        start = (places[id(step.earlier)], step.earlier.rate.mean) if step else None
        found.append(Dot(places[id(point)], point.rate, title, tone, label, start))
    return found
