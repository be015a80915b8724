"""A classifier's figures: its confusion matrix, precision, recall and F1 by class, and macro F1.

The classes are the true ones among the cases. A miss, or an answer that is no class, counts against its true class.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pytest_connections.results.run import Case
from pytest_connections.results.stats.fixed import ALPHA, Interval

if TYPE_CHECKING:  # slow to import, and most tasks have no label
    from numpy.typing import NDArray

MACRO_F1 = "macro_f1"
_DRAWS = 2000

Answers = tuple[str | None, ...]  # one example's predicted class in each repeat
Answered = tuple[str, Answers, Answers]  # an example's true class, and its answers before and after


@dataclass(frozen=True)
class ClassScores:
    """Precision is None for a class that was never predicted."""

    name: str
    cases: int
    precision: float | None
    recall: float
    f1: float


def confusion(cases: Iterable[Case]) -> Counter[tuple[str, str | None]]:
    """How many cases had each true and predicted class."""
    return Counter(
        (case.expected, case.predicted) for case in cases if case.error is None and case.expected is not None
    )


def class_scores(counts: Mapping[tuple[str, str | None], int]) -> list[ClassScores]:
    true: Counter[str] = Counter()
    said: Counter[str | None] = Counter()
    for (expected, predicted), count in counts.items():
        true[expected] += count
        said[predicted] += count
    scores = []
    for name in sorted(true):
        hits = counts.get((name, name), 0)
        precision = hits / said[name] if said[name] else None
        scores.append(ClassScores(name, true[name], precision, hits / true[name], 2 * hits / (true[name] + said[name])))
    return scores


def answered(before: Iterable[Case], after: Iterable[Case]) -> list[Answered]:
    """One for each example, over the repeats that both sides have."""
    old = {(case.key, case.repeat): case for case in before if case.error is None and case.expected is not None}
    plays: dict[tuple[str, str], list[tuple[str | None, str | None]]] = defaultdict(list)
    for case in after:
        earlier = old.get((case.key, case.repeat))
        if earlier and case.error is None and case.expected is not None:
            plays[case.key, case.expected].append((earlier.predicted, case.predicted))
    return [(true, tuple(a for a, _ in pairs), tuple(b for _, b in pairs)) for (_, true), pairs in plays.items()]


def macro_f1s(examples: Sequence[Answered]) -> tuple[float, float]:
    """Before and after."""
    before = Counter((true, answer) for true, answers, _ in examples for answer in answers)
    after = Counter((true, answer) for true, _, answers in examples for answer in answers)
    return fmean(each.f1 for each in class_scores(before)), fmean(each.f1 for each in class_scores(after))


def interval(examples: Sequence[Answered]) -> Interval:
    """The 95% interval of macro F1 after."""
    _, after = _resampled(examples)
    return _middle(after, macro_f1s(examples)[1])


def paired_interval(examples: Sequence[Answered]) -> Interval:
    """The 95% interval of the change in macro F1."""
    before, after = _resampled(examples)
    old, new = macro_f1s(examples)
    return _middle(after - before, new - old)


def p_of_drop(examples: Sequence[Answered], alpha: float) -> float:
    """The one-sided test that swaps each example's two sides at random, with enough seeded draws to reach alpha."""
    import numpy as np

    counts, before, after = _tallies(Counter(examples))
    old, new = counts @ before, counts @ after
    differs = (before != after).any(axis=1)
    rounds = int(10 / alpha / _DRAWS) + 1
    rng, as_low = np.random.default_rng(0), 0
    for _ in range(rounds):
        swapped = rng.binomial(counts[differs], 0.5, (_DRAWS, differs.sum())) @ (after - before)[differs]
        changes = _macro_f1(new - swapped) - _macro_f1(old + swapped)
        as_low += int((changes <= _macro_f1(new) - _macro_f1(old) + 1e-12).sum())
    return (as_low + 1) / (rounds * _DRAWS + 1)


def _resampled(examples: Sequence[Answered]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Macro F1 on each side under seeded Bayesian bootstrap weights, which never lose a rare class.

    One gain and one loss are added, spread over the classes, so that examples that all agree still give a width.
    """
    import numpy as np

    weights: dict[Answered, float] = dict(Counter(examples))
    classes = {true for true, _, _ in examples}
    repeats = len(examples[0][1])
    for name in classes:
        hit, miss = (name,) * repeats, (None,) * repeats
        for example in ((name, hit, miss), (name, miss, hit)):
            weights[example] = weights.get(example, 0) + 1 / len(classes)
    counts, before, after = _tallies(weights)
    drawn = np.random.default_rng(0).gamma(counts, size=(_DRAWS, len(counts)))
    return _macro_f1(drawn @ before), _macro_f1(drawn @ after)


def _tallies(weights: Mapping[Answered, float]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each kind of example's weight, and on each side what it adds to the classes' F1 numerators and denominators."""
    import numpy as np

    kinds = sorted(weights, key=repr)  # so that the draws do not depend on the order of the cases
    column = {name: index for index, name in enumerate(sorted({true for true, _, _ in kinds}))}
    tallies = np.zeros((2, len(kinds), 2, len(column)))
    for row, (true, *sides) in enumerate(kinds):
        for (numerators, denominators), answers in zip(tallies[:, row], sides, strict=True):
            numerators[column[true]] = 2 * answers.count(true)
            denominators[column[true]] = len(answers)
            for answer in answers:
                if answer in column:
                    denominators[column[answer]] += 1
    before, after = tallies.reshape(2, len(kinds), -1)
    return np.array([weights[kind] for kind in kinds]), before, after


def _macro_f1(tallies: NDArray[Any]) -> Any:
    classes = tallies.shape[-1] // 2
    return (tallies[..., :classes] / tallies[..., classes:]).mean(axis=-1)


def _middle(draws: NDArray[Any], measured: float) -> Interval:
    import numpy as np

    low, high = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
    return min(float(low), measured), max(float(high), measured)
