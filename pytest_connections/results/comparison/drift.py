"""What has changed between an arm and an earlier one besides the scores, and when that rules out a comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from pytest_connections.results.run import AnyCase, Arm, Case, Source, Unrecorded

# A comparison is refused if more than this share of the baseline's examples is no longer in the task's data,
MAX_SHARE_GONE = 1 / 5
# or if more than this share of the examples on both sides has to be left out because its labels changed.
MAX_SHARE_RELABELLED = 1 / 2


class Changed(Enum):
    """The kinds of thing that can differ between two runs of a task.

    `differences` finds the first six in the two arms. The last three are found by diff.py.
    """

    SETTING = auto()
    PROMPT = auto()
    RULES = auto()
    JUDGE = auto()
    VERSION = auto()
    COMMIT = auto()
    METRIC = auto()
    LABELS = auto()
    DATA = auto()


@dataclass(frozen=True)
class Difference:
    """One thing that differs between two runs. Code goes by `kind`, and reports show `text`."""

    kind: Changed
    text: str


def relabelled(before: Sequence[Case], after: Sequence[AnyCase]) -> set[str]:
    """The keys of the examples whose labels differ, where both sides record them."""
    new = {case.key: case.labels_id for case in after if case.labels_id}
    return {case.key for case in before if case.labels_id and new.get(case.key, case.labels_id) != case.labels_id}


def why_incomparable(old: Arm, before: Sequence[Case], arm: Arm, after: Sequence[AnyCase], left_out: int) -> str | None:
    """Why a comparison with a baseline would mislead, as a clause in which "it" is the baseline. None if it would not.

    No score is read, so a run can be refused before anything is played.

    Args:
        old: The baseline's arm.
        before: The baseline's cases.
        arm: Today's arm.
        after: Today's cases, planned or played.
        left_out: How many examples cannot be compared, because their labels have changed and the baseline has no
            answer that could be scored against the new ones.
    """
    if old.rules != arm.rules:
        return f"it played {arm.task} under the {old.rules} rules, and this run uses {arm.rules}"
    keys = {case.key for case in before}
    gone = keys.difference(arm.data_keys) if arm.data_keys else set()
    if MAX_SHARE_GONE * len(keys) < len(gone) < len(keys):  # if all are gone, the next message says so
        # An example that the task now lists as one that must succeed is checked apart, and so counts as gone.
        cause = "are gone from the data, or have other inputs" + (", or are now required" if arm.required else "")
        return f"{len(gone)} of its {len(keys)} examples of {arm.task} {cause}"
    shared = keys & {case.key for case in after}
    if not shared:
        cause = "the data has changed" if gone == keys else "check -k, --eval-limit and --eval-seed"
        return f"it shares no example of {arm.task} with this run ({cause})"
    if left_out > MAX_SHARE_RELABELLED * len(shared):
        return f"{left_out} of the {len(shared)} examples of {arm.task} that it shares have other labels now"
    return None


def differences(old: Arm, old_source: Source, arm: Arm, source: Source) -> list[Difference]:
    """What differs in how two arms were played. Each comes with the commit and versions of its run, as a `Source`."""
    found = _changed_values(Changed.SETTING, _settings(old), _settings(arm))
    if old.program_id != arm.program_id:
        found.append(Difference(Changed.PROMPT, "the program's instructions or demos"))
    if old.rules_id != arm.rules_id:
        found.append(Difference(Changed.RULES, "the wording of the rules"))
    if Unrecorded.JUDGE not in unrecorded(old, arm):
        found += _changed_values(Changed.JUDGE, {"judge": old.judge or "none"}, {"judge": arm.judge or "none"})
    found += _changed_values(Changed.VERSION, old_source.versions, source.versions)
    if old_source.commit and source.commit:
        found += _changed_values(Changed.COMMIT, {"commit": old_source.commit[:8]}, {"commit": source.commit[:8]})
    return found


def unrecorded(old: Arm, arm: Arm) -> list[str]:
    """What one of the two arms does not record, and so may differ unseen."""
    return [each for each in (Unrecorded.LABELS, Unrecorded.JUDGE) if each in (*old.unrecorded, *arm.unrecorded)]


def _settings(arm: Arm) -> dict[str, object]:
    user = {"simulated user": arm.user} if arm.user else {}
    return {"model": arm.model, "program": arm.program, **user, **arm.settings}


def _changed_values(kind: Changed, old: Mapping[str, object], new: Mapping[str, object]) -> list[Difference]:
    return [
        Difference(kind, f"{name}: {old.get(name, 'unset')} -> {new.get(name, 'unset')}")
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]
