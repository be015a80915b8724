"""Turns run files and baselines of earlier formats into today's form. No other module knows of those formats."""

import re
from collections.abc import Sequence
from typing import Any

from pytest_connections.results.run import FORMAT, Arm, Case, CheckKind, Run, Unrecorded

Json = dict[str, Any]

READABLE_FORMATS = range(1, FORMAT + 1)

# Up to format 2, an engine that ran in the process, such as the embedding player, was recorded with its module's path.
_ENGINE_CLASS = re.compile(r"(?:[\w<>]+\.)+(?P<name>[A-Z_]\w*)")
# Up to format 2, a check had only a name. Any but these was the text of a gate.
_KIND_OF_CHECK = {"no drop from the baseline": CheckKind.BASELINE, "snapshot": CheckKind.SNAPSHOT}


def format_of(data: Json) -> object:
    """The format that a file says it has. The first format did not always say."""
    return data.get("format", 1)


def migrate(data: Json) -> None:
    """Bring the parsed JSON of a file in one of `READABLE_FORMATS` up to date, in place."""
    found = data.pop("format", 1)
    for upgrade in [_from_format_1, _from_format_2][found - 1 :]:
        upgrade(data)


def with_todays_keys(earlier: Run, arms: Sequence[Arm]) -> Run:
    """An earlier run, with its examples and labels under the fingerprints that today's `arms` know them by.

    Up to format 2 an object, such as a data frame, was known by its `repr`. Only a run that has the examples can tell
    what they are called now, so this step cannot be made on reading alone.
    """
    renamed = {arm.task: arm.former_keys for arm in arms if arm.former_keys}
    if not renamed:
        return earlier

    def todays(case: Case) -> Case:
        names = renamed.get(case.task, {})
        update = {"key": names.get(case.key, case.key), "labels_id": names.get(case.labels_id, case.labels_id)}
        return case.model_copy(update=update)

    return earlier.model_copy(update={"cases": list(map(todays, earlier.cases))})


def _from_format_1(data: Json) -> None:
    for arm in data["arms"]:
        if arm.get("rules"):  # only a game has rules
            arm.setdefault("words", ("won", "lost", "solved"))


def _from_format_2(data: Json) -> None:
    """Format 2 had fingerprints of the program's and the metric's code, and no stored answers."""
    first_task_with_metric: dict[str, str] = {}
    for arm in data["arms"]:
        arm.pop("program_code", None)
        if metric_code := arm.pop("metric_code", ""):
            arm["metric_of"] = first_task_with_metric.setdefault(metric_code, arm["task"])
        else:  # the arm was played by format 1, even if a later file has kept it
            arm["unrecorded"] = [Unrecorded.LABELS, Unrecorded.JUDGE, Unrecorded.SHARD]
        settings = arm.get("settings", {})
        if engine := _ENGINE_CLASS.fullmatch(settings.get("endpoint", "")):
            settings["endpoint"] = engine["name"]
    for check in [*data.get("checks", ()), *data.get("snapshots", ())]:
        check["kind"] = _KIND_OF_CHECK.get(check["name"], CheckKind.GATE)
