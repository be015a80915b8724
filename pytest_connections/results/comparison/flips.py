"""Finds the examples that flipped in a comparison, and the first point at which their two cases differ.

An example has flipped if its headline score fell (it was "lost") or rose (it was "gained").
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import zip_longest

from pytest_connections.results.run import Against, Case, Comparison, Program, Run
from pytest_connections.results.run.calls import Call
from pytest_connections.results.run.view import Row


@dataclass(frozen=True)
class Flip:
    """The earlier and the later case of an example that flipped. `before` is None if the run file lacks it."""

    before: Case | None
    after: Case

    def change(self, score: str) -> float:
        """How far a score moved, or 0 if the earlier side is not at hand."""
        if self.before is None or score not in self.before.scores:
            return 0.0
        return self.after.scores[score] - self.before.scores[score]

    @property
    def first_different_call(self) -> int | None:
        """The index of the first call with another last message or reply, so instructions and demos do not count."""
        if not (self.before and self.before.calls and self.after.calls):
            return None
        return _first_difference(*([_exchange(call) for call in case.calls] for case in (self.before, self.after)))

    @property
    def first_different_turn(self) -> int | None:
        """In a game, the index of the first turn with another move, whatever the reasoning."""
        if not (self.before and self.before.view and self.after.view):
            return None
        return _first_difference(*([_move(row) for row in view.turns] for view in (self.before.view, self.after.view)))

    @property
    def where_they_differ(self) -> str:
        """A sentence that says where the two cases first differ, or why that cannot be told."""
        indexes = {"turn": self.first_different_turn, "call": self.first_different_call}
        places = [f"{name} {index + 1}" for name, index in indexes.items() if index is not None]
        if places:
            return f"They part at {' and at '.join(places)}."
        if self.before and self.before.calls and self.after.calls:
            return "Every reply is the same, so the cause lies in the code or the labels."
        if not self.before:
            return "The earlier answer is not in this run file."
        return "" if self.before.calls else "The earlier run's calls are not at hand."


def _exchange(call: Call) -> object:
    return call.request[-1:], call.reply, call.error


def _move(row: Row) -> object:
    # Right tiles in another order are the same move.
    return sorted(row.tiles) if row.mark == "right" else row.tiles, row.mark


def _first_difference(before: list[object], after: list[object]) -> int | None:
    return next((at for at, (old, new) in enumerate(zip_longest(before, after)) if old != new), None)


def flips(run: Run, comparison: Comparison) -> list[Flip]:
    """A flip for each example that was lost or gained, losses first. Of several repeats, it takes one that moved."""
    earlier = comparison.earlier_cases
    if comparison.against is Against.BASELINE_PROGRAM:
        # The earlier side is then no saved run, but this run's own program before it was compiled.
        uncompiled = comparison.arm._replace(program=Program.BASELINE)
        earlier = [case for case in run.cases if case.arm == uncompiled]
    before = {(case.key, case.repeat): case for case in earlier}
    # The comparison lists examples by id. Two examples may have the same id, and then only their keys differ.
    after: dict[str, list[Case]] = defaultdict(list)
    for case in run.cases:
        if case.arm == comparison.arm:
            after[case.id].append(case)

    score = comparison.changes[0].score  # the headline score
    found: list[Flip] = []
    for direction, ids in ((-1, comparison.lost), (1, comparison.gained)):
        for id in dict.fromkeys(ids):
            pairs = [Flip(before.get((case.key, case.repeat)), case) for case in after[id] if score in case.scores]
            moved = [pair for pair in pairs if direction * pair.change(score) > 0]
            # The last entry for a key wins, so going backwards keeps the first repeat.
            first_of_each_example = {pair.after.key: pair for pair in reversed(moved)}
            # Without the earlier side, the repeat that went furthest this way is the likeliest to have moved.
            furthest = sorted(pairs, key=lambda pair: -direction * pair.after.scores[score])[:1]
            found += first_of_each_example.values() or furthest
    return found


def prompts_of(run: Run, comparison: Comparison) -> tuple[str, str] | None:
    """The prompts before and after, if the run has both and they differ."""
    prompts = {arm.id: arm.prompt for arm in run.arms}
    before, after = comparison.earlier_prompt, prompts.get(comparison.arm, "")
    if comparison.against is Against.BASELINE_PROGRAM:
        before = prompts.get(comparison.arm._replace(program=Program.BASELINE), "")
    return (before, after) if before and after and before != after else None
