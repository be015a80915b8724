"""The history page."""

from playwright.sync_api import expect

from pytest_connections.report import html
from pytest_connections.results.history import trends
from tests.report.html.reading import texts, words
from tests.report.made import HOSTILE, case, run_of


def test_history_plots_the_trend_and_marks_significant_steps(show):
    runs = [run_of([case(n, n < right, HOSTILE) for n in range(20)], day=day) for day, right in enumerate([18, 17, 5])]
    page = show(html.render_history(trends((str(n), run) for n, run in enumerate(runs))), 390)
    heights = page.locator(".trend .dot").evaluate_all("all => all.map(each => each.getAttribute('cy'))")
    assert (heights, texts(page, ".step")) == (["10.00%", "15.00%", "75.00%"], ["-60.0 DOWN"])
    assert texts(page, "section h2") == [f"t on {HOSTILE}"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_every_unstable_example_is_listed_and_opens_on_its_runs(show):
    outcomes = {"mon": [True] * 88, "tue": [False] * 88, "wed": [True] * 87}
    runs = {
        name: run_of([case(f"q {n}", success) for n, success in enumerate(successes)], day=day)
        for day, (name, successes) in enumerate(outcomes.items())
    }
    page = show(html.render_history(trends(runs.items())), 390)
    assert (texts(page, ".unstable-title"), page.locator(".unstable summary").count()) == (["88 unstable examples"], 88)
    page.get_by_text("q 87").click()
    expect(page.locator(".runs li")).to_have_count(2)
    assert words(page, ".runs li") == [
        "mon 2025-01-01 00:00 ✓ right pytest-connections show 'q 87' mon",
        "tue 2025-01-02 00:00 ✕ wrong pytest-connections show 'q 87' tue",
    ]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
