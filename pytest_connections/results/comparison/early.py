"""`--eval-stop-early`: ends an arm once its gates and its baselines are decided."""

from collections import defaultdict
from collections.abc import Sequence

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison.baseline import Baseline, matches
from pytest_connections.results.comparison.compare import compare_so_far
from pytest_connections.results.gates import Gate, verdict_so_far
from pytest_connections.results.run import Arm, ArmId, Case, PlannedCase, Verdict, by_arm, headline_of, is_rate
from pytest_connections.results.stats import fixed

# A look costs time in proportion to the cases so far, so they grow rarer. Any schedule is valid.
GROWTH_BETWEEN_LOOKS = 1.02


class EarlyStop:
    """It must see cases in their seeded order, and never in the order of finishing."""

    def __init__(
        self,
        arms: Sequence[Arm],
        planned_cases: Sequence[PlannedCase],
        baselines: Sequence[Baseline],
        margin: float,
        repeats: int,
    ) -> None:
        if arms and not baselines and not any(arm.gates for arm in arms):
            raise UsageError("--eval-stop-early needs an --eval-gate or an --eval-baseline to decide.")
        for arm in arms:
            for gate in map(Gate.parse, arm.gates):
                if not gate.can_settle_early(arm):
                    raise UsageError(f"--eval-stop-early can decide only mean rates from 0 to 1, and not {gate}.")
        self._arms = {arm.id: arm for arm in arms}
        self._planned = {arm: len(cases) for arm, cases in by_arm(arms, planned_cases).items()}
        self._matches = matches(baselines, arms)
        self._margin = margin
        self._repeats = repeats
        self._cases: dict[ArmId, list[Case]] = defaultdict(list)
        self._next_look: dict[ArmId, float] = defaultdict(float)
        for match in self._matches:
            if refusal := _unbounded(match.before, {headline_of(match.before)}):
                raise UsageError(refusal)
            match.arm.could_stop_early = True

    def refusal(self, case: Case) -> str | None:
        """Why the run must not go on with early stopping, if this case shows a reason."""
        scores = {Gate.parse(gate).score for gate in self._arms[case.arm].gates}
        if any(match.arm.id == case.arm for match in self._matches):
            scores.add(headline_of([case]))
        return _unbounded([case], scores)

    def add(self, case: Case) -> bool:
        """Whether the case's arm is settled."""
        arm, cases = self._arms[case.arm], self._cases[case.arm]
        if arm.stopped_early:
            return True
        cases.append(case)
        if len(cases) % self._repeats or not self._next_look[arm.id] <= len(cases) < self._planned[arm.id]:
            return False
        self._next_look[arm.id] = len(cases) * GROWTH_BETWEEN_LOOKS
        if any(each.error is not None for each in cases):  # the cases that are left would be no fair sample
            return False
        verdicts = self._verdicts(arm, cases)
        arm.stopped_early = Verdict.FAILED in verdicts or verdicts == {Verdict.PASSED}
        return arm.stopped_early

    def _verdicts(self, arm: Arm, cases: list[Case]) -> set[Verdict]:
        verdicts = {verdict_so_far(Gate.parse(gate), arm, cases) for gate in arm.gates}
        for match in self._matches:
            if match.arm is arm:
                found = compare_so_far(match.pairing(cases), fixed.ALPHA / len(self._matches), self._margin)
                if found is None or found.undecided:
                    verdicts.add(Verdict.INCOMPLETE)
                else:
                    verdicts.add(Verdict.FAILED if found.regressions else Verdict.PASSED)
        return verdicts


def _unbounded(cases: Sequence[Case], scores: set[str]) -> str | None:
    """A sequential test must know the bounds of a score beforehand, and the only ones that we know are 0 and 1."""
    for case in cases:
        for name in sorted(scores & case.scores.keys()):
            if not is_rate(case.scores[name]):
                return (
                    f"--eval-stop-early needs scores from 0 to 1, and the metric of {case.task} gave "
                    f"{case.scores[name]:g} as {name}. Leave out --eval-stop-early, or scale the metric to that range."
                )
    return None
