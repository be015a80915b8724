"""A support-ticket classifier, with a gate per category: a good average can hide a category that fails.

The tickets are model-written and model-labelled.
"""

from typing import Literal

import dspy
import pytest

from pytest_connections import Task


class Triage(dspy.Signature):
    """Send a support ticket to the team that should answer it."""

    ticket: str = dspy.InputField()
    category: Literal["billing", "technical", "other"] = dspy.OutputField()


triage = Task(
    "tickets",
    dspy.Predict(Triage),
    "tickets.csv",
    label="category",
    slices=["category"],
    gates=["success>=80%", "success[category=*]>=70%"],
)


@pytest.mark.eval(triage)
def test_ticket(case):
    """The gates decide, so there is nothing to assert."""
