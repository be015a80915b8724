import copy
import sys

import dspy
import pytest

from pytest_connections import Connections, DeducingSolver, load_program
from pytest_connections._util.errors import UsageError
from pytest_connections.connections.game import Verdict
from pytest_connections.connections.players import minilm
from pytest_connections.connections.puzzle import Group, Puzzle
from pytest_connections.connections.rules import RULES
from pytest_connections.connections.task import as_example, metric
from tests.connections.board import FIXED_BOARD
from tests.connections.players.test_solver import FISH, KNOTS, SPICES, WEAPONS, Script, reply
from tests.simulated.player import Player, field

RIGHT = "\n".join([KNOTS, SPICES, WEAPONS, FISH])
SWAPPED = "\n".join([KNOTS, "CARAWAY, LANCE, MACE, SUMAC", "FLAIL, HALBERD, CUMIN, PIKE", FISH])
# Its groups have nothing in common, so that only the replies and the feedback can solve it.
NONSENSE = Puzzle("nonsense", tuple(Group("", FIXED_BOARD.words[n::4]) for n in range(4)))


def scripted(replies):
    script = Script(replies)
    return dspy.LM("script", engine=script, cache=False), script


def solve(replies, puzzle=FIXED_BOARD, rules="nyt", **options):
    lm, script = scripted(replies)
    with dspy.context(lm=lm, disable_history=True):
        return DeducingSolver(rules, **options)(puzzle), script.prompts


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("puzzle", [FIXED_BOARD, NONSENSE])
def test_a_right_answer_wins_in_one_call_however_unlikely_it_looks(rules, puzzle):
    right = "\n".join(f"- **Theme:** {', '.join(group.words).lower()}" for group in puzzle.groups)
    game, prompts = solve([reply(right)], puzzle, rules)
    assert (game.success, game.mistakes, game.attempts, len(prompts)) == (True, 0, 4, 1)
    assert "Because." in game.turns[0].reasoning
    assert all("answer" in turn.reasoning for turn in game.turns if not turn.forced)


def test_it_mends_an_answer_and_says_how():
    game, _ = solve([reply(SWAPPED)] * 2)
    assert game.success
    assert any("in place of" in turn.reasoning for turn in game.turns)


@pytest.mark.parametrize("rules", ["classic", "nyt"])
def test_it_never_contradicts_its_feedback_and_asks_twice_at_most(puzzles, rules):
    mistakes = 0
    for puzzle in puzzles[:8]:
        misleading = "\n".join(", ".join(puzzle.words[n : n + 4]) for n in range(0, 16, 4))
        game, prompts = solve([reply(misleading)] * 2, puzzle, rules)
        moves = [move for turn in game.turns for move in turn.moves if move.words]
        for at, move in enumerate(moves):
            for earlier in moves[:at]:
                allowed = {None: (0, 1, 2, 3), True: (0, 1, 3), False: (0, 1, 2)}[earlier.one_away]
                assert len(set(move.words) & set(earlier.words)) in ((0,) if earlier.group else allowed)
        mistakes += game.mistakes
        assert len(prompts) <= 2
    assert mistakes > 10


def test_it_asks_again_with_the_history_and_never_shows_the_answer():
    game, prompts = solve([reply(RIGHT)] * 2, NONSENSE)
    assert len(prompts) == 2
    assert field("history_feedback", prompts[0]) == "No guesses yet."
    assert "-> INCORRECT" in field("history_feedback", prompts[1])
    first_game, first_prompts = solve([reply(RIGHT)])
    assert (prompts[0], game.turns[0].moves[0].words) == (first_prompts[0], first_game.turns[0].moves[0].words)


@pytest.mark.parametrize(("text", "flaw"), [("", "empty"), (reply("REEF, REEF, PIKE, COD"), None)])
@pytest.mark.parametrize(("rules", "calls"), [("nyt", 3), ("oneshot", 1)])
def test_unusable_replies_are_invalid_and_lose(text, flaw, rules, calls):
    game, prompts = solve([text] * 3, rules=rules)
    assert (game.groups_solved, game.invalid_responses, len(prompts)) == (0, calls, calls)
    assert {(turn.flaw, turn.moves[0].verdict) for turn in game.turns} == {(flaw, Verdict.INVALID)}


def test_it_pools_samples_and_models():
    other, script = scripted([reply(RIGHT)] * 2)
    game, prompts = solve(["", reply(SWAPPED)], rules="oneshot", samples=2, other_models=[other])
    assert (game.success, len(prompts), len(script.prompts)) == (True, 2, 2)
    assert game.turns[0].reasoning.count("Asked a model") == 4
    assert game.turns[0].flaw == "empty"


def test_samples_are_not_one_cached_reply(provider, monkeypatch):
    provider.respond = lambda messages: reply(RIGHT)
    monkeypatch.setattr(dspy, "cache", type(dspy.cache)(False, True, None))  # in memory only
    with dspy.context(lm=dspy.LM("openai/sampled", "chat", api_base=provider.url, api_key="none")):
        DeducingSolver(samples=3)(FIXED_BOARD)
    assert len(provider.requests) == 3


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(
    ("answers", "demos"),
    [([RIGHT], [RIGHT]), ([SWAPPED, RIGHT, RIGHT], [RIGHT]), ([f"{KNOTS}\n{SPICES}\n{WEAPONS}"] * 9, [])],
)
def test_only_a_wholly_right_answer_is_a_demo(rules, answers, demos):
    trace = []
    with dspy.context(trace=trace):
        game, _ = solve(map(reply, answers), rules=rules, samples=len(answers))
    assert game.success
    metric(as_example(FIXED_BOARD), game, trace)
    assert [prediction.guess for _, _, prediction in trace] == demos


def test_a_game_won_from_a_wrong_answer_gives_no_demo():
    game, _ = solve([reply(SWAPPED)] * 2)
    assert game.success
    assert not any(turn.trace_steps for turn in game.turns)


def test_a_copy_plays_the_same():
    lm, _ = scripted([reply(SWAPPED)] * 4)
    solver = DeducingSolver("nyt")
    with dspy.context(lm=lm, trace=None):
        assert solver(FIXED_BOARD).turns == copy.deepcopy(solver)(FIXED_BOARD).turns


def test_a_missing_extra_is_named_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(UsageError, match=r"DeducingSolver needs onnxruntime.*\[embedding\] extra"):
        DeducingSolver()


def test_a_model_that_cannot_be_downloaded_costs_no_call(monkeypatch):
    def offline(*names, revision):
        assert revision == minilm.REVISION
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr(minilm, "_load", minilm._load.__wrapped__)
    lm, script = scripted([reply(RIGHT)])
    with dspy.context(lm=lm), pytest.raises(UsageError, match="Are you offline"):
        DeducingSolver()(FIXED_BOARD)
    assert not script.prompts


def test_optimizing_keeps_only_right_answers_as_demos(play, provider, puzzles, pytester):
    solutions = {frozenset(group.words) for puzzle in puzzles for group in puzzle.groups}
    boards = {", ".join(puzzle.words): puzzle for puzzle in puzzles}

    def respond(messages):
        """With a demo it is always right. Without one, it is right, two words off or silent, by the puzzle."""
        puzzle = boards.get(field("available_words", messages[-1]["content"]))
        if puzzle is None:
            return Player([])(messages)
        groups = [list(group.words) for group in puzzle.groups]
        mood = 0 if any(message["role"] == "assistant" for message in messages) else int(puzzle.id) % 3
        if mood == 1:
            groups[0][0], groups[1][0] = groups[1][0], groups[0][0]
        return "?" if mood == 2 else reply("\n".join(map(", ".join, groups)))

    provider.respond = respond
    play(Connections(DeducingSolver), rules="nyt", optimize=True, split="9,6,12", snapshot_update=True)
    [snapshot] = pytester.path.rglob("*.program.y*ml")
    demos = load_program(snapshot, DeducingSolver("nyt")).predict.predict.demos
    assert demos
    assert all(frozenset(line.split(", ")) in solutions for demo in demos for line in demo.guess.splitlines())
