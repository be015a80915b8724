"""The solver's own rendering of a prompt must be DSPy's, to the byte."""

import dspy
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections import ConnectionsSolver
from pytest_connections.connections.players.prompt import render_prompt

INPUTS = ["rules", "available_words", "history_feedback", "guess_index"]
VALUES = st.text(" \n<>&{}aé", max_size=6) | st.integers() | st.booleans()


def fields(names, values):
    return st.dictionaries(st.sampled_from(names), values)


@given(st.data(), st.sampled_from([VALUES, VALUES | st.none() | st.lists(st.text("ab"), max_size=2)]))
def test_any_inputs_and_demos(data, values):
    inputs = data.draw(fields([*INPUTS, "unused"], values))
    demos = data.draw(st.lists(fields([*INPUTS, "reasoning", "guess"], values).map(dspy.Example), max_size=3))
    signature = ConnectionsSolver().predictors()[0].signature
    assert render_prompt(signature, demos, inputs) == dspy.XMLAdapter().format(signature, demos, inputs)


def test_an_edit_in_place_is_sent():
    signature, demos, inputs = dspy.Signature("rules -> guess"), [dspy.Example(rules="r", guess=1)], {"rules": "r"}
    edits = [
        lambda: None,
        lambda: setattr(signature, "instructions", "Think twice."),
        lambda: signature.fields["guess"].json_schema_extra.update(desc="Four words."),
        lambda: setattr(demos[0], "guess", True),
        lambda: demos.append(dspy.Example(rules="s", guess="g")),
    ]
    prompts = []
    for edit in edits:
        edit()
        prompts.append(render_prompt(signature, demos, inputs))
        assert prompts[-1] == dspy.XMLAdapter().format(signature, demos, inputs)
    assert len(set(map(repr, prompts))) == len(edits)


def test_a_signature_with_richer_types():
    signature, inputs = dspy.Signature("words: list[str] -> groups: list[list[str]]"), {"words": "a"}
    assert render_prompt(signature, [], inputs) == dspy.XMLAdapter().format(signature, [], inputs)
