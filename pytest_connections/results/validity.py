"""Reasons, which show only once its cases are played, why an arm's scores are not what they claim to be."""

from pytest_connections.results.run import Arm, Case
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.wording import listed


def never_called(arm: Arm, cases: list[Case], *, is_named: bool) -> str | None:
    """A message if the arm's model made none of its answers.

    A program that calls no model at all is fine, unless the user named a model to measure (`is_named`).
    """
    calls = [call for case in cases if case.error is None for call in case.calls if call.asker is Asker.PROGRAM]
    if any(call.under_test for call in calls) or all(case.error is not None for case in cases):
        return None
    never = f"The program of {arm.task} never called {arm.model}"
    if others := sorted({call.model for call in calls if call.request}):
        return f"{never}: {listed(others)} answered. Remove its dspy.context(lm=…) or set_lm, or name that model."
    return f"{never}, or any model through DSPy, so its scores are not that model's." if is_named else None


def never_given(arm: Arm, cases: list[Case]) -> str | None:
    """A message if the metric never gave a rate that the task declares, so that cases succeeded without it.

    A rate may apply to only some examples, so this is judged only when all of them were played.
    """
    scored = [case for case in cases if case.error is None]
    if set(arm.data_keys) - {case.key for case in scored}:
        return None
    # A miss, or a plain False, has a 0 under every declared name, whatever names the metric uses.
    given = {name for case in scored if any(case.scores.values()) for name in (*case.scores, *case.ratios)}
    lacking = [name for name in arm.scores if name not in given]
    if not given or not lacking:
        return None
    others = sorted(given - {"score", "success", *arm.scores})
    hint = f" It gave {listed(others)}." if others else ""
    return f"The task {arm.task} has {listed(lacking)} in its scores, which its metric never gave.{hint}"
