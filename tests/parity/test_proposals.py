"""A compile counts its usable proposals, and fails if it had none. In plain DSPy it returns the source, or raises."""

import itertools
import json

import dspy
import pytest

from pytest_connections import Task
from pytest_connections.optimize.split import split
from tests.parity import programs
from tests.parity.model import output_fields, respond, wants_json
from tests.parity.test_optimizers import copro, gepa, infer_rules, simba, stock_mipro
from tests.simulated.player import tagged

FIELDS = {"new_instruction", "proposed_instruction", "natural_language_rules", "module_advice"}
OPTIMIZERS = {"GEPA": gepa(), "mipro": "mipro"}
OTHERS = {"race": "race", "stock MIPROv2": stock_mipro, "COPRO": copro, "InferRules": infer_rules, "SIMBA": simba(0)}


def blank(field, messages):
    return json.dumps({field: "\n"}) if wants_json(messages) else tagged(**{field: ""})


# Each reply to a request for an instruction, and what is then said about it.
FAULTS = {
    "cut off while thinking": (lambda field, messages: ("", "length"), "cut off at max_tokens=300"),
    "repaired to nothing": (lambda field, messages: (f'{{"{field}": "', "length"), "cut off at max_tokens=300"),
    "repaired to a half": (lambda field, messages: (f'{{"{field}": "Be su', "length"), "cut off at max_tokens=300"),
    "unreadable": (lambda field, messages: "Well, hmm.", "unreadable"),
    "blank": (blank, "empty"),
}


@pytest.fixture
def compile_with(play, provider):
    """Compiles with a model whose proposals are `propose(field, messages)`, or good ones where that gives None."""

    def compile_with(optimizer, propose, program=programs.one_step, **options):
        def respond_or_fail(messages):
            asked = FIELDS.intersection(output_fields(messages))
            return (asked and propose(*asked, messages)) or respond(messages)

        provider.respond = respond_or_fail
        task = Task("t", program(), programs.questions(15), programs.closeness)
        settings = {"lm": {"max_tokens": 300}, "split": (8, 4, 3), "concurrency": 1}
        return play(task, optimize=True, optimizer=optimizer, **settings | options)

    return compile_with


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
@pytest.mark.parametrize(("propose", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_compile_without_a_usable_proposal_fails_with_the_cause(compile_with, optimizer, propose, cause):
    run = compile_with(optimizer, propose)
    setting = 'prompt_model="MODEL[max_tokens=8000]"' if "cut off" in cause else 'prompt_model="MODEL"'
    assert (run.verdict, run.compiles) == ("failed", [])
    assert f"the replies of sim were {cause}." in run.reason
    assert setting in run.reason


@pytest.mark.parametrize("optimizer", OTHERS.values(), ids=OTHERS)
def test_every_optimizer_that_proposes_fails_when_all_are_cut_off(compile_with, optimizer):
    run = compile_with(optimizer, lambda field, messages: ("Let me", "length"))
    assert (run.verdict, "were cut off at max_tokens=300" in run.reason) == ("failed", True), run.reason


def test_mipro_fails_before_it_pays_for_trials(compile_with, provider):
    compile_with("mipro", lambda field, messages: "Well, hmm.")
    parts = split(Task("t", programs.one_step(), programs.questions(15), programs.closeness), 0, (8, 4, 3))
    question = parts.validation[0].example.question
    plays = [seen.messages for seen in provider.requests if output_fields(seen.messages) == ["answer"]]
    assert sum(question in messages[-1]["content"] for messages in plays) <= 1  # the source's own trial


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_the_setting_that_is_named_mends_it(compile_with, provider, optimizer):
    def needs_room(field, messages):
        return provider.requests[-1].body["max_tokens"] < 8000 and ("Let me", "length")

    assert compile_with(optimizer, needs_room).verdict == "failed"
    (compile,) = compile_with(optimizer, needs_room, prompt_model="sim[max_tokens=8000]").compiles
    assert compile.usable_proposals == compile.proposals > 0


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_the_usable_proposals_are_counted_and_shown_with_the_lift(compile_with, optimizer):
    asked = itertools.count()

    def only_the_first_is_cut_off(field, messages):
        return next(asked) == 0 and (f"<{field}>Be su</{field}>" * (not wants_json(messages)), "length")

    run = compile_with(optimizer, only_the_first_is_cut_off)
    (compile,), made = run.compiles, next(asked)
    assert (compile.proposals, compile.usable_proposals, compile.proposal_fault) == (made, made - 1, "cut off")
    assert f"{compile.optimizer}'s usable proposals: {made - 1} of {made}; others were cut off." in str(run)


@pytest.mark.parametrize(("optimizer", "made"), [("mipro", 2), (copro, 5)])
def test_a_proposal_that_parses_at_the_second_try_counts_once(compile_with, optimizer, made):
    (compile,) = compile_with(optimizer, lambda field, messages: not wants_json(messages) and "Well, hmm.").compiles
    assert (compile.proposals, compile.usable_proposals, compile.proposal_fault) == (made, made, "")


def test_a_programs_own_field_is_no_proposal(compile_with):
    def program():
        return dspy.Predict("question -> new_instruction, answer")

    run = compile_with(lambda recipe: dspy.BootstrapFewShot(recipe.metric), lambda *_: None, program)
    assert (run.compiles[0].proposals, "proposals" in str(run)) == (0, False)


def test_each_of_several_optimizers_shows_its_own_count(compile_with):
    report = str(compile_with(["mipro", "race"], lambda *_: None))
    assert "MIPROv2's usable proposals: 2 of 2." in report
    assert "race's usable proposals: 2 of 2." in report
