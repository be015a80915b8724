"""What an arm's cases show besides their scores: which are missing, which failed, and what a case costs."""

import math
from collections import Counter
from collections.abc import Sequence

from pytest_connections.results.run import Arm, Case, known_sum
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.wording import counted

GRADED_SHARE = 0.1  # a graded arm has no wrong cases, so this share, with the lowest scores, is listed instead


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


def failures(cases: Sequence[Case]) -> list[Case]:
    """One arm's cases that were wrong, and then those that had an error. `show` lists them, and `--lf` reruns them.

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


def cost_per_case(cases: Sequence[Case]) -> float | None:
    """The mean cost of the program's own calls in a case, in dollars as they were bought. None if any is unknown."""
    scored = [case for case in cases if case.error is None]
    total = known_sum(case.cost for case in scored)
    return None if total is None or not scored else float(total) / len(scored)


def tokens_per_case(cases: Sequence[Case]) -> float | None:
    """The mean tokens that the program's own calls read and write in a case. None if they were not all counted."""
    scored = [case for case in cases if case.error is None]
    calls = [call for case in scored for call in case.calls if call.asker is Asker.PROGRAM and call.request]
    total = known_sum(count for call in calls for count in (call.prompt_tokens, call.completion_tokens))
    return None if total is None or not calls else float(total) / len(scored)
