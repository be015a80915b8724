from decimal import Decimal
from fractions import Fraction

import dspy
import numpy as np
import pytest

from pytest_connections import Ratio, Task
from pytest_connections.metrics.scores import read_scores


def read(answer, pass_mark=None):
    return read_scores(Task("t", None, [], bool, scores=["a", "b"], counts=["words"], pass_mark=pass_mark), answer)


@pytest.mark.parametrize(
    ("answer", "success", "score"),
    [
        (True, True, 1),
        (np.False_, False, 0),
        (dspy.Prediction(score=True), True, 1),
        ({"success": True, "a": 0}, True, 1),
        ({"success": 0, "score": 0.7}, False, 0.7),
        ({"a": True, "b": np.False_, "words": 30}, False, 0.5),
        (1, None, 1),
        (1.0, None, 1),
        (0.9, None, 0.9),
        (1.0000001, None, 1.0000001),
        (-3, None, -3),
        (np.float32(4.5), None, 4.5),
        (np.array([[0.5]]), None, 0.5),
        (Fraction(1, 4), None, 0.25),
        (Decimal("2.5"), None, 2.5),
        ({"a": True, "b": 0.5}, None, 0.75),
        ({"score": 0.5, "a": True}, None, 0.5),
    ],
)
def test_without_a_pass_mark_the_type_of_the_answer_decides_whether_it_is_graded(answer, success, score):
    scored = read(answer)
    assert (scored.success, scored.scores["score"]) == (success, score)
    assert ("success" in scored.scores) == (success is not None)


@pytest.mark.parametrize(
    ("answer", "pass_mark", "scores"),
    [
        (0.7, 0.8, {"success": 0, "score": 0.7}),
        (0.8, 0.8, {"success": 1, "score": 0.8}),
        (0, 0, {"success": 1, "score": 0}),
        ({"a": True, "b": 0.7, "words": 30}, 0.8, {"success": 0, "score": 0.85, "a": 1, "b": 0.7, "words": 30}),
        ({"success": True, "score": 2}, 4, {"success": 1, "score": 2}),
        (dspy.Prediction(score=4, feedback="Good."), 4, {"success": 1, "score": 4}),
    ],
)
def test_a_pass_mark_says_which_numbers_succeed(answer, pass_mark, scores):
    assert read(answer, pass_mark).scores == scores


def test_further_fields_are_kept_as_numbers_or_as_text():
    scored = read(
        dspy.Prediction(
            score=0.5,
            feedback="Shorter.",
            reasoning="It rambles.",
            objective_scores={"brevity": 3},
            why=None,
            tags=["x"],
        )
    )
    assert scored.scores == {"score": 0.5, "objective_scores.brevity": 3}
    assert (scored.feedback, scored.texts) == ("Shorter.", {"reasoning": "It rambles.", "tags": "['x']"})


@pytest.mark.parametrize(
    "answer",
    [None, "yes", float("nan"), np.ones(2), {"undeclared": 1}, {}, {"score": 1, "a": "x"}, {"score": 1, "a": {"x": 1}}],
)
def test_what_a_metric_may_not_return(answer):
    with pytest.raises((TypeError, ValueError), match="The metric of t gave"):
        read(answer)


def test_a_ratio_keeps_its_parts():
    scored = read({"a": Ratio(np.int64(1), 4), "b": Ratio(0, 0), "other": {"f1": Ratio(1, 2)}})
    assert scored.ratios == {"a": (1, 4), "b": (0, 0), "other.f1": (1, 2)}
    assert scored.scores == {"a": 0.25, "score": 0.25}
    assert read({"a": Ratio(0, 0)}).scores == {"score": 1}


def test_a_ratio_needs_a_name_of_its_own_and_real_parts():
    with pytest.raises(TypeError, match="Give it another name"):
        read(Ratio(1, 2))
    with pytest.raises(ValueError, match="not negative"):
        Ratio(1, -1)


def test_a_case_does_not_succeed_on_only_some_of_the_rates_that_decide_it():
    with pytest.raises(ValueError, match="has b in its scores, and its metric gave only a, bb"):
        read({"a": True, "bb": False})
    assert (read({"a": True, "success": True}).success, read({"a": False}).success) == (True, False)
