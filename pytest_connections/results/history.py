"""The history of each task and model over many runs: its score, each step, and its unstable examples."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.case_facts import is_partial
from pytest_connections.results.comparison import drift
from pytest_connections.results.comparison.compare import changes_by_example
from pytest_connections.results.comparison.diff import what_differs
from pytest_connections.results.comparison.drift import Changed
from pytest_connections.results.measure import Estimate, estimate
from pytest_connections.results.run import Arm, Case, Run, headline_of, judged_arms, known_sum
from pytest_connections.results.stats import fixed, permutation


@dataclass(frozen=True)
class Point:
    """One run of a task and model. `name` is the run's, and `rate` is the estimate of the arm's headline score."""

    name: str
    run: Run
    arm: Arm
    cases: list[Case]
    rate: Estimate

    @property
    def cost(self) -> float | None:
        """What its replies cost when they were bought, or None if that is unknown."""
        cost: float | None = known_sum(case.cost for case in self.cases)
        return cost

    @property
    def is_biased(self) -> bool:
        """Whether its score cannot be compared with others, because it stopped early or is incomplete."""
        return bool(self.run.unmeasured) or is_partial(self.arm, self.cases)


@dataclass(frozen=True)
class Step:
    """The change from an earlier run, on the examples that both played.

    Attributes:
        earlier: The run that it is measured from.
        change: The mean change in the headline score.
        is_significant: Whether a two-sided paired test at 5% tells it from noise, with the metric unchanged.
        differences: What differs between the two runs, apart from the commit.
    """

    earlier: Point
    change: float
    is_significant: bool
    differences: list[str]


@dataclass(frozen=True)
class Unstable:
    """An example that succeeded in some of its plays and failed in others, with nothing changed."""

    id: str
    key: str
    successes: int
    plays: int


@dataclass(frozen=True)
class Trend:
    """The runs of one task and model, oldest first. `steps` has the step to each point, or None."""

    task: str
    rules: str
    model: str
    points: list[Point]
    steps: list[Step | None]
    unstable: list[Unstable]


def trends(named_runs: Iterable[tuple[str, Run]]) -> list[Trend]:
    """A trend for each task, set of rules and model in these runs, each of which comes with its name."""
    runs = sorted(named_runs, key=lambda named: named[1].started.timestamp())
    # A run in which every mark out of 5 was 1 cannot tell by itself that it did not score 100%. The other runs can.
    on_own_scale = {arm.task for _, run in runs for arm in run.arms if "score" in arm.own_scale}
    series: dict[tuple[str, str, str], list[Point]] = defaultdict(list)
    for name, run in runs:
        cases = run.cases_by_arm()
        for arm in judged_arms(run.arms):
            if arm.is_graded and arm.task in on_own_scale:
                arm = arm.model_copy(update={"own_scale": sorted({"score", *arm.own_scale})})
            if not run.estimate and not arm.is_rerun and (rate := estimate(arm, cases[arm.id])):
                series[arm.task, arm.rules, arm.model].append(Point(name, run, arm, cases[arm.id], rate))
    return [
        Trend(*key, points, [_step(points[:at], point) for at, point in enumerate(points)], unstable(points))
        for key, points in sorted(series.items())
    ]


def _step(earlier_points: Sequence[Point], point: Point) -> Step | None:
    """The step from the last whole run that played at least half of this one's examples.

    A smaller run, such as one of a single case, is passed over, so that it does not hide a step.
    """
    if point.is_biased:
        return None
    for earlier in reversed(earlier_points):
        relabelled = drift.relabelled(earlier.cases, point.cases)
        before = [case for case in earlier.cases if case.key not in relabelled]
        changes = list(changes_by_example(headline_of([*before, *point.cases]), before, point.cases).values())
        if 2 * len(changes) < point.rate.examples or earlier.is_biased:
            continue
        # A two-sided test is made of two one-sided ones, each at half the level.
        p = min(permutation.p_of_drop([sign * change for change in changes], fixed.ALPHA / 2) for sign in (1, -1))
        differences = what_differs(earlier.run, earlier.arm, earlier.cases, point.run, point.arm, point.cases)
        return Step(
            earlier,
            fmean(changes),
            is_significant=p <= fixed.ALPHA / 2 and not any(each.kind is Changed.METRIC for each in differences),
            differences=[each.text for each in differences if each.kind is not Changed.COMMIT],
        )
    return None


def unstable(points: Sequence[Point]) -> list[Unstable]:
    """The examples that both succeeded and failed under one commit and setup, the least predictable first."""
    outcomes: dict[tuple[str, str, str], Counter[bool]] = defaultdict(Counter)
    ids: dict[str, str] = {}
    seen: set[object] = set()
    for point in (point for point in points if not point.arm.is_graded):
        setup = _setup(point)
        for case in point.cases:
            example = (setup, case.key, case.labels_id)
            # The same replies again are no new evidence. If they give another outcome, the code has been edited.
            is_replay = (example, case.repeat) in seen and not case.usage.calls
            if case.success is not None and not is_replay:
                outcomes[example][case.success] += 1
                ids[case.key] = case.id
                seen.add((example, case.repeat))
    # An example is unstable if it has had both outcomes under one setup.
    flipping: dict[str, Counter[bool]] = defaultdict(Counter)
    for (_, key, _), counts in outcomes.items():
        if len(counts) == 2:
            flipping[key] += counts
    found = [Unstable(ids[key], key, counts[True], counts.total()) for key, counts in flipping.items()]
    return sorted(found, key=lambda each: -min(each.successes, each.plays - each.successes))


def _setup(point: Point) -> str:
    """A fingerprint of everything that must be the same for two outcomes of an example to be compared."""
    arm, source = point.arm, point.run.source_of(point.arm)
    return fingerprint(arm.program_id, arm.rules_id, arm.judge, arm.settings, source.commit, source.versions)
