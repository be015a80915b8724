"""The baseline gate: compares a run with its baselines, and turns each comparison into a check."""

from collections.abc import Sequence

from pytest_connections.results.case_facts import gaps_in
from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.baseline import (
    HOW_TO_ADD,
    Baseline,
    Match,
    how_to_save,
    matches,
    obstacle_to_update,
    unpaired_model,
)
from pytest_connections.results.comparison.compare import compare_one
from pytest_connections.results.comparison.preference import PREFERRED, why_too_few_judged
from pytest_connections.results.comparison.rescored import rescore
from pytest_connections.results.run import Arm, Check, CheckKind, Comparison, EvalVerdict, Run, judged_arms
from pytest_connections.results.run.answers import Rescoring
from pytest_connections.results.stats import fixed, permutation
from pytest_connections.results.wording import change_sentence, change_with_interval, counted, listed

# Once the metric is seen to be more lenient, no more than this share of a baseline may keep its stored scores.
MAX_SHARE_NOT_RESCORED = 1 / 5


class BaselineGate:
    """Judges a run against its baselines. The results are in `comparisons`, `checks` and `notes`.

    Args:
        run: The run as it was played.
        baselines: At least one baseline.
        margin: The size of a significant drop that still passes.
        updating: Whether the run is to be saved over the baselines. A baseline that can no longer be compared is
            then no failure.
        accept_drop: Whether a significant drop passes.
    """

    def __init__(
        self, run: Run, baselines: Sequence[Baseline], margin: float, *, updating: bool, accept_drop: bool
    ) -> None:
        self.comparisons: list[Comparison] = []
        self.checks: list[Check] = []
        self.notes: list[str] = []
        self._run = run
        self._baselines = baselines
        self._margin = margin
        self._updating = updating
        self._accept_drop = accept_drop
        self._cases = run.cases_by_arm()
        self._matches = matches(baselines, run.arms)

        arms, compared = judged_arms(run.arms), {match.arm.id for match in self._matches}
        if new := [run.name_of(arm) for arm in arms if arm.id not in compared]:
            files = " or ".join(str(baseline.path) for baseline in baselines)
            self.notes.append(f"Not in {files}, so new and not compared: {listed(new)}.")
        for arm in arms:
            self._judge_arm(arm)

    def _judge_arm(self, arm: Arm) -> None:
        if gaps_in(arm, self._cases[arm.id]):
            self._add_check(arm, EvalVerdict.INCOMPLETE, "not compared with the baseline: not every case was played")
            return
        is_replacing = self._updating
        if self._updating and (obstacle := self._obstacle_to_update(arm)):
            if self._run.compiles:  # a compile plays only the held-out examples, which is no mistake of the user's
                self.notes.append(f"The baseline is left as it is: {obstacle}.")
                is_replacing = False
            else:
                self._add_check(arm, EvalVerdict.INCOMPLETE, f"the baseline cannot be updated: {obstacle}")
        advice = unpaired_model(self._baselines, self._matches, arm)
        if advice and self._updating:
            self.notes.append(f"{advice}.")
        elif advice:
            self._add_check(arm, EvalVerdict.FAILED, f"{advice}. {HOW_TO_ADD}")
        elif not self._matches and not self._updating:
            summary = "nothing was compared: the baseline has no part of this run"
            self._add_check(arm, EvalVerdict.FAILED, f"{summary}. {how_to_save(self._baselines[0].path)}")
        for match in self._matches:
            if match.arm.id == arm.id:
                self._judge_match(match, is_replacing)

    def _obstacle_to_update(self, arm: Arm) -> str | None:
        if self._run.shard:
            return "this is one shard. Merge them with pytest-connections report --save-baseline"
        if not self._cases[arm.id]:
            return f"no case of {arm.task} on {arm.model} was played"
        return obstacle_to_update(self._baselines, self._matches, arm, self._cases[arm.id])

    def _judge_match(self, match: Match, is_replacing: bool) -> None:
        arm, after, path = match.arm, self._cases[match.arm.id], match.baseline.path
        before, rescoring = rescore(match.before, after)
        left_out = len(drift.relabelled(before, after))
        problem = drift.why_incomparable(match.earlier, match.before, arm, after, left_out)
        problem = problem or _why_stored_scores_mislead(arm, rescoring, len(before))
        problem = problem or (why_too_few_judged(before, after) if arm.prefer else None)
        comparison = self._compare(match, rescoring, left_out) if match.earlier.rules == arm.rules else None
        if problem or not comparison:
            reason = f"{path} cannot be compared: {problem or 'it shares no case with this run'}"
            if not is_replacing:
                self._add_check(arm, EvalVerdict.FAILED, f"the baseline {reason}. {how_to_save(path)}")
                return
            self.notes.append(f"The old baseline {reason}.")
        # A baseline with a `problem` cannot pass a run. But if the part that can still be compared shows a drop, the
        # check fails, so that the drop is not saved as the new baseline without --eval-accept-drop.
        if comparison and (comparison.has_failed or not problem):
            self.comparisons.append(comparison)
            self._add_check(arm, *self._outcome(arm, comparison, is_replacing))

    def _compare(self, match: Match, rescoring: Rescoring, left_out: int) -> Comparison | None:
        old, arm, after = match.earlier, match.arm, self._cases[match.arm.id]
        comparison = compare_one(match.pairing(after), fixed.ALPHA / len(self._matches), self._margin)
        differences = drift.differences(old, match.baseline.run.source_of(old), arm, self._run.source_of(arm))
        details = {
            "earlier_name": str(match.baseline.path),
            "differences": [each.text for each in differences],
            "unrecorded": drift.unrecorded(old, arm),
            "rescoring": rescoring,
            "relabelled": left_out,
            "unpaired": len({case.key for case in after} - {case.key for case in match.before}),
        }
        return comparison and comparison.model_copy(update=details)

    def _outcome(self, arm: Arm, comparison: Comparison, is_replacing: bool) -> tuple[EvalVerdict, str]:
        overall = comparison.changes[0]
        examples = counted(overall.examples, "example")
        if not comparison.has_failed:
            summary = (
                f"{overall.score} changed by {change_with_interval(overall)}{'' if overall.is_count else ' points'}"
            )
            return EvalVerdict.INCOMPLETE if comparison.undecided else EvalVerdict.PASSED, f"{summary} on {examples}"
        drops = describe_drops(comparison) or describe_lacking(comparison)
        if is_replacing and self._accept_drop:
            return EvalVerdict.PASSED, f"{drops}, which --eval-accept-drop accepts"
        if is_replacing and comparison.regressions:
            return EvalVerdict.FAILED, f"{drops}. To save that as the baseline, add --eval-accept-drop"
        return EvalVerdict.FAILED, f"{drops} on the first {examples}" if arm.stopped_early else drops

    def _add_check(self, arm: Arm, verdict: EvalVerdict, summary: str) -> None:
        self.checks.append(
            Check(
                kind=CheckKind.BASELINE,
                name="no drop from the baseline",
                task=arm.task,
                model=arm.model,
                verdict=verdict,
                summary=summary,
            )
        )


def describe_drops(comparison: Comparison) -> str:
    """The first few significant drops, such as "success fell from 85.0% to 65.0%"."""
    tally = comparison.preference
    drops = [
        f"the judge prefers the baseline's answer in {counted(tally.losses, 'case')}, and the new one in {tally.wins:,}"
        if tally and change.score == PREFERRED
        else change_sentence(change)
        for change in comparison.regressions
    ]
    return listed(drops, 3)


def describe_lacking(comparison: Comparison) -> str:
    """Say which numbers could not be compared because some cases lack them, and what to do about it."""
    counts = [f"{name} is unknown for {counted(cases, 'case')}" for name, cases in comparison.lacking.items()]
    return f"{', '.join(counts)}. {comparison.remedy}"


def _why_stored_scores_mislead(arm: Arm, rescoring: Rescoring, cases: int) -> str | None:
    """Why the baseline's stored scores cannot be compared with today's, if they cannot.

    Scores from a stricter metric would make today's look better than they are, and could hide a drop.
    """
    stored = sum(rescoring.stored.values())
    # A judge may give one answer two scores by chance, so only a lopsided count shows that it has become lenient.
    changes = [-1.0] * rescoring.rose + [1.0] * rescoring.fell
    if stored <= MAX_SHARE_NOT_RESCORED * cases or rescoring.rose <= rescoring.fell:
        return None
    if arm.judge and permutation.p_of_drop(changes, fixed.ALPHA) > fixed.ALPHA:
        return None
    return (
        f"the metric of {arm.task} has changed, as it now gives {counted(rescoring.rose, 'unchanged answer')} a higher "
        f"score, and {stored:,} of the baseline's {cases:,} answers could not be scored again"
    )
