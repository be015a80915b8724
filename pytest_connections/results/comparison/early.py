"""`--eval-stop-early`: ends an arm once its gates and its baselines are decided.

A "look" tests the cases so far, to see whether they decide that already.
"""

from collections import defaultdict
from collections.abc import Sequence

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison.baseline import Baseline, matches
from pytest_connections.results.comparison.compare import compare_one
from pytest_connections.results.gates import Gate
from pytest_connections.results.measure import measure_named
from pytest_connections.results.run import Arm, ArmId, Case, EvalVerdict, PlannedCase, by_arm, headline_of, is_rate
from pytest_connections.results.stats import fixed
from pytest_connections.results.stats.inference import StoppedEarly, is_mean_rate
from pytest_connections.results.stats.measures import Mean

# A look takes time in proportion to the cases so far, so looks grow rarer. The tests hold under any schedule.
GROWTH_BETWEEN_LOOKS = 1.02


class EarlyStop:
    """The rule that says when an arm has played enough.

    It must be given the cases in their seeded order. The order in which they finish favours the quick ones.

    Args:
        arms: The arms that are planned, with their gates.
        planned_cases: All of their cases.
        baselines: The runs that they will be compared with.
        margin: The size of drop that is tolerated. Without one, a comparison can only fail early, and never pass.
        repeats: How many cases each example has. An arm stops only between examples.

    Raises:
        UsageError: There is nothing to decide, or something that a sequential test cannot decide.
    """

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
        self._gates = {arm.id: [(gate, _measure_for(gate, arm)) for gate in map(Gate.parse, arm.gates)] for arm in arms}
        self._matches = matches(baselines, arms)
        for match in self._matches:
            if refusal := _why_unfit(match.before, {headline_of(match.before)}):
                raise UsageError(refusal)
        self._compared = {match.arm.id for match in self._matches}
        self._planned = {arm: len(cases) for arm, cases in by_arm(arms, planned_cases).items()}
        self._margin = margin
        self._repeats = repeats
        self._cases: dict[ArmId, list[Case]] = defaultdict(list)
        self._next_look: dict[ArmId, float] = defaultdict(float)
        self._stopped: set[ArmId] = set()
        self._refused: set[ArmId] = set()

    def refusal(self, case: Case) -> str | None:
        """Why the case's arm cannot be stopped early after all, such as a score outside 0 to 1. None if it can."""
        scores = {gate.score for gate, _ in self._gates[case.arm]}
        if case.arm in self._compared:
            scores.add(headline_of([case]))
        return _why_unfit([case], scores)

    def add(self, case: Case) -> bool:
        """Take the next case, and return whether its arm should now stop."""
        arm, cases = case.arm, self._cases[case.arm]
        if arm in self._stopped:
            return True
        cases.append(case)
        # After an error, the cases that are left would not be a fair sample.
        if case.error is not None or self.refusal(case):
            self._refused.add(arm)
        is_time_to_look = len(cases) % self._repeats == 0 and self._next_look[arm] <= len(cases) < self._planned[arm]
        if arm in self._refused or not is_time_to_look:
            return False
        self._next_look[arm] = len(cases) * GROWTH_BETWEEN_LOOKS
        verdicts = self._verdicts(arm, cases)
        if EvalVerdict.FAILED in verdicts or verdicts == {EvalVerdict.PASSED}:
            self._stopped.add(arm)
        return arm in self._stopped

    def recorded(self, arm: Arm) -> Arm:
        """The arm with what this rule did to it, which decides the statistics that it is judged by."""
        facts = {"could_stop_early": arm.id in self._compared, "stopped_early": arm.id in self._stopped}
        return arm.model_copy(update=facts)

    def _verdicts(self, arm: ArmId, cases: list[Case]) -> set[EvalVerdict]:
        """The verdicts that the arm's gates and baselines would have if it stopped now."""
        inference, gates = StoppedEarly(), self._gates[arm]
        verdicts = {
            inference.verdict(gate.holds_at, measure, measure.usable(filter(gate.covers, cases)), len(gates))
            for gate, measure in gates
        }
        for match in (match for match in self._matches if match.arm.id == arm):
            found = compare_one(match.pairing(cases), fixed.ALPHA / len(self._matches), self._margin, inference)
            if found is None or found.undecided:
                verdicts.add(EvalVerdict.INCOMPLETE)
            else:
                verdicts.add(EvalVerdict.FAILED if found.has_failed else EvalVerdict.PASSED)
        return verdicts


def _measure_for(gate: Gate, arm: Arm) -> Mean:
    """What a gate measures. Raises UsageError if a sequential test cannot decide it."""
    measure = measure_named(arm, gate.score)
    if measure and is_mean_rate(measure) and gate.percentile is None and 0 <= gate.bound <= 1:
        return measure
    raise UsageError(f"--eval-stop-early can decide only mean rates from 0 to 1, and not {gate}.")


def _why_unfit(cases: Sequence[Case], scores: set[str]) -> str | None:
    """Why a sequential test cannot decide these scores, if the cases show a reason.

    The test must know the bounds of a score beforehand, and the only ones that we know are 0 and 1.
    """
    for case in cases:
        for name in sorted(scores):
            if name in case.ratios:
                return (
                    f"--eval-stop-early can decide only means, and the metric of {case.task} gives {name} as a Ratio. "
                    "Leave out --eval-stop-early."
                )
            if not is_rate(case.scores.get(name, 0)):
                return (
                    f"--eval-stop-early needs scores from 0 to 1, and the metric of {case.task} gave "
                    f"{case.scores[name]:g} as {name}. Leave out --eval-stop-early, or scale the metric to that range."
                )
    return None
