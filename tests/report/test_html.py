import json
import shutil
import subprocess
import sys
from dataclasses import replace

import dspy
import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_connections._util.plain import plain
from pytest_connections.report import html
from pytest_connections.report.html import plays
from pytest_connections.report.html import texts as page_texts
from pytest_connections.results.history import trends
from pytest_connections.results.run import Check, Verdict
from pytest_connections.results.view import Row, View
from pytest_connections.storage.run_file import read_run
from tests.project import ROOT
from tests.report.made import GAME_ARM, HOSTILE, LOSS, PIXEL, PUZZLE, WIN, call, case, game, prompt, run_of, ticket


def full_run(text):
    """A run with every section and plot, and with `text` wherever a model, a file or a user can put words."""
    row = Row(tiles=[text], colors=[text], mark="right", label=text, note=text)
    calls = [call(text, text, system=text, predictor=text, error=text)]
    kinds = [
        {"view": View(summary=text, answer=[row], turns=[row])},
        {"detail": {"inputs": {text: text}, text: [text]}},
    ]
    usual = {"cost": 0.01, "task": text, "calls": calls, "expected": text, "predicted": text}
    cases = [
        case(
            f"{text}{n}",
            (n > 0) == (program == "compiled"),
            model,
            program,
            slices={text: [f"{text}{n}"]},
            **usual | kind,
        )
        for model in (text, "other")
        for program in ("baseline", "compiled")
        for n, kind in enumerate(kinds)
    ]
    cases.append(case("broken", None, "other", error=text, task=text))
    run = run_of(cases, prompt=prompt("Old"), settings={text: text}, colors={text: text}, words=[text] * 3)
    run.arms[1].prompt = prompt(json.dumps(text), json.dumps(text))
    run.checks.append(Check(name=text, task=text, model=text, verdict=Verdict.FAILED, summary=text, detail=text))
    run.reason, run.resume, run.notes, run.failures = text, text, [text], [text]
    return run


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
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
        tab.goto(path.as_uri())
        return tab

    tab.on("pageerror", complain)
    yield show
    tab.remove_listener("pageerror", complain)
    tab.remove_listener("console", complain)
    assert not complaints


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def ids(page):
    return texts(page, ".case .id")


def open_all(page):
    """Opening one makes more, so it goes on until none is left."""
    page.evaluate(
        """async () => {
            for (let closed; (closed = [...document.querySelectorAll("details:not([open])")]).length; ) {
                const toggled = closed.map(each => new Promise(done => each.addEventListener("toggle", done)));
                closed.forEach(each => each.open = true);
                await Promise.all(toggled);
            }
        }"""
    )


def words(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def test_the_answer_comes_first(show):
    page = show(full_run("x"))
    sections = page.locator("main > section").evaluate_all("all => all.map(each => each.id)")
    assert sections == ["verdict", "headlines", "gates", "changes", "plots", "cases", "tables", "prompts"]


def test_the_verdict_gives_its_reason_notes_and_the_way_to_resume(show):
    run = run_of([case(1, None, error="HTTP 503")])
    run.notes, run.resume = ["Two puzzles were skipped."], "pytest evals --model m"
    verdict = show(run).locator("#verdict").inner_text()
    assert all(part in verdict for part in ["Evals incomplete", run.reason, *run.notes, run.resume])


def test_the_banner_gives_the_score_with_no_gate_and_what_lies_behind_it(show):
    run = run_of([case(n, misses={"unreadable": 1}) for n in range(7)])
    run.arms[0].selected = run.arms[0].collected = 200
    [banner] = words(show(run), "#verdict")
    assert all(part in banner for part in ["0.0% (0.0 to 35.4) right", "7 unreadable", "Only 7 of 200 cases"])
    run.unmeasured = ["Another model answered."]
    assert texts(show(run), ".fact") == []


def test_the_lift_is_in_the_banner_and_its_table_fits_a_phone(show):
    page = show(
        run_of(
            [case(n, n < right, "m", kind) for kind, right in [("baseline", 5), ("compiled", 15)] for n in range(20)]
        ),
        390,
    )
    assert "from 25.0% to 75.0%" in texts(page, ".fact")[0]
    edges = page.locator("#headlines td").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
    assert 0 < max(edges) < 390


def test_a_failed_gate_is_listed_before_those_that_passed(show):
    page = show(run_of([case(1, True), case(2)], gates=["success>=10%", "success>=90%"]))
    assert texts(page, "#gates .badge") == ["✕ failed", "✓ passed"]
    assert texts(page, "#gates code") == ["success>=90%", "success>=10%"]


def test_a_run_with_no_cases_has_only_a_verdict(show):
    page = show(run_of([]))
    assert page.locator("section").count() == 1
    assert texts(page, ".reason") == ["no case was played"]


def test_a_rate_is_drawn_where_it_lies_with_its_interval_and_gate(show):
    page = show(run_of([case(n, n < 5) for n in range(20)], gates=["success>=10%"]))
    assert texts(page, "figure h3") == ["Rates"]
    row = page.locator(".row")
    assert "25.0% (11.2 to 46.9)" in row.inner_text()
    assert row.locator(".dot").get_attribute("cx") == "25.00%"
    assert [row.locator(".interval").get_attribute(end) for end in ("x1", "x2")] == ["11.19%", "46.87%"]
    assert row.locator(".gate").get_attribute("x1") == "10.00%"


def test_several_models_are_plotted_by_cost_score_and_slice(show):
    cases = [
        case(n, model == "good", model, cost=0.1, scores={"blue": 1}, slices={"year": [str(n % 2)], "same": ["x"]})
        for model in ("bad", "good")
        for n in range(20)
    ]
    page = show(run_of(cases, scores=["blue"]))
    assert texts(page, "figure h3") == ["Success", "Success against cost", "By score", "Success by year"]
    assert texts(page, "figure:first-child :is(.label, small)") == ["good", "leader", "bad", "behind the leader"]


def test_a_gate_is_not_drawn_beside_a_rate_that_it_did_not_judge(show):
    page = show(run_of([case(1, True, "a"), case(1, True, "b"), case(2, False, "b")], gates=["success>=90%"]))
    assert [row.locator(".gate").count() for row in page.locator(".row").all()] == [1, 0]


def test_many_slices_are_cut_to_the_largest(show):
    page = show(run_of([case(n, slices={"tag": [f"tag{min(n, 29)}"]}) for n in range(40)]))
    assert texts(page, "figure h3")[-1] == "Success by tag, in the 12 largest of 30 slices"
    assert "tag29" in texts(page, ".label")


def test_an_unknown_cost_is_named_and_not_plotted_as_free(show):
    costs = {"free": 0.0, "cheap": 0.01, "dear": 1.0, "unpriced": None}
    page = show(run_of([case(1, True, model, cost=cost) for model, cost in costs.items()]))
    places = page.locator(".costs .dot").evaluate_all("all => all.map(e => [e.textContent, e.getAttribute('cx')])")
    assert {name.partition(":")[0]: x for name, x in places} == {"free": "0.00%", "cheap": "25.00%", "dear": "75.00%"}
    assert "Cost unknown: unpriced." in page.locator("#plots").inner_text()


@pytest.mark.parametrize("costs", [(None, None), (0.5, None), (0.0, 0.0)])
def test_there_is_no_cost_plot_without_costs_to_compare(costs):
    run = run_of([case(1, True, model, cost=cost) for model, cost in zip("ab", costs, strict=True)])
    assert "Success against cost" not in html.render(run)


def test_a_drop_is_plotted_before_and_after_and_named_in_words(show):
    baseline = run_of([case(n, True) for n in range(20)])
    row = show(run_of([case(n, n < 5) for n in range(20)], baseline)).locator(".row.drop")
    assert "100.0% → 25.0%" in row.inner_text()
    assert "DROP -75.0" in row.inner_text()
    assert [row.locator(mark).get_attribute("cx") for mark in (".before", ".dot")] == ["100.00%", "25.00%"]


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


@pytest.mark.parametrize("against", ["the baseline run main.json", "the program before optimizing"])
def test_a_newly_lost_game_opens_beside_the_old_one_with_the_parting_marked(show, against):
    if "optimizing" in against:
        run = run_of([game(1, WIN), game(1, LOSS, program="compiled")], **GAME_ARM)
    else:
        run = run_of([game(1, LOSS)], run_of([game(1, WIN)], **GAME_ARM), **GAME_ARM)
    page = show(run)
    open_all(page)
    assert texts(page, ".flip > p") == [f"Newly lost against {against}. They part at turn 2 and at call 2."]
    assert texts(page, "#changes summary b") == [f"m against {against}"]
    assert words(page, ".parting .tiles") == ["CARAWAY CUMIN MACE SUMAC", "MACE FLAIL LANCE CHUB"]
    assert texts(page, ".call.parting b") == ["2. guess on m"] * 2
    before, after = (each.bounding_box() for each in page.locator(".play").all())
    assert (before["y"], before["x"] < after["x"]) == (after["y"], True)


def test_with_two_comparisons_a_link_lists_only_its_own_flips(show):
    cases = [
        case(n, program == "baseline" and n == 1, program=program)
        for program in ("baseline", "compiled")
        for n in (1, 2)
    ]
    page = show(run_of(cases, run_of([case(1), case(2, True)])))
    page.locator("#changes > details", has_text="main.json").get_by_role("link").click()
    assert ids(page) == ["2"]
    page.get_by_label("Newly against").select_option(label="Newly against the program before optimizing")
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


def test_a_classifiers_rows_and_confusion_matrix(show):
    answers = [("bug", "bug"), ("bug", "refund"), ("bug", "refund"), ("refund", "refund"), ("refund", None)]
    page = show(run_of([ticket(n, *pair) for n, pair in enumerate(answers)], label="kind"))
    assert words(page, "#confusion tr") == ["bug refund (no class)", "bug 1 2 ·", "refund · 1 1"]
    page.get_by_label("bug taken for refund").click()
    assert words(page, ".case > summary") == [f"{n} Ticket {n} expected bug ✕ refund" for n in (1, 2)]
    page.get_by_label("bug taken for refund").click()
    assert len(ids(page)) == 5


def test_with_many_classes_the_commonest_mistakes_are_listed(show):
    cases = [ticket(n, f"c{n % 20}", "c1" if n % 20 == 7 else f"c{n % 20}") for n in range(40)]
    page = show(run_of(cases, label="kind"))
    page.get_by_text("c7 → c1 × 2").click()
    assert ids(page) == ["7", "27"]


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


def test_search_reads_unopened_cases_but_not_what_they_all_share(show):
    cases = [game("a", WIN), game("b", [*LOSS, "I give up"]), case("c", slices={"year": ["2025"]})]
    page = show(run_of(cases, **GAME_ARM))
    for query, expected in {
        "THOUGHT tench": "ab",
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


def test_next_returns_to_the_top_and_the_search_box_stays_still(show):
    page = show(run_of([case(n) for n in range(1000)]))
    page.get_by_role("button", name="Next").click()
    assert (ids(page)[0], texts(page, "#count")) == ("25", ["26 to 50 of 1,000"])
    expect(page.locator(".case").first).to_be_in_viewport()
    place = page.get_by_role("searchbox").bounding_box()
    page.get_by_role("searchbox").press_sequentially("999")
    assert (ids(page), page.get_by_role("searchbox").bounding_box()) == (["999"], place)


def test_a_game_opens_by_keyboard_as_its_answer_turns_and_calls(show):
    page = show(run_of([game(1, [*LOSS, "I give up"]), game(2, WIN)], **GAME_ARM))
    page.get_by_role("button", name="Lost").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(".answer .label")).to_have_text(["✓ Knots", "✕ Spices", "✕ Weapons", "✕ Fish"])
    assert page.locator(".turns .tile").evaluate_all("all => all.map(e => e.dataset.letter).join('')") == "YYYYGBBP"
    expect(page.locator(".turns .tile").first).to_have_css("background-color", "rgb(249, 223, 109)")
    assert texts(page, ".turns .note") == ["Thought 1.", "Thought 2.", '"I give up"']
    page.locator(".call > summary").first.click()
    expect(page.locator(".call .text")).to_have_text(["Board 1, turn 1", WIN[0]])
    page.get_by_text("the instructions").click()
    expect(page.locator(".folded .text")).to_have_text(["[system] Be brief."])


def test_groups_with_no_colour_are_numbered(show):
    puzzle = replace(PUZZLE, groups=tuple(replace(group, color=None) for group in PUZZLE.groups))
    page = show(run_of([game(1, LOSS, puzzle)], **GAME_ARM))
    open_all(page)
    assert page.locator(".turns .tile").evaluate_all("all => all.map(e => e.dataset.letter).join('')") == "11112334"


def test_a_game_of_format_1_is_readable(show):
    page = show(read_run(ROOT / "tests/stored/1/run.json"))
    open_all(page)
    assert "HOME, BELOVED, SULA, HUMBLE | incorrect" in words(page, ".opened")[1]
    assert "Newly won against" in words(page, ".opened")[1]


@pytest.mark.parametrize(
    ("detail", "shown"),
    [
        ({"inputs": {"q": "2+2?"}, "expected": {"a": 4}, "prediction": {"a": 0}}, ["q 2+2?", "a 4", "a 0"]),
        ({"prediction": None, "unparsed reply": "hm"}, ["null", "hm"]),
        ({"odd": [1.5, False, ""]}, ['[1.5,false,""]']),
        ({}, []),
    ],
)
def test_any_other_case_opens_as_its_fields_and_scores(show, detail, shown):
    page = show(run_of([case(1, detail=detail, scores={"f1": 2 / 3}, seconds=2)]))
    open_all(page)
    assert (words(page, ".field"), texts(page, ".facts li")) == (shown, ["f1 0.667", "cost unknown", "2.0 s"])


def test_an_image_is_a_picture_and_stands_once_in_the_file(show):
    run = run_of(
        [
            case(
                1,
                detail={"inputs": {"photo": plain(dspy.Image(PIXEL))}},
                calls=[call(f"What is it?\n\n{PIXEL}", "A dot.")],
            )
        ]
    )
    page = show(run)
    open_all(page)
    assert page.locator("img").evaluate_all("all => Promise.all(all.map(e => e.decode().then(() => e.width)))") == [
        1,
        1,
    ]
    assert html.render(run).count("iVBOR") == 1


def test_a_large_run_is_shortened_evenly_and_says_so(show, monkeypatch):
    monkeypatch.setattr(plays, "PLAY_BYTES", 60_000)
    monkeypatch.setattr(page_texts, "PICTURE_BYTES", 10)
    documents = {n: f"Start {n}. {'é<' * 10_000} End {n}." for n in range(20)} | {20: f"Short. {PIXEL}"}
    run = run_of([case(n, detail={"inputs": text}, calls=[call(text + "?", "Yes.")]) for n, text in documents.items()])
    assert len(html.render(run).encode()) - len(html.render(run_of([case(1)])).encode()) < 75_000
    page = show(run)
    assert "the middle of 40 long texts and 1 picture" in texts(page, "#shortening")[0]
    open_all(page)
    first, *_, last = words(page, ".field")
    assert (first[:8], first[-6:], last) == ("Start 0.", "End 0.", "Short. [image/png, 1 KB]")


def test_a_prompts_changes_are_a_sentence_a_word_diff_and_whole_demos(show):
    run = run_of([case(1), case(1, program="compiled")])
    prompts = prompt("Find four words", "kept", "old"), prompt("Find odd words", "kept", "new")
    run.arms[0].prompt, run.arms[1].prompt = prompts
    run.checks = [Check(name="snapshot", task="t", model="m", verdict=Verdict.FAILED, summary="", prompts=prompts)]
    for section in ("#gates", "#changes"):
        page = show(run)
        open_all(page)
        run.checks = []
        assert (
            "guess: instructions changed; 1 demo added, 1 removed, 1 kept" in words(page, f"{section} .prompt-diff")[0]
        )
        assert words(page, f"{section} :is(del, ins, .demo)") == [
            "four",
            "odd",
            "Removed demo 1 a old",
            "Added demo 1 a new",
        ]
    assert texts(page, "#prompts pre") == [prompts[1]]


def test_two_runs_in_one_notebook_do_not_clash(show):
    page = show("".join(html.embedded(run_of([case(f"{name}1", True), case(f"{name}2")])) for name in "ab"))
    first, second = page.frames[1:]
    first.get_by_role("link", name="Cases").click()
    first.get_by_role("button", name="Wrong").click()
    assert (ids(first), ids(second)) == (["a2"], ["b1", "b2"])


def test_history_plots_the_trend_and_marks_significant_steps(show):
    runs = [run_of([case(n, n < right, HOSTILE) for n in range(20)], day=day) for day, right in enumerate([18, 17, 5])]
    page = show(html.render_history(trends((str(n), run) for n, run in enumerate(runs))), 390)
    heights = page.locator(".trend .dot").evaluate_all("all => all.map(each => each.getAttribute('cy'))")
    assert (heights, texts(page, ".step")) == (["10.00%", "15.00%", "75.00%"], ["-60.0"])
    assert texts(page, "section h2") == [f"t on {HOSTILE}"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_hostile_words_stay_text(show):
    page = show(full_run(HOSTILE))
    open_all(page)
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.title() == f"Evals incomplete: {HOSTILE}"
    places = ".reason .resume .measured ins .demo figure th option .id .tile .note .field .request .reply .problem"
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
