"""The list of cases, as JSON for the page's scripts. It has a row for each example and a column for each arm."""

from collections.abc import Iterator
from typing import Any

from pytest_connections.report.html.case_data import CaseData, script_json
from pytest_connections.report.tables.sections import arm_label
from pytest_connections.results.comparison.flips import Flip, flips
from pytest_connections.results.gist import expected_of, question_of
from pytest_connections.results.run import Against, Arm, Case, Comparison, Run
from pytest_connections.results.stats.classes import confusion


def earlier_side(comparison: Comparison) -> str:
    """Names what a comparison is against, as in "the baseline run main.json"."""
    if comparison.against is Against.BASELINE_PROGRAM:
        return "the program before optimizing"
    return f"the {comparison.against} {comparison.earlier_name}".strip()


def as_json(run: Run, task_groups: list[list[str]]) -> Iterator[str]:
    """Yields the JSON in pieces, since the whole can be 25 MB.

    It is an object of lists, whose items refer to each other by index:

    - `arms`: the columns;
    - `groups`: the tasks that share their examples. Each group is a list of its own on the page;
    - `plays`: the run's cases, and then the earlier cases that they are compared with. `case` is a reserved word in
      JavaScript;
    - `texts` and `pictures`: the long values, each stored once.
    """
    arm_indexes = {arm.id: index for index, arm in enumerate(run.arms)}
    played = [case for case in run.cases if case.arm in arm_indexes]
    flipped = [(comparison, flip) for comparison in run.comparisons for flip in flips(run, comparison)]
    # Cases are told apart by identity, since an earlier run's case can equal one of this run's.
    cases = list({id(case): case for case in played + [flip.before for _, flip in flipped if flip.before]}.values())
    case_indexes = {id(case): index for index, case in enumerate(cases)}

    data = CaseData(cases, graded_tasks={arm.task for arm in run.arms if arm.is_graded})
    for case in played:
        data.plays[case_indexes[id(case)]]["arm"] = arm_indexes[case.arm]
    for comparison, flip in flipped:
        play = data.plays[case_indexes[id(flip.after)]]
        play.setdefault("flips", []).append(_flip(flip, comparison, case_indexes))
    groups = [
        {
            "name": ", ".join(tasks),
            "arms": [arm_indexes[arm.id] for arm in run.arms if arm.task in tasks],
            "examples": _examples([case for case in played if case.task in tasks], case_indexes),
        }
        for tasks in task_groups
    ]
    lists: dict[str, list[Any]] = {
        "arms": [_arm(arm, run) for arm in run.arms],
        "groups": groups,
        "plays": data.plays,
        "texts": data.store.texts,
        "pictures": list(data.store.pictures),
    }
    yield '{"leftOut":' + script_json(data.left_out).decode()
    for name, items in lists.items():
        yield f',"{name}":['
        yield from (("," if index else "") + script_json(item).decode() for index, item in enumerate(items))
        yield "]"
    yield "}"


def _arm(arm: Arm, run: Run) -> dict[str, Any]:
    worse, better = arm.flip_words
    outcomes = {"success": arm.words.success, "failure": arm.words.failure, "error": "error"}
    return {
        "task": arm.task,
        "label": arm_label(arm, run),
        "words": outcomes | {"worse": worse, "better": better},
        "colors": list(arm.colors.items()),
        "hasRules": bool(arm.rules),
        "isGraded": arm.is_graded,
    }


def _flip(flip: Flip, comparison: Comparison, case_indexes: dict[int, int]) -> dict[str, Any]:
    change = flip.change(comparison.changes[0].score)
    is_worse = change < 0 if change else flip.after.id in comparison.lost
    return {
        "direction": "worse" if is_worse else "better",
        "before": case_indexes.get(id(flip.before)),
        "against": earlier_side(comparison),
        "parting": flip.where_they_differ,
        "turn": flip.first_different_turn,
        "call": flip.first_different_call,
    }


def _examples(cases: list[Case], case_indexes: dict[int, int]) -> list[dict[str, Any]]:
    by_example: dict[str, list[Case]] = {}
    for case in cases:
        by_example.setdefault(case.key, []).append(case)
    has_matrix = bool(confusion(cases))  # free text has none, nor do examples with several labels
    examples = []
    for its_cases in by_example.values():
        # A case that ended in an error may lack the example's fields, and only a prediction tells which are labels.
        case = max(its_cases, key=lambda case: (bool(case.detail.get("prediction")), bool(case.detail or case.view)))
        examples.append(
            {
                "id": case.id,
                "question": question_of(case),
                "expected": expected_of(case),
                "class": case.expected if has_matrix else None,
                "slices": [f"{name}={value}" for name, values in case.slices.items() for value in values],
                "plays": [case_indexes[id(each)] for each in sorted(its_cases, key=lambda each: each.repeat)],
            }
        )
    return examples
