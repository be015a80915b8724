"""The schema of the run file: the one result, of which every gate and report is a function.

A `Run` has arms (arm.py), their cases (case.py), and the checks and comparisons that judge them (checks.py).
A case holds its model `calls`, its stored answer (`answers`), an agent's `transcript` and a `view` to draw it by.
An estimate holds a `forecast`. Import those five from their own modules.
"""

from pytest_connections.results.run.arm import Arm, Source, Unrecorded, Words, by_arm, judged_arms
from pytest_connections.results.run.case import (
    AnyCase,
    ArmId,
    Case,
    Labels,
    PlannedCase,
    Program,
    Usage,
    headline_of,
    is_rate,
    known_sum,
)
from pytest_connections.results.run.checks import Against, Change, Check, CheckKind, Comparison, EvalVerdict
from pytest_connections.results.run.run import FORMAT, Compile, Run, RunnerUp

__all__ = [
    "FORMAT",
    "Against",
    "AnyCase",
    "Arm",
    "ArmId",
    "Case",
    "Change",
    "Check",
    "CheckKind",
    "Comparison",
    "Compile",
    "EvalVerdict",
    "Labels",
    "PlannedCase",
    "Program",
    "Run",
    "RunnerUp",
    "Source",
    "Unrecorded",
    "Usage",
    "Words",
    "by_arm",
    "headline_of",
    "is_rate",
    "judged_arms",
    "known_sum",
]
