"""What the process that runs a test adds to its report, for the one that records. All of it is plain data."""

from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    """How a test's case went.

    `excused` marks a skip or a failure that is the run's doing, and that the run already knows of. A graded case has a
    `word`, such as "SCORE 0.8", and no `success`.
    """

    excused: bool = False
    success: bool | None = None
    word: str = ""
    counts: str = ""


def attach(report: pytest.TestReport, outcome: Outcome) -> None:
    report.eval_outcome = list(outcome)  # type: ignore[attr-defined]


def read(report: pytest.TestReport) -> Outcome:
    return Outcome(*getattr(report, "eval_outcome", ()))
