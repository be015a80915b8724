"""Fixed or sequential statistics, chosen once for each arm by how its sample came to an end.

A run that stops as soon as it looks good, or bad, has a biased sample, for which the usual intervals and tests do not
hold. Code that measures or judges an arm asks `inference_for(arm)`, and need not know whether it stopped early.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeGuard

from pytest_connections.results.run import Arm, Case, Change, EvalVerdict
from pytest_connections.results.stats import fixed, sequential
from pytest_connections.results.stats.measures import Mean, Measure, PairedTest, Unit

# A "look" is a test of the cases so far, made while the arm is still playing. This is the share of a comparison's alpha
# that the looks may use. It comes out of the 0.5 that the headline score has. Using all 0.5 would stop a large drop a
# seventh sooner, but cost over twice as much power on small ones.
EARLY_SHARE = 0.3


@dataclass(frozen=True)
class PairedScore:
    """One score on both sides of a comparison, overall or in a slice such as "year=2025".

    `before` and `after` hold the same examples and repeats, in the same order.
    """

    measure: Measure
    before: Sequence[Case]
    after: Sequence[Case]
    slice: str = ""

    @cached_property
    def values(self) -> tuple[float, float] | None:
        """The score before and after, or None if either side has none."""
        old, new = self.measure.value(self.before), self.measure.value(self.after)
        return None if old is None or new is None else (old, new)

    def is_worse_by_over(self, margin: float) -> bool:
        """Whether it is worse by more than the margin: in points for a rate, else as a share of its earlier value."""
        if self.values is None:
            return False
        old, new = self.values
        loss = new - old if self.measure.lower_is_better else old - new
        return round(loss, 9) > round(margin if self.measure.unit is Unit.RATE else margin * abs(old), 9)

    def change(self, test: PairedTest, alpha: float, *, is_large_enough: bool) -> Change:
        """The result of a test. It is a regression if it is significant and also large enough to matter."""
        assert self.values is not None
        return Change(
            score=self.measure.name,
            slice=self.slice,
            examples=len({case.key for case in self.after}),
            before=self.values[0],
            after=self.values[1],
            interval=test.interval,
            p_drop=test.p_drop,
            alpha=alpha,
            detectable=test.detectable,
            regressed=test.p_drop <= alpha and is_large_enough,
            is_count=self.measure.unit is not Unit.RATE,
        )


class Findings(NamedTuple):
    """The changes that were tested, with the headline's first, and whether they leave the comparison open."""

    changes: list[Change]
    undecided: bool = False


class FixedSample:
    """The usual statistics, for an arm whose cases were chosen beforehand and all played.

    It is also the interface of the two classes below, which replace what early stopping makes untrue.
    """

    def interval(self, measure: Measure, cases: Sequence[Case]) -> fixed.Interval | None:
        """The 95% interval of a measure of these cases, if it has one."""
        return measure.interval(cases)

    def verdict(
        self, holds_at: Callable[[float], bool], measure: Measure, cases: Sequence[Case], gates: int
    ) -> EvalVerdict:
        """Whether a threshold is met. `gates` is how many the arm has, and so how many share one chance of error."""
        value = measure.value(cases)
        return EvalVerdict.PASSED if value is not None and holds_at(value) else EvalVerdict.FAILED

    def compare(self, headline: PairedScore, others: Sequence[PairedScore], alpha: float, margin: float) -> Findings:
        """Test each score for a drop, by weighted Bonferroni. The headline has half of alpha."""
        others = [score for score in others if score.values]
        share = alpha / 2 if others else alpha
        tests = [(headline, self._test_headline(headline, share, alpha, margin), share)]
        for score in others:
            its_share = share / len(others)
            tests.append((score, score.measure.test(score.before, score.after, its_share, margin), its_share))
        return Findings(
            [score.change(test, level, is_large_enough=score.is_worse_by_over(margin)) for score, test, level in tests]
        )

    def _test_headline(self, score: PairedScore, share: float, alpha: float, margin: float) -> PairedTest:
        return score.measure.test(score.before, score.after, share, margin)


class FinishedAfterLooks(FixedSample):
    """For an arm that played every case, but would have stopped had its comparison shown a drop along the way."""

    def _test_headline(self, score: PairedScore, share: float, alpha: float, margin: float) -> PairedTest:
        mean = score.measure
        if not is_mean_rate(mean):  # no look could be taken at such a score
            return super()._test_headline(score, share, alpha, margin)
        differences = mean.differences(score.before, score.after)
        return PairedTest(
            mean.paired_interval(score.before, score.after),
            sequential.p_of_drop_after_looks(differences, alpha * EARLY_SHARE, share),
            fixed.detectable_drop(differences, share / 2, margin),  # errs large, for what the looks use up
        )


class StoppedEarly(FixedSample):
    """For an arm that stopped when its verdict was clear, or may be about to. Only mean rates can be decided."""

    def interval(self, measure: Measure, cases: Sequence[Case]) -> fixed.Interval | None:
        """An interval that holds wherever the arm stopped. Only a mean rate has one."""
        return sequential.interval(measure.example_values(cases)) if is_mean_rate(measure) else None

    def verdict(
        self, holds_at: Callable[[float], bool], measure: Measure, cases: Sequence[Case], gates: int
    ) -> EvalVerdict:
        """Decided only if the whole of an interval that holds at any time is on one side of the threshold."""
        if not cases or not is_mean_rate(measure):
            return EvalVerdict.INCOMPLETE
        holds = [holds_at(end) for end in sequential.interval(measure.example_values(cases), fixed.ALPHA / gates)]
        return EvalVerdict.PASSED if all(holds) else EvalVerdict.INCOMPLETE if any(holds) else EvalVerdict.FAILED

    def compare(self, headline: PairedScore, others: Sequence[PairedScore], alpha: float, margin: float) -> Findings:
        """Test the headline alone.

        It is decided once a drop larger than the margin is certain, or is ruled out while no other score shows one.
        """
        mean, alpha = headline.measure, alpha * EARLY_SHARE
        if not is_mean_rate(mean):
            untested = mean.test(headline.before, headline.after, alpha, margin)._replace(p_drop=1.0)
            return Findings([headline.change(untested, alpha, is_large_enough=False)], undecided=True)
        differences = mean.differences(headline.before, headline.after)
        low, high = sequential.paired_interval(differences, alpha)
        test = PairedTest((low, high), sequential.p_of_drop_so_far(differences))
        change = headline.change(test, alpha, is_large_enough=high < -margin)
        is_ruled_out = (
            margin > 0 and low > -margin and not any(score.is_worse_by_over(margin) for score in (headline, *others))
        )
        return Findings([change], undecided=not (change.regressed or is_ruled_out))


def is_mean_rate(measure: Measure) -> TypeGuard[Mean]:
    """Whether it is the mean of a number from 0 to 1 for each example, which is what a sequential test needs."""
    return isinstance(measure, Mean) and measure.unit is Unit.RATE


def inference_for(arm: Arm) -> FixedSample:
    """The statistics that hold for an arm's sample."""
    if arm.stopped_early:
        return StoppedEarly()
    return FinishedAfterLooks() if arm.could_stop_early else FixedSample()
