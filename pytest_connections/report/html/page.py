"""Fills the templates, and inlines the style sheets and the scripts."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from pytest_connections.report.html import banner, cases, changes, costs, rates, trends
from pytest_connections.report.tables import history, sections
from pytest_connections.results import prompts, wording
from pytest_connections.results.gist import without_files
from pytest_connections.results.history import Trend
from pytest_connections.results.leaderboard import comparable_tasks
from pytest_connections.results.run import Program, Run, Verdict

_PACKAGE = "pytest_connections.report.html"
_DRAWN_ELSEWHERE = (sections.Kind.HEADLINE, sections.Kind.CONFUSION, sections.Kind.CHANGES, sections.Kind.GATES)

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


def render(run: Run) -> str:
    return "".join(pieces(run))


def pieces(run: Run) -> Iterator[str]:
    groups, all_tables = comparable_tasks(run), sections.tables(run)
    columns: dict[object, tuple[int, int]] = {
        arm.id: (group, number)
        for group, tasks in enumerate(groups)
        for number, arm in enumerate(run.arms)
        if arm.task in tasks
    }
    causes = banner.causes(run)
    return _page(
        "run.html.jinja",
        _assets("dom.js", "example.js", "confusion.js", "list.js"),
        run=run,
        tasks=[task for tasks in groups for task in tasks],
        facts=banner.facts(run),
        causes=causes,
        progress=banner.progress(run),
        spending=sections.spending(run),
        headlines=[table for table in all_tables if table.kind is sections.Kind.HEADLINE],
        checks=sorted(run.checks, key=lambda check: check.verdict is Verdict.PASSED),
        changes=changes.changes(run, columns),
        plots={", ".join(tasks): found for tasks in groups if (found := _plots(run, tasks))},
        tables=[table for table in all_tables if table.kind not in _DRAWN_ELSEWHERE],
        compiled=[arm for arm in run.arms if arm.program is Program.COMPILED and arm.prompt],
        cases=cases.as_json(run),
    )


def embedded(run: Run) -> str:
    """The page for a notebook. Its frame keeps it apart from the notebook, and from other runs in it."""
    style = "width: 100%; height: 44rem; border: 0; resize: vertical"
    return f'<iframe title="Evals" sandbox="allow-scripts" style="{style}" srcdoc="{escape(render(run))}"></iframe>'


def render_history(found: Sequence[Trend], notes: Sequence[str] = ()) -> str:
    shown = [(history.table(trend), trends.dots(trend)) for trend in found]
    return "".join(_page("history.html.jinja", "", trends=shown, notes=[history.KEY, *notes]))


def _page(template: str, script: str, **values: object) -> Iterator[str]:
    style = _assets("page.css", "plots.css", "cases.css")
    # Only our own style and script apply, and nothing is fetched, even if some text did escape as markup.
    ours = f"img-src data:; style-src {_hash(style)}; script-src {_hash(script)}"
    policy = f"default-src 'none'; base-uri 'none'; form-action 'none'; {ours}"
    return _TEMPLATES.get_template(template).generate(style=style, script=script, policy=policy, **values)


def _plots(run: Run, tasks: list[str]) -> list[rates.RatePlot | costs.CostPlot]:
    found = rates.plots(run, tasks)
    return [*found[:1], *costs.plots(run, tasks), *found[1:]]


def _assets(*names: str) -> str:
    return "\n".join((files(_PACKAGE) / "assets" / name).read_text(encoding="utf-8") for name in names)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
