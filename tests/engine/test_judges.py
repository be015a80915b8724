"""A judged task from its first run to a compiled judge, as a user would go through it."""

import csv
import io
import json
import re
from dataclasses import replace
from pathlib import Path

import dspy
import pytest

from pytest_connections import Conversation, Judge, Task, judge_task
from pytest_connections.cli import main
from pytest_connections.storage.reviews import read_reviews, read_rows
from tests.optimize.quiz import finding
from tests.simulated.player import tagged

JUDGE = "judge"


def shown(messages, field):
    return re.search(rf"<{field}>\n(.*?)\n</{field}>", messages[-1]["content"], re.DOTALL)[1]


def respond(messages):
    """A third of the replies are rude, and a third sarcastic. The judge sees sarcasm only when it is told to."""
    system = messages[0]["content"]
    if "`better`" in system:
        return tagged(reason="It says thanks.", better="first" if "Thanks" in shown(messages, "first") else "second")
    if "`reason`" in system:
        answer = shown(messages, "answer")
        is_polite = "Thanks" in answer and not ("Mind sarcasm." in system and "genius" in answer)
        verdicts = {"polite": is_polite, "brief": True} if "`polite`" in system else {"passes": is_polite}
        return tagged(reason="The judge's opinion.", **verdicts)
    number = int(re.search(r"Message (\d+)", messages[-1]["content"])[1])
    return tagged(reply="Be off." if "Be curt." in system else ["Thanks!", "Thanks, genius.", "=No."][number % 3])


@pytest.fixture(autouse=True)
def _replies(provider):
    provider.respond = respond


@pytest.fixture
def support(tmp_path):
    examples = [{"message": f"Message {number}"} for number in range(90)]
    metric = Judge("The reply is polite.")
    return Task("support", program(), examples, metric, judge=JUDGE, reviews=tmp_path / "reviews.csv")


def program(instructions="Reply."):
    return dspy.Predict(dspy.Signature("message -> reply", instructions))


def fill_in_sheet(size, path="reviews.csv"):
    assert main(["review", "--sheet", "--sample", str(size)]) == 0
    rows = list(csv.DictReader(io.StringIO(Path(path).read_text(encoding="utf-8-sig"))))
    with Path(path).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"pass": "TRUE" if row["answer"] == "reply: Thanks!" else "FALSE"} for row in rows[::-1])


def test_reviews_correct_the_run_that_they_are_of_and_later_ones(play, support, capsys):
    first = play(support)
    assert "unchecked" in first.report()
    assert first.corrected == []
    fill_in_sheet(45)
    assert "opinion" not in Path("reviews.csv").read_text(encoding="utf-8") + capsys.readouterr().out

    outputs = ["--html", "run.html", "--markdown", "run.md"]
    assert main(["report", "--gate", "success>=60%", *outputs]) == 0
    for text in (capsys.readouterr().out, Path("run.html").read_text("utf-8"), Path("run.md").read_text("utf-8")):
        assert "kappa" in text
        assert "unchecked" not in text
    assert main(["report", "--gate", "corrected>=60%"]) == 1
    [corrected] = play(support).corrected
    assert corrected.low < 1 / 3 < corrected.high < 2 / 3

    changed = play(replace(support, program=program("Be curt.")), gate="corrected>=1%")
    assert changed.verdict == "incomplete"
    assert "45 new reviews are needed" in changed.reason


def test_a_second_sheet_adds_only_what_is_missing(play, support):
    play(support)
    fill_in_sheet(20)
    before = Path("reviews.csv").read_bytes()
    for _ in range(2):
        main(["review", "--sheet", "--sample", "30"])
    assert Path("reviews.csv").read_bytes().startswith(before)
    assert [review.passed is None for review in read_reviews(Path("reviews.csv"))] == [False] * 20 + [True] * 10


def test_the_terminal_saves_each_key_and_goes_on_where_it_stopped(play, support, monkeypatch, capsys):
    def press(keys):
        monkeypatch.setattr("sys.stdin", io.StringIO(keys))
        assert main(["review", "--sample", "12"]) == 0
        return [review.passed for review in read_reviews(Path("reviews.csv"))]

    play(support)
    assert press("uy?yuNsq") == [True, False, None]
    assert "opinion" not in capsys.readouterr().out
    assert press("y\n" * 20) == [True, False, None] + [True] * 10
    assert "corrected (95% interval)" in capsys.readouterr().out
    assert play(support).corrected[0].reviews == 12


def test_a_run_can_be_reviewed_before_its_task_names_a_file(play, support, capsys, tmp_path):
    play(replace(support, reviews=None))
    fill_in_sheet(20, "support.reviews.csv")
    assert 'add reviews="support.reviews.csv"' in capsys.readouterr().out
    assert play(replace(support, reviews=tmp_path / "support.reviews.csv")).corrected[0].reviews == 20


def test_a_damaged_reviews_file_is_refused_before_any_call(play, support, provider):
    Path("reviews.csv").write_text("answer,pass,id\nreply: No.,maybe,s50-a-0123456789abcdef\n")
    with pytest.raises(ValueError, match="line 2: pass is 'maybe'"):
        play(support)
    assert provider.received == 0


def test_named_criteria_are_rates_that_can_be_gated(play, support):
    metric = Judge(polite="It is polite.", brief="It is brief.")
    run = play(replace(support, metric=metric), gate=["brief>=100%", "polite>=90%"])
    assert [check.verdict for check in run.checks] == ["passed", "failed"]
    assert sum(case.success for case in run.cases) == 60
    assert run.cases[0].detail["feedback"] == "The judge's opinion."


def test_an_unreadable_verdict_is_an_error_and_no_loss(play, support, provider):
    provider.respond = lambda messages: "Fine." if "`reason`" in messages[0]["content"] else respond(messages)
    run = play(support, limit=3)
    assert [(case.success, bool(case.error)) for case in run.cases] == [(None, True)] * 3
    assert run.verdict != "passed"


def test_the_judges_own_task_sends_the_very_requests_that_the_judge_sent(play, support, provider):
    play(support)
    judged = [seen.messages for seen in provider.requests if seen.body["model"] == JUDGE]
    fill_in_sheet(30)
    run = play(judge_task(support), model=JUDGE, replies="fresh")
    assert len(provider.requests) == 30
    assert all(seen.messages in judged for seen in provider.requests)
    wrong = {case.detail["inputs"]["answer"] for case in run.cases if not case.success}
    assert wrong == {"reply: Thanks, genius."}


def test_the_accepted_judge_is_used_and_its_training_reviews_do_not_count(play, support):
    play(support)
    fill_in_sheet(60)
    assert play(judge_task(support), model=JUDGE, **finding("Mind sarcasm.")).verdict == "passed"

    run = play(support)
    assert sum(case.success for case in run.cases) == 30
    assert run.corrected[0].reviews == len(run.arms[0].reviews.trained_on) == 30
    assert "100.0% (30 of 30)" in run.report()

    other = play(replace(support, judge="another"))
    assert (sum(case.success for case in other.cases), other.corrected[0].reviews) == (60, 60)
    assert "is not used" in other.report()

    stale = play(replace(support, metric=Judge("The reply is warm.")))
    assert stale.verdict == "failed"
    assert "is stale" in stale.reason


def test_the_judges_reason_and_the_reviewers_verdict_reach_gepa(play, support, provider):
    def with_reflection(messages):
        if "new_instruction" in messages[0]["content"]:
            reflections.append(str(messages))
            return json.dumps({"new_instruction": "Mind sarcasm."})
        return respond(messages)

    reflections, provider.respond = [], with_reflection
    gepa = {
        "optimize": True,
        "split": (8, 8, 6),
        "optimizer": lambda recipe: dspy.GEPA(recipe.metric, max_metric_calls=40, reflection_lm=recipe.prompt_model),
    }
    play(support, **gepa)
    assert "opinion" in reflections[0]
    play(support, program="baseline")
    fill_in_sheet(30)
    play(judge_task(support), model=JUDGE, **gepa)
    assert "The reviewer failed this answer." in reflections[-1]


def test_a_review_of_a_conversation_is_of_all_its_turns(play, support):
    scripts = [{"script": [f"Message {number}", "Message 0"]} for number in range(12)]
    play(replace(support, program=Conversation(program()), examples=scripts))
    main(["review", "--sheet"])
    assert len({review.answer_id for review in read_reviews(Path("reviews.csv"))}) == 12
    assert '{"user": "Message 1", "agent": "Thanks, genius."}' in {
        line.strip() for row in read_rows(Path("reviews.csv")) for line in row.answer.splitlines()
    }


@pytest.fixture
def preferring(play, support):
    """A task with a saved baseline, whose metric passes everything and calls no model."""
    task = replace(support, metric=lambda example, prediction: True, reviews=None, prefer="The kinder reply.")
    play(task, limit=30, baseline="main.json", snapshot_update=True)
    return task


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["main.json"], "not a baseline"), (["--sample", "3"], "at least 10"), (["--task", "x"], "no task x")],
)
def test_what_cannot_be_reviewed_is_refused(preferring, capsys, arguments, message):
    assert main(["review", "--sheet", *arguments]) == 4
    assert message in capsys.readouterr().err


def test_answers_that_the_judge_likes_less_fail_the_baseline_gate(play, preferring, provider):
    same = play(preferring, limit=30, baseline="main.json")
    assert (same.verdict, same.comparisons[0].preference.unchanged) == ("passed", 30)
    assert not [seen for seen in provider.requests if seen.body["model"] == JUDGE]

    thanked = sum("Thanks" in case.detail["prediction"]["reply"] for case in same.cases)
    curt = play(replace(preferring, program=program("Be curt.")), limit=30, baseline="main.json")
    tally = curt.comparisons[0].preference
    assert (tally.wins, tally.ties, tally.losses) == (0, 30 - thanked, thanked)
    assert curt.verdict == "failed"
    assert sum(seen.body["model"] == JUDGE for seen in provider.requests) == 60
    assert "unchecked" not in curt.report()
    assert main(["report", "--baseline", "main.json"]) == 1


@pytest.mark.parametrize(("reply", "ties"), [(tagged(reason="It is first.", better="first"), 30), ("Hm.", None)])
def test_a_judge_that_likes_the_first_finds_no_change_and_one_that_cannot_be_read_gives_errors(
    play, preferring, provider, reply, ties
):
    provider.respond = lambda messages: reply if "`better`" in messages[0]["content"] else respond(messages)
    run = play(replace(preferring, program=program("Be curt.")), limit=30, baseline="main.json")
    assert [each.preference.ties for each in run.comparisons] == ([ties] if ties else [])
    assert (run.verdict == "passed") == all(case.error is None for case in run.cases) == bool(ties)


@pytest.mark.parametrize(("change", "message"), [({"reviews": None}, "reviews="), ({"metric": min}, "a Judge")])
def test_a_judges_task_needs_a_judge_and_reviews(support, change, message):
    with pytest.raises(ValueError, match=message):
        judge_task(replace(support, **change))


def test_a_judges_task_says_how_to_get_its_first_review(play, support):
    unreviewed = judge_task(support)  # a file that holds both tasks must still import
    with pytest.raises(ValueError, match=r"no answer has a verdict yet.*pytest-connections review"):
        play(unreviewed, model=JUDGE)


def test_a_rerun_of_the_failures_is_not_offered_as_a_random_sample(play, support, capsys):
    play(support, json="run.json")
    run = json.loads(Path("run.json").read_text(encoding="utf-8"))
    run["arms"][0]["is_rerun"] = True
    Path("run.json").write_text(json.dumps(run), encoding="utf-8")
    assert main(["review", "run.json", "--sheet"]) == 4
    assert "without --lf" in capsys.readouterr().err
    assert not Path("reviews.csv").exists()
