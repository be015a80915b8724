"""The list of cases: its filters, columns and pages."""

from playwright.sync_api import expect

from tests.report.html.reading import edges, ids, open_all, texts, words
from tests.report.made import GAME_ARM, LOSS, WIN, case, game, run_of


def test_filters_choose_by_outcome_in_the_tasks_own_words(show):
    baseline = run_of([case(1, True), case(2, True), case(3), case(4)])
    run = run_of([case(1, True), case(2), case(3), case(4, True)], baseline)
    run.cases.append(case(5, None, error="HTTP 503"))
    page = show(run)
    chosen = {"Wrong 2": "23", "Errored 1": "5", "Newly wrong 1": "2", "Newly right 1": "4", "Right 2": "14"}
    for name, expected in chosen.items():
        page.get_by_role("button", name=name, exact=True).click()
        assert (ids(page), texts(page, "[aria-pressed=true]")) == (list(expected), [name])
    page.get_by_role("link", name="See the 1 newly wrong").click()
    assert ids(page) == ["2"]


def test_an_example_that_flips_between_repeats_is_unstable(show):
    page = show(run_of([case(n, n == repeat, repeat=repeat) for n in (1, 2) for repeat in (0, 1)]))
    page.get_by_role("button", name="Unstable").click()
    assert (ids(page), texts(page, ".mark")) == (["1"], ["✕", "✓"])


def test_with_two_comparisons_a_link_lists_only_its_own_flips(show):
    cases = [
        case(n, program == "baseline" and n == 1, program=program)
        for program in ("baseline", "compiled")
        for n in (1, 2)
    ]
    page = show(run_of(cases, run_of([case(1), case(2, True)])))
    page.locator("#changes > details", has_text="main.json").get_by_role("link").click()
    assert ids(page) == ["2"]
    page.get_by_label("Changed against").select_option(label="Changed against the program before optimizing")
    assert ids(page) == ["1"]


def test_models_are_columns_and_rows_sort_by_how_many_lost(show):
    models = [f"openrouter/maker/a-model-with-a-very-long-name-{n}" for n in "abc"]
    page = show(
        run_of([game(n, LOSS if m < n else WIN, model=models[m]) for m in range(3) for n in range(4)], **GAME_ARM)
    )
    assert words(page, ".heads span")[1:] == [model.rpartition("/")[2] for model in models]
    page.get_by_role("button", name="Lost").click()
    page.get_by_label("Order").select_option(label="Most often lost first")
    assert (ids(page), "".join(texts(page, ".mark"))) == (list("321"), "✕✕✕✕✕✓✕✓✓")
    page.locator(".case > summary").first.click()
    expect(page.locator(".play")).to_have_count(3)
    assert len({each.bounding_box()["y"] for each in page.locator(".play").all()}) == 1


def test_next_returns_to_the_top_and_the_search_box_stays_still(show):
    page = show(run_of([case(n) for n in range(1000)]))
    page.get_by_role("button", name="Next").click()
    assert (ids(page)[0], texts(page, "#count")) == ("25", ["26 to 50 of 1,000"])
    expect(page.locator(".case").first).to_be_in_viewport()
    place = page.get_by_role("searchbox").bounding_box()
    page.get_by_role("searchbox").press_sequentially("999")
    assert (ids(page), page.get_by_role("searchbox").bounding_box()) == (["999"], place)


def test_the_expected_answer_is_shown_without_the_examples_id(show):
    detail = {"inputs": {"q": "Which?"}, "expected": {"id": 3, "answer": "A3"}, "prediction": None}
    page = show(run_of([case(3, detail=detail, misses={"unreadable": 1})]))
    open_all(page)
    assert (words(page, ".expected"), words(page, ".field")) == (["expected A3"], ["q Which?", "answer A3"])
    assert words(page, ".play h3") == ["✕ wrong m unreadable"]


def test_a_badge_stays_on_one_line_in_a_narrow_column(show):
    models = [f"m{number}" for number in range(7)]
    page = show(run_of([case(1, False, m) for m in models], run_of([case(1, True, m) for m in models])), 800)
    heights = [bottom - top for _, top, _, bottom in edges(page, ".cell .badge")]
    assert (len(heights), max(heights) < 25) == (7, True)
