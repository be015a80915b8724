"""A classifier's figures against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy.stats import permutation_test
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from pytest_connections.report.tables import sections
from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Against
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

    [matrix] = [table for table in sections.tables(run) if table.kind is sections.TableKind.CONFUSION]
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


@pytest.mark.parametrize("seed", range(4))
def test_several_labels_are_scored_as_scikit_learn_scores_them(seed):
    rng = np.random.default_rng(seed)
    expected = [tuple(NAMES), *(tuple(name for name in NAMES if rng.random() < 0.3) for _ in range(60))]
    predicted = [
        None if rng.random() < 0.1 else tuple(n for n in [*NAMES, "banana"] if (n in true) == (rng.random() < 0.8))
        for true in expected
    ]
    run = classifier(expected, predicted)
    binarizer = MultiLabelBinarizer(classes=[*NAMES, "banana"])
    true, said = (binarizer.fit_transform([each or () for each in side]) for side in (expected, predicted))

    ours = [(each.precision, each.recall, each.f1, each.cases) for each in classes.class_scores(run.cases)]
    np.testing.assert_allclose(ours, np.transpose(precision_recall_fscore_support(true, said, labels=range(4))))
    macro, micro = (estimate(run.arms[0], run.cases, name).mean for name in ("macro_f1", "micro_f1"))
    assert macro == pytest.approx(f1_score(true, said, labels=range(4), average="macro"))
    assert micro == pytest.approx(f1_score(true, said, average="micro"))
    assert [table.title for table in sections.tables(run)] == ["t", "t on m: by class"]


def test_the_baseline_gate_sees_labels_lost_where_no_answer_was_ever_wholly_right():
    expected = [("a", "b", "c")] * 30
    run = judge(classifier(expected, [("a",)] * 30), baselines(classifier(expected, [("a", "b")] * 30)))
    assert run.reason == "m: macro_f1 fell from 66.7% to 33.3%, micro_f1 fell from 80.0% to 50.0%"


def test_labels_that_nearly_all_differ_are_not_treated_as_classes():
    expected = ["Paris", *(f"city {n}" for n in range(20)), "Paris"]
    [results] = sections.tables(classifier(expected, expected))
    assert "macro_f1" not in [row[0] for row in results.rows]


def test_f1_is_not_compared_with_a_baseline_that_took_each_list_of_labels_for_one_class():
    before, after = classifier(["['a', 'b']"] * 9, ["['a', 'b']"] * 9), classifier([("a", "b")] * 9, [("a", "b")] * 9)
    [comparison] = compare([Pairing(after.arms[0], after.cases, before.cases, Against.BASELINE_RUN)])
    assert [change.score for change in comparison.changes] == ["success"]
