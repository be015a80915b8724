"""The game engine: guesses in, verdicts out. It knows nothing of models."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from pytest_connections.connections.guesses import GuessReader, Named
from pytest_connections.connections.puzzle import GROUP_COUNT, GROUP_SIZE, Group, Puzzle
from pytest_connections.connections.rules import Rules

LONGEST_QUOTE = 120


class Verdict(StrEnum):
    """What the game says of one guess. The values are the words that a model reads in its feedback."""

    CORRECT = "CORRECT"
    INCORRECT = "INCORRECT"
    INVALID = "INVALID_RESPONSE"


@dataclass(frozen=True)
class Move:
    """A guess, and how the game judged it.

    Attributes:
        verdict: Whether the guess was right, wrong or invalid.
        guess: The guess as later prompts repeat it.
        feedback: What the player is told of it.
        words: The four words. An invalid guess has none.
        group: The group that a right guess found.
        one_away: Whether three words of a wrong guess share a group. None under rules without hints.
    """

    verdict: Verdict
    guess: str
    feedback: str
    words: tuple[str, ...] = ()
    group: Group | None = None
    one_away: bool | None = None


class Game:
    """One puzzle being played: it judges each guess, and keeps the state of the board.

    Args:
        puzzle: The board and its answer.
        rules: How many mistakes are allowed, and which hints are given.

    Attributes:
        available: The words that are still on the board, sorted.
        moves: Every guess so far, invalid ones included.
        found: The groups that have been guessed, in that order.
        mistakes: How many guesses were wrong.
        invalid_responses: How many replies held no valid guess.
    """

    def __init__(self, puzzle: Puzzle, rules: Rules) -> None:
        self.puzzle = puzzle
        self.rules = rules
        self.available = list(puzzle.words)
        self.moves: list[Move] = []
        self.found: list[Group] = []
        self.mistakes = 0
        self.invalid_responses = 0
        self._reader = GuessReader(puzzle.words)

    @property
    def won(self) -> bool:
        """Whether all four groups have been found."""
        return len(self.found) == GROUP_COUNT

    @property
    def finished(self) -> bool:
        """Whether the game has been won or lost."""
        if self.rules.one_shot:
            return bool(self.moves)
        return self.won or self.mistakes >= self.rules.max_mistakes or self.invalid_responses >= self.rules.max_invalid

    def play(self, guess: str) -> list[Move]:
        """Judges a guess as it was written. Returns one move, or one for each group under one-shot rules."""
        self._check_open()
        groups = self._reader.groups(guess) if self.rules.one_shot else [self._reader.words(guess)]
        if problem := self._problem(groups):
            return [self.reject(guess, problem)]
        return [self.judge([named.text for named in group]) for group in groups]

    def play_last_group(self) -> Move:
        """Plays the last four words, which can only be the fourth group."""
        self._check_open()
        if len(self.available) != GROUP_SIZE:
            raise RuntimeError("More than one group is left.")
        return self.judge(self.available)

    def reject(self, reply: str, problem: str) -> Move:
        """Counts a reply as invalid. Only a short piece of it is kept, since it goes into later prompts."""
        self._check_open()
        self.invalid_responses += 1
        return self._record(Move(Verdict.INVALID, _quote(reply), f"{Verdict.INVALID}: {problem}."))

    def _check_open(self) -> None:
        if self.finished:
            raise RuntimeError("The game is over.")

    def _problem(self, groups: list[list[Named]]) -> str | None:
        """Why a guess is invalid, or None if it is valid."""
        if self.rules.one_shot and len(groups) != GROUP_COUNT:
            return f"expected {GROUP_COUNT} groups, got {len(groups)}"
        words = [named.text for group in groups for named in group]
        for group in groups:
            if len(group) != GROUP_SIZE:
                return f"expected {GROUP_SIZE} words, got {len(group)}"
            for named in group:
                if not named.on_board:
                    return f"{_quote(named.text)} is not on the board"
                if named.text not in self.available:
                    return f"{named.text} is in a group already found"
                if words.count(named.text) > 1:
                    return f"{named.text} is named twice"
        if self.rules.repeats_are_invalid and any(set(move.words) == set(words) for move in self.moves):
            return "that guess was already made"
        return None

    def judge(self, words: Sequence[str]) -> Move:
        """Plays four different words that are known to be available."""
        guessed = set(words)
        nearest = max(self.puzzle.groups, key=lambda group: len(guessed.intersection(group.words)))
        missing = len(guessed.difference(nearest.words))
        if not missing:
            self.found.append(nearest)
            self.available = [word for word in self.available if word not in guessed]
            theme = f" The theme is {nearest.name}." if self.rules.hints and nearest.name else ""
            feedback = f"{Verdict.CORRECT}.{theme}"
            return self._record(Move(Verdict.CORRECT, ", ".join(words), feedback, tuple(words), nearest))
        self.mistakes += 1
        one_away = missing == 1 if self.rules.hints else None
        feedback = f"{Verdict.INCORRECT}{', one away' if one_away else ''}."
        if not self.rules.one_shot:
            feedback += f" Mistakes left: {self.rules.max_mistakes - self.mistakes}."
        return self._record(Move(Verdict.INCORRECT, ", ".join(words), feedback, tuple(words), one_away=one_away))

    def _record(self, move: Move) -> Move:
        self.moves.append(move)
        return move


def _quote(text: str) -> str:
    """The start of a text, on one line and in quotes."""
    line = " ".join(text[: 10 * LONGEST_QUOTE].split())
    return f'"{line[:LONGEST_QUOTE]}{"…" if len(line) > LONGEST_QUOTE else ""}"'
