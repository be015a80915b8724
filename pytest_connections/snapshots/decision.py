"""Decides what becomes of a compile's snapshot. It reads and writes no file."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pytest_connections.results.comparison.baseline_gate import describe_drops, describe_lacking
from pytest_connections.results.run import Check, Comparison, EvalVerdict


class Stored(Enum):
    """The state of the model's file in `__snapshots__`, compared with the program that was just compiled."""

    MISSING = auto()
    SAME = auto()
    DIFFERENT = auto()
    STALE = auto()
    DAMAGED = auto()


class Action(Enum):
    """What to do with the snapshot file."""

    NONE = auto()
    WRITE = auto()
    REMOVE = auto()


@dataclass(frozen=True)
class Decision:
    """The verdict of the snapshot's check, the sentence that explains it, and what to do with the file."""

    verdict: EvalVerdict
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
    """Decide whether a compiled program is written as the snapshot, and whether its check passes.

    Args:
        name: The snapshot file's name, for messages.
        stored: The state of that file.
        comparisons: The compiled program against the source, and against the accepted program if there is one.
        required: The check of the task's required examples on the compiled program, if it has any.
        is_whole: Whether every held-out case was played.
        is_the_source: Whether the optimizer returned the source's own prompts.
        update: Whether --snapshot-update was given.
    """
    if not is_whole:
        return Decision(EvalVerdict.INCOMPLETE, "not written: not every held-out case was played")
    if is_the_source:
        return _with_nothing_better(name, stored, update)
    if required and required.verdict is not EvalVerdict.PASSED:
        return Decision(required.verdict, f"not written: {required.headline}")
    for comparison in comparisons:
        if comparison.regressions:
            drops = describe_drops(comparison)
            return Decision(EvalVerdict.FAILED, f"not written: worse than the {comparison.against}: {drops}")
        if comparison.lacking:
            return Decision(EvalVerdict.FAILED, f"not written: {describe_lacking(comparison)}")
    if stored is Stored.SAME:
        return Decision(EvalVerdict.PASSED, f"the same as {name}", Action.WRITE if update else Action.NONE)
    if update or stored is Stored.MISSING:
        return Decision(EvalVerdict.PASSED, f"wrote {name}", Action.WRITE)
    problem = f"differs from {name}" if stored is Stored.DIFFERENT else f"{name} is {stored.name.lower()}"
    return Decision(EvalVerdict.FAILED, f"{problem}. Accept this compile by adding --snapshot-update")


def _with_nothing_better(name: str, stored: Stored, update: bool) -> Decision:
    """Decide for a compile that returned the source.

    That is never written: it would gain nothing, and later runs would leave out the examples that the compile saw.
    """
    summary = "nothing better than the source was found"
    if stored is Stored.MISSING:
        return Decision(EvalVerdict.PASSED, f"{summary}, so no snapshot is written")
    if stored is Stored.DIFFERENT:
        return Decision(EvalVerdict.PASSED, f"{summary}, so {name} stays")
    state = "the source itself" if stored is Stored.SAME else stored.name.lower()
    if update:
        return Decision(EvalVerdict.PASSED, f"{summary}. Removed {name}, which was {state}", Action.REMOVE)
    verdict = EvalVerdict.PASSED if stored is Stored.SAME else EvalVerdict.FAILED
    return Decision(verdict, f"{summary}, and {name} is {state}. Remove it by adding --snapshot-update")
