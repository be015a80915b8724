"""Replies to customers. No reply is the one right answer, so a model judges them, and people check the judge.

    pytest examples/support --model openai/gpt-6-luna    # the judge's rate, marked as unchecked
    pytest-connections review --sample 30                # your own verdicts, saved in reviews.csv
    pytest-connections report --gate 'corrected>=80%'    # the rate that you would give, and a gate on it

With --eval-baseline, the judge also compares each changed reply with the baseline's. check_judge.py measures and
improves the judge itself. The messages and policies are model-written.
"""

import dspy
import pytest

from pytest_connections import Judge, Task

JUDGE_MODEL = "openai/gpt-6-luna"  # fixed, so that a change of --model does not change the marking


class Reply(dspy.Signature):
    """Reply to the customer in two or three sentences."""

    message: str = dspy.InputField()
    policy: str = dspy.InputField()
    reply: str = dspy.OutputField()


support = Task(
    "support",
    dspy.Predict(Reply),
    "messages.csv",
    Judge(polite="The reply is polite.", faithful="The reply cites the policy, and promises nothing beyond it."),
    judge=JUDGE_MODEL,
    reviews="reviews.csv",
    prefer="The reply that the customer would rather get, as long as it keeps to the policy.",
    gates=["polite>=90%"],
)


@pytest.mark.eval(support)
def test_reply(case):
    """A case succeeds when the judge finds its reply both polite and faithful."""
