"""The table that --eval-estimate prints."""

from pytest_connections.report.tables.table import Table, TableKind
from pytest_connections.results.run import known_sum
from pytest_connections.results.run.forecast import Forecast, JobEstimate
from pytest_connections.results.wording import counted, dollars, duration


def forecast_table(estimate: JobEstimate) -> Table:
    """The calls, tokens, time and cost that each phase of a job still needs."""
    headers = ["model", "phase", "calls", "tokens", "time", "still to pay (range)"]
    return Table("Estimate", headers, _rows(estimate), _notes(estimate), kind=TableKind.HEADLINE)


def _rows(estimate: JobEstimate) -> list[list[str]]:
    """A row for each phase, and a total for each model that has several."""
    found = []
    several_tasks = len({each.task for each in estimate.forecasts}) > 1
    for task, model in dict.fromkeys((each.task, each.model) for each in estimate.forecasts):
        its = [each for each in estimate.forecasts if (each.task, each.model) == (task, model)]
        name = f"{task}: {model}" if several_tasks else model
        found += [[name, each.phase, *_figures([each])] for each in its]
        if len(its) > 1:
            found.append([name, "in all", *_figures(its)])
    return found


def _notes(estimate: JobEstimate) -> list[str]:
    summary = (
        f"Still to pay: {_to_pay(estimate.forecasts)}. The whole job costs {dollars(estimate.cost)}, "
        f"with the pilot of {counted(estimate.pilot_cases, 'case')}, whose replies the real run reuses."
    )
    advice = ["Give the model's price with --eval-price."] if estimate.cost is None else []
    return [summary, *estimate.notes, *advice]


def _figures(forecasts: list[Forecast]) -> list[str]:
    tokens = known_sum(each.tokens for each in forecasts)
    return [
        f"{sum(each.calls for each in forecasts):,.0f}",
        "unknown" if tokens is None else f"{tokens:,.0f}",
        duration(sum(each.seconds for each in forecasts)),
        _to_pay(forecasts),
    ]


def _to_pay(forecasts: list[Forecast]) -> str:
    """What is still to pay, with its range."""
    total = known_sum(each.to_pay for each in forecasts)
    if not total:
        return "nothing" if total == 0 else "unknown"
    # The range's lower end is kept to at least a tenth of the total, so that a wide spread never takes it below 0.
    half = sum((each.to_pay or 0.0) * each.spread for each in forecasts)
    return f"{dollars(total)} ({dollars(max(total / 10, total - half))} to {dollars(total + half)})"
