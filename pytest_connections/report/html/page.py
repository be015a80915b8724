"""Fills the templates, and puts the style sheets and the scripts inside the page."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from pytest_connections.report.html import banner, case_list, changes, cost_plot, history, score_plots
from pytest_connections.report.html.case_data import script_json
from pytest_connections.report.tables import history as history_tables
from pytest_connections.report.tables import sections
from pytest_connections.results import prompts, wording
from pytest_connections.results.gist import without_files
from pytest_connections.results.history import Trend
from pytest_connections.results.leaderboard import comparable_tasks
from pytest_connections.results.run import EvalVerdict, Program, Run

_PACKAGE = "pytest_connections.report.html"
_STYLE_SHEETS = ("page.css", "cases.css")
# A page's scripts are joined into one module, in this order, so each can use what the others define.
_RUN_SCRIPTS = ("dom.js", "address.js", "search.js", "confusion.js", "example.js", "list.js")
_HISTORY_SCRIPTS = ("dom.js", "history.js")

_TEMPLATES = Environment(
    loader=PackageLoader(_PACKAGE, "assets"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"counted": wording.counted, "diff_prompts": prompts.diff_prompts}
_TEMPLATES.filters["position"] = lambda share: f"{100 * share:.2f}%"
_TEMPLATES.filters["readable"] = lambda value: without_files(prompts.as_text(value))
# Every second piece of the result is a flag, such as --snapshot-update.
_TEMPLATES.filters["split_at_flags"] = re.compile(r"(?<![\w-])(--?[a-z][\w-]*)").split


def render(run: Run) -> str:
    """Returns a run's page."""
    return "".join(pieces(run))


def pieces(run: Run) -> Iterator[str]:
    """Yields a run's page piece by piece, so that a large one can be written without being held in memory."""
    task_groups = comparable_tasks(run)
    comparisons = changes.of_run(run, task_groups)
    # A comparison shows its own table. Every other table gets a card, whatever its kind.
    shown_with_a_comparison = [each.table for each in comparisons]
    tables = [table for table in sections.tables(run) if table not in shown_with_a_comparison]
    return _page(
        "run.html.jinja",
        _RUN_SCRIPTS,
        run=run,
        tasks=[task for tasks in task_groups for task in tasks],
        facts=banner.facts(run),
        notes=banner.notes(run),
        progress=banner.progress(run),
        spending=sections.spending(run),
        headlines=[table for table in tables if table.kind is sections.TableKind.HEADLINE],
        checks=sorted(run.checks, key=lambda check: check.verdict is EvalVerdict.PASSED),
        changes=comparisons,
        plots={", ".join(tasks): plots for tasks in task_groups if (plots := _plots(run, tasks))},
        tables=[table for table in tables if table.kind is not sections.TableKind.HEADLINE],
        compiled=[arm for arm in run.arms if arm.program is Program.COMPILED and arm.prompt],
        data=case_list.as_json(run, task_groups),
    )


def embedded(run: Run) -> str:
    """Returns a run's page for a notebook, in a frame that keeps it apart from the notebook and from other runs."""
    style = "width: 100%; height: 44rem; border: 0; resize: vertical"
    return f'<iframe title="Evals" sandbox="allow-scripts" style="{style}" srcdoc="{escape(render(run))}"></iframe>'


def render_history(trends: Sequence[Trend], notes: Sequence[str] = ()) -> str:
    """Returns the history page.

    Args:
        trends: The runs of each task and model. Each trend gets a plot, a table and its unstable examples.
        notes: Sentences for the top of the page, such as which runs were skipped.
    """
    shown = [(trend, history_tables.table(trend, with_unstable=False), history.plot(trend)) for trend in trends]
    data = [script_json([history.unstable_examples(trend) for trend in trends]).decode()]
    notes = [history_tables.KEY, *notes]
    return "".join(_page("history.html.jinja", _HISTORY_SCRIPTS, trends=shown, notes=notes, data=data))


def _page(template: str, scripts: Sequence[str], **values: object) -> Iterator[str]:
    style, script = _read_assets(_STYLE_SHEETS), _read_assets(scripts)
    # Even if a model's text got into the page as markup, this policy would let it run nothing and fetch nothing.
    allowed = f"img-src data:; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}"
    policy = f"default-src 'none'; base-uri 'none'; form-action 'none'; {allowed}"
    return _TEMPLATES.get_template(template).generate(style=style, script=script, policy=policy, **values)


def _plots(run: Run, tasks: list[str]) -> list[score_plots.ScorePlot | cost_plot.CostPlot]:
    """The plots of one group of tasks. The plot of costs comes second, beside that of the headline score."""
    of_scores = score_plots.of_tasks(run, tasks)
    of_costs = cost_plot.of_tasks(run, tasks)
    return [*of_scores[:1], of_costs, *of_scores[1:]] if of_costs else [*of_scores]


def _read_assets(names: Sequence[str]) -> str:
    return "\n".join((files(_PACKAGE) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _policy_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
