"""A classifier's figures against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy.stats import permutation_test
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

from pytest_connections.report.tables import sections
from pytest_connections.results.measure import estimate
from pytest_connections.results.stats import classes
from pytest_connections.results.stats.measures import MacroF1
from pytest_connections.results.verdict import judge
from tests.results.runs import baselines, classifier

MACRO = MacroF1("macro_f1")
NAMES = ["billing", "bug", "other", "rare"]


def truth(rng, size):
    return [*NAMES, *rng.choice(NAMES, size - len(NAMES), p=[0.5, 0.3, 0.15, 0.05]).tolist()]


def answers(rng, expected, skill):
    """Some are misses, and some are no class."""
    return [each if rng.random() < skill else rng.choice([*NAMES[:3], None, "banana"]) for each in expected]


def sklearn_macro(expected, predicted):
    return f1_score(expected, list(map(str, predicted)), labels=NAMES, average="macro", zero_division=0)


@pytest.mark.parametrize("seed", range(4))
def test_the_figures_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    expected = truth(rng, 60)
    predicted = answers(rng, expected, 0.2 * seed)
    run, said = classifier(expected, predicted), list(map(str, predicted))

    found = classes.class_scores(run.cases)
    ours = [(np.nan if each.precision is None else each.precision, each.recall, each.f1, each.cases) for each in found]
    theirs = precision_recall_fscore_support(expected, said, labels=NAMES, average=None, zero_division=np.nan)
    np.testing.assert_allclose(ours, np.transpose(theirs))
    assert estimate(run.arms[0], run.cases, "macro_f1").mean == pytest.approx(sklearn_macro(expected, predicted))

    [matrix] = [table for table in sections.tables(run) if table.kind is sections.Kind.CONFUSION]
    cells = np.array([row[1:] for row in matrix.rows], dtype=int)
    assert (cells[:, :4] == confusion_matrix(expected, said, labels=NAMES)).all()
    assert cells.sum() == 60


def test_the_paired_test_agrees_with_scipys_exact_permutation_test():
    expected = ["a"] * 6 + ["b"] * 3 + ["c"] * 2
    before, after = list("aaaaabbbbcc"), ["a", "a", "b", "c", None, "a", "b", "a", "b", "a", "c"]

    def change(old, new):
        answer = [*before, *after]
        sides = [classifier(expected, [answer[int(n)] for n in side]).cases for side in (old, new)]
        return MACRO.value(sides[1]) - MACRO.value(sides[0])

    options = {"permutation_type": "samples", "alternative": "less", "n_resamples": np.inf, "vectorized": False}
    exact = permutation_test((range(11), range(11, 22)), change, **options).pvalue
    test = MACRO.test(classifier(expected, before).cases, classifier(expected, after).cases, alpha=exact, margin=0)
    assert test.p_drop == pytest.approx(exact, rel=0.12)


def test_the_baseline_gate_sees_a_class_lost_while_success_holds():
    expected = ["rare"] * 15 + ["common"] * 185
    before = classifier(expected, ["rare"] * 15 + [None] * 15 + ["common"] * 170)
    after = classifier(expected, ["common"] * 200)
    run = judge(after, baselines(before))
    success, macro = run.comparisons[0].changes
    assert (success.after - success.before, run.reason) == (0, "m: macro_f1 fell from 97.9% to 48.1%")
    assert macro.interval[0] < macro.after - macro.before < macro.interval[1] < 0


def test_runs_that_agree_still_get_a_width_whatever_their_order():
    rng = np.random.default_rng(0)
    expected = truth(rng, 50)
    run = classifier(expected, answers(rng, expected, 0.8), repeats=2)
    (low, high), p_drop, _ = MACRO.test(run.cases, run.cases, 0.05, 0)
    assert low < -0.01 < 0.01 < high
    assert MACRO.test(run.cases[::-1], run.cases[::-1], 0.05, 0).interval == (low, high)
    assert p_drop == 1
