"""Which cases of a run are worth a second look. `show` lists them, and pytest's `--lf` plays them again."""

import math
from collections.abc import Sequence

from pytest_connections.results.run import Case

GRADED_SHARE = 0.1


def failures(cases: Sequence[Case]) -> list[Case]:
    """One arm's cases that were wrong, and then those that had an error.

    A graded case is neither right nor wrong. If the arm has any, its failures are the tenth of its cases with the
    lowest scores, lowest first, and never a case with the best score.
    """
    scored = [case for case in cases if case.error is None]
    errors = [case for case in cases if case.error is not None]
    if not any(case.is_graded for case in scored):
        return [case for case in scored if not case.success] + errors
    lowest = by_score(scored)[: math.ceil(GRADED_SHARE * len(scored))]
    best = max(case.scores["score"] for case in scored)
    return [case for case in lowest if case.scores["score"] < best] + errors


def by_score(cases: Sequence[Case]) -> list[Case]:
    """The cases that have a score, lowest first."""
    return sorted((case for case in cases if case.error is None), key=lambda case: case.scores["score"])
