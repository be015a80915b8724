"""The conversation in the terminal: a proposed group, the person's feedback, and so on to the end of the game."""

import shutil
import sys
import textwrap

from pytest_connections.connections.guesses import GuessReader
from pytest_connections.connections.players.belief import Words
from pytest_connections.connections.puzzle import GROUP_SIZE
from pytest_connections.connections.solve.advisers import Adviser
from pytest_connections.connections.solve.board import BOARD_SIZE, words_in_text
from pytest_connections.connections.solve.position import Feedback, PlayedGuess, Position
from pytest_connections.report.text import printable

_FEEDBACK = {
    **dict.fromkeys(("y", "yes", "right", "correct"), Feedback.RIGHT),
    **dict.fromkeys(("n", "no", "wrong", "incorrect"), Feedback.WRONG),
    **dict.fromkeys(("1", "one away", "1 away"), Feedback.ONE_AWAY),
}
_KEYS = (
    "Answer y (right), n (wrong) or 1 (one away). If you played other words, type those four instead. "
    "u takes back the last answer, and q quits."
)


def ask_for_words() -> list[str]:
    """Reads lines until they hold a board. Two empty lines or the end of the input also end it."""
    _say(f"Paste or type the {BOARD_SIZE} words.")
    text = ""
    while len(words := words_in_text(text)) < BOARD_SIZE and not text.endswith("\n\n\n"):
        if not (line := sys.stdin.readline()):
            break
        text += f"{line.strip()}\n"
    return words


def play(words: Words, adviser: Adviser) -> None:
    """Proposes groups and reads their feedback, until the game ends or the person quits."""
    _show_board(words)
    _say(_KEYS)
    position = Position(words)
    while len(position.available) > GROUP_SIZE and position.mistakes_left:
        advice = adviser(position)
        _say(f"\nGuess {len(position.guesses) + 1}: {', '.join(advice.words)}")
        _say(advice.reason, indent="  ")
        if (answered := _ask_for_feedback(position, advice.words)) is None:
            return
        position = answered
    if position.mistakes_left:
        _say(f"\nThat leaves the last group: {', '.join(position.available)}")
    else:
        _say(f"\nThat was the last mistake. The game is over, with {len(position.found)} of 4 groups found.")


def _ask_for_feedback(position: Position, guess: Words) -> Position | None:
    """The position after the person's answer, or None if they quit."""
    while True:
        try:
            answer = input(f"y, n or 1? (mistakes left: {position.mistakes_left}) ").strip()
        except EOFError:
            print()
            return None
        if not answer:  # a pasted board may end in empty lines
            continue
        key = answer.casefold().rstrip(".!")
        if key in ("q", "quit"):
            return None
        if key in ("u", "undo") and position.guesses:
            _say(f"Took back guess {len(position.guesses)}.")
            return position.before_last_guess()
        if key in _FEEDBACK:
            answered = position.after(PlayedGuess(guess, _FEEDBACK[key]))
            if answered.belief().has_a_division():
                return answered
            _explain_contradiction(answered)
        else:
            guess = _own_guess(position, answer) or guess


def _own_guess(position: Position, text: str) -> Words | None:
    """The four words that the person played instead of the advice. If the text is not that, says what is wrong."""
    named = GuessReader(position.words).words(text)
    words = tuple(word.text for word in named)
    if not any(word.on_board for word in named):
        _say(_KEYS)
    elif missing := [word for word in words if word not in position.available]:
        _say(f"Not on the board: {', '.join(missing)}.")
    elif not len(words) == len(set(words)) == GROUP_SIZE:
        _say(f"A guess is {GROUP_SIZE} different words.")
    elif any(set(words) == set(earlier.words) for earlier in position.guesses):
        _say("That guess has been played already.")
    else:
        _say(f"Guess {len(position.guesses) + 1}: {', '.join(words)}")
        return words
    return None


def _explain_contradiction(position: Position) -> None:
    _say("No solution fits all of these answers, so the last one was not counted:")
    for number, (words, feedback) in enumerate(position.guesses, start=1):
        _say(f"{number}. {', '.join(words)}: {feedback}", indent="  ")
    _say("Answer again, or take back earlier answers with u. Was one of them an n that should have been a 1?")


def _show_board(words: Words) -> None:
    """Shows how the words were read, so that a phrase that was cut in two is noticed."""
    width = max(map(len, words))
    for start in range(0, len(words), GROUP_SIZE):
        print(printable("   ".join(word.ljust(width) for word in words[start : start + GROUP_SIZE]).rstrip()))
    print()


def _say(text: str, indent: str = "") -> None:
    width = max(shutil.get_terminal_size().columns - 1, 40)
    lines = (textwrap.fill(line, width, initial_indent=indent, subsequent_indent=indent) for line in text.split("\n"))
    print(printable("\n".join(lines)))
