"""One Chromium for all the tests of the pages."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from pytest_connections.report import html


@pytest.fixture(scope="package")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def tab(browser):
    page = browser.new_page()
    page.set_default_timeout(10_000)
    return page


@pytest.fixture
def show(tab, tmp_path):
    """Opens a run's report. A script's error, or anything that the policy had to block, fails the test."""
    complaints = []

    def complain(problem):
        complaints.append(str(problem))

    def show(run, width=1280, *, may_complain=False):
        if not may_complain:
            tab.on("console", complain)
        path = tmp_path / "report.html"
        path.write_text(run if isinstance(run, str) else html.render(run), encoding="utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto("about:blank")
        tab.goto(path.as_uri())
        return tab

    tab.on("pageerror", complain)
    yield show
    tab.remove_listener("pageerror", complain)
    tab.remove_listener("console", complain)
    assert not complaints
