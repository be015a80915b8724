import csv
import datetime
import enum
import io
import json
from typing import Literal

import dspy
import pandas as pd
import pydantic
import pytest

from pytest_connections import Conversation
from pytest_connections._util.errors import UsageError
from pytest_connections.task.cells import CellConverter
from pytest_connections.task.declared import declared_fields
from pytest_connections.task.equality import LabelEquality
from pytest_connections.task.examples import load_examples


class Quiz(dspy.Signature):
    question: str = dspy.InputField()
    hint: str = dspy.InputField(default="none")
    answer: int = dspy.OutputField()


ROWS = [
    {"id": "a", "question": 'Legs of a "spider", or; so', "answer": 8, "topic": "NA"},
    {"id": "b", "question": "  def f():\n      return 2\n", "answer": 2, "topic": "code"},
]
TABLE = [list(ROWS[0]), *(list(row.values()) for row in ROWS)]


def table(*rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", "quoting": csv.QUOTE_ALL, **dialect}).writerows(rows)
    return text.getvalue()


def load(source, program=None):
    found = load_examples(
        source, program or dspy.Predict(Quiz), task_name="quiz", label="answer", other_fields=["topic"]
    )
    return [example for _, example in found]


@pytest.fixture
def read(tmp_path):
    def read(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / name)

    return read


SAVED = {
    "clean.csv": table(*TABLE),
    "excel.CSV": "\ufeffsep=;\r\n" + table(*TABLE, delimiter=";", lineterminator="\r\n"),
    "tabs.tsv": table(*TABLE, delimiter="\t"),
    "title.csv": table(["My quiz", "", ""], [], ["ID", " Question", "ANSWER", "Topic"], TABLE[1], [""] * 4, TABLE[2]),
    "index.csv": table(*([number or "", *row] for number, row in enumerate(TABLE))),
    "list.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"examples": [{name.title(): value for name, value in row.items()} for row in ROWS]}),
    "lines.jsonl": "\n\n".join(json.dumps(row | {"answer": str(row["answer"])}) for row in ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_examples(read, name):
    examples = read(name, SAVED[name])
    assert [example.toDict() for example in examples] == ROWS
    assert examples[0].inputs().keys() == ["question"]


def test_a_data_frames_records_and_a_generator():
    frame = pd.DataFrame([ROWS[0], {}, ROWS[1] | {"topic": None}])
    assert [example.toDict() for example in load(frame.to_dict("records"))] == [ROWS[0], ROWS[1] | {"topic": None}]
    assert [example.toDict() for example in load(row for row in ROWS)] == ROWS
    with pytest.raises(UsageError, match=r'frame\.to_dict\("records"\)'):
        load(frame)


def test_dspy_examples_are_left_as_they_are():
    given = dspy.Example(question="Legs?", answer="eight").with_inputs("question")
    assert load([given])[0] is given


def test_an_optional_input_is_passed_only_where_it_is_filled_in(read):
    examples = read("q.csv", "question,hint,answer\nA,even,2\nB,,3")
    assert [example.inputs().toDict() for example in examples] == [{"question": "A", "hint": "even"}, {"question": "B"}]


def test_a_cell_may_hold_a_whole_document(read):
    assert len(read("q.csv", f"question,answer\n{'x' * 200_000},1")[0].question) == 200_000


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("q.csv", "query,answer\nA,1", "line 1: no header names the columns question, answer.*'query,answer'"),
        ("q.csv", "question,answer\nA,1\n\nB,two", "line 4: its answer, 'two', does not fit.*valid integer"),
        ("q.csv", "question,answer\nA,", "line 2: its answer, '', does not fit.*needs a value"),
        ("q.csv", "question,answer\n,3", "line 2: its question is empty"),
        ("q.csv", "question,answer\nA, B,3", "line 2: 3 cells under 2 column names"),
        ("q.csv", "Question,answer,QUESTION\nA,1,B", "line 1: two columns are called 'question'"),
        ("q.csv", "question,answer\nCafé,1".encode("cp1252"), "line 2: not UTF-8"),
        ("q.jsonl", '{"question": "A", "answer": 1}\n{"q": "B"}', "line 2: it has no question. Its fields are q"),
        ("q.json", '["A"]', "record 1: an example must be a dict"),
        ("q.xlsx", "PK", "CSV UTF-8"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_cause(read, name, text, message):
    with pytest.raises(UsageError, match=f"{name}.*{message}"):
        read(name, text)


class Team(enum.Enum):
    BILLING = "billing"
    SALES = "sales, EU"


class Point(pydantic.BaseModel):
    x: int


@pytest.mark.parametrize(
    ("declared", "cell", "value"),
    [
        (str, "007", "007"),
        (str, 7, "7"),
        (str, '["a"]', '["a"]'),
        (str, float("nan"), ""),
        (int, "3.0", 3),
        (float, "1.250", 1.25),
        (int | None, "", None),
        (bool, "FALSE", False),
        (datetime.date, "2024-05-01", datetime.date(2024, 5, 1)),
        (Literal[1, 2], "2", 2),
        (Literal["yes", "no"], "YES", "yes"),
        (Team, "Billing", Team.BILLING),
        (list[str], "['a, b', 'c']", ["a, b", "c"]),
        (list[str], "one item", ["one item"]),
        (list[str], "", []),
        (list[int], pd.Series([1, 2]).to_numpy(), [1, 2]),
        (set[Literal["a", "b"]], "A; b", {"a", "b"}),
        (list[Team] | None, "sales, EU", [Team.SALES]),
        (dspy.Image, "data:image/png;base64,AAAA", dspy.Image("data:image/png;base64,AAAA")),
        (Point, '{"x": "1"}', Point(x=1)),
    ],
)
def test_cells_get_their_declared_type(declared, cell, value):
    converted = CellConverter(declared).convert(cell)
    assert (converted, type(converted)) == (value, type(value))


@pytest.mark.parametrize(
    ("declared", "cell", "message"),
    [
        (int, "1.000", "thousands"),
        (float, "3,5", "valid number"),
        (Literal["yes", "no"], "maybe", "should be 'yes' or 'no'"),
        (Literal["yes", "no"], 1, "should be 'yes' or 'no'"),
        (dspy.Image, "cat.png", "from_path"),
        (float, "NaN", "finite number"),
        (list[str], "Paris, France", "one item or several"),
        (str, 3.0, "dtype=str"),
    ],
)
def test_an_unclear_cell_is_refused(declared, cell, message):
    with pytest.raises(ValueError, match=message):
        CellConverter(declared).convert(cell)


class Pipeline(dspy.Module):
    def __init__(self):
        self.first = dspy.Predict("question, level: int -> draft: float")
        self.second = dspy.Predict("draft: str -> answer: bool")

    async def aforward(self, question: "NotImported", level, *, limit: "int" = 3, answer=None): ...  # noqa: F821


@pytest.mark.parametrize(
    "program",
    [
        dspy.ChainOfThought(Quiz),
        dspy.ReAct(Quiz, tools=[]),
        dspy.BestOfN(dspy.Predict(Quiz), N=2, reward_fn=lambda inputs, prediction: 1, threshold=1),
    ],
    ids=lambda program: type(program).__name__,
)
def test_dspys_own_modules_take_their_signatures_inputs(program):
    declared = declared_fields(program)
    assert (declared.required, declared.optional, declared.types["answer"]) == (("question",), ("hint",), int)


def test_a_programs_inputs_are_its_parameters_and_never_the_label():
    [example] = load([{"question": "A", "level": "2", "limit": "5", "draft": "1", "answer": "yes"}], Pipeline())
    assert example.inputs().toDict() == {"question": "A", "level": 2, "limit": 5}
    assert example.labels().toDict() == {"draft": "1", "answer": True}


def test_a_program_that_names_no_inputs_is_refused():
    class Vague(Pipeline):
        def forward(self, **inputs): ...

    with pytest.raises(UsageError, match=r"Vague\.forward does not name its inputs"):
        load(ROWS, Vague())


@pytest.mark.parametrize(
    ("expected", "predicted", "is_equal"),
    [
        ("Paris", " Paris\n", True),
        ("Paris", "paris", False),
        ("3", 3, True),
        (3, 3.0, True),
        ("None", None, False),
        ("billing", Team.BILLING, True),
        (["a", "b"], ("b", "a", "a"), True),
        ({"a", "b"}, ["a"], False),
        (["a"], ["a", "b"], False),
        ([], set(), True),
        ([{"x": 1}], [{"x": 1}], True),
    ],
)
def test_label_equality(expected, predicted, is_equal):
    assert LabelEquality("labels")(dspy.Example(labels=expected), dspy.Prediction(labels=predicted)) is is_equal


def test_a_prediction_without_the_label_is_an_error_and_not_a_wrong_answer():
    with pytest.raises(TypeError, match="label is answer, but the program returned the fields reply"):
        LabelEquality("answer")(dspy.Example(answer="A"), dspy.Prediction(reply="A"))


def test_a_table_needs_only_one_of_the_inputs_when_all_are_optional(tmp_path):
    conversation, path = Conversation(dspy.Predict("message -> reply"), user="user"), tmp_path / "customers.csv"
    path.write_text("Customers\nGoal;order\nGet a refund.;A1\n", encoding="utf-8")
    [(_, example)] = load_examples(path, conversation, task_name="returns")
    assert (dict(example.inputs()), example.order) == ({"goal": "Get a refund."}, "A1")

    path.write_text("aim,order\nGet a refund.,A1\n", encoding="utf-8")
    with pytest.raises(UsageError, match="no header names a column script or goal"):
        load_examples(path, conversation, task_name="returns")


@pytest.mark.parametrize(
    ("cell", "right", "wrong"),
    [
        ("TRUE", True, False),
        ("no", False, True),
        ("3.50", 3.5, 3.0),
        ('["a", "b"]', ["b", "a"], ["a"]),
        ("a, b", {"a", "b"}, set()),
        ("[]", [], ["a"]),
        ('{"a": 1}', {"a": 1}, {"a": 2}),
    ],
)
def test_a_label_that_no_signature_converts_never_makes_a_right_answer_wrong(cell, right, wrong):
    metric, example = LabelEquality("answer"), dspy.Example(answer=cell)
    assert metric(example, dspy.Prediction(answer=wrong)) is False
    with pytest.raises(TypeError, match="convert the column"):
        metric(example, dspy.Prediction(answer=right))
