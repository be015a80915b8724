"""Several run files as one run: the shards of a CI job, or runs to be seen side by side."""

import copy
from collections.abc import Iterable, Sequence

from pytest_connections.results.run import Against, Arm, ArmId, Run, Usage

_RECORDS = ("arms", "cases", "compiles", "snapshots", "comparisons")


def merge(named_runs: Sequence[tuple[str, Run]]) -> Run:
    """The runs together, not yet judged. Every collected case is expected, so a missing shard shows.

    Arms made in the same way are shards of one arm. An arm that differs from an earlier one of the
    same name gets its file's name, so that unlike things are never pooled.
    """
    arms: dict[ArmId, Arm] = {}
    runs = []
    for name, run in named_runs:
        runs.append(_told_apart(_copied(run), name, arms))
        for arm in runs[-1].arms:
            if (first := arms.setdefault(arm.id, arm)) is not arm:
                first.skipped += arm.skipped
                first.gates = _distinct([*first.gates, *arm.gates])
                first.stopped_early |= arm.stopped_early
    # A comparison over one shard says little about the whole.
    whole = [arm.id for run in runs for arm in run.arms if arm.selected == arm.collected]
    comparisons = [each for run in runs for each in run.comparisons]
    dropped = any(each.arm not in whole and each.against is Against.BASELINE_RUN for each in comparisons)
    for arm in arms.values():
        arm.selected = arm.collected
    return Run(
        started=min(run.started for run in runs),
        seconds=max(run.seconds for run in runs),
        usage=Usage.total(run.usage for run in runs),
        versions=runs[0].versions,
        stopped=next((run.stopped for run in runs if run.stopped), None),
        resume=next((run.resume for run in runs if run.resume), None),
        failures=_distinct(failure for run in runs for failure in run.failures),
        notes=_distinct(note for run in runs for note in run.notes)
        + ["The shards' own comparisons are left out. Pass --baseline to compare the whole."] * dropped,
        arms=list(arms.values()),
        compiles=[each for run in runs for each in run.compiles],
        snapshots=[each for run in runs for each in run.snapshots],
        comparisons=[each for each in comparisons if each.arm in whole],
        cases=[case for run in runs for case in run.cases],
    )


def _copied(run: Run) -> Run:
    """Deep enough to rename and count in, without copying every turn of every game."""
    return run.model_copy(update={name: list(map(copy.copy, getattr(run, name))) for name in _RECORDS})


def _told_apart(run: Run, name: str, earlier: dict[ArmId, Arm]) -> Run:
    records = [record for kind in _RECORDS for record in getattr(run, kind)]
    other_rules = {
        arm.task: arm.rules
        for arm in run.arms
        if any(old.task == arm.task and old.rules != arm.rules for old in earlier.values())
    }
    for record in records:
        if record.task in other_rules:
            record.task = f"{record.task}-{other_rules[record.task]}"
    unlike = {(arm.task, arm.model) for arm in run.arms for old in earlier.values() if _clashes(arm, old)}
    for record in records:
        if (record.task, record.model) in unlike:
            record.model = f"{record.model} ({name})"
    return run


def _clashes(arm: Arm, old: Arm) -> bool:
    """Whether two arms of one model are neither shards of each other nor a fair before and after."""
    if (arm.task, arm.model) != (old.task, old.model):
        return False
    ignored = {"endpoint": None}  # shards may each have a server of their own
    if (arm.rules_id, arm.settings | ignored) != (old.rules_id, old.settings | ignored):
        return True
    return arm.program is old.program and (arm.program_id, arm.sample_id) != (old.program_id, old.sample_id)


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
