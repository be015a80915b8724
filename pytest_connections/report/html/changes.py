"""Each comparison in one place: what it is against, its plot, what differs, and how the prompt changed."""

from dataclasses import dataclass
from urllib.parse import urlencode

from pytest_connections.report.html.cases import other_side
from pytest_connections.report.html.rates import RatePlot, change_plot
from pytest_connections.report.tables import sections
from pytest_connections.results.comparison.flips import prompts_of
from pytest_connections.results.prompts import PromptDiff, diff_prompts
from pytest_connections.results.run import Comparison, Run
from pytest_connections.results.wording import changed, counted


@dataclass(frozen=True)
class Changes:
    title: str
    other_side: str
    summary: str
    has_dropped: bool
    plot: RatePlot
    table: sections.Table
    prompts: PromptDiff | None
    links: list[tuple[str, str]]  # a label, and the state of the list of cases


def changes(run: Run, columns: dict[object, tuple[int, int]]) -> list[Changes]:
    """Drops first. `columns` gives each arm's group and number in the list of cases."""
    found = [_changes(run, each, *columns[each.arm]) for each in run.comparisons if each.arm in columns]
    return sorted(found, key=lambda each: not each.has_dropped)


def _changes(run: Run, comparison: Comparison, group: int, number: int) -> Changes:
    prompts, words = prompts_of(run, comparison), run.arms[number].words
    flipped = [(comparison.lost, words.failure, "worse"), (comparison.gained, words.success, "better")]
    is_with_its_gate = any(check.prompts == prompts for check in run.checks)
    overall = comparison.changes[0]
    return Changes(
        title=f"{run.name_of(comparison)} against {other_side(comparison)}",
        other_side=other_side(comparison),
        summary=f"{changed(overall)} points on {counted(overall.examples, 'example')}",
        has_dropped=bool(comparison.regressions),
        plot=change_plot(run.arms[number], comparison),
        table=sections.changes(run, comparison),
        prompts=diff_prompts(*prompts) if prompts and not is_with_its_gate else None,
        links=[
            (
                f"{len(ids):,} newly {word}",
                urlencode({"task": group, "arm": number, "filter": name, "against": other_side(comparison)}),
            )
            for ids, word, name in flipped
            if ids
        ],
    )
