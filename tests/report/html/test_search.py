"""Searching the list of cases."""

import pytest

from pytest_connections.report.html import case_data
from tests.report.html.reading import ids
from tests.report.made import GAME_ARM, LOSS, WIN, call, case, game, run_of


def test_search_reads_unopened_cases_but_not_what_they_all_share(show):
    cases = [game("a", WIN), game("b", [*LOSS, "I give up"]), case("c", slices={"year": ["2025"]})]
    page = show(run_of(cases, **GAME_ARM))
    for query, expected in {
        "FISH tench": "ab",
        "invalid": "b",
        "year=2025": "c",
        "tench 2025": "",
        "": "abc",
    }.items():
        page.get_by_role("searchbox").fill(query)
        assert ids(page) == list(expected)


def test_searching_for_an_id_puts_that_case_first(show):
    page = show(run_of([case(13), case(30), case(3), case(4)]))
    page.get_by_role("searchbox").fill("3")
    assert ids(page) == ["3", "13", "30"]


def found(page, query):
    page.get_by_role("searchbox").fill(query)
    return ids(page)


@pytest.mark.parametrize("stock", ["mistakes left", "correct", "groups", "kind", "completed", "left out", "null"])
def test_the_words_that_we_or_dspy_put_in_every_case_match_none(show, monkeypatch, stock):
    monkeypatch.setattr(case_data, "CASE_BYTES", 30_000)
    replies = ["<kind>bug</kind>", "[[ ## kind ## ]] bug [[ ## completed ## ]]", '{"kind": "bug"}', "long " * 10_000]
    others = [case(n, calls=[call("Ticket", text)], detail={"prediction": None}) for n, text in enumerate(replies)]
    page = show(run_of([game("a", LOSS), *others]))
    assert (found(page, "bug"), found(page, stock)) == (["0", "1", "2"], [])


def test_straight_and_curly_quotes_find_each_other(show):
    straight = """Where's my "order"?"""
    curly = "Where\u2019s my \u201corder\u201d?"
    questions = [straight, curly, "Wheres my order"]
    page = show(run_of([case(n, detail={"inputs": text}) for n, text in enumerate(questions)]))
    assert [found(page, query) for query in (straight, curly, "where's")] == [["0", "1"]] * 3


def test_second_tries_are_found_by_search_and_by_filter(show):
    again = [call("Ticket", "?"), call("Ticket", "bug", second_try=True)]
    page = show(run_of([case(1, True, calls=again[:1]), case(2, True, calls=again), case(3, misses={"cut off": 1})]))
    assert [found(page, query) for query in ("second try", "second tries", "cut off", "")][:3] == [["2"], ["2"], ["3"]]
    page.get_by_role("button", name="Second try 1").click()
    assert ids(page) == ["2"]
