"""What a program takes in use, for a mean case. A judge's calls and a test's own are no part of that."""

from collections.abc import Sequence

from pytest_connections.results.calls import Asker
from pytest_connections.results.run import Case, known_sum


def cost_per_case(cases: Sequence[Case]) -> float | None:
    """In dollars, at the prices for which the replies were bought. None if one of those is unknown."""
    scored = [case for case in cases if case.error is None]
    total = known_sum(case.cost for case in scored)
    return None if total is None or not scored else float(total) / len(scored)


def tokens_per_case(cases: Sequence[Case]) -> float | None:
    """The tokens read and written. None if the provider did not count them, or the run holds no calls."""
    scored = [case for case in cases if case.error is None]
    calls = [call for case in scored for call in case.calls if call.asker is Asker.PROGRAM and call.request]
    total = known_sum(count for call in calls for count in (call.prompt_tokens, call.completion_tokens))
    return None if total is None or not calls else float(total) / len(scored)
