"""The pages of a task whose metric gives a score from 1 to 5, and no pass mark."""

import re

import pytest
from playwright.sync_api import expect

from pytest_connections.report import html
from pytest_connections.results.history import trends
from tests.report.html.reading import ids, open_all, texts, words
from tests.report.made import case, run_of

MARKS = [4, 5, 1, 3, 2, 5] * 4


def graded(marks, model="m", program="baseline", **fields):
    def marked(n, mark):
        scores = {"score": mark, "clarity": 10 * mark, "words": 7}
        shown = {"texts": {"reason": f"Reason {n}."}, "slices": {"half": [str(n % 2)]}, "cost": 0.01 * len(model)}
        return case(n, None, model, program, scores=scores, **shown | fields)

    return [marked(n, mark) for n, mark in enumerate(marks)]


def lowered(marks):
    return [max(1, mark - 1) for mark in marks]


def words_of_a_pass_mark(page):
    """All but the confidence of an interval and the chance of a false alarm, which are true percentages."""
    open_all(page)
    shown = " ".join(texts(page, "main")).replace("95% interval", "").replace("5% chance", "")
    return re.findall(r"(?i)\S*%|\b(?:wrong|right|success|points|undefined|NaN)\b|[✓✕] ?(?!passed|failed)\w+", shown)


RUNS = {
    "one model": lambda: run_of(graded(MARKS), scores=["clarity"], gates=["score>=3"]),
    "always 1": lambda: run_of(graded([1] * 6) + graded([5] * 6, "other")),
    "two models": lambda: run_of(graded(MARKS) + graded(lowered(MARKS), "other"), scores=["clarity"]),
    "a lift": lambda: run_of(graded(lowered(MARKS)) + graded(MARKS, program="compiled")),
    "a drop": lambda: run_of(graded(lowered(MARKS)), run_of(graded(MARKS))),
    "a miss": lambda: run_of([*graded(MARKS), case("missed", False, misses={"unreadable": 1})]),
}


@pytest.mark.parametrize("make_run", RUNS.values(), ids=RUNS)
def test_nothing_is_called_wrong_or_shown_as_a_percentage(show, make_run):
    page = show(make_run())
    assert "mean score" in texts(page, ".fact")[0]
    assert words_of_a_pass_mark(page) == []


def test_the_mean_and_its_gate_are_plotted_on_the_scale_of_the_marks(show):
    page = show(RUNS["one model"]())
    assert texts(page, "figure h3") == ["Mean score", "Mean clarity", "Mean score by half"]
    plot = page.locator("figure").first
    assert texts(plot, ".axis text") == list("12345")
    assert plot.locator(".dot").get_attribute("cx") == "58.33%"
    assert plot.locator(".row .gate").get_attribute("x1") == "50.00%"


def test_the_lowest_scores_come_first_with_the_metrics_other_fields(show):
    page = show(run_of([case("broken", None, error="HTTP 503"), *graded(MARKS[:5])]))
    assert (ids(page), texts(page, ".mark")) == (["2", "4", "3", "0", "1", "broken"], list("12345!"))
    page.locator(".case > summary").first.click()
    expect(page.locator(".play .badge")).to_have_text("score 1")
    assert (words(page, ".field"), texts(page, ".play .facts li")) == (["reason Reason 2."], ["clarity 10", "words 7"])
    assert texts(page, ".play h4") == ["from the metric"]
    page.get_by_label("Order").select_option(label="Highest score first")
    assert texts(page, ".mark") == list("54321!")


def test_the_examples_that_scored_lower_open_beside_their_earlier_answers(show):
    page = show(run_of(graded([4, 2, 3]), run_of(graded([4, 5, 1]))))
    page.get_by_role("link", name="See the 1 that scored lower").click()
    open_all(page)
    assert (ids(page), texts(page, ".play .badge")) == (["1"], ["score 5", "score 2"])
    assert texts(page, ".flip > p b") == ["Scored lower against the baseline run main.json."]


def test_history_is_on_the_scale_of_the_marks_even_for_a_run_whose_marks_are_all_1(show):
    runs = [run_of(graded(marks), day=day) for day, marks in enumerate([[5] * 24, MARKS, [1] * 24])]
    page = show(html.render_history(trends((str(n), run) for n, run in enumerate(runs))))
    heights = page.locator(".trend .dot").evaluate_all("all => all.map(each => each.getAttribute('cy'))")
    assert (heights, texts(page, ".step")) == (["0.00%", "41.67%", "100.00%"], ["-1.67 DOWN", "-2.33 DOWN"])
    assert words_of_a_pass_mark(page) == []
