"""A judge's preferences between a run's answers and a baseline's, as one more score of their comparison.

The judge was asked while the run was played. This module only reads what was recorded.
"""

from collections import Counter
from collections.abc import Sequence

from pytest_connections.results.comparison.rescored import paired_cases
from pytest_connections.results.judging.schema import Preference, PreferenceTally
from pytest_connections.results.run import Case
from pytest_connections.results.stats.inference import PairedScore
from pytest_connections.results.stats.measures import Mean

PREFERRED = "answer preferred"  # a gate cannot name a score that has a space, so no task declares this one
MAX_SHARE_UNJUDGED = 1 / 5


def preferred_score(before: Sequence[Case], after: Sequence[Case]) -> PairedScore:
    """The share of cases in which each side's answer was preferred. It drops when there are more losses than wins."""
    old_side, new_side = [], []
    for old, new in paired_cases(before, after):
        if preference := _preference(old, new):
            old_side.append(old.model_copy(update={"scores": {PREFERRED: float(preference.outcome < 0)}}))
            new_side.append(new.model_copy(update={"scores": {PREFERRED: float(preference.outcome > 0)}}))
    return PairedScore(Mean(PREFERRED), old_side, new_side)


def tally(before: Sequence[Case], after: Sequence[Case]) -> PreferenceTally:
    """Counts the wins, ties and losses of the cases that both sides played."""
    found = [(new.id, _preference(old, new)) for old, new in paired_cases(before, after)]
    judged = [(case_id, preference) for case_id, preference in found if preference]
    outcomes = Counter(preference.outcome for _, preference in judged if preference.is_changed)
    return PreferenceTally(
        wins=outcomes[1],
        ties=outcomes[0],
        losses=outcomes[-1],
        unchanged=len(judged) - outcomes.total(),
        unjudged=len(found) - len(judged),
        reasons={case_id: preference.reason for case_id, preference in judged if preference.outcome < 0},
    )


def why_too_few_judged(before: Sequence[Case], after: Sequence[Case]) -> str | None:
    """Why the preferences are too few to pass a run on, if they are."""
    unjudged, cases = tally(before, after).unjudged, len(paired_cases(before, after))
    if unjudged <= MAX_SHARE_UNJUDGED * cases:
        return None
    return (
        f"prefer= needs its answers, and the judge did not see {unjudged:,} of {cases:,}. The file does not hold them, "
        "or the run was not given it with --eval-baseline"
    )


def _preference(old: Case, new: Case) -> Preference | None:
    if old.answer_id and old.answer_id == new.answer_id:
        return Preference(outcome=0, is_changed=False)
    return new.preferences.get(old.answer_id)
