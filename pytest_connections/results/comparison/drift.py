"""What has changed between an arm and its baseline, besides the scores."""

from collections.abc import Sequence

from pytest_connections.results.run import AnyCase, Arm, Case, Source

MOST_GONE = 1 / 5
MOST_RELABELLED = 1 / 2

_UNSET = "unset"


def relabelled(before: Sequence[Case], after: Sequence[AnyCase]) -> set[str]:
    """The keys of the examples whose labels differ, where both sides record them."""
    old = {case.key: case.labels_id for case in before if case.labels_id}
    return {case.key for case in after if case.labels_id and old.get(case.key, case.labels_id) != case.labels_id}


def has_other_metric(old: Arm, arm: Arm) -> bool:
    return bool(old.metric_code and arm.metric_code) and old.metric_code != arm.metric_code


def incomparable(old: Arm, before: Sequence[Case], arm: Arm, after: Sequence[AnyCase]) -> str | None:
    """Why a comparison would mislead, if it would. It reads no score."""
    if old.rules != arm.rules:
        return f"it played {arm.task} under the {old.rules} rules, and this run uses {arm.rules}"
    if has_other_metric(old, arm):
        return f"the metric of {arm.task} has changed since"
    keys = {case.key for case in before}
    gone = keys.difference(arm.data_keys) if arm.data_keys else set()
    if MOST_GONE * len(keys) < len(gone) < len(keys):
        return f"{len(gone)} of its {len(keys)} examples of {arm.task} are gone from the data, or have other inputs"
    shared = keys & {case.key for case in after}
    if not shared:
        cause = "the data has changed" if gone == keys else "check -k, --eval-limit and --eval-seed"
        return f"it shares no example of {arm.task} with this run ({cause})"
    changed = relabelled(before, after)
    if len(changed) > MOST_RELABELLED * len(shared):
        return f"{len(changed)} of the {len(shared)} examples of {arm.task} that it shares have other labels now"
    return None


def differences(old: Arm, old_source: Source, arm: Arm, source: Source) -> list[str]:
    found = _listed(_settings(old), _settings(arm))
    if old.program_code and arm.program_code and old.program_code != arm.program_code:
        found.append("the program's code")
    if old.program_id != arm.program_id:
        found.append("the program's instructions or demos")
    if old.rules_id != arm.rules_id:
        found.append("the wording of the rules")
    if old.metric_code and arm.metric_code:  # format 1 has no judge either
        found += _listed({"judge": old.judge or "none"}, {"judge": arm.judge or "none"})
    found += _listed(dict(old_source.versions), dict(source.versions))
    if old_source.commit and source.commit:
        found += _listed({"commit": old_source.commit[:8]}, {"commit": source.commit[:8]})
    return found


def unrecorded(old: Arm, arm: Arm) -> list[str]:
    """What a file of format 1 cannot say."""
    if old.metric_code and arm.metric_code:
        return []
    return ["labels", "code", "judge"]


def _settings(arm: Arm) -> dict[str, object]:
    return {"model": arm.model, "program": arm.program, **arm.settings}


def _listed(old: dict[str, object], new: dict[str, object]) -> list[str]:
    return [
        f"{name}: {old.get(name, _UNSET)} -> {new.get(name, _UNSET)}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
