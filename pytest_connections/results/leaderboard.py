"""Models and programs, ranked on the examples that all of them played."""

from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from pytest_connections.results.comparison.compare import Pairing, changes_by_example, compare_one
from pytest_connections.results.measure import Estimate, estimate
from pytest_connections.results.run import Against, Arm, Case, Change, Run, headline_of, judged_arms, known_sum
from pytest_connections.results.stats import fixed, permutation


class Rank(StrEnum):
    """Where a row stands. It is behind if a paired test shows it to be worse than the leader, else within noise."""

    LEADER = "leader"
    WITHIN_NOISE = "within noise"
    BEHIND = "behind"


@dataclass(frozen=True)
class Standing:
    """One row of a leaderboard.

    Attributes:
        arm: The model and program.
        cases: Its cases for the examples that every row played.
        score: The name of the score that ranks the rows.
        rate: Its estimate of that score.
        cost: What the replies of those cases cost, if that is known.
        cost_per_success: The same for each success. None for a graded score.
        seconds_per_case: The mean time that a case waited for replies.
        position: How it compares with the leader.
    """

    arm: Arm
    cases: list[Case]
    score: str
    rate: Estimate
    cost: float | None
    cost_per_success: float | None
    seconds_per_case: float | None
    position: Rank


def comparable_tasks(run: Run) -> list[list[str]]:
    """The tasks, grouped where they have the same examples, labels, metric, judge and rules."""
    labels: dict[str, dict[str, str]] = {arm.task: {} for arm in run.arms}
    for case in run.cases:
        labels[case.task][case.key] = case.labels_id
    arms = {arm.task: arm for arm in run.arms}
    judges = {task: {arm.judge for arm in run.arms if arm.task == task} - {""} for task in arms}

    def are_alike(one: Arm, other: Arm) -> bool:
        theirs = labels[other.task]
        return (
            bool(one.metric_of and one.data_keys)
            and (one.metric_of, one.rules, judges[one.task]) == (other.metric_of, other.rules, judges[other.task])
            and set(one.data_keys) == set(other.data_keys)
            and all(theirs.get(key, ours) == ours for key, ours in labels[one.task].items())
        )

    groups: list[list[str]] = []
    for task, arm in arms.items():
        if group := next((each for each in groups if are_alike(arms[each[0]], arm)), None):
            group.append(task)
        else:
            groups.append([task])
    return groups


def standings(run: Run, *tasks: str, with_sources: bool = False) -> list[Standing]:
    """Rank the arms of some tasks, best first. The list is empty if they share no example.

    A model that played a compiled program is ranked by that alone, unless `with_sources` adds a row for its
    uncompiled program.
    """
    all_cases = run.cases_by_arm()
    arms = [arm for arm in (run.arms if with_sources else judged_arms(run.arms)) if arm.task in tasks]
    played = {arm.id: {case.key for case in all_cases[arm.id] if case.error is None} for arm in arms}
    arms = [arm for arm in arms if played[arm.id]]
    shared = set.intersection(*(played[arm.id] for arm in arms)) if arms else set()
    cases = {arm.id: [c for c in all_cases[arm.id] if c.key in shared and c.error is None] for arm in arms}
    score = headline_of(case for arm in arms for case in all_cases[arm.id])
    rated = [(arm, rate) for arm in arms if (rate := estimate(arm, cases[arm.id], score))]
    rated.sort(key=lambda pair: -pair[1].mean)
    # Any arm could have come first, so the 5% is shared among all ordered pairs.
    alpha = fixed.ALPHA / max(1, len(rated) * (len(rated) - 1))
    return [_standing(arm, score, rate, cases[arm.id], cases[rated[0][0].id], alpha) for arm, rate in rated]


def cheapest_not_behind(ranked: list[Standing]) -> Standing | None:
    """The cheapest row that is not shown to be worse than the leader, or None if the cost of any such row is unknown.

    A row is shown to be worse when the 95% interval of its own gap excludes zero. Its `position` would not do: that
    shares the 5% among all pairs, so each further model would let a worse one be recommended.
    """
    gaps = [overall_change(each.arm, ranked[0].cases, each.cases) for each in ranked]
    not_behind = [each for each, gap in zip(ranked, gaps, strict=True) if gap and gap.interval[1] >= 0]
    if any(each.cost is None for each in not_behind):
        return None
    return min(not_behind, key=lambda each: (each.cost or 0.0) / len(each.cases))


def overall_change(arm: Arm, before: list[Case], after: list[Case]) -> Change | None:
    """How the arm's headline score differs between two sets of cases, or None if they share no example."""
    comparison = compare_one(Pairing(arm, after, before, Against.BASELINE_PROGRAM), fixed.ALPHA, 0.0)
    return comparison.changes[0] if comparison else None


def _standing(arm: Arm, score: str, rate: Estimate, cases: list[Case], leader: list[Case], alpha: float) -> Standing:
    cost = known_sum(case.cost for case in cases)
    successes = sum(bool(case.success) for case in cases) if score == "success" else 0
    seconds = [case.seconds for case in cases if case.seconds is not None]
    is_behind = permutation.p_of_drop(list(changes_by_example(score, leader, cases).values()), alpha) <= alpha
    return Standing(
        arm=arm,
        cases=cases,
        score=score,
        rate=rate,
        cost=cost,
        cost_per_success=cost / successes if successes and cost is not None else None,
        seconds_per_case=fmean(seconds) if seconds else None,
        position=Rank.LEADER if cases is leader else Rank.BEHIND if is_behind else Rank.WITHIN_NOISE,
    )
