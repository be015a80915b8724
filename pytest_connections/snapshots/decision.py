"""What becomes of a compile's snapshot. This reads and writes nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pytest_connections.results.comparison.gate import describe_drops, describe_lacking
from pytest_connections.results.run import Check, Comparison, Verdict


class Stored(Enum):
    """How the file in `__snapshots__` stands to the compile."""

    MISSING = auto()
    SAME = auto()
    DIFFERENT = auto()
    STALE = auto()
    DAMAGED = auto()


class Action(Enum):
    NONE = auto()
    WRITE = auto()
    REMOVE = auto()


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    summary: str
    action: Action = Action.NONE


def decide(
    name: str,
    stored: Stored,
    comparisons: Sequence[Comparison],
    *,
    required: Check | None = None,
    is_whole: bool,
    is_the_source: bool,
    update: bool,
) -> Decision:
    """`comparisons` hold the compile against the source and the accepted program. `name` is the file's.

    `required` is the check of the task's required examples on the compiled program, if it has any.
    """
    if not is_whole:
        return Decision(Verdict.INCOMPLETE, "not written: not every held-out case was played")
    if is_the_source:
        return _with_nothing_better(name, stored, update)
    if required and required.verdict is not Verdict.PASSED:
        return Decision(required.verdict, f"not written: {required.headline}")
    for comparison in comparisons:
        if comparison.regressions:
            drops = describe_drops(comparison)
            return Decision(Verdict.FAILED, f"not written: worse than the {comparison.against}: {drops}")
        if comparison.lacking:
            return Decision(Verdict.FAILED, f"not written: {describe_lacking(comparison)}")
    if stored is Stored.SAME:
        return Decision(Verdict.PASSED, f"the same as {name}", Action.WRITE if update else Action.NONE)
    if update or stored is Stored.MISSING:
        return Decision(Verdict.PASSED, f"wrote {name}", Action.WRITE)
    problem = f"differs from {name}" if stored is Stored.DIFFERENT else f"{name} is {stored.name.lower()}"
    return Decision(Verdict.FAILED, f"{problem}. Accept this compile by adding --snapshot-update")


def _with_nothing_better(name: str, stored: Stored, update: bool) -> Decision:
    """A snapshot of the source would gain nothing, and would cost every later run the examples that it had seen."""
    summary = "nothing better than the source was found"
    if stored is Stored.MISSING:
        return Decision(Verdict.PASSED, f"{summary}, so no snapshot is written")
    if stored is Stored.DIFFERENT:
        return Decision(Verdict.PASSED, f"{summary}, so {name} stays")
    state = "the source itself" if stored is Stored.SAME else stored.name.lower()
    if update:
        return Decision(Verdict.PASSED, f"{summary}. Removed {name}, which was {state}", Action.REMOVE)
    verdict = Verdict.PASSED if stored is Stored.SAME else Verdict.FAILED
    return Decision(verdict, f"{summary}, and {name} is {state}. Remove it by adding --snapshot-update")
