"""A classifier's figures: its confusion matrix, and precision, recall and F1 for each class.

Only a class that is the true label of some case gets figures. A case in which the model gave no usable answer, or
named no such class, lowers the recall of its true class. A case with an error, such as a provider's fault, is left out.
Where an example has several labels, each of them is a class that the answer either names or does not.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pytest_connections.results.run import Arm, Case

MACRO_F1 = "macro_f1"
MICRO_F1 = "micro_f1"
_FEWEST_TO_CALL_FREE_TEXT = 5


@dataclass(frozen=True)
class ClassScores:
    """One class's figures. `cases` is how many truly have it, and `precision` is None if it was never predicted."""

    name: str
    cases: int
    precision: float | None
    recall: float
    f1: float


def true_labels(case: Case) -> frozenset[str]:
    """The classes that a case's example has."""
    return _as_set(case.expected)


def predicted_labels(case: Case) -> frozenset[str]:
    """The classes that a case's answer names."""
    return _as_set(case.predicted)


def is_multi_label(cases: Iterable[Case]) -> bool:
    """Whether the label of any example is a list or a set."""
    return any(isinstance(case.expected, tuple) for case in cases)


def is_free_text(cases: Iterable[Case]) -> bool:
    """Whether the labels are answers rather than classes, that is, whether they hardly ever repeat.

    It is so if more than four in five of the examples share no label with any other example.
    """
    labels = {case.key: true_labels(case) for case in cases}.values()
    uses = Counter(label for each in labels for label in each)
    alone = sum(bool(each) and all(uses[label] == 1 for label in each) for each in labels)
    return len(labels) >= _FEWEST_TO_CALL_FREE_TEXT and 5 * alone > 4 * len(labels)


def f1_names(arm: Arm, cases: Sequence[Case]) -> list[str]:
    """The names of the F1 scores to work out for an arm. There are none unless its task is a classifier.

    With one label for each example, micro F1 is nearly the same as the success rate, so it is left out. So is a name
    that the task declares as a score of its own.
    """
    if not arm.label or is_free_text(cases):
        return []
    names = [MACRO_F1, MICRO_F1] if is_multi_label(cases) else [MACRO_F1]
    return [name for name in names if name not in arm.score_names]


def confusion(cases: Sequence[Case]) -> Counter[tuple[str, str | None]]:
    """How many cases had each true and predicted class. It is empty for several labels, and for free text."""
    if is_multi_label(cases) or is_free_text(cases):
        return Counter()
    return Counter(
        (case.expected, _as_one(case.predicted))
        for case in cases
        if case.error is None and isinstance(case.expected, str)
    )


def class_scores(cases: Iterable[Case]) -> list[ClassScores]:
    """The figures of each true class, in alphabetical order."""
    labelled = [case for case in cases if case.error is None and case.expected is not None]
    true = Counter(label for case in labelled for label in true_labels(case))
    said = Counter(label for case in labelled for label in predicted_labels(case))
    right = Counter(label for case in labelled for label in true_labels(case) & predicted_labels(case))
    return [
        ClassScores(
            name=name,
            cases=true[name],
            precision=right[name] / said[name] if said[name] else None,
            recall=right[name] / true[name],
            f1=2 * right[name] / (true[name] + said[name]),
        )
        for name in sorted(true)
    ]


def _as_set(labels: str | tuple[str, ...] | None) -> frozenset[str]:
    return frozenset([labels] if isinstance(labels, str) else labels or ())


def _as_one(labels: str | tuple[str, ...] | None) -> str | None:
    return (", ".join(labels) or None) if isinstance(labels, tuple) else labels
