"""Graded scores, ratios and several labels, through `evaluate()` and a baseline file."""

import json
import re
from pathlib import Path

import dspy
import pytest

from pytest_connections import ExtractionF1, Task
from pytest_connections.cli import main
from tests.engine.programs import quiz, right_answers
from tests.simulated.player import field, tagged


def test_rows_have_the_score_the_other_fields_and_no_success(play, quizzed):
    run = play(quiz(metric=lambda example, prediction: {"score": 0.9, "why": "Close.", "parts": {"tone": 2}}))
    assert run.rows()[0].items() >= {"score": 0.9, "success": None, "why": "Close.", "parts.tone": 2}.items()


def test_a_lower_score_is_not_called_wrong(play, quizzed):
    task = quiz(metric=lambda example, prediction: 0.9 if prediction.answer == example.answer else 0.8)
    play(task, baseline="b.json", snapshot_update=True)
    quizzed.respond = lambda messages: tagged(answer="?")
    report = str(play(task, baseline="b.json", replies="fresh"))
    assert ("Scored lower for sim: 1, 2, 3" in report, "wrong" in report) == (True, False)


def penalty(example, prediction, trace=None):
    return -1.0


def penalty_for_misses_too(example, prediction, trace=None, transcript=None):
    return -9.0 if prediction is None else -1.0


def silent_up_to(last):
    def respond(messages):
        return "" if int(re.search(r"q(\d+)", messages[-1]["content"])[1]) <= last else right_answers(messages)

    return respond


@pytest.mark.parametrize("misses", [10, 20])
def test_misses_do_not_pass_a_gate_or_a_baseline_on_negative_scores(play, quizzed, misses):
    task = quiz(metric=penalty, count=20)
    play(task, baseline="b.json", snapshot_update=True)
    saved = Path("b.json").read_text()
    quizzed.respond = silent_up_to(misses)
    run = play(task, baseline="b.json", gate="score>=-0.6", replies="fresh", json="run.json")
    assert [check.verdict for check in run.checks] == ["failed", "failed"]
    assert all(f"unknown for {misses} cases" in check.summary for check in run.checks)
    assert all("`transcript`" in check.summary for check in run.checks)
    assert main(["report", "run.json", "--save-baseline", "b.json"]) == 1
    assert Path("b.json").read_text() == saved


def test_a_metric_may_give_a_miss_less_than_nothing_and_that_is_no_drop_from_an_unscored_miss(play, provider):
    provider.respond = silent_up_to(10)
    play(quiz(metric=penalty, count=20), baseline="b.json", snapshot_update=True)
    run = play(quiz(metric=penalty_for_misses_too, count=20), baseline="b.json", gate="score>=-5")
    assert (run.verdict, run.checks[0].summary[:5]) == ("passed", "-5.00")


def test_a_compile_that_gains_on_negative_scores_by_missing_is_not_written(play, provider):
    provider.respond = lambda messages: silent_up_to(15 if len(messages) > 2 else 0)(messages)
    optimizer = {"optimizer": lambda recipe: dspy.LabeledFewShot(k=2)}
    run = play(quiz(metric=penalty, count=30), optimize=True, split="5,5,20", **optimizer)
    assert "not written: score is unknown for" in run.reason
    assert not list(Path().rglob("*.program.yaml"))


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


def test_a_list_or_set_of_labels_is_scored_label_by_label_in_any_order(play, provider):
    labels = [["a", "b"], {"b", "a"}, ("b",), [], ["a", "c"]]
    examples = [dspy.Example(text=str(n), tags=tags).with_inputs("text") for n, tags in enumerate(labels)]
    program = dspy.Predict("text -> tags: list[str]")
    task = Task("tags", program, examples, lambda example, said: set(example.tags) == set(said.tags), label="tags")
    provider.respond = lambda messages: tagged(tags='["b", "a"]')
    run = play(task, gate=["micro_f1>=70%"], baseline=["base.json"], snapshot_update=True)
    assert {case.expected for case in run.cases} == {("a", "b"), ("b",), (), ("a", "c")}
    assert run.checks[0].summary.startswith("70.6% (")
    assert "a 3 60.0% 100.0% 75.0%" in " ".join(run.report(verbose=True).split())
    assert "<iframe" in run._repr_html_()
    again = play(task, baseline=["base.json"]).comparisons[0]
    assert [(change.score, change.after - change.before) for change in again.changes[1:]] == [
        ("macro_f1", 0),
        ("micro_f1", 0),
    ]


def test_a_miss_counts_against_an_extractions_recall(play, provider):
    def respond(messages):
        n = field("text", messages[-1]["content"])
        return "No idea." if n == "1" else tagged(slots=json.dumps({"artist": f"a{n}", "year": "1986"}))

    provider.respond = respond
    run = play(slots_task(), gate=["recall>=95%"])
    assert run.checks[0].summary.startswith("93.3% (")
