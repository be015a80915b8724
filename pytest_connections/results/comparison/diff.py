"""Compares any two runs by the scores that they recorded.

Where the baseline gate would refuse a comparison, this says what differs and compares anyway.
"""

from collections.abc import Sequence

from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.baseline import Baseline, matches
from pytest_connections.results.comparison.compare import Pairing, compare_one
from pytest_connections.results.comparison.drift import Changed, Difference
from pytest_connections.results.comparison.rescored import metric_changes, paired_cases
from pytest_connections.results.run import Against, Arm, Case, Comparison, Run
from pytest_connections.results.stats import fixed
from pytest_connections.results.wording import counted


def diff(old: Baseline, new: Run) -> list[tuple[Arm, list[str], Comparison | None]]:
    """Each arm that has a counterpart, what differs, and their comparison if they scored an example in common."""
    cases, found = new.cases_by_arm(), matches([old], new.arms)
    diffs = []
    for match in found:
        after = cases[match.arm.id]
        differences = [each.text for each in what_differs(old.run, match.earlier, match.before, new, match.arm, after)]
        relabelled = drift.relabelled(match.before, after)
        before = [case for case in match.before if case.key not in relabelled]
        pairing = Pairing(match.arm, after, before, Against.BASELINE_RUN)
        comparison = compare_one(pairing, fixed.ALPHA / len(found), margin=0.0)
        if comparison:
            details = {
                "differences": differences,
                "unrecorded": drift.unrecorded(match.earlier, match.arm),
                "earlier_name": str(old.path),
                "earlier_prompt": match.earlier.prompt,
                "earlier_cases": match.before,
            }
            comparison = comparison.model_copy(update=details)
        diffs.append((match.arm, differences, comparison))
    return diffs


def what_differs(
    old_run: Run, old: Arm, before: Sequence[Case], run: Run, arm: Arm, after: Sequence[Case]
) -> list[Difference]:
    """Everything that the two arms are seen to differ in: how they were played, the metric, the labels and the data."""
    found = drift.differences(old, old_run.source_of(old), arm, run.source_of(arm))
    if old.rules != arm.rules:
        found.append(Difference(Changed.RULES, f"rules: {old.rules} -> {arm.rules}"))
    if changes := metric_changes(paired_cases(before, after)):
        text = f"the metric, which gives {counted(len(changes), 'unchanged answer')} another score"
        found.append(Difference(Changed.METRIC, text))
    if relabelled := drift.relabelled(before, after):
        text = f"the labels of {counted(len(relabelled), 'example')}, left out of the comparison"
        found.append(Difference(Changed.LABELS, text))
    if old.data_keys and arm.data_keys:
        was, now, what = set(old.data_keys), set(arm.data_keys), "the data"
    else:
        was, now, what = {case.key for case in before}, {case.key for case in after}, "the examples played"
    if was != now:
        found.append(Difference(Changed.DATA, f"{what}: {len(now - was):,} added, {len(was - now):,} gone"))
    return found
