import dataclasses
from dataclasses import replace
from enum import Enum

import dspy
import pytest

from pytest_connections import Task
from pytest_connections._util.errors import UsageError


def test_an_example_given_twice_counts_once_unless_its_labels_differ():
    def entries(*labels):
        examples = [dspy.Example(id=n, q="same", a=label).with_inputs("q") for n, label in enumerate(labels)]
        return Task("t", dspy.Module(), examples, bool).samples

    assert [entry.id for entry in entries("x", "x")] == ["0"]
    with pytest.raises(UsageError, match="different labels"):
        entries("x", "y")


def parts(*rows):
    examples = [dspy.Example(q=q, part=part).with_inputs("q") for q, part in rows]
    return [sample.part for sample in Task("t", dspy.Module(), examples, bool, split="part").samples]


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
        ({"program": dspy.Predict}, "makes one from no arguments"),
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


def test_a_copy_of_a_task_keeps_its_examples_and_compares_its_own_label():
    rows = ({"question": "Q", "answer": "A", "topic": "T"} for _ in range(1))
    first = Task("quiz", dspy.Predict("question -> answer, topic"), rows, label="answer")
    second = dataclasses.replace(first, label="topic")
    prediction = dspy.Prediction(answer="A", topic="other")
    assert [task.metric(task.samples[0].example, prediction) for task in (first, second)] == [True, False]
    with pytest.raises(UsageError, match="needs a metric, or the field to compare"):
        dataclasses.replace(first, label=None).check()


def test_a_row_without_its_label_is_named_by_file_and_line(tmp_path):
    (tmp_path / "data.csv").write_text("question,answer\nQ1,A1\n\nQ2,")
    with pytest.raises(UsageError, match=r"data\.csv, line 4: it has no answer"):
        Task("quiz", dspy.Predict("question -> answer"), tmp_path / "data.csv", label="answer").check()


@pytest.mark.parametrize(("labels", "said", "name"), [((0, 1), True, "1"), ((3, 4), 3.0, "3"), ((3, 4), 5, "5")])
def test_a_predicted_number_is_in_the_class_of_the_label_that_it_equals(labels, said, name):
    rows = [dspy.Example(text=f"Text {label}", mark=label).with_inputs("text") for label in labels]
    task = Task("t", dspy.Predict("text -> mark"), rows, label="mark")
    assert task.predicted_class(dspy.Prediction(mark=said)) == name


def test_a_slice_is_named_by_an_enums_value_and_must_be_a_field():
    rows = [dspy.Example(text="Hi", topic=Enum("Topic", {"BILLING": "billing"}).BILLING).with_inputs("text")]
    task = Task("t", dspy.Predict("text -> topic"), rows, label="topic", slices=["topic"])
    assert task.samples[0].slices == {"topic": ["billing"]}
    with pytest.raises(UsageError, match="has the field topc, which slices= names"):
        replace(task, slices=["topc"]).check()
