"""Decides what becomes of a compile's snapshot. It reads and writes no file."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pytest_connections.results.comparison.baseline_gate import describe_drops, describe_lacking
from pytest_connections.results.run import Against, Check, Comparison, EvalVerdict
from pytest_connections.results.wording import counted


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
    accepted_errors: str | None,
    failed_tests: int,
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
        accepted_errors: A description of the errors in the accepted program's cases, if it had any.
        failed_tests: How many tests failed on the compiled program's cases.
        is_whole: Whether every held-out case was played.
        is_the_source: Whether the optimizer returned the source's own prompts.
        update: Whether --snapshot-update was given.
    """
    if accepted_errors:
        advice = f"To do without that comparison, delete {name}"
        return Decision(EvalVerdict.INCOMPLETE, f"not written: the accepted program had {accepted_errors}. {advice}")
    if not is_whole:
        return Decision(EvalVerdict.INCOMPLETE, "not written: not every held-out case was played")
    if is_the_source:
        against_accepted = [each.changes[0] for each in comparisons if each.against is Against.ACCEPTED_PROGRAM]
        beats_accepted = any(change.interval[0] > 0 for change in against_accepted)
        return _with_nothing_better(name, stored, beats_accepted=beats_accepted, update=update)
    if failed_tests:
        return Decision(EvalVerdict.FAILED, f"not written: {counted(failed_tests, 'test')} of its cases failed")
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


def _with_nothing_better(name: str, stored: Stored, *, beats_accepted: bool, update: bool) -> Decision:
    """Decide for a compile that returned the source.

    That is never written: it would gain nothing, and later runs would leave out the examples that the compile saw.
    An accepted program stays, unless the source is significantly better, as it may be once the model has changed.
    """
    summary = "nothing better than the source was found"
    if stored is Stored.MISSING:
        return Decision(EvalVerdict.PASSED, f"{summary}, so no snapshot is written")
    if stored is Stored.DIFFERENT and not beats_accepted:
        return Decision(EvalVerdict.PASSED, f"{summary}, so {name} stays")
    beside_the_source = {Stored.SAME: "the source itself", Stored.DIFFERENT: "worse than the source"}
    state = beside_the_source.get(stored, stored.name.lower())
    if update:
        return Decision(EvalVerdict.PASSED, f"{summary}. Removed {name}, which was {state}", Action.REMOVE)
    verdict = EvalVerdict.PASSED if stored is Stored.SAME else EvalVerdict.FAILED
    return Decision(verdict, f"{summary}, and {name} is {state}. Remove it by adding --snapshot-update")
