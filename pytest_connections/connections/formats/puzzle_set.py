"""The result of reading a puzzle file or folder."""

from collections import Counter
from dataclasses import dataclass, field

from pytest_connections.connections.puzzle import Puzzle
from pytest_connections.results.wording import listed

_MOST_LINES = 30  # under each heading of the summary
_LISTED = 10  # the most names in one line


@dataclass(frozen=True)
class Skipped:
    """A puzzle that is not played, and why."""

    id: str
    reason: str


@dataclass(frozen=True)
class PuzzleSet:
    """What `read_puzzles` found.

    Attributes:
        puzzles: Each playable puzzle once, in file order.
        skipped: The puzzles that cannot be played.
        duplicates: The later copies of puzzles that appear more than once.
        ignored_rows: The places of rows without words, such as totals and notes.
    """

    puzzles: list[Puzzle] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    duplicates: list[Skipped] = field(default_factory=list)
    ignored_rows: list[str] = field(default_factory=list)

    def describe(self) -> str:
        """A summary in a few lines, as `pytest-connections check` prints it."""
        found = len(self.puzzles) + len(self.skipped) + len(self.duplicates)
        lines = [
            f"{found} puzzle{'' if found == 1 else 's'}: {len(self.puzzles)} to play, "
            f"{len(self.skipped)} skipped, {len(self.duplicates)} doubled"
        ]
        if self.puzzles:
            colored = sum(all(group.color for group in puzzle.groups) for puzzle in self.puzzles)
            lines += [f"Dates: {self._date_range()}", f"Colours: known for {colored} of {len(self.puzzles)}"]
        uses = Counter(puzzle.id for puzzle in self.puzzles)
        if shared := [id for id, count in uses.items() if count > 1]:
            lines.append(f"Ids that different puzzles share: {listed(shared, _LISTED)}")
        if self.ignored_rows:
            lines.append(f"Ignored rows without words: {listed(self.ignored_rows, _LISTED)}")
        for heading, entries in (("Skipped:", self.skipped), ("Doubled, and played once:", self.duplicates)):
            if entries:
                lines += [heading, *(f"  {entry.id}: {entry.reason}" for entry in entries[:_MOST_LINES])]
                if len(entries) > _MOST_LINES:
                    lines.append(f"  and {len(entries) - _MOST_LINES} more")
        return "\n".join(lines)

    def _date_range(self) -> str:
        dates = [puzzle.date for puzzle in self.puzzles if puzzle.date]
        if not dates:
            return "none"
        span = f"{min(dates)} to {max(dates)}" if min(dates) < max(dates) else str(dates[0])
        undated = len(self.puzzles) - len(dates)
        return f"{span} ({undated} without a date)" if undated else span
