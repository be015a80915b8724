import dspy
import pytest

from pytest_connections import Task
from pytest_connections._util.errors import UsageError
from pytest_connections.metrics.scores import read_scores


@pytest.mark.parametrize(
    ("answer", "scores"),
    [
        (True, {"success": 1, "score": 1}),
        (0.7, {"success": 0, "score": 0.7}),
        (0.8, {"success": 1, "score": 0.8}),
        ({"a": True, "b": 0.5, "words": 30}, {"success": 0, "score": 0.75, "a": 1, "b": 0.5, "words": 30}),
        ({"success": True, "a": 0}, {"success": 1, "score": 1, "a": 0}),
        (dspy.Prediction(score=0.9, feedback="Good."), {"success": 1, "score": 0.9}),
    ],
)
def test_what_a_metric_may_return(answer, scores):
    task = Task("t", None, [], bool, scores=["a", "b"], counts=["words"], pass_mark=0.8)
    assert read_scores(task, answer).scores == scores


@pytest.mark.parametrize("answer", [None, "yes", float("nan"), 5, {"undeclared": 1}, {}])
def test_what_a_metric_may_not_return(answer):
    with pytest.raises((TypeError, ValueError), match="The metric of t gave"):
        read_scores(Task("t", None, [], bool), answer)


def test_an_example_given_twice_counts_once_unless_its_labels_differ():
    def entries(*labels):
        examples = [dspy.Example(id=n, q="same", a=label).with_inputs("q") for n, label in enumerate(labels)]
        return Task("t", None, examples, bool).samples

    assert [entry.id for entry in entries("x", "x")] == ["0"]
    with pytest.raises(UsageError, match="different labels"):
        entries("x", "y")


def parts(*rows):
    examples = [dspy.Example(q=q, part=part).with_inputs("q") for q, part in rows]
    return [sample.part for sample in Task("t", None, examples, bool, split="part").samples]


def test_a_split_is_read_in_any_letter_case():
    assert parts(("a", "Train"), ("b", "VAL"), ("c", "validation "), ("d", "test")) == ["train", "dev", "dev", "test"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "holdout")], "Example 1 of t: its part is 'holdout'"),
        ([("a", "train"), ("a", "test")], "Examples 1 and 2"),
    ],
)
def test_any_other_split_is_refused_by_name(rows, message):
    with pytest.raises(UsageError, match=message):
        parts(*rows)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"metric": lambda prediction: True}, "must take"),
        ({"program": dspy.Module()}, "needs a forward"),
        ({"program": dspy.Predict}, "must be a dspy.Module instance"),
        ({"examples": []}, "has no examples"),
        ({"gates": "success>=1"}, "takes a list"),
        ({"counts": {"words": "lower"}}, "lower is better"),
        ({"label": "category"}, "it has no category"),
    ],
)
def test_a_task_that_could_not_be_played_is_refused(fields, message):
    usual = {"program": dspy.Predict("q -> a"), "examples": [dspy.Example(q="q").with_inputs("q")]}
    with pytest.raises(UsageError, match=message):
        Task("t", **usual | {"metric": lambda example, prediction: True} | fields).check()
