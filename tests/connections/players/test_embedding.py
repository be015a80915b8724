import dspy
import pytest

from pytest_connections import ConnectionsSolver, read_puzzles
from pytest_connections.connections.players import evidence
from pytest_connections.connections.players.deducing import DeducingSolver
from pytest_connections.connections.players.embedding import embedding_player
from pytest_connections.connections.puzzle import Group, Puzzle
from pytest_connections.connections.rules import RULES
from tests.connections.board import FIXED_BOARD


def play(solver, puzzles):
    with dspy.context(lm=embedding_player(), disable_history=True):
        return [solver(puzzle) for puzzle in puzzles]


def with_group(*words):
    return Puzzle("any", (Group("", words), *FIXED_BOARD.groups[1:]))


@pytest.mark.parametrize("solver", [ConnectionsSolver, DeducingSolver])
@pytest.mark.parametrize("rules", RULES)
def test_it_makes_valid_guesses_and_never_repeats_one(puzzles, solver, rules):
    games = play(solver(rules), puzzles[10:20])
    assert sum(game.invalid_responses for game in games) == 0
    assert sum(game.groups_solved for game in games) >= (2 if rules == "oneshot" else 5)  # chance finds 0.1
    for game in games:
        guesses = [frozenset(move.words) for turn in game.turns for move in turn.moves]
        assert len(set(guesses)) == len(guesses)


@pytest.mark.parametrize("words", [("🍎", "🍐", "🍊", "🍋"), ("猫", "20,000", "\u200d", "VERY " * 150 + "LONG")])
def test_it_plays_words_that_the_model_does_not_know(words):
    [game] = play(ConnectionsSolver("nyt"), [with_group(*words)])
    assert (game.finished, game.invalid_responses) == (True, 0)


def test_a_board_that_the_prompt_leaves_unclear_is_lost_with_the_reason():
    [game] = play(ConnectionsSolver(), [with_group("HELLO, DOLLY", "CATS", "RENT", "HAIR")])
    assert game.invalid_responses == 3
    assert "a comma and a space" in game.turns[0].reply


def test_every_feature_has_a_weight_and_every_weight_a_feature():
    words, answer = FIXED_BOARD.words, [group.words for group in FIXED_BOARD.groups]
    assert evidence.word_features(words).keys() == evidence.weights()["words"].keys()
    assert evidence.answer_features(words, [answer]).keys() == evidence.weights()["answers"].keys()


def test_it_solves_one_in_eight_of_the_puzzles_held_out(real_data):
    held_out = read_puzzles(real_data / "puzzles" / "eyefyre.json").puzzles[:50]
    assert sum(game.success for game in play(ConnectionsSolver("nyt"), held_out)) >= 6
