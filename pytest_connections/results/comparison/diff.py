"""Any two runs, compared. Where a baseline gate would refuse, this says what differs and goes on."""

from collections.abc import Sequence

from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.baseline import Baseline, matches
from pytest_connections.results.comparison.compare import compare_one
from pytest_connections.results.run import Arm, Case, Comparison, Run
from pytest_connections.results.stats import fixed
from pytest_connections.results.wording import counted


def diff(old: Baseline, new: Run) -> list[tuple[Arm, list[str], Comparison | None]]:
    """Each arm that has a counterpart, what differs, and their comparison if they scored an example in common."""
    cases, found = new.cases_by_arm(), matches([old], new.arms)
    diffs = []
    for match in found:
        after = cases[match.arm.id]
        differences = what_differs(old.run, match.earlier, match.before, new, match.arm, after)
        comparison = compare_one(match.pairing(after), fixed.ALPHA / len(found), margin=0.0)
        if comparison:
            comparison.differences, comparison.unrecorded = differences, drift.unrecorded(match.earlier, match.arm)
            comparison.earlier_name, comparison.earlier_prompt = str(old.path), match.earlier.prompt
            comparison.earlier_cases = match.before
        diffs.append((match.arm, differences, comparison))
    return diffs


def what_differs(
    old_run: Run, old: Arm, before: Sequence[Case], run: Run, arm: Arm, after: Sequence[Case]
) -> list[str]:
    found = drift.differences(old, old_run.source_of(old), arm, run.source_of(arm))
    if old.rules != arm.rules:
        found.append(f"rules: {old.rules} -> {arm.rules}")
    if drift.has_other_metric(old, arm):
        found.append("the metric's code")
    if relabelled := drift.relabelled(before, after):
        found.append(f"the labels of {counted(len(relabelled), 'example')}, left out of the comparison")
    if old.data_keys and arm.data_keys:
        was, now, what = set(old.data_keys), set(arm.data_keys), "the data"
    else:
        was, now, what = {case.key for case in before}, {case.key for case in after}, "the examples played"
    if was != now:
        found.append(f"{what}: {len(now - was):,} added, {len(was - now):,} gone")
    return found
