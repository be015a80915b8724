"""Finds the cases that an arm is missing, has twice, or could not score."""

from collections import Counter

from pytest_connections.results.run import Arm, Case
from pytest_connections.results.wording import counted


def is_partial(arm: Arm, cases: list[Case]) -> bool:
    """Whether some of the arm's selected cases have no score, be it through a fault or because it stopped early."""
    return arm.stopped_early or bool(gaps_in(arm, cases))


def gaps_in(arm: Arm, cases: list[Case]) -> list[str]:
    """A sentence for each kind of gap in an arm's cases. An arm with any gap cannot be judged."""
    plays = Counter(case.play for case in cases)
    counts = {
        "given twice": len(cases) - len(plays),
        "errored": sum(case.error is not None for case in cases),
        "missing": 0 if arm.stopped_early else arm.selected - arm.skipped - len(plays),
    }
    where = f"{arm.task} on {arm.model} ({arm.program})"
    return [f"{counted(count, 'case')} {what} in {where}" for what, count in counts.items() if count > 0]
