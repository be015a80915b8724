"""The page's section on changes: a card for each comparison with a baseline or with another program."""

from dataclasses import dataclass
from urllib.parse import urlencode

from pytest_connections.report.html import score_plots
from pytest_connections.report.html.case_list import earlier_side
from pytest_connections.report.tables import sections
from pytest_connections.report.tables.lifts import change_in_words
from pytest_connections.results.comparison.flips import prompts_of
from pytest_connections.results.prompts import PromptDiff, diff_prompts
from pytest_connections.results.run import Comparison, Run
from pytest_connections.results.wording import counted


@dataclass(frozen=True)
class ComparisonCard:
    """All that the page shows of one comparison.

    Attributes:
        name: The model that is compared.
        earlier_side: What it is compared with.
        summary: The change in the headline score.
        has_dropped: Whether any score fell significantly.
        plots: The scores before and after.
        table: Every score and slice.
        prompts: How the prompt changed. None if it did not, or if the snapshot's gate already shows that.
        links: The label and the address of each link to the cases that changed.
    """

    name: str
    earlier_side: str
    summary: str
    has_dropped: bool
    plots: list[score_plots.ScorePlot]
    table: sections.Table
    prompts: PromptDiff | None
    links: list[tuple[str, str]]


def of_run(run: Run, task_groups: list[list[str]]) -> list[ComparisonCard]:
    """Makes a card for each comparison, with those that dropped first."""
    arms = {arm.id for arm in run.arms}
    cards = [_card(run, comparison, task_groups) for comparison in run.comparisons if comparison.arm in arms]
    return sorted(cards, key=lambda card: not card.has_dropped)


def _card(run: Run, comparison: Comparison, task_groups: list[list[str]]) -> ComparisonCard:
    prompts = prompts_of(run, comparison)
    is_shown_by_a_gate = any(check.prompts == prompts for check in run.checks)
    overall = comparison.changes[0]
    return ComparisonCard(
        name=run.name_of(comparison),
        earlier_side=earlier_side(comparison),
        summary=f"{change_in_words(overall)} on {counted(overall.examples, 'example')}",
        has_dropped=bool(comparison.regressions),
        plots=score_plots.of_comparison(run, comparison),
        table=sections.changes(run, comparison),
        prompts=diff_prompts(*prompts) if prompts and not is_shown_by_a_gate else None,
        links=_links(run, comparison, task_groups),
    )


def _links(run: Run, comparison: Comparison, task_groups: list[list[str]]) -> list[tuple[str, str]]:
    """Links to the examples that got worse and to those that got better. address.js reads their addresses."""
    arm = run.arm(comparison.arm)
    state = {
        "task": next(number for number, tasks in enumerate(task_groups) if arm.task in tasks),
        "arm": run.arms.index(arm),
        "against": earlier_side(comparison),
    }
    that = "that " if arm.is_graded else ""  # "3 that scored lower", but "3 newly wrong"
    directions = zip(("worse", "better"), arm.flip_words, (comparison.lost, comparison.gained), strict=True)
    return [
        (f"See the {len(ids):,} {that}{words}", "#cases?" + urlencode(state | {"filter": direction}))
        for direction, words, ids in directions
        if ids
    ]
