"""The history of a task and model, as a table for the terminal and the page."""

from pytest_connections.report.tables.table import Table
from pytest_connections.results.history import Point, Step, Trend
from pytest_connections.results.run import Program
from pytest_connections.results.stats.measures import Unit
from pytest_connections.results.wording import differing, dollars, estimated, listed, points, signed_amount

KEY = (
    "A step is the change from the last whole run, on the examples that both played. UP and DOWN mark those "
    "that a paired test tells from noise, as it will by chance for one step in 20. Times are UTC."
)
MOST_UNSTABLE = 20


def table(trend: Trend, *, with_unstable: bool = True) -> Table:
    """A row for each run, with notes on what changed between runs and on the unstable examples."""
    rules = f" ({trend.rules} rules)" if trend.rules else ""
    headlines = list(dict.fromkeys(point.arm.headline for point in trend.points))
    headers = ["run", "started", "commit", "examples", f"{' or '.join(headlines)} (95% interval)", "step", "cost"]
    rows, notes = [], []
    for point, step in zip(trend.points, trend.steps, strict=True):
        started = f"{point.run.started:%Y-%m-%d %H:%M}"
        rate = f"{point.arm.headline} {estimated(point.rate)}" if len(headlines) > 1 else estimated(point.rate)
        figures = [f"{point.rate.examples:,}", rate, step_text(point, step), dollars(point.cost)]
        name = f"{point.name} (compiled)" if point.arm.program is Program.COMPILED else point.name
        rows.append([name, started, commit_of(point), *figures])
        if step and (step.differences or step.is_significant):
            notes.append(f"From {step.earlier.name} to {point.name}, what differs: {differing(step.differences)}.")
    if trend.unstable and with_unstable:
        named = [f"{each.id} ({each.successes} of {each.plays})" for each in trend.unstable]
        success, failure, _ = trend.points[-1].arm.words
        notes.append(
            f"Unstable, {success} at times and {failure} at others with no change: {listed(named, MOST_UNSTABLE)}."
        )
        if len(named) > MOST_UNSTABLE:
            notes.append("--html lists them all, each with its runs.")
    return Table(title=f"{trend.task}{rules} on {trend.model}", headers=headers, rows=rows, notes=notes)


def commit_of(point: Point) -> str:
    """The short commit of a run, with its mark for changed files, and its branch."""
    commit = point.run.source_of(point.arm).commit
    mark = commit[40:]  # whatever follows the 40 digits of the hash
    return " ".join(filter(None, [commit[:8] + mark, point.run.branch])) or "-"


def step_text(point: Point, step: Step | None) -> str:
    """The step to a run, such as "-12.0 DOWN", or why it has none."""
    if point.is_biased:
        return "stopped early" if point.arm.stopped_early else "incomplete"
    if step is None:
        return "-"
    is_in_points = point.rate.unit is step.earlier.rate.unit is Unit.RATE
    change = points(step.change) if is_in_points else signed_amount(step.change)
    if not step.is_significant:
        return change
    return f"{change} {'UP' if step.change > 0 else 'DOWN'}"
