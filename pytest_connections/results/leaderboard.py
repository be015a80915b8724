"""The models of one task, ranked on the examples that all of them played."""

from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from pytest_connections.results import stats
from pytest_connections.results.compare import paired
from pytest_connections.results.measure import Estimate, estimate, plays_by_example
from pytest_connections.results.run import Arm, Case, Run, judged_arms, known_sum


@dataclass(frozen=True)
class Standing:
    arm: Arm
    rate: Estimate
    cost: float | None
    cost_per_win: float | None
    seconds_per_case: float | None
    position: Literal["leader", "within noise", "behind"]


def standings(run: Run, task: str) -> list[Standing]:
    """Best first. Empty where the models share no example."""
    all_cases = run.cases_by_arm()
    arms = [arm for arm in judged_arms(run.arms) if arm.task == task]
    played = {arm.id: set(plays_by_example(all_cases[arm.id])) for arm in arms}
    arms = [arm for arm in arms if played[arm.id]]
    shared = set.intersection(*(played[arm.id] for arm in arms)) if arms else set()
    cases = {arm.id: [c for c in all_cases[arm.id] if c.key in shared and c.error is None] for arm in arms}
    rated = [(arm, rate) for arm in arms if (rate := estimate(arm, cases[arm.id]))]
    rated.sort(key=lambda pair: -pair[1].mean)
    # Any model could have come first, so the 5% is shared among all ordered pairs.
    alpha = stats.ALPHA / max(1, len(rated) * (len(rated) - 1))
    return [_standing(arm, rate, cases[arm.id], cases[rated[0][0].id], alpha) for arm, rate in rated]


def _standing(arm: Arm, rate: Estimate, cases: list[Case], leader: list[Case], alpha: float) -> Standing:
    cost = known_sum(case.cost for case in cases)
    wins = sum(bool(case.success) for case in cases)
    seconds = [case.seconds for case in cases if case.seconds is not None]
    behind = [ours - theirs for theirs, ours in paired(leader, cases).values()]
    return Standing(
        arm=arm,
        rate=rate,
        cost=cost,
        cost_per_win=cost / wins if wins and cost is not None else None,
        seconds_per_case=fmean(seconds) if seconds else None,
        position="leader" if cases is leader else "within noise" if stats.p_of_drop(behind) > alpha else "behind",
    )
