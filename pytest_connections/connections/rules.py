"""The rule sets, and the words in which a model reads them."""

from dataclasses import dataclass
from functools import cached_property

from pytest_connections._util.errors import UsageError


@dataclass(frozen=True)
class Rules:
    """One way to play the game.

    Attributes:
        name: What `--eval-rules` calls it.
        max_mistakes: The game is lost at this many wrong guesses.
        max_invalid: It is also lost at this many replies that hold no valid guess.
        hints: Whether the player is told "one away", and the theme of each group found.
        repeats_are_invalid: Whether a wrong guess made again is invalid, instead of another mistake.
        one_shot: Whether the player gives all four groups in a single reply.
    """

    name: str
    max_mistakes: int = 4
    max_invalid: int = 3
    hints: bool = False
    repeats_are_invalid: bool = False
    one_shot: bool = False

    @cached_property
    def text(self) -> str:
        """The rules as a model reads them. They are made from the fields that the game enforces, so the two agree."""
        board = (
            "Sixteen words form four groups of four. The words of a group share a theme: a category, "
            "a meaning or wordplay. Some words seem to fit several groups, but there is one solution."
        )
        return "\n".join([board, *(self._one_shot_lines() if self.one_shot else self._turn_lines())])

    def _one_shot_lines(self) -> list[str]:
        return [
            "You have one reply. Give all four groups as your guess: four lines, "
            "each with four of the available words, separated by commas.",
            "Use every word exactly once. Any other guess is invalid, and finds no group.",
        ]

    def _turn_lines(self) -> list[str]:
        return [
            "Guess one group at a time: exactly four different available words, separated by commas.",
            "CORRECT: the four are a group, and leave the board."
            + (" You are told the group's theme." if self.hints else ""),
            "INCORRECT: the four are not a group, which is a mistake."
            + (' You are told "one away" when three of them share a group.' if self.hints else ""),
            "INVALID_RESPONSE: the guess is not four different available words.",
            "A wrong guess made again is " + ("invalid." if self.repeats_are_invalid else "another mistake."),
            f"You win with all four groups. You lose at {self.max_mistakes} mistakes "
            f"or {self.max_invalid} invalid responses.",
        ]


RULES = {
    rules.name: rules
    for rules in (
        Rules("classic"),
        Rules("nyt", hints=True, repeats_are_invalid=True),
        Rules("oneshot", one_shot=True),
    )
}


def rules_named(name: str) -> Rules:
    """Looks up a rule set. Raises `UsageError` for an unknown name."""
    if name not in RULES:
        raise UsageError(f"There are no rules named {name!r}. Choose from {', '.join(RULES)}.")
    return RULES[name]
