"""What opens under a row: fields, turns, calls and pictures."""

from dataclasses import replace

import dspy
import pytest
from playwright.sync_api import expect

from pytest_connections._util.plain import plain
from pytest_connections.report import html
from pytest_connections.report.html import case_data
from pytest_connections.results.run.transcript import DialogueTurn, ToolCall
from pytest_connections.storage.run_file import read_run
from tests.project import ROOT
from tests.report.html.reading import open_all, texts, words
from tests.report.made import GAME_ARM, LOSS, PIXEL, PUZZLE, WIN, call, case, game, run_of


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
        ({"prediction": None, "unparsed reply": "hm"}, ["hm"]),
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
    monkeypatch.setattr(case_data, "CASE_BYTES", 60_000)
    monkeypatch.setattr(case_data, "PICTURE_BYTES", 10)
    documents = {n: f"Start {n}. {'é<' * 10_000} End {n}." for n in range(20)} | {20: f"Short. {PIXEL}"}
    run = run_of([case(n, detail={"inputs": text}, calls=[call(text + "?", "Yes.")]) for n, text in documents.items()])
    assert len(html.render(run).encode()) - len(html.render(run_of([case(1)])).encode()) < 75_000
    page = show(run)
    assert "the middle of 40 long texts and 1 picture" in texts(page, "#left-out")[0]
    open_all(page)
    first, *_, last = words(page, ".field")
    assert (first[:8], first[-6:], last) == ("Start 0.", "End 0.", "Short. [image/png, 1 KB]")


def test_a_conversation_is_drawn_as_a_dialogue_of_plain_text(show):
    dialogue = [DialogueTurn(user="<b>Refund</b> it.", agent="Which?"), DialogueTurn(user="A9")]
    tools = [ToolCall(name="find", args={"order": "A9"}, error="KeyError: <i>A9</i>", turn=1)]
    page = show(run_of([case(1, dialogue=dialogue, tool_calls=tools)]), 390)
    page.locator(".case > summary").first.click()
    expect(page.locator(".dialogue h5")).to_have_text(["user", "agent", "user", "tool", "raised"])
    expect(page.locator(".dialogue .text")).to_have_text(
        ["<b>Refund</b> it.", "Which?", "A9", 'find({"order": "A9"})', "KeyError: <i>A9</i>"]
    )


def test_an_agents_loop_is_in_sight_without_opening_a_call(show):
    asked = ("tool call", 'find({"order": "X"})')
    not_found = "No order has that number. " * 10
    results = [("tool result", f"find: {not_found}")] * 2 + [("tool error", "find: Traceback:\n  File\nKeyError: X")]
    request, calls = [("user", "Where is it?")], []
    for result in [*results, None]:
        calls.append(call("", "").model_copy(update={"request": tuple(request), "reply": (asked,)}))
        request += [asked, result, ("user", "Go on.")]
    outcomes = [{"result": not_found}, {"result": not_found}, {"error": "KeyError: X"}, {}]
    tools = [ToolCall(name="find", args={"order": "X"}, calls_before=n, **its) for n, its in enumerate(outcomes, 1)]
    page = show(run_of([case(n, calls=calls, tool_calls=tools) for n in (1, 2)]), 390)
    page.locator(".case > summary").first.click()
    expect(page.locator(".tool code")).to_have_text([asked[1]] * 4)
    expect(page.locator(".tool span")).to_contain_text(["→ No order has", "→ No order has", "raised KeyError: X"])
    page.locator(".call > summary").nth(2).click()
    expect(page.locator(".request > .text")).to_have_text([f"find: {not_found}", "Go on."])
