"""Baselines: which of their arms each arm of a run is compared with, and which file it is saved to."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections.results.case_facts import gaps_in
from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.compare import Pairing
from pytest_connections.results.comparison.rescored import rescore
from pytest_connections.results.run import Against, AnyCase, Arm, Case, Program, Run, by_arm, judged_arms
from pytest_connections.results.wording import counted, listed

HOW_TO_ADD = "To add it to the baseline instead, run with --snapshot-update"


@dataclass(frozen=True)
class Baseline:
    """An earlier run, and the file that it is in. A file that is yet to be written has a run without arms."""

    path: Path
    run: Run

    def arms_of(self, task: str) -> list[Arm]:
        """The task's arms that a run is compared with, one for each model."""
        return [arm for arm in judged_arms(self.run.arms) if arm.task == task]

    def holds(self, arm: Arm) -> bool:
        """Whether it has the arm's task and model."""
        return any(old.model == arm.model for old in self.arms_of(arm.task))


@dataclass(frozen=True)
class Match:
    """An arm of this run, and the `earlier` arm of a baseline that it is compared with."""

    arm: Arm
    baseline: Baseline
    earlier: Arm

    @cached_property
    def before(self) -> list[Case]:
        """The earlier arm's cases, with the scores that were stored."""
        return self.baseline.run.cases_by_arm()[self.earlier.id]

    def pairing(self, after: Sequence[Case]) -> Pairing:
        """Today's cases beside the baseline's, which have today's scores where the run recorded those.

        An example whose labels have changed is left out, unless its old answer was scored against the new ones.
        """
        before, _ = rescore(self.before, after)
        left_out = drift.relabelled(before, after)
        return Pairing(self.arm, after, [case for case in before if case.key not in left_out], Against.BASELINE_RUN)


def matches(baselines: Sequence[Baseline], arms: Iterable[Arm]) -> list[Match]:
    """Each judged arm with every counterpart that it has in the baselines."""
    judged = judged_arms(arms)
    found = []
    for arm in judged:
        candidates = [Match(arm, baseline, old) for baseline in baselines for old in baseline.arms_of(arm.task)]
        held = {match.earlier.model for match in candidates}
        counterpart = _counterpart(arm.model, held, played={each.model for each in judged if each.task == arm.task})
        found += [match for match in candidates if match.earlier.model == counterpart]
    return found


def _counterpart(model: str, held: set[str], played: set[str]) -> str | None:
    """Which of a task's models in the baselines (`held`) to compare one of the run's models (`played`) with.

    That is the model itself. Failing that, it is the one whose place it took: the task's only model, or the same model
    with other settings.
    """
    if model in held:
        return model
    if len(held) == len(played) == 1:
        return next(iter(held))
    replaced = [old for old in held - played if _without_settings(old) == _without_settings(model)]
    return replaced[0] if len(replaced) == 1 else None


def _without_settings(model: str) -> str:
    return model.partition("[")[0]


def unpaired_model(baselines: Sequence[Baseline], found: Sequence[Match], arm: Arm) -> str | None:
    """How to pair this arm's model, if it is new and may have replaced one that the run no longer plays."""
    if any(match.arm.id == arm.id for match in found):
        return None
    compared = {match.earlier.model for match in found if match.arm.task == arm.task}
    absent = sorted({old.model for baseline in baselines for old in baseline.arms_of(arm.task)} - compared)
    if not absent:
        return None
    old = absent[0]
    name = f"name={json.dumps(old) if '[' in old else old}"
    renamed = f"{arm.model[:-1]},{name}]" if arm.model.endswith("]") else f"{arm.model}[{name}]"
    return (
        f"{arm.model} is new to the baseline of {arm.task}, which holds {listed(absent)} that this run does not play. "
        f"To compare it with {old}, play it under that name: --model '{renamed}'"
    )


def check_fit_for_baseline(run: Run, name: str) -> None:
    """Raise `UsageError` unless the run is whole and measured its models. The message calls the run `name`."""
    for arm in run.arms:
        if arm.bias:
            raise UsageError(f"{name} {arm.bias}, which biases its rates. A baseline must be a full run.")
    if run.unmeasured:
        raise UsageError(f"{name} did not measure its model, so it is no baseline: {run.unmeasured[0]}")
    cases = run.cases_by_arm()
    if not any(cases.values()) or any(gaps_in(arm, cases[arm.id]) for arm in run.arms):
        raise UsageError(f"{name} has unplayed or errored cases. Resume that run before using it as a baseline.")


def how_to_save(path: Path) -> str:
    """The sentence that ends a message about a baseline which cannot be used."""
    return f"To save a new baseline, run the evals with: --eval-baseline={path} --snapshot-update"


def check_baselines(
    baselines: Sequence[Baseline], arms: Sequence[Arm], planned_cases: Iterable[AnyCase], *, updating: bool
) -> None:
    """Raise `UsageError` if a comparison would mislead, or an update would lose something.

    It reads no scores, so it runs before anything is spent.
    """
    if any(arm.is_rerun for arm in arms):
        if updating and baselines:
            raise UsageError("The baseline cannot be updated from a rerun of some cases. Leave out --lf and --sw.")
        return
    cases, found = by_arm(arms, planned_cases), matches(baselines, arms)
    if updating and baselines:
        for arm in judged_arms(arms):
            # A compile goes ahead, since its snapshot can be accepted even if the baseline has to stay as it is.
            is_to_be_compiled = arm.program is Program.COMPILED and not arm.program_id
            if not is_to_be_compiled and (obstacle := obstacle_to_update(baselines, found, arm, cases[arm.id])):
                raise UsageError(f"The baseline cannot be updated: {obstacle}.")
        return
    for arm in judged_arms(arms):
        if advice := unpaired_model(baselines, found, arm):
            raise UsageError(f"{advice}. {HOW_TO_ADD}.")
    for match in found:
        after = cases[match.arm.id]
        left_out = drift.relabelled([case for case in match.before if not case.answer_id], after)
        if reason := drift.why_incomparable(match.earlier, match.before, match.arm, after, len(left_out)):
            path = match.baseline.path
            raise UsageError(f"The baseline {path} cannot be compared: {reason}. {how_to_save(path)}")


def obstacle_to_update(
    baselines: Sequence[Baseline], found: Sequence[Match], arm: Arm, cases: Sequence[AnyCase]
) -> str | None:
    """Why an arm's cases must not be saved, if they must not. `found` are the matches of the whole run."""
    targets = target_baselines(baselines, found, arm)
    if not targets:
        paths = listed([str(baseline.path) for baseline in baselines])
        return f"{arm.task} on {arm.model} is new, and could go into any of {paths}. Name only one"
    if arm.bias:
        return f"{arm.task} on {arm.model} {arm.bias}"
    for match in found:
        if match.arm.id == arm.id and match.baseline in targets and (loss := _loss(match, cases)):
            return (
                f"{match.baseline.path} has {loss} of {arm.task} on {match.earlier.model}. "
                "Play all that it has, or name another file"
            )
    return None


def target_baselines(baselines: Sequence[Baseline], found: Sequence[Match], arm: Arm) -> list[Baseline]:
    """The files that an update saves an arm to: those that hold its task and model already.

    A new arm goes to one file: one that is yet to be written, else that of the model that it replaces, else one with
    its task, else any. If that leaves a choice of several, the list is empty.
    """
    if holding := [each for each in baselines if each.holds(arm)]:
        return holding
    unwritten = [each for each in baselines if not each.run.arms]
    replaced = [match.baseline for match in found if match.arm.id == arm.id]
    same_task = [each for each in baselines if each.arms_of(arm.task)]
    candidates = unwritten or replaced or same_task or list(baselines)
    return candidates if len(candidates) == 1 else []


def _loss(match: Match, cases: Sequence[AnyCase]) -> str | None:
    """What saving these cases over the baseline would lose, such as "3 more examples", or None if nothing.

    Examples that are gone from the data do not count, nor do those that a newly compiled program has seen.
    """
    arm, before = match.arm, match.before
    old = {case.key for case in before}.intersection(arm.data_keys)
    new = {case.key for case in cases}
    # Cases that the user picked must cover the old ones. A seeded sample shifts as the data grows, so only its size
    # must not shrink.
    is_picked = arm.selected < arm.collected or arm.skipped
    missing = len(old - new) if is_picked else len(old) - len(new)
    seen_by_new_program = arm.left_out if arm.program_id != match.earlier.program_id else 0
    if missing > seen_by_new_program:
        return counted(missing, "more example")
    if max((case.repeat for case in before), default=0) > max((case.repeat for case in cases), default=0):
        return "more repeats"
    return None
