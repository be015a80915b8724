"""When a compile's snapshot is written, and what later runs do with it."""

import re
import sqlite3
import sys
from contextlib import closing

import dspy
import pytest
import yaml

from pytest_connections import load_program
from pytest_connections._util.errors import UsageError
from pytest_connections.optimize.split import split
from pytest_connections.report.tables.lifts import compile_table
from pytest_connections.results.wording import dollars
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.prompt_snapshot import PromptSnapshot
from tests.optimize.quiz import accept, answerer, finding, questions, quiz, respond
from tests.simulated import Raw

PROGRAM = "quiz.sim.program.yaml"


def files(folder):
    return {path.name: path.read_text() for path in folder.glob("*")}


def outcome(result):
    (check,) = result.snapshots
    return result.verdict, check.summary


def keys(result, program):
    return {case.key for case in result.cases if case.program == program}


def test_the_first_compile_is_written_with_its_evidence(run, folder):
    result = run(quiz(), **finding("Good."))
    assert outcome(result) == ("passed", f"wrote {PROGRAM}")
    snapshot = yaml.safe_load(files(folder)[PROGRAM])
    before = sum(case.success for case in result.cases if case.program == "baseline") / 20
    sizes = {"train": 12, "validation": 8, "held_out": 20}
    assert snapshot["evidence"] == {"optimizer": "Rewrite", **sizes, "success_before": before, "success_after": 1.0}
    assert (
        keys(result, "baseline")
        == keys(result, "compiled")
        == {each.key for each in quiz().samples} - {*snapshot["seen"]}
    )
    PromptSnapshot(Snapshots(folder, quiz()), folder / PROGRAM, update=False).assert_unchanged()


def test_later_runs_play_the_accepted_program_on_what_it_has_not_seen(run, folder):
    held_out = keys(run(quiz(), **finding("Good.")), "compiled")
    later = run(quiz(examples=questions()[::-1]), seed=5)
    assert (keys(later, "compiled"), later.arms[0].left_out) == (held_out, 20)
    assert all(case.success for case in later.cases)
    assert len(keys(run(quiz(), program="baseline"), "baseline")) == 40


def test_an_unchanged_compile_changes_no_file_whatever_its_evidence(run, folder):
    run(quiz(), **finding("Good."))
    accepted = files(folder)
    for options in ({}, {"limit": 7}, {"limit": 7, "snapshot_update": True}):
        assert outcome(run(quiz(), **finding("Good."), **options)) == ("passed", f"the same as {PROGRAM}")
        assert files(folder) == accepted


def test_format_1_is_the_same_as_an_unchanged_compile_and_can_be_rewritten(run, folder):
    options = finding("Good.", [dspy.Example(question="Only an input?"), *questions(50)[-2:]])
    run(quiz(), **options)
    new = files(folder)
    data = yaml.safe_load(new[PROGRAM])
    data["predictors"]["self"]["demos"].insert(0, {"question": "Only an input?"})
    old = {name: data[name] for name in ("task", "model", "source", "predictors", "seen")}
    (folder / PROGRAM).write_text(yaml.safe_dump({"format": 1, "rules": "", **old}))
    assert outcome(run(quiz(), **options)) == ("passed", f"the same as {PROGRAM}")
    run(quiz(), **options, snapshot_update=True)
    assert files(folder) == new


def test_a_different_compile_fails_with_a_diff_and_is_accepted_days_later_for_nothing(run, folder, provider):
    run(quiz(), **finding("Fair."))
    accepted = files(folder)
    different = run(quiz(), **finding("Good."))
    assert (different.verdict, files(folder)) == ("failed", accepted)
    assert "- Fair.\n\nself, new instructions:\n+ Good." in str(different)
    with closing(sqlite3.connect(".evals/replies.sqlite", isolation_level=None)) as db:
        db.execute("UPDATE replies SET created = created - 5 * 86400")
    updated = run(quiz(), **finding("Good."), snapshot_update=True)
    assert (updated.verdict, provider.received) == ("passed", 0)
    assert load_program(folder / PROGRAM, answerer()).signature.instructions == "Good."


class Shouting(dspy.Predict):
    def forward(self, question):
        return super().forward(question=question + "!")


def relabelled():
    seen = split(quiz(), 0, None).train[0].example
    return [each.copy(answer="other").with_inputs("question") if each == seen else each for each in questions()]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        (quiz(answerer("Answer it.")), {}),
        (quiz(Shouting(answerer().signature)), {}),
        (quiz(metric=lambda example, prediction: prediction.answer.strip() == example.answer), {}),
        (quiz(examples=relabelled()), {}),
        (quiz(examples=questions(41)[1:]), {"split": (20, 10, 10)}),
        (quiz(), {"lm": "temperature=0.5"}),
        (quiz(), {"replies": "fresh"}),
    ],
    ids=["instructions", "code", "metric", "labels", "examples", "settings", "explicit replies"],
)
def test_an_earlier_compile_is_not_accepted_after_a_change(run, folder, task, options):
    run(quiz(), **finding("Good."), limit=2)
    run(task, **finding("Also good."), limit=2, snapshot_update=True, **options)
    assert "Also good." in files(folder)[PROGRAM]


def test_fresh_replies_show_that_the_model_has_fallen(run, provider):
    run(quiz(), **finding("Good."), limit=5)
    provider.respond = lambda messages: "<answer>\nno idea\n</answer>"
    result = run(quiz(), **finding("Good."), limit=5, snapshot_update=True, replies="fresh")
    assert (provider.received, any(case.success for case in result.cases)) == (10, False)


def test_a_worse_program_fails_and_is_never_written(run, folder):
    verdict, summary = outcome(run(quiz(), **finding("Bad."), snapshot_update=True))
    assert (verdict, "worse than the baseline program" in summary, files(folder)) == ("failed", True, {})
    run(quiz(), **finding("Good."))
    verdict, summary = outcome(run(quiz(), **finding("Fair."), snapshot_update=True, replies="fresh"))
    assert (verdict, "worse than the accepted program" in summary) == ("failed", True)
    assert "Good." in files(folder)[PROGRAM]


def test_the_accepted_program_is_compared_only_on_what_it_has_not_seen(run):
    unseen = keys(run(quiz(), **finding("Good.")), "compiled")
    result = run(quiz(), **finding("Also good."), seed=1)
    (comparison,) = [each for each in result.comparisons if each.against == "accepted program"]
    assert 0 < comparison.changes[0].examples == len(unseen & keys(result, "compiled")) < 20


@pytest.mark.parametrize(
    ("failing", "reason"),
    [
        ("Answer.", "not every held-out case was played"),
        ("Also good.", "not every held-out case was played"),
        ("Good.", f"the accepted program had an error in 1 of 6 cases: .*too long.*delete {PROGRAM}"),
    ],
    ids=["source", "compiled", "accepted"],
)
def test_nothing_is_written_on_part_of_the_held_out_examples(run, folder, provider, failing, reason):
    run(quiz(), **finding("Good."), limit=6)
    accepted = files(folder)
    failed = []

    def fail_one(messages):
        if failing in messages[0]["content"] and failed in ([], [messages]):
            failed[:] = [messages]
            return Raw(400, "This prompt is too long.")
        return respond(messages)

    provider.respond = fail_one
    result = run(quiz(), **finding("Also good."), limit=6, snapshot_update=True, replies="fresh")
    assert re.fullmatch(f"not written: {reason}", outcome(result)[1])
    assert (result.verdict, files(folder)) == ("incomplete", accepted)


def test_a_reply_that_both_programs_use_counts_once_in_the_cost_of_optimizing(run):
    result = run(quiz(), **finding(), limit=4)
    assert len(result.cases) == 2 * result.usage.calls
    assert compile_table(result, "quiz").rows[0][-1] == dollars(result.usage.cost) != "free"


def test_a_compile_that_is_the_source_writes_nothing(run, folder):
    verdict, summary = outcome(run(quiz(), **finding(), limit=2))
    assert (verdict, "nothing better" in summary, files(folder)) == ("passed", True, {})
    run(quiz(), **finding("Good."), limit=2)
    accepted = files(folder)
    assert run(quiz(), **finding(), limit=2, snapshot_update=True, replies="fresh").verdict == "passed"
    assert files(folder) == accepted
    edited = quiz(answerer("Take care."))
    assert run(edited, **finding(), limit=2).verdict == "failed"
    assert (run(edited, **finding(), limit=2, snapshot_update=True).verdict, files(folder)) == ("passed", {})


def test_an_accepted_program_that_the_source_now_beats_fails_until_it_is_removed(run, folder):
    folder.mkdir(parents=True)
    accept(folder, quiz(), "Bad.")
    verdict, summary = outcome(run(quiz(), **finding()))
    assert (verdict, f"{PROGRAM} is worse than the source" in summary, PROGRAM in files(folder)) == (
        "failed",
        True,
        True,
    )
    assert (run(quiz(), **finding(), snapshot_update=True).verdict, files(folder)) == ("passed", {})


def test_a_stale_snapshot_fails_without_a_call(run, provider):
    run(quiz(), **finding("Good."), limit=2)
    result = run(quiz(answerer("Take care.")))
    assert (result.verdict, provider.received, "is stale" in str(result)) == ("failed", 0, True)


def test_a_merge_conflict_does_not_block_the_update(run, folder):
    run(quiz(), **finding("Good."), limit=2)
    accepted = files(folder)
    (folder / PROGRAM).write_text(re.sub("(?m)^predictors", "<<<<<<< HEAD\npredictors", accepted[PROGRAM]))
    with pytest.raises(UsageError, match="merge conflict"):
        run(quiz())
    assert run(quiz(), **finding("Good."), limit=2).verdict == "failed"
    assert (run(quiz(), **finding("Good."), limit=2, snapshot_update=True).verdict, files(folder)) == (
        "passed",
        accepted,
    )


def test_an_example_that_a_demo_gives_away_is_scored_on_neither_side(run):
    given_away = split(quiz(), 0, None).held_out[0]
    result = run(quiz(), **finding("Good.", [given_away.example]))
    assert (result.verdict, len(result.cases)) == ("passed", 38)
    assert given_away.key not in {case.key for case in result.cases}


def test_a_compile_of_a_loaded_program_keeps_what_that_had_seen(run, folder):
    first = keys(run(quiz(), **finding("Fair.")), "compiled")
    loaded = quiz(load_program(folder / PROGRAM, answerer()))
    second = keys(run(loaded, **finding("Good."), seed=1, snapshot_update=True), "compiled")
    assert keys(run(quiz()), "compiled") == second < first


def test_models_get_their_own_programs(run, folder):
    run(quiz(), **finding("Good."), limit=2, model=["sim", "org/b:free"])
    assert {PROGRAM, "quiz.org--b%3Afree.program.yaml"} < files(folder).keys()


@pytest.mark.parametrize(
    ("task", "options", "problem"),
    [
        (quiz(examples=questions(11)), {}, "at least 12 examples"),
        (quiz(), {"split": (20, 20, 20)}, "at least 60 examples"),
        (quiz(), {"optimizer": lambda recipe: "best"}, "one of mipro, race, gepa"),
        (quiz(), {"optimizer": lambda recipe: 1}, "needs a compile method"),
        (quiz(), {"teacher": "sim[temprature=1]"}, "temprature"),
        (quiz(type("Empty", (dspy.Module,), {"forward": print})()), {}, "no predictor"),
        (quiz(), {}, "needs optuna"),
    ],
)
def test_what_cannot_be_optimized_is_refused_before_any_spending(run, provider, monkeypatch, task, options, problem):
    if problem == "needs optuna":
        monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(UsageError, match=problem):
        run(task, optimize=True, **options)
    assert provider.received == 0
