import json

import dspy
import pytest
from dspy.lm15 import Message, Response, Usage

from pytest_connections import ConnectionsSolver, read_puzzles
from pytest_connections.connections.puzzle import Group, Puzzle
from pytest_connections.connections.rules import RULES
from tests.connections.board import FIXED_BOARD
from tests.simulated.player import field, tagged

KNOTS, SPICES, WEAPONS, FISH = (", ".join(group.words) for group in FIXED_BOARD.groups)


class Script:
    """An engine that gives these replies in turn."""

    def __init__(self, replies):
        self.replies = iter(replies)
        self.prompts = []

    def complete(self, request):
        self.prompts.append(request.messages[-1].text)
        reply = next(self.replies)
        text, finish = (reply, "stop") if isinstance(reply, str) else reply
        return Response(None, request.model, Message.assistant(text), finish, Usage())


def solve(replies, puzzle=FIXED_BOARD, rules="classic"):
    script = Script(replies)
    with dspy.context(lm=dspy.LM("script", engine=script, cache=False), disable_history=True):
        return ConnectionsSolver(rules)(puzzle), script.prompts


def reply(guess):
    return tagged(reasoning="Because.", guess=guess)


def test_a_game():
    game, prompts = solve(map(reply, [KNOTS, "MACE, PIKE, LANCE, FLAIL", "no idea", SPICES, FISH]))
    assert {name: value for name, value in game.items() if name not in ("duration", "turns")} == {
        "puzzle_id": "fixed",
        "puzzle_date": None,
        "success": True,
        "attempts": 5,
        "mistakes": 1,
        "invalid_responses": 1,
        "groups_solved": 4,
        "finished": True,
    }
    assert [turn.forced for turn in game.turns] == [False] * 5 + [True]
    assert [field("guess_index", prompt) for prompt in prompts] == ["1", "2", "3", "4", "5"]
    assert field("available_words", prompts[-1]) == "BREAM, CHUB, FLAIL, HALBERD, LANCE, PIKE, ROACH, TENCH"


@pytest.mark.parametrize(
    "text",
    [
        f"<guess>{KNOTS}</guess>",
        f"<plan>x</plan><guess>\n{KNOTS}\n</guess><confidence>9</confidence>",
        f"<reasoning>Perhaps <guess>{FISH}</guess>? No.</reasoning>\n<guess>{KNOTS}</guess>",
        f"<guess>{FISH}</guess> No, wait.\n<guess>{KNOTS}",
        f"<guess>{KNOTS}</guess> I put it in a <guess> tag.",
        f"<think>I must write a <guess> tag.</think>\n<GUESS>{KNOTS}",
        f"[[ ## reasoning ## ]]\nx\n\n[[ ## guess ## ]]\n{KNOTS}\n\n[[ ## completed ## ]]",
        f'```json\n{{"reasoning": "x", "guess": "{KNOTS}"}}\n```',
        f"These are knots.\n\n**Guess:** {KNOTS}",
        f"<reasoning>x</reasoning>\n{KNOTS}",
        KNOTS,
        (f"<guess>{KNOTS}</guess> and furtherm", "length"),
    ],
)
def test_a_readable_guess_counts(text):
    game, _ = solve([text, reply(SPICES), reply(FISH)])
    assert (game.success, game.invalid_responses) == (True, 0)


@pytest.mark.parametrize(
    ("text", "flaw"),
    [
        ("", "empty"),
        ("I cannot say. " * 5000, "unreadable"),
        ((f"<guess>{KNOTS}", "length"), "cut off"),
        ((f"<think>Maybe <guess>{KNOTS}</guess>, but", "length"), "cut off"),
        (("", "content_filter"), "filtered"),
    ],
)
def test_a_reply_with_no_guess_is_invalid_costs_one_call_and_is_quoted_briefly(text, flaw):
    game, prompts = solve([text] * 3)
    assert (game.success, game.invalid_responses, len(prompts)) == (False, 3, 3)
    assert [turn.flaw for turn in game.turns] == [flaw] * 3
    assert len(field("history_feedback", prompts[1])) < 200


def test_the_files_order_and_the_answer_never_reach_the_model():
    groups = [Group("Other name", group.words[::-1]) for group in reversed(FIXED_BOARD.groups)]
    replies = [reply("MACE, PIKE, LANCE, FLAIL")] * 4
    prompts = solve(replies)[1]
    assert prompts == solve(replies, Puzzle("other", tuple(groups)))[1]
    assert "Knots" not in "".join(prompts) + repr(FIXED_BOARD)


def test_every_model_gets_the_same_prompt_and_nothing_is_injected(provider):
    provider.respond = lambda messages: "?"
    for model in ("openai/gpt-5-mini", "openrouter/google/gemini-2.5-flash", "openai/gpt-4o-mini"):
        with dspy.context(lm=dspy.LM(model, "chat", api_base=provider.url, api_key="none", cache=False)):
            ConnectionsSolver()(FIXED_BOARD)
    first, second, third = (seen.body | {"model": None} for seen in provider.requests[::3])
    assert first == second == third
    assert first.keys() == {"model", "messages"}


def test_small_models_replies_are_all_invalid(real_data):
    lines = (real_data / "games" / "small_model_replies.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(lines) == 30
    for record in map(json.loads, lines):
        words = record["available_words"]
        puzzle = Puzzle("any", tuple(Group("", tuple(words[n : n + 4])) for n in range(0, 16, 4)))
        game, prompts = solve([(record["raw"], "length" if record["hit_max_tokens"] else "stop")] * 3, puzzle)
        assert (game.invalid_responses, len(prompts)) == (3, 3), record["raw"]


@pytest.mark.parametrize("rules", RULES)
def test_every_real_puzzle_can_be_won(real_data, rules):
    refused = (".", "broken", "wyolum", "globalgroup_LICENSE")
    paths = [path for path in (real_data / "puzzles").iterdir() if not path.name.startswith(refused)]
    boards = {puzzle.words: puzzle for path in paths for puzzle in read_puzzles(path).puzzles}
    assert len(boards) > 1700
    for puzzle in boards.values():
        guesses = [", ".join(group.words) for group in puzzle.groups]
        game, _ = solve(map(reply, ["\n".join(guesses)] if rules == "oneshot" else guesses), puzzle, rules)
        assert (game.success, game.mistakes, game.invalid_responses) == (True, 0, 0), puzzle
