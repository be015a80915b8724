"""The page shows whatever tables report/tables makes."""

import pytest

from pytest_connections.report.tables import sections
from pytest_connections.report.tables.table import Table, TableKind
from tests.report.html.reading import edges, open_all, texts, words
from tests.report.made import case, run_of


@pytest.mark.parametrize("is_detail", [False, True])
@pytest.mark.parametrize("kind", TableKind)
def test_a_further_table_of_any_kind_appears_once(show, monkeypatch, kind, is_detail):
    reason = "The answer cites no policy, and it promises a refund that the agent cannot give. " * 3
    further = Table("Further", ["case", "verdict", "reason"], [["7", "no", reason]], ["A note."], kind, is_detail)
    usual = sections.tables
    monkeypatch.setattr(sections, "tables", lambda run: [*usual(run), further])
    page = show(run_of([case(1)], run_of([case(1, True)])))
    open_all(page)
    assert words(page, ".card:has([aria-label=Further])") == [f"Further case verdict reason 7 no {reason}A note."]
    assert max(right for _, _, right, _ in edges(page, "[aria-label=Further] td")) < 1280


def test_a_comparisons_table_appears_once_with_its_drop_marked(show):
    run = run_of([case(n, n < 5) for n in range(20)], run_of([case(n, True) for n in range(20)]))
    page = show(run)
    titles = page.locator(".scroller").evaluate_all("all => all.map(each => each.ariaLabel)")
    assert sorted(titles) == sorted(table.title for table in sections.tables(run))
    assert texts(page, "tr.drop td:last-child") == ["DROP", "DROP"]
