"""The ways of turning cases into one number: a mean, pass^k, a ratio of sums and F1.

Each is a `Measure`, and knows its own interval and paired test. Estimates, gates, slices and comparisons go through
that interface, so a new kind of score is one more class here. The example is always the unit, never the repeat.
"""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from statistics import fmean
from typing import NamedTuple

from pytest_connections.results.run import Case
from pytest_connections.results.run.answers import UNSCORED_MISS
from pytest_connections.results.stats import classes, fixed, permutation, ratios
from pytest_connections.results.stats.fixed import Interval
from pytest_connections.results.stats.ratios import Part

_HOW_TO_SEE_MISSES = (
    "To be called when the model gives no answer, with the prediction None, the metric needs a `transcript` parameter"
)


class Unit(StrEnum):
    """How a number is shown. Only a rate, which is from 0 to 1, is shown as a percentage."""

    RATE = "rate"
    COUNT = "count"  # also a score on its own scale, such as 1 to 5
    DOLLARS = "dollars"
    SECONDS = "seconds"


class PairedTest(NamedTuple):
    """The 95% interval of a change, the p-value of its being for the worse, and the smallest drop that would show."""

    interval: Interval
    p_drop: float
    detectable: float | None = None


def by_example(cases: Iterable[Case]) -> dict[str, list[Case]]:
    """The repeats of each example, by its key."""
    grouped: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        grouped[case.key].append(case)
    return grouped


def unscored_misses(cases: Iterable[Case]) -> list[Case]:
    """The cases in which the model gave no answer, and which were given 0 without asking the metric."""
    return [case for case in cases if case.answer_id == UNSCORED_MISS]


@dataclass(frozen=True)
class Measure(ABC):
    """A way of turning cases into one number. Every method but `usable` and `lacking` takes usable cases only.

    Args:
        name: What gates and reports call it.
        unit: How it is shown.
        lower_is_better: Whether a rise is the change for the worse.
    """

    name: str
    unit: Unit = Unit.RATE
    _: KW_ONLY
    lower_is_better: bool = False

    @abstractmethod
    def usable(self, cases: Iterable[Case]) -> list[Case]:
        """The cases that have what this is measured from."""

    @abstractmethod
    def value(self, cases: Sequence[Case]) -> float | None:
        """The number itself, or None if these cases have none."""

    @abstractmethod
    def interval(self, cases: Sequence[Case]) -> Interval | None:
        """The 95% interval of the value, for a sample of a fixed size, if it has one."""

    @abstractmethod
    def test(self, before: Sequence[Case], after: Sequence[Case], alpha: float, margin: float) -> PairedTest:
        """Test for a change for the worse. The two sides hold the same examples and repeats, in the same order."""

    def lacking(self, cases: Sequence[Case]) -> list[Case]:
        """The scored cases that have no true number and ought to, so that the value could hide the worst."""
        usable = set(map(id, self.usable(cases)))
        return [case for case in cases if case.error is None and id(case) not in usable]

    @property
    def remedy(self) -> str:
        """What a user can do about cases that lack it."""
        return f"Have the metric give it for every case. {_HOW_TO_SEE_MISSES}"


@dataclass(frozen=True, kw_only=True)
class Mean(Measure):
    """The mean over the examples of one of the metric's numbers. An example's repeats are averaged first.

    Args:
        is_score: Whether it is a score rather than a count. Only a score has an interval. A case without a count is
            a gap in the data. A case without a score is not: even a miss gets a 0, so that score does not apply to it.
    """

    is_score: bool = True

    def read(self, case: Case) -> float | None:
        """A case's own number."""
        return case.scores.get(self.name)

    def usable(self, cases: Iterable[Case]) -> list[Case]:
        """The scored cases that have this number."""
        return [case for case in cases if case.error is None and self.read(case) is not None]

    def lacking(self, cases: Sequence[Case]) -> list[Case]:
        """The cases that lack a true number. For a score, those are the unscored misses if any score is negative."""
        if not self.is_score:
            return super().lacking(cases)
        # The 0 that a miss is given stands for the worst score. Among negative scores it would be a reward.
        return unscored_misses(cases) if any(round(number, 6) < 0 for number in self.numbers(cases)) else []

    @property
    def remedy(self) -> str:
        """What a user can do about cases that lack the number."""
        if not self.is_score:
            return super().remedy
        return f"A miss counts as 0, and scores can be lower, so have the metric score misses. {_HOW_TO_SEE_MISSES}"

    def numbers(self, cases: Iterable[Case]) -> list[float]:
        """Each case's own number."""
        return [number for case in cases if (number := self.read(case)) is not None]

    def example_values(self, cases: Iterable[Case]) -> list[float]:
        """One number for each example."""
        return [fmean(self.numbers(repeats)) for repeats in by_example(cases).values()]

    def differences(self, before: Sequence[Case], after: Sequence[Case]) -> list[float]:
        """Each example's number after, less its number before."""
        return [new - old for old, new in zip(self.example_values(before), self.example_values(after), strict=True)]

    def value(self, cases: Sequence[Case]) -> float | None:
        """The mean of the examples' numbers."""
        return fmean(self.example_values(cases)) if cases else None

    def interval(self, cases: Sequence[Case]) -> Interval | None:
        """Wilson's interval for a rate of successes, and a graded one for other scores. A count has none."""
        values = self.example_values(cases)
        if self.unit is Unit.RATE:
            return fixed.graded_interval(values) if self._is_graded(cases) else fixed.wilson(values)
        if self.is_score and min(values) < max(values):
            return fixed.graded_interval(values, min(values), max(values))
        return None

    def test(self, before: Sequence[Case], after: Sequence[Case], alpha: float, margin: float) -> PairedTest:
        """A paired permutation test of the examples' differences."""
        differences = self.differences(before, after)
        gains = [-difference for difference in differences] if self.lower_is_better else differences
        detectable = fixed.detectable_drop(differences, alpha, margin) if self.unit is Unit.RATE else None
        return PairedTest(self.paired_interval(before, after), permutation.p_of_drop(gains, alpha), detectable)

    def paired_interval(self, before: Sequence[Case], after: Sequence[Case]) -> Interval:
        """The 95% interval of the change."""
        differences = self.differences(before, after)
        if self.unit is not Unit.RATE:
            return fixed.paired_graded_interval(differences)
        if any(differences) and self._is_graded([*before, *after]):
            low, high = fixed.paired_graded_interval(differences)
            return max(-1.0, low), min(1.0, high)
        return fixed.paired_interval(differences)

    def _is_graded(self, cases: Iterable[Case]) -> bool:
        return not set(self.numbers(cases)) <= {0, 1}


@dataclass(frozen=True, kw_only=True)
class Metered(Mean):
    """The mean of `cost` or `seconds`, which are fields of every case and do not come from the metric."""

    is_score: bool = False

    def read(self, case: Case) -> float | None:
        """The case's field of this name."""
        number: float | None = getattr(case, self.name)
        return number

    @property
    def remedy(self) -> str:
        """How to make an unknown cost known. There is no remedy for an unknown time."""
        return "Give the model's price with --eval-price" if self.unit is Unit.DOLLARS else ""


@dataclass(frozen=True, kw_only=True)
class Reliability(Mean):
    """pass^k, the chance that k tries at an example all succeed, or pass@k, that at least one does.

    An example's number is the share of all the ways to choose k of its repeats for which that holds, which is the
    unbiased estimator.
    """

    tries: int
    needs_all: bool
    is_score: bool = False

    def read(self, case: Case) -> float | None:
        """1 if the case succeeded, and 0 if it did not."""
        return case.scores.get("success")

    def usable(self, cases: Iterable[Case]) -> list[Case]:
        """The cases of the examples that have at least k scored repeats."""
        examples = by_example(super().usable(cases)).values()
        return [case for repeats in examples if len(repeats) >= self.tries for case in repeats]

    def example_values(self, cases: Iterable[Case]) -> list[float]:
        """For each example, the chance that all of k tries succeed, or that at least one does."""
        return [self._chance(self.numbers(repeats)) for repeats in by_example(cases).values()]

    @property
    def remedy(self) -> str:
        """How to get enough repeats."""
        return f"Play every example at least {self.tries} times"

    def _chance(self, successes: list[float]) -> float:
        choices = math.comb(len(successes), self.tries)
        if self.needs_all:
            return math.comb(successes.count(1), self.tries) / choices
        return 1 - math.comb(successes.count(0), self.tries) / choices


@dataclass(frozen=True)
class RatioOfSums(Measure):
    """The sum of the numerators of a metric's `Ratio` over the sum of its denominators."""

    def usable(self, cases: Iterable[Case]) -> list[Case]:
        """The scored cases that have this ratio, or that add nothing to it."""
        # A metric that gives other ratios may leave out one to which the example adds nothing, such as a field's.
        return [
            case
            for case in cases
            if case.error is None and (self.name in case.ratios or (case.ratios and self.name not in case.scores))
        ]

    def parts(self, case: Case) -> Iterator[Part]:
        """What a case adds to the sums."""
        yield Part("", *case.ratios.get(self.name, (0, 0)))

    def tallies(self, cases: Sequence[Case]) -> list[ratios.Tally]:
        """What each example adds to the sums."""
        examples = by_example(cases).values()
        return [ratios.summed(part for case in repeats for part in self.parts(case)) for repeats in examples]

    def value(self, cases: Sequence[Case]) -> float | None:
        """The ratio of the sums, or None if there is nothing to divide by."""
        return ratios.value(self.tallies(cases))

    def interval(self, cases: Sequence[Case]) -> Interval | None:
        """The 95% interval of the ratio."""
        tallies = self.tallies(cases)
        return ratios.interval(tallies, self._bounds(tallies))

    def test(self, before: Sequence[Case], after: Sequence[Case], alpha: float, margin: float) -> PairedTest:
        """A paired test of the change in the ratio."""
        old, new = self.tallies(before), self.tallies(after)
        examples = list(zip(old, new, strict=True))
        worse_is_lower = list(zip(new, old, strict=True)) if self.lower_is_better else examples
        interval = ratios.paired_interval(examples, self._bounds(old + new))
        return PairedTest(interval, ratios.p_of_drop(worse_is_lower, alpha))

    def _bounds(self, tallies: Sequence[ratios.Tally]) -> Interval:
        if self.unit is Unit.RATE:
            return 0.0, 1.0
        seen = [part.numerator / part.denominator for tally in tallies for part in tally if part.denominator]
        return min(seen), max(seen)


@dataclass(frozen=True)
class MicroF1(RatioOfSums):
    """F1 over every label of every example. A predicted label that no example has counts as wrong."""

    def usable(self, cases: Iterable[Case]) -> list[Case]:
        """The scored cases whose examples have labels."""
        return [case for case in cases if case.error is None and case.expected is not None]

    def parts(self, case: Case) -> Iterator[Part]:
        """Twice the labels that are right, over the true labels plus the predicted ones."""
        true, said = classes.true_labels(case), classes.predicted_labels(case)
        yield Part("", 2 * len(true & said), len(true) + len(said))


@dataclass(frozen=True)
class MacroF1(MicroF1):
    """The mean of the F1 of each class that the examples truly have."""

    def parts(self, case: Case) -> Iterator[Part]:
        """The same as for micro F1, but apart for each label."""
        true, said = classes.true_labels(case), classes.predicted_labels(case)
        for label in true | said:
            yield Part(label, 2 * (label in true & said), (label in true) + (label in said))

    def tallies(self, cases: Sequence[Case]) -> list[ratios.Tally]:
        """What each example adds to the sums, without the labels that no example truly has."""
        known = {label for case in cases for label in classes.true_labels(case)}
        return [tuple(part for part in tally if part.group in known) for tally in super().tallies(cases)]


def percentile_of(values: Sequence[float], percentile: float) -> float:
    """The least value that so many percent of the values do not exceed: the nearest rank."""
    return sorted(values)[math.ceil(round(len(values) * percentile / 100, 9)) - 1]
