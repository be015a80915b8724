"""The address, Back, and the keyboard's focus."""

import pytest
from playwright.sync_api import expect

from pytest_connections.report import html
from tests.report.html.reading import ids, texts
from tests.report.made import case, run_of


def test_the_address_holds_the_state_through_reload_and_back(show):
    page = show(run_of([case(n, n % 2 == 0, model) for n in range(30) for model in "ab"]))
    page.get_by_role("searchbox").fill("2")
    page.get_by_label("Model").select_option(label="b")
    page.get_by_role("button", name="Wrong").click()
    page.locator(".case > summary").nth(1).click()
    page.wait_for_url("**open=23")
    page.get_by_role("link", name="Plots").click()
    for leave in (page.reload, lambda: (page.goto("about:blank"), page.go_back())):
        leave()
        controls = [page.locator(each).input_value() for each in ("#search", "#arm")]
        assert (controls, texts(page, "[aria-pressed=true]")) == (["2", "1"], ["Wrong 5"])
        assert (ids(page), texts(page, ".case:has(.opened) .id")) == (["21", "23", "25", "27", "29"], ["23"])


def test_two_runs_in_one_notebook_do_not_clash(show):
    page = show("".join(html.embedded(run_of([case(f"{name}1", True), case(f"{name}2")])) for name in "ab"))
    first, second = page.frames[1:]
    first.get_by_role("link", name="Cases").click()
    first.get_by_role("button", name="Wrong").click()
    assert (ids(first), ids(second)) == (["a2"], ["b1", "b2"])


@pytest.fixture
def page(show):
    baseline = run_of([case(n, True) for n in range(60)])
    return show(run_of([case(n, n > 1) for n in range(60)], baseline))


def test_back_after_a_link_returns_to_the_place_and_the_list_as_they_were(page):
    link = page.get_by_role("link", name="See the 2 newly wrong")
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    assert (ids(page), page.evaluate("scrollY") > place) == (["0", "1"], True)
    page.go_back()
    expect(page.locator("#count")).to_have_text("1 to 25 of 60")
    page.wait_for_function("place => scrollY === place", arg=place)
    page.go_forward()
    expect(page.locator("#count")).to_have_text("1 to 2 of 2")


def test_back_after_a_link_of_the_bar_stays_in_the_report(page):
    page.get_by_role("link", name="Tables").click()
    expect(page.locator("#verdict")).not_to_be_in_viewport()
    page.go_back()
    expect(page.locator("#verdict")).to_be_in_viewport()


def test_back_undoes_a_whole_search_in_one_step(page):
    page.get_by_role("searchbox").press_sequentially("59")
    assert ids(page) == ["59"]
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    expect(page.locator("#count")).to_have_text("1 to 25 of 60")


def test_the_focus_is_on_a_case_that_was_opened_by_key_or_by_its_address(page):
    summary = page.locator(".case > summary").nth(7)
    summary.press("Enter")
    page.wait_for_url("**open=7")
    expect(summary).to_be_focused()
    page.reload()
    expect(summary).to_be_focused()
    page.evaluate("location.hash = '#cases?open=20'")
    expect(page.locator(".case > summary").nth(20)).to_be_focused()


@pytest.mark.parametrize("control", [".links a", "nav a[href='#cases']", "#next"])
def test_tab_goes_on_from_where_a_link_or_a_new_page_led(page, control):
    page.locator(control).press("Enter")
    page.keyboard.press("Tab")
    expect(page.get_by_role("searchbox")).to_be_focused()
