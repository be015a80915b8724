import io
import random
import re

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.cli import main
from pytest_connections.connections.game import Game
from pytest_connections.connections.puzzle import Group, Puzzle
from pytest_connections.connections.solve import dialogue
from pytest_connections.connections.solve.advisers import Advice
from pytest_connections.connections.solve.board import checked_board, words_in_arguments, words_in_text
from pytest_connections.connections.solve.position import NYT_RULES, Feedback, PlayedGuess, Position
from tests.simulated.player import tagged

GROUPS = [
    ("COD", "EEL", "GAR", "RAY"),
    ("GOLD", "IRON", "LEAD", "TIN"),
    ("20,000", "O'CLOCK", "M&M", "NO"),
    ("CAKE", "ICE CREAM", "PIE", "TART"),
]
WORDS = [word for group in GROUPS for word in group]
BOARD = tuple(sorted(WORDS))
PASTED = {
    "a line each": "\n".join(WORDS).lower(),
    "with empty lines": "\r\n\r\n".join(WORDS),
    "commas": ", ".join(WORDS),
    "rows with commas": ",\n".join(",".join(group) for group in GROUPS),
    "two a line": "\n".join(f"{a}, {b}" for a, b in zip(WORDS[::2], WORDS[1::2], strict=True)),
    "tabs": "\n".join("\t".join(group) for group in GROUPS),
    "columns": "\n".join("".join(word.ljust(12) for word in group) for group in GROUPS),
    "quotes": " ".join(WORDS).replace("ICE CREAM", "“Ice cream”"),
}


@pytest.mark.parametrize("text", PASTED.values(), ids=PASTED)
def test_a_pasted_board(text, monkeypatch):
    monkeypatch.setattr("sys.stdin", keys := io.StringIO(f"{text}\ny\n"))
    assert words_in_text(text) == words_in_arguments([text]) == dialogue.ask_for_words() == WORDS
    assert keys.read() == "y\n"


def test_words_as_the_shell_passes_them():
    assert words_in_arguments(WORDS) == words_in_arguments(", ".join(WORDS).split()) == WORDS


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (" ".join(WORDS).split(), r'this has 17: .*ICE \| CREAM.*\nPut quotes around .*"ICE CREAM"'),
        (", ".join(WORDS[1:]).split(), "this has 15"),
        (WORDS[4:], "this has 12.*\n.*groups that you have found"),
        (["pie", *WORDS[1:]], "PIE is on the board twice"),
    ],
)
def test_what_is_no_board_is_refused(arguments, message):
    with pytest.raises(UsageError, match=message):
        checked_board(words_in_arguments(arguments))


def test_a_position_as_a_game_has_the_moves_of_the_real_game():
    rng = random.Random(0)
    for _ in range(20):
        real, position = Game(Puzzle("real", tuple(Group("", words) for words in GROUPS)), NYT_RULES), Position(BOARD)
        while not real.finished:
            unfound = rng.choice([group for group in GROUPS if group[0] in real.available])
            move = real.judge(list(dict.fromkeys([*unfound[: rng.randint(1, 4)], *real.available]))[:4])
            feedback = Feedback.RIGHT if move.group else Feedback.ONE_AWAY if move.one_away else Feedback.WRONG
            position = position.after(PlayedGuess(move.words, feedback))
        assert [(m.guess, m.feedback) for m in position.as_game().moves] == [(m.guess, m.feedback) for m in real.moves]


@pytest.fixture
def play(monkeypatch, capsys):
    def first_that_fits(position):
        return Advice(position.belief().likeliest_group()[0], "It fits.")

    def play(*answers):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{answer}\n" for answer in answers)))
        dialogue.play(BOARD, first_that_fits)
        return capsys.readouterr().out

    return play


def test_three_right_answers_leave_the_last_group(play):
    assert play("y", "YES", "y").endswith(f"That leaves the last group: {', '.join(BOARD[12:])}\n")


def test_four_mistakes_end_the_game(play):
    assert play("n", "1", "n", "n").endswith("The game is over, with 0 of 4 groups found.\n")


def test_a_persons_own_guesses_count(play):
    said = play("cod eel gar ray", "y", "cod, tin, gold, iron", "tin gold", "gold, iron, lead, tin", "y", "what?")
    assert "Not on the board: COD." in said
    assert "A guess is 4 different words." in said
    assert "Guess 3: 20,000, CAKE, ICE CREAM, M&M" in said


def test_contradicting_feedback_is_not_counted_and_can_be_taken_back(play):
    wrong, three_of_its_words = "cod, eel, gar, tin", "cod, eel, gar, ray"
    said = play(wrong, "n", three_of_its_words, "y", "u", wrong, "1", three_of_its_words, "y", "q")
    assert said.count("No solution fits") == 1
    assert "1. COD, EEL, GAR, TIN: wrong\n  2. COD, EEL, GAR, RAY: right" in said
    assert "Guess 3:" in said.partition("Took back guess 1.")[2]


@pytest.fixture
def solve(tmp_path, monkeypatch, capsys, provider, _clean_environment):
    monkeypatch.chdir(tmp_path)

    def solve(*answers, options=("--model", "sim", "--api-base", provider.url)):
        monkeypatch.setattr("sys.stdin", io.StringIO("".join(f"{answer}\n" for answer in answers)))
        assert main(["solve", *WORDS, *options]) == 0
        return capsys.readouterr().out

    return solve


def guesses_in(said):
    return [tuple(line.split(", ")) for line in re.findall(r"^(?:Guess \d|That leaves.*): (.*)", said, re.MULTILINE)]


def test_with_no_model_it_starts_from_words_that_are_alike(solve):
    [guess] = guesses_in(solve("q", options=()))
    assert max(len(set(guess) & set(group)) for group in GROUPS) >= 3


def test_a_models_answer_is_played_and_its_reply_is_stored(solve, provider):
    provider.respond = lambda messages: tagged(reasoning="Fish first.", guess="\n".join(map(", ".join, GROUPS)))
    said = solve("y", "u", "y", "y", "y")
    assert set(guesses_in(said)) == {tuple(sorted(group)) for group in GROUPS}
    assert ("Fish first." in said, "1 call, 0 reused" in said) == (True, True)
    assert ("0 calls, 1 reused" in solve("y", "y", "y"), len(provider.bills)) == (True, 1)


def test_the_game_goes_on_when_the_model_is_of_no_use(solve, provider):
    provider.respond = lambda messages: "I cannot say."
    said = solve("n", "q")
    assert (said.count("no usable group"), len(guesses_in(said))) == (2, 2)


def test_the_game_goes_on_when_the_provider_refuses(solve, provider):
    provider.fault_rate, provider.faults = 1.0, ("401",)
    said = solve("n", "q")
    assert (said.count("The model gave no reply"), len(guesses_in(said)), provider.received) == (2, 2, 1)
