"""How reports draw a game."""

from collections.abc import Iterator, Sequence

from pytest_connections.connections.game import Verdict
from pytest_connections.connections.players.solver import Turn
from pytest_connections.connections.puzzle import Puzzle
from pytest_connections.results.run.view import Row, View

# A group whose level is unknown is numbered, in a tint that is no level's.
COLORS = {
    "yellow": "#f9df6d",
    "green": "#a0c35a",
    "blue": "#b0c4ef",
    "purple": "#c592cf",
    "1": "#f3c5a5",
    "2": "#9fd8d0",
    "3": "#f0b6c8",
    "4": "#cfcdc2",
}
LONGEST_NOTE = 240  # the transcript has the whole reply


def game_view(puzzle: Puzzle, turns: Sequence[Turn]) -> View:
    """Describes a played game for reports: the answer's groups, and each guess with the colours of its words."""
    found = {move.group.words for turn in turns for move in turn.moves if move.group}
    colors: dict[str, str] = {}
    answer = []
    for number, group in enumerate(puzzle.groups, start=1):
        color = str(group.color or number)
        colors |= dict.fromkeys(group.words, color)
        is_found = group.words in found
        answer.append(Row(tiles=group.words, colors=(color,), mark="right" if is_found else "wrong", label=group.name))
    return View(
        summary=f"{len(found)} of {len(answer)} groups",
        answer=tuple(answer),
        turns=tuple(row for turn in turns for row in _rows(turn, colors)),
    )


def _rows(turn: Turn, colors: dict[str, str]) -> Iterator[Row]:
    note = "The last four words, played without asking the model." if turn.forced else turn.reasoning
    if len(note) > LONGEST_NOTE:
        note = note[:LONGEST_NOTE] + "…"
    for move in turn.moves:
        if move.verdict is Verdict.INVALID:
            yield Row(mark="invalid", label=move.feedback, note=move.guess)
            continue
        is_right = move.verdict is Verdict.CORRECT
        yield Row(
            tiles=move.words,
            colors=tuple(colors[word] for word in (move.words[:1] if is_right else move.words)),
            mark="right" if is_right else "wrong",
            label=move.feedback,
            note=note if move is turn.moves[-1] else "",
        )
