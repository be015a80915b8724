"""The cases as JSON. The page's script draws only those on show, so a large run opens quickly."""

from collections import defaultdict
from typing import Any

from pydantic_core import to_json

from pytest_connections.report.tables import arm_label
from pytest_connections.results.run import Arm, ArmId, Case, Run
from pytest_connections.results.wording import dollars, duration


def as_json(run: Run) -> str:
    """Safe inside a script element: with no `<`, nothing in it can open a comment or close the element."""
    numbers = {arm.id: number for number, arm in enumerate(run.arms)}
    flips = _flips(run)
    data = {
        "arms": [_label(arm, run) for arm in run.arms],
        "cases": [
            _case(case) | {"arm": numbers[case.arm], "newly": flips.get((case.arm, case.id, case.success), [])}
            for case in run.cases
            if case.arm in numbers
        ],
    }
    return to_json(data, inf_nan_mode="strings").decode().replace("<", "\\u003c")  # a browser's JSON has no NaN


def _label(arm: Arm, run: Run) -> str:
    one_task = all(other.task == arm.task for other in run.arms)
    return arm_label(arm, run) if one_task else f"{arm.task}: {arm_label(arm, run)}"


def _flips(run: Run) -> dict[tuple[ArmId, str, bool | None], list[str]]:
    """What each newly lost or won example was compared with. Only the repeats that went that way count."""
    flips: dict[tuple[ArmId, str, bool | None], list[str]] = defaultdict(list)
    for comparison in run.comparisons:
        for success, ids in [(False, comparison.lost), (True, comparison.gained)]:
            for example in dict.fromkeys(ids):
                flips[comparison.arm, example, success].append(comparison.against)
    return flips


def _case(case: Case) -> dict[str, Any]:
    return {
        "id": case.id,
        "repeat": case.repeat,
        "outcome": "errored" if case.error is not None else case.outcome,
        "error": case.error,
        "scores": case.scores,
        "slices": [f"{name}={value}" for name, values in case.slices.items() for value in values],
        "misses": case.misses,
        "spent": {"cost": dollars(case.cost), "model time": duration(case.seconds)},
        "detail": case.detail,
    }
