"""Graded scores, ratios and several labels, through `evaluate()` and a baseline file."""

import json
from pathlib import Path

import dspy
import pytest

from pytest_connections import ExtractionF1, Task
from tests.engine.programs import quiz
from tests.simulated.player import field, tagged


def test_rows_have_the_score_the_other_fields_and_no_success(play, quizzed):
    run = play(quiz(metric=lambda example, prediction: {"score": 0.9, "why": "Close.", "parts": {"tone": 2}}))
    assert run.rows()[0].items() >= {"score": 0.9, "success": None, "why": "Close.", "parts.tone": 2}.items()


def slots_task():
    examples = [
        dspy.Example(text=str(n), slots={"artist": f"a{n}", **({"year": "1986"} if n % 2 else {})}).with_inputs("text")
        for n in range(20)
    ]
    program = dspy.Predict("text -> slots: dict[str, str]")
    return Task("slots", program, examples, ExtractionF1("slots"), scores=["precision", "recall", "f1"])


def test_an_extraction_is_reported_by_field_and_held_to_its_baseline(play, provider):
    def answer(*, with_year):
        def respond(messages):
            n = field("text", messages[-1]["content"])
            return tagged(slots=json.dumps({"artist": f"a{n}", **({"year": "1986"} if with_year else {})}))

        return respond

    provider.respond = answer(with_year=True)
    run = play(slots_task(), baseline=["base.json"], snapshot_update=True, gate=["precision>=75%", "recall>=1"])
    assert (run.verdict, Path("base.json").exists()) == ("passed", True)
    assert "year 20 50.0% 100.0% 66.7%" in " ".join(run.report(verbose=True).split())

    provider.respond = answer(with_year=False)
    run = play(slots_task(), baseline=["base.json"], model="other")
    assert run.reason == "other: recall fell from 100.0% to 66.7%"
