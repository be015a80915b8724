"""Whatever a run holds, the page stays text, fetches nothing, and fits the reader's screen."""

import subprocess
import sys

from tests.report.html.reading import full_run, open_all, texts
from tests.report.made import HOSTILE, case, run_of


def test_hostile_words_stay_text(show):
    page = show(full_run(HOSTILE))
    open_all(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.title() == f"Evals incomplete: {HOSTILE}"
    places = ".reason .resume .measured ins .rewritten .demo figure th option"
    places += " .id .tile .note .field .request .reply .problem"
    assert [place for place in places.split() if HOSTILE not in "".join(texts(page, place))] == []


def test_the_page_asks_for_nothing_but_itself(show, tab):
    requests = []
    tab.on("request", lambda request: requests.append(request.url))
    open_all(show(full_run(HOSTILE)))
    assert requests == [tab.url.partition("#")[0]]


def test_the_policy_blocks_markup_that_did_get_in(show):
    page = show(run_of([case(1)]), may_complain=True)
    blocked = page.evaluate(
        """() => new Promise(resolve => {
            const blocked = [];
            addEventListener("securitypolicyviolation", event => {
                if (blocked.push(event.effectiveDirective) === 2) resolve(blocked);
            });
            setTimeout(resolve, 5000, blocked);
            document.body.insertAdjacentHTML("beforeend", `<img src="x.png" onerror="document.title = 'ran'">`);
        })"""
    )
    assert sorted(blocked) == ["img-src", "script-src-attr"]


def test_a_phone_needs_no_sideways_scrolling(show):
    page = show(full_run("W" * 80), width=340)
    open_all(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_page_follows_the_systems_light_or_dark_setting(show):
    page = show(run_of([case(1)]))
    for scheme, is_dark in [("dark", True), ("light", False)]:
        page.emulate_media(color_scheme=scheme)
        red = page.evaluate(r"Number(getComputedStyle(document.body).backgroundColor.match(/\d+/))")
        assert (red < 128) == is_dark


def test_rendering_needs_neither_dspy_nor_pytest():
    code = "import sys, pytest_connections.report.html; print({'dspy', 'pytest'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
