"""Merges run files into one run: the shards of a CI job, or whole runs to be seen side by side."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from pytest_connections.results.run import Arm, ArmId, Check, CheckKind, EvalVerdict, Run, Unrecorded, Usage

# The lists in a `Run` whose items each name a task and a model.
_FIELDS_NAMING_ARMS = ("arms", "cases", "compiles", "snapshots", "checks", "comparisons")


def merge(named_runs: Sequence[tuple[str, Run]]) -> Run:
    """Merge runs, each given with the name of its file, into one. It has no verdict until it is passed to `judge`.

    Parts of an arm that were played in the same way, at the same commit, are pooled. The pooled arm expects every case
    that was collected, so a missing shard makes the verdict "incomplete". An arm that is in only one file, and is no
    shard, expects only the cases that were selected there, as with -k.

    Any other arm with the task and model of an earlier one is renamed, so that unlike things are never pooled: model
    "m" becomes "m (b.json)", and task "t" under other rules becomes "t-nyt".
    """
    runs: list[Run] = []
    for name, run in named_runs:
        runs.append(_told_apart(run, name, runs))
    in_parts = _arms_in_parts(runs)
    notes = _distinct(note for run in runs for note in run.notes)
    if len(commits := _distinct(run.commit[:8] for run in runs if run.commit)) > 1:
        notes.append(f"These runs are of different commits ({', '.join(commits)}), so their metrics may differ too.")
    return Run(
        started=min(run.started for run in runs),
        seconds=max(run.seconds for run in runs),
        usage=Usage.total(run.usage for run in runs),
        versions=runs[0].versions,
        commit=_common(run.commit for run in runs),
        branch=_common(run.branch for run in runs),
        stopped=next((run.stopped for run in runs if run.stopped), None),
        estimate=runs[0].estimate if len(runs) == 1 else None,
        resume=next((run.resume for run in runs if run.resume), None),
        failures=_distinct(failure for run in runs for failure in run.failures),
        unmeasured=_distinct(reason for run in runs for reason in run.unmeasured),
        notes=notes,
        arms=_pooled_arms(runs, in_parts),
        compiles=[each for run in runs for each in run.compiles],
        snapshots=[each for run in runs for each in run.snapshots],
        checks=_baseline_checks(runs, in_parts),
        comparisons=[each for run in runs for each in run.comparisons if each.arm not in in_parts],
        cases=[case for run in runs for case in run.cases],
    )


def _arms_in_parts(runs: Sequence[Run]) -> set[ArmId]:
    """The arms that were split among files, or may have been."""
    files = Counter(arm.id for run in runs for arm in run.arms)
    return {
        arm.id
        for run in runs
        for arm in run.arms
        if arm.selected < arm.collected and (run.shard or files[arm.id] > 1 or Unrecorded.SHARD in arm.unrecorded)
    }


def _baseline_checks(runs: Sequence[Run], in_parts: set[ArmId]) -> list[Check]:
    """The runs' checks against baselines.

    A shard's check says little about the whole arm. So the checks of an arm's shards become one that is incomplete.
    """
    split = {(arm.task, arm.model) for arm in in_parts}
    checks = [check for run in runs for check in run.checks if check.kind is CheckKind.BASELINE]
    on_parts = {(check.task, check.model): check for check in checks if (check.task, check.model) in split}
    undecided = {
        "verdict": EvalVerdict.INCOMPLETE,
        "summary": "only the shards were compared with a baseline. To compare the whole, give report --baseline too",
    }
    on_wholes = [check for check in checks if (check.task, check.model) not in split]
    return on_wholes + [check.model_copy(update=undecided) for check in on_parts.values()]


def _pooled_arms(runs: Sequence[Run], in_parts: set[ArmId]) -> list[Arm]:
    parts: dict[ArmId, list[Arm]] = {}
    for arm in (arm for run in runs for arm in run.arms):
        parts.setdefault(arm.id, []).append(arm)
    return [_pooled(its_parts, is_split=arm_id in in_parts) for arm_id, its_parts in parts.items()]


def _pooled(parts: Sequence[Arm], *, is_split: bool) -> Arm:
    first = parts[0]
    whole = {
        "selected": first.collected if is_split else first.selected,
        "skipped": sum(part.skipped for part in parts),
        "required": sum(part.required for part in parts),
        "gates": _distinct(gate for part in parts for gate in part.gates),
        "stopped_early": any(part.stopped_early for part in parts),
    }
    return first.model_copy(update=whole)


def _told_apart(run: Run, name: str, earlier: Sequence[Run]) -> Run:
    """The run, with a new name for each task or model that must not be pooled with one of the earlier runs."""
    old_arms = [(old_run, old) for old_run in earlier for old in old_run.arms]
    tasks = {
        arm.task: f"{arm.task}-{arm.rules}"
        for arm in run.arms
        if any(old.task == arm.task and old.rules != arm.rules for _, old in old_arms)
    }
    unlike = {
        (arm.task, arm.model)
        for arm in run.arms
        for old_run, old in old_arms
        if (tasks.get(arm.task, arm.task), arm.model) == (old.task, old.model) and _are_unlike(run, arm, old_run, old)
    }

    def renamed(record: Any) -> Any:
        model = f"{record.model} ({name})" if (record.task, record.model) in unlike else record.model
        return record.model_copy(update={"task": tasks.get(record.task, record.task), "model": model})

    return run.model_copy(update={kind: list(map(renamed, getattr(run, kind))) for kind in _FIELDS_NAMING_ARMS})


def _are_unlike(run: Run, arm: Arm, old_run: Run, old: Arm) -> bool:
    """Whether two arms of one task and model must be kept apart under different names.

    They may share a name in two cases: they are parts of one arm, or one is the source program and the other was
    compiled from it.
    """
    ignored = {"endpoint": None}  # shards may each have a server of their own
    if (arm.rules_id, arm.settings | ignored) != (old.rules_id, old.settings | ignored):
        return True
    if arm.judge and old.judge and arm.judge != old.judge:  # a shard with no usable answer never called its judge
        return True
    if arm.program is not old.program:
        return False
    made, old_made = run.source_of(arm), old_run.source_of(old)  # when, and at which commit
    if (arm.program_id, arm.sample_id, made.commit) != (old.program_id, old.sample_id, old_made.commit):
        return True
    # Two whole runs stand side by side. One run that is given twice is pooled, so that its cases show as duplicates.
    are_both_whole = arm.selected == arm.collected and old.selected == old.collected
    return are_both_whole and made.started != old_made.started


def _common(texts: Iterable[str]) -> str:
    """The text that all share, or "" if they differ."""
    first, *others = _distinct(texts)
    return "" if others else first


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(texts))
