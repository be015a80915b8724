"""The demos and listings that the race chooses among."""

import random

import dspy

from pytest_connections.optimize.optimizers import candidates
from pytest_connections.optimize.optimizers.survey import Attempt

SIGNATURE = dspy.Signature("text -> answer")


def examples(answers):
    return [dspy.Example(text=f"Text {n}", answer=each).with_inputs("text") for n, each in enumerate(answers)]


def answers(demos):
    return [demo.answer for demo in demos]


def test_a_classifiers_demos_go_round_its_classes_commonest_first():
    chosen = candidates.covering(SIGNATURE, examples(["rare", *["common"] * 50, "usual", "usual"]), 6, "answer")
    assert answers(chosen) == ["common", "usual", "rare", "common", "usual", "common"]


def test_other_demos_cover_the_fields_that_are_filled():
    slots = [
        {"artist": "A"},
        {"artist": "B"},
        {"artist": "C", "year": "1"},
        {"year": "2"},
        {"mood": "D"},
        {"mood": "E"},
    ]
    assert answers(candidates.covering(SIGNATURE, examples(slots), 2, None)) == [slots[2], slots[4]]


def test_traces_are_taken_best_first():
    scores = [0.2, 0.9, 0.0, 0.5, 0.1, 0.7, 0.3]
    attempts = [Attempt(each, each.answer, each.answer > 0, [[each]]) for each in examples(scores)]
    best, four, *drawn = map(answers, candidates.trace_sets(attempts, 0, 5, random.Random(0)))
    assert (best, four, len(drawn)) == ([0.9], [0.9, 0.7, 0.5], 3)
    assert min(score for each in drawn for score in each) >= 0.5


def test_only_short_examples_of_text_are_listed_and_only_as_many_as_fit():
    assert candidates.listable(SIGNATURE, examples(["An essay. " * 50] * 9), None) == []
    assert candidates.listable(SIGNATURE, examples(["SELECT 1\nFROM t"] * 9), None) == []
    pictures = [dspy.Example(text=dspy.Image("data:image/png;base64,AAAA"), answer="cat").with_inputs("text")] * 9
    assert candidates.listable(SIGNATURE, pictures, None) == []
    listed = candidates.listable(SIGNATURE, examples(["a class"] * 999 + ["a rare class"]), "answer")
    assert (len(candidates.listing_of(SIGNATURE, listed)) < 12_000, "a rare class" in answers(listed)) == (True, True)


def test_a_set_of_long_demos_is_cut_short():
    assert len(candidates.within_length(SIGNATURE, examples(["x" * 5_000] * 24))) == 4
    assert len(candidates.within_length(SIGNATURE, examples(["x" * 50_000] * 24))) == 2
