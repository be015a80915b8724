"""The list of cases as JSON: a row per example, with a column per arm. The script draws only the rows on show."""

from collections.abc import Iterator
from typing import Any

from pytest_connections.report.html.plays import Plays, in_script
from pytest_connections.report.tables.sections import arm_label
from pytest_connections.results.comparison.flips import flips
from pytest_connections.results.gist import expected_of, question_of
from pytest_connections.results.leaderboard import comparable_tasks
from pytest_connections.results.run import Against, Arm, Case, Comparison, Run


def other_side(comparison: Comparison) -> str:
    if comparison.against is Against.BASELINE_PROGRAM:
        return "the program before optimizing"
    return f"the {comparison.against} {comparison.earlier_name}".strip()


def as_json(run: Run) -> Iterator[str]:
    """In pieces, since the whole can be 25 MB."""
    columns = {arm.id: number for number, arm in enumerate(run.arms)}
    played = [case for case in run.cases if case.arm in columns]
    flipped = [(comparison, flip) for comparison in run.comparisons for flip in flips(run, comparison)]
    cases = list({id(case): case for case in played + [flip.before for _, flip in flipped if flip.before]}.values())
    numbers = {id(case): number for number, case in enumerate(cases)}
    plays = Plays(cases)
    for case in played:
        plays.data[numbers[id(case)]]["arm"] = columns[case.arm]
    for comparison, flip in flipped:
        plays.data[numbers[id(flip.after)]].setdefault("flips", []).append(
            {
                "before": numbers.get(id(flip.before)),
                "against": other_side(comparison),
                "parting": flip.parting,
                "turn": flip.turn,
                "call": flip.call,
            }
        )
    groups = [
        {
            "name": ", ".join(tasks),
            "arms": [columns[arm.id] for arm in run.arms if arm.task in tasks],
            "examples": _examples([case for case in played if case.task in tasks], numbers),
        }
        for tasks in comparable_tasks(run)
    ]
    lists: dict[str, list[Any]] = {
        "arms": [_arm(arm, run) for arm in run.arms],
        "groups": groups,
        "plays": plays.data,
        "texts": plays.texts.texts,
        "pictures": list(plays.texts.pictures),
    }
    yield '{"shortening":' + in_script(plays.shortening).decode()
    for name, items in lists.items():
        yield f',"{name}":['
        yield from (("," if position else "") + in_script(item).decode() for position, item in enumerate(items))
        yield "]"
    yield "}"


def _arm(arm: Arm, run: Run) -> dict[str, Any]:
    return {
        "task": arm.task,
        "label": arm_label(arm, run),
        "words": {"success": arm.words.success, "failure": arm.words.failure, "error": "error"},
        "colors": list(arm.colors.items()),
        "hasRules": bool(arm.rules),
    }


def _examples(cases: list[Case], numbers: dict[int, int]) -> list[dict[str, Any]]:
    plays: dict[str, list[Case]] = {}
    for case in cases:
        plays.setdefault(case.key, []).append(case)
    examples = []
    for found in plays.values():
        case = next((case for case in found if case.detail or case.view), found[0])  # an error may have neither
        examples.append(
            {
                "id": case.id,
                "question": question_of(case),
                "expected": expected_of(case),
                "class": case.expected,
                "slices": [f"{name}={value}" for name, values in case.slices.items() for value in values],
                "plays": [numbers[id(each)] for each in sorted(found, key=lambda each: each.repeat)],
            }
        )
    return examples
