"""The layout of a baseline file, which is made to be committed, reviewed and merged.

The file is JSON. Each arm has a line for each of its settings, and then a line for each case.
Nothing in it counts or numbers the examples, so adding one adds one line and changes no other.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.gist import answer_of
from pytest_connections.results.run import FORMAT, Arm, Case, EvalVerdict, Run
from pytest_connections.results.run.answers import answer_id, without_type_tags

Json = dict[str, Any]

LONGEST_PROMPT = 2000  # a longer one is in the snapshot, where it is easier to review

# These depend on which examples were played, or on the run's other tasks and options.
_ARM_FIELDS_LEFT_OUT = {
    *("data_keys", "sample_id", "collected", "selected", "skipped", "left_out", "gates", "could_stop_early"),
    *("reviews", "metric_of", "headline", "own_scale", "ratios", "undeclared"),
    *("former_keys", "required", "is_rerun"),
}


def is_baseline_file(data: Json) -> bool:
    """Whether parsed JSON has this layout, and not that of a whole run."""
    return "baseline" in data


def dump_baseline(run: Run) -> str:
    """The text of a baseline file that holds the run's arms."""
    cases = run.cases_by_arm()
    arms = [arm.model_copy(update={"source": run.source_of(arm)}) for arm in sorted(run.arms, key=lambda arm: arm.id)]
    blocks = ["\n".join(_arm_lines(arm, cases[arm.id])) for arm in arms]
    return f'{{"format": {FORMAT}, "baseline": [\n' + ",\n".join(blocks) + "\n]}\n"


def in_file_order(cases: Sequence[Case], earlier: Sequence[Case]) -> list[Case]:
    """An arm's `cases` in the order to write them, given the `earlier` cases that the file has now.

    Existing lines never move. New ones go in together, sorted by key, at a position taken from a hash of their keys.
    Git cannot merge two branches that insert lines at the same position, and the hash makes that unlikely.
    """
    places = {(case.key, case.repeat): place for place, case in enumerate(earlier)}
    kept = sorted((case for case in cases if (case.key, case.repeat) in places), key=lambda c: places[c.key, c.repeat])
    added = sorted((case for case in cases if (case.key, case.repeat) not in places), key=lambda c: (c.key, c.repeat))
    at = int(fingerprint([case.key for case in added]), 16) % (len(kept) + 1)
    return [*kept[:at], *added, *kept[at:]]


def settings_of(arm: Arm) -> Json:
    """What the file records of an arm, apart from its source and its cases."""
    settings = arm.model_dump(mode="json", exclude=_ARM_FIELDS_LEFT_OUT | {"source"}, exclude_defaults=True)
    if len(arm.prompt) > LONGEST_PROMPT:
        del settings["prompt"]
    return settings


def _arm_lines(arm: Arm, cases: Sequence[Case]) -> Iterator[str]:
    yield "{"
    for name, value in (settings_of(arm) | arm.model_dump(mode="json", include={"source"})).items():
        yield f' "{name}": {json.dumps(value, ensure_ascii=False)},'
    yield ' "cases": ['
    for case in cases:
        yield json.dumps(_case_line(case), ensure_ascii=False, separators=(",", ":")) + ","
    # JSON allows no comma after the last item. With this one last, every case's line ends alike, wherever it stands.
    yield " null]"
    yield "}"


def _case_line(case: Case) -> Json:
    """What the file records of a case. The example's id is left out, since it may be a position in the data."""
    scores = {name: _without_point_zero(value) for name, value in case.scores.items()}
    if case.success is not None:  # `success` and `score` need not be written where they only repeat it
        scores = {name: v for name, v in scores.items() if name not in ("success", "score") or v != case.success}
    shows_answer = case.predicted or isinstance(_shown_fields(case.answer), dict)
    line = {
        "key": case.key,
        "repeat": case.repeat or None,
        "success": case.success,
        "scores": scores or None,
        "ratios": {name: list(map(_without_point_zero, parts)) for name, parts in case.ratios.items()} or None,
        "expected": case.expected,
        "predicted": case.predicted,
        "summary": None if shows_answer else answer_of(case) or None,
        "answer": case.answer,
        "labels_id": case.labels_id or None,
    }
    return {name: value for name, value in line.items() if value is not None}


def _without_point_zero(number: float) -> float:
    """A whole number without its ".0"."""
    return int(number) if float(number).is_integer() else number


def expand_baseline(data: Json) -> Json:
    """Turn the parsed JSON of a baseline file into that of a run file."""
    arms, cases = [], []
    for block in data["baseline"]:
        arm_id = {name: block[name] for name in ("task", "model", "program")}
        # Where two branches added the same example, a merge may have kept both lines.
        lines = {(line["key"], line.get("repeat", 0)): line for line in block.pop("cases") if line is not None}
        arms.append(block | {"collected": len(lines), "selected": len(lines)})
        cases += [arm_id | _expand_case(line) for line in lines.values()]
    newest = max((arm["source"] for arm in arms), key=lambda source: source["started"])
    return {**newest, "verdict": EvalVerdict.PASSED, "arms": arms, "cases": cases}


def _expand_case(line: Json) -> Json:
    shown = line.pop("summary", None) or _shown_fields(line.get("answer"))
    return {
        "id": line["key"],
        "repeat": 0,
        "success": None,
        "error": None,
        "answer_id": answer_id(line.get("answer")),
        "detail": {"prediction": shown} if shown else {},
    } | line


def _shown_fields(answer: Json | None) -> Any:
    return without_type_tags((answer or {}).get("prediction"))
