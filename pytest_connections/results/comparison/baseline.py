"""Earlier runs to hold this one against, and which of their arms matches which of this run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.compare import Pairing
from pytest_connections.results.gaps import gaps_in
from pytest_connections.results.run import Against, AnyCase, Arm, Case, Program, Run, by_arm, judged_arms
from pytest_connections.results.wording import counted, listed


@dataclass(frozen=True)
class Baseline:
    """A file that is yet to be written has a run without arms."""

    path: Path
    run: Run

    def arms_of(self, task: str) -> list[Arm]:
        return [arm for arm in judged_arms(self.run.arms) if arm.task == task]

    def holds(self, arm: Arm) -> bool:
        return any(old.model == arm.model for old in self.arms_of(arm.task))


@dataclass(frozen=True)
class Match:
    """An arm of this run, and its counterpart in a baseline."""

    arm: Arm
    baseline: Baseline
    earlier: Arm

    @cached_property
    def before(self) -> list[Case]:
        return self.baseline.run.cases_by_arm()[self.earlier.id]

    def problem(self, after: Sequence[AnyCase]) -> str | None:
        reason = drift.incomparable(self.earlier, self.before, self.arm, after)
        return reason and f"{self.baseline.path} cannot be compared: {reason}"

    def pairing(self, after: Sequence[Case]) -> Pairing:
        """Without the examples whose labels have changed."""
        changed = drift.relabelled(self.before, after)
        before = [case for case in self.before if case.key not in changed]
        return Pairing(self.arm, after, before, Against.BASELINE_RUN)


def check_fit_for_baseline(run: Run, name: str) -> None:
    if any(arm.stopped_early for arm in run.arms):
        raise UsageError(f"{name} stopped early, which biases its rates. A baseline must be a full run.")
    if run.unmeasured:
        raise UsageError(f"{name} did not measure its model, so it is no baseline: {run.unmeasured[0]}")
    cases = run.cases_by_arm()
    if not run.cases or any(gaps_in(arm, cases[arm.id]) for arm in run.arms):
        raise UsageError(f"{name} has unplayed or errored cases. Resume that run before using it as a baseline.")


def how_to_save(path: Path) -> str:
    return f"To save a new baseline, run the evals with: --eval-baseline={path} --snapshot-update"


def matches(baselines: Sequence[Baseline], arms: Iterable[Arm]) -> list[Match]:
    """Each judged arm with every counterpart that it has. Where each side has one model, the two may differ."""
    judged, found = judged_arms(arms), []
    for arm in judged:
        theirs = [Match(arm, baseline, old) for baseline in baselines for old in baseline.arms_of(arm.task)]
        one_each = len({match.earlier.model for match in theirs}) == sum(each.task == arm.task for each in judged) == 1
        found += [match for match in theirs if one_each or match.earlier.model == arm.model]
    return found


def check_baselines(
    baselines: Sequence[Baseline], arms: Sequence[Arm], planned_cases: Iterable[AnyCase], *, updating: bool
) -> None:
    """Refuse a comparison that would mislead, or an update that would lose something. It needs no scores."""
    cases = by_arm(arms, planned_cases)
    if updating and baselines:
        for arm in judged_arms(arms):
            # Its snapshot can be accepted even if the baseline has to stay.
            is_to_be_compiled = arm.program is Program.COMPILED and not arm.program_id
            if not is_to_be_compiled and (obstacle := obstacle_to_update(baselines, arm, cases[arm.id])):
                raise UsageError(f"The baseline cannot be updated: {obstacle}.")
        return
    for match in matches(baselines, arms):
        if problem := match.problem(cases[match.arm.id]):
            raise UsageError(f"The baseline {problem}. {how_to_save(match.baseline.path)}")


def obstacle_to_update(baselines: Sequence[Baseline], arm: Arm, cases: Sequence[AnyCase]) -> str | None:
    """Why these cases must not be saved, if they must not."""
    homes = target_baselines(baselines, arm)
    if not homes:
        paths = listed([str(baseline.path) for baseline in baselines])
        return f"{arm.task} on {arm.model} is new, and could go into any of {paths}. Name only one"
    if arm.stopped_early:
        return f"{arm.task} on {arm.model} stopped early"
    for match in matches(homes, [arm]):
        if match.earlier.model == arm.model and (loss := _loss(match, cases)):
            return (
                f"{match.baseline.path} has {loss} of {arm.task} on {arm.model}. "
                "Play all that it has, or name another file"
            )
    return None


def target_baselines(baselines: Sequence[Baseline], arm: Arm) -> list[Baseline]:
    """The files that hold an arm, or for a new arm the one file where it plainly belongs."""
    if holding := [each for each in baselines if each.holds(arm)]:
        return holding
    unwritten = [each for each in baselines if not each.run.arms]
    same_task = [each for each in baselines if each.arms_of(arm.task)]
    candidates = unwritten or same_task or list(baselines)
    return candidates if len(candidates) == 1 else []


def _loss(match: Match, cases: Sequence[AnyCase]) -> str | None:
    """What a baseline has more of than these cases, leaving aside the examples that can no longer be played."""
    arm, before = match.arm, match.before
    old = {case.key for case in before}.intersection(arm.data_keys)
    new = {case.key for case in cases}
    # A hand-picked run must cover the old one. A sample of the same size may shift as the data grows.
    is_picked = arm.selected < arm.collected or arm.skipped
    missing = len(old - new) if is_picked else len(old) - len(new)
    if missing > (arm.left_out if arm.program_id != match.earlier.program_id else 0):
        return counted(missing, "more example")
    if max((case.repeat for case in before), default=0) > max((case.repeat for case in cases), default=0):
        return "more repeats"
    return None
