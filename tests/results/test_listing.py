"""Examples listed in an instruction."""

import dspy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.results.listing import listed_inputs, listing
from pytest_connections.results.prompts import word_diff
from pytest_connections.snapshots.program import SavedProgram
from tests.optimize.quiz import answerer, quiz


def of(*pairs):
    return listing([({"question": question}, {"answer": answer}) for question, answer in pairs])


def test_classes_stand_above_their_examples_and_other_outputs_follow_theirs():
    assert of(("a", "y"), ("b", "x"), ("c", "y")) == (
        'Examples, listed under their right answer:\n\nx:\n- "b"\n\ny:\n- "a"\n- "c"'
    )
    assert listing([({"a": 1, "b": "two"}, {"sum": 3})]) == (
        'Examples, each followed by its right sum:\n- {"a": 1, "b": "two"} -> 3'
    )


@pytest.mark.parametrize(
    ("kind", "value"), [(str, "a: b"), (bool, True), (int, 3), (list[str], ["a"]), (dict[str, str], {"city": "Lima"})]
)
def test_a_model_that_copies_a_listed_answer_gives_that_answer(kind, value):
    signature = dspy.Signature({"question": (str, dspy.InputField()), "answer": (kind, dspy.OutputField())})
    listed = of(("Why?", value)).partition(" -> ")[2]
    assert dspy.ChatAdapter().parse(signature, f"[[ ## answer ## ]]\n{listed}") == {"answer": value}


@given(st.lists(st.text(), min_size=1))
def test_any_text_is_one_line_and_is_read_back(texts):
    text = of(*((each, str(number)) for number, each in enumerate(texts)))
    instructions = dspy.Signature("question -> answer", f'Answer.\n- "Be brief\n\n{text}').instructions
    assert (len(text.splitlines()), listed_inputs(instructions)) == (1 + len(texts), texts)


def test_a_listed_example_is_not_scored_even_with_no_record_of_a_compile():
    task = quiz(answerer(of(("question  1?", "1"), ("Question 3?", "3"))))
    unseen = SavedProgram.of(task.program).unseen(task, task.samples[:5])
    assert [sample.example.answer for sample in unseen] == ["0", "2", "4"]


def test_a_diff_adds_and_removes_listed_examples_whole():
    spans = word_diff(of(("My card is lost", "x"), ("Hello", "x")), of(("My card is late", "x"), ("Hello", "x")))
    changed = [tuple(span) for span in spans if span.kind != "kept"]
    assert changed == [("removed", '- "My card is lost"'), ("added", '- "My card is late"')]
