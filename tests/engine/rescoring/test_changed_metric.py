"""A baseline's answers under today's metric, labels and judge."""

import json
import re
from collections import Counter
from dataclasses import replace
from enum import Enum
from pathlib import Path

import dspy
import pandas as pd
import pydantic
import pytest

from pytest_connections import Connections
from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.cli import main
from pytest_connections.storage.run_file import read_run
from tests.engine.programs import exact, questions
from tests.engine.rescoring.tasks import COUNT, task
from tests.simulated import Raw
from tests.simulated.player import tagged


def as_released(path=Path("b.json")):
    """Take the answers out of the baseline, and leave the few words that a released one had."""
    data = json.loads(path.read_text())
    for line in filter(None, data["baseline"][0]["cases"]):
        line["summary"] = line.pop("answer")["prediction"]["answer"]
    path.write_text(json.dumps(data))


def test_a_harmless_edit_of_the_metric_passes_with_nothing_to_say(save, check):
    save(task())
    run = check(task(metric=lambda example, prediction: {"score": exact(example, prediction), "feedback": "Hm."}))
    assert (run.verdict, "metric" in str(run), "stored scores" in str(run)) == ("passed", False, False)


def test_a_stricter_metric_lowers_the_baseline_too_and_says_so(save, check):
    save(task())
    run = check(task(metric=lambda example, prediction: exact(example, prediction) and example.id > 12))
    assert (run.verdict, run.comparisons[0].lost) == ("passed", [])
    assert "The metric now gives the baseline 60.0%, not 90.0%." in str(run)


def test_a_looser_metric_hides_no_drop(save, check, model):
    model(24, wrong="nearly")
    save(task())
    model(24)
    run = check(task(metric=lambda example, prediction: prediction.answer != "no idea"), json="run.json")
    assert run.reason == "sim: success fell from 100.0% to 60.0%"
    assert {case.success for case in run.comparisons[0].earlier_cases} == {True}
    assert main(["report", "run.json", "--baseline", "b.json"]) == 1


def test_a_looser_metric_that_now_takes_a_transcript_hides_no_drop(save, check, model):
    def looser(example, prediction, transcript):
        return prediction.answer != "no idea"

    model(24, wrong="nearly")
    save(task())
    run = check(task(metric=looser))
    assert (run.verdict, "16 unchanged answers" in run.reason) == ("failed", True)


def test_a_count_of_tokens_is_not_read_from_an_answer_that_was_stored_without_them(save, check, model):
    def metric(example, prediction):
        usage = (prediction.get_lm_usage() or {}).values()
        return {"success": True, "tokens": sum(each["total_tokens"] for each in usage)}

    with dspy.context(track_usage=True):
        model(0, wrong="aaa")
        save(task(metric=metric, counts={"tokens": "lower is better"}))
        model(0, wrong="bbb")
        run = check(task(metric=metric, counts={"tokens": "lower is better"}))
    [tokens] = [change for change in run.comparisons[0].changes if change.score == "tokens"]
    assert tokens.before == tokens.after > 0


def test_a_renamed_class_is_left_out_and_does_not_lower_the_baseline(save, check, provider):
    def sorting(name):
        rows = [each.copy(answer=name if each.id <= 15 else "b").with_inputs("question") for each in questions(COUNT)]
        return replace(task(label="answer"), examples=rows)

    def answering(name, last_right):
        def respond(messages):
            number = int(re.search(r"q(\d+)", messages[-1]["content"])[1])
            return tagged(answer="b" if 15 < number <= last_right else name)

        provider.respond = respond

    answering("old", COUNT)
    save(sorting("old"))
    answering("new", 28)
    run = check(sorting("new"))
    assert (run.verdict, run.comparisons[0].relabelled) == ("failed", 15)
    assert ("success fell from 100.0% to 52.0%" in run.reason, "stored scores" in str(run)) == (True, False)


def test_a_task_that_no_longer_names_its_label_is_still_compared(save, check):
    rows = [each.copy(answer="no idea").with_inputs("question") for each in questions(COUNT)]
    save(replace(task(label="answer"), examples=rows))
    [comparison] = check(replace(task(), examples=rows)).comparisons
    assert (comparison.changes[0].examples, comparison.rescoring.stored) == (COUNT, {})


def test_a_metric_that_gives_the_baseline_nothing_is_not_believed(save, check):
    save(task())
    assert check(task(metric=lambda example, prediction: False)).reason == "sim: success fell from 90.0% to 0.0%"


def test_a_pass_mark_may_be_added_to_a_graded_metric(save, check):
    def graded(example, prediction):
        return 0.9 if exact(example, prediction) else 0.1

    save(task(metric=graded))
    [change, *_] = check(task(metric=graded, pass_mark=0.5), limit=20).comparisons[0].changes
    assert (change.score, change.before) == ("success", change.after)


def test_corrected_labels_leave_no_example_out(save, check, model):
    save(task(label="answer"))
    corrected = [
        each.copy(answer="no idea").with_inputs("question") if each.id > 10 else each for each in questions(40)
    ]
    model(10)
    run = check(replace(task(label="answer"), examples=corrected))
    [comparison] = run.comparisons
    assert (run.verdict, comparison.relabelled, comparison.changes[0].examples) == ("passed", 0, COUNT)
    assert (comparison.changes[0].before, comparison.changes[0].after) == (14 / 40, 1)


def test_an_unchanged_answer_is_scored_once_unless_it_is_a_control(save, check, model):
    save(task())
    scored = Counter()
    model(36, wrong="pass")
    check(task(metric=lambda example, prediction: scored.update([example.id]) or exact(example, prediction)))
    assert [scored[n] for n in range(37, 41)] == [2] * 4
    assert Counter(scored[n] for n in range(1, 37)) == {1: 26, 2: 10}


def judged(example, prediction):
    return dspy.Predict("question, answer -> verdict: bool")(
        question=example.question, answer=prediction.answer
    ).verdict


def test_a_judge_is_paid_once_for_each_distinct_answer_and_is_estimated(save, check, model, provider):
    save(task(metric=judged, judge="judge"))
    model(30)
    run = check(task(metric=judged, judge="judge"))
    assert Counter(seen.body["model"] for seen in provider.requests) == {"sim": 40, "judge": 46}
    assert (run.usage.calls, run.reason) == (86, "sim: success fell from 90.0% to 75.0%")
    assert {case.calls[0].asker for case in run.cases} == {"program"}
    assert sum(len(case.calls) for case in run.cases) == 86

    model(0)
    pilot = check(task(metric=judged, judge="judge"), estimate=True).cases
    assert {len(case.calls) for case in pilot if int(case.id) <= 36} == {3}


def test_a_judge_that_fails_on_an_old_answer_leaves_the_run_incomplete(save, check, model, provider):
    save(task(metric=judged, judge="judge"))
    model(35)
    usual = provider.respond
    refusal = Raw(400, {"error": {"message": "Too long", "code": "context_length_exceeded"}})
    provider.respond = lambda messages: refusal if "a36" in messages[-1]["content"] else usual(messages)
    assert check(task(metric=judged, judge="judge")).verdict == "incomplete"


class Kind(Enum):
    KNOWN = "known"
    UNKNOWN = "unknown"


class Reply(pydantic.BaseModel):
    text: str
    kind: Kind


def typed(self, question):
    answer = self.predict(question=question).answer
    return dspy.Prediction(reply=Reply(text=answer, kind=Kind.KNOWN if answer[0] == "a" else Kind.UNKNOWN))


def test_typed_fields_reach_the_metric_with_their_types(save, check, model):
    save(task(typed, lambda example, prediction: prediction.reply.text == example.answer))
    model(10)
    run = check(task(typed, lambda example, prediction: prediction.reply.kind is Kind.KNOWN and example.id > 4))
    assert (run.reason, run.comparisons[0].rescoring.stored) == ("sim: success fell from 80.0% to 15.0%", {})


def test_a_metric_that_reads_a_newer_field_falls_back_on_the_stored_scores(save, check, model):
    save(task())
    model(10)
    run = check(task(typed, lambda example, prediction: prediction.reply.text == example.answer))
    assert run.reason == "sim: success fell from 90.0% to 25.0%"
    assert "Compared by the stored scores of 40 cases: this run could not score their old answers." in str(run)


@pytest.mark.parametrize(
    ("old", "new", "moved"), [((5, 2), (1, 0.4), "0.94, not 4.70"), ((0, -1), (0, -2), "-0.20, not -0.10")]
)
def test_a_metric_may_change_its_scale(save, check, old, new, moved):
    def marks(right, wrong):
        return task(metric=lambda example, prediction: right if exact(example, prediction) else wrong)

    save(marks(*old))
    run = check(marks(*new))
    assert (run.verdict, f"The metric now gives the baseline {moved}." in str(run)) == ("passed", True)


def test_a_metric_that_changes_the_prediction_does_not_change_what_is_stored(save):
    save(task(metric=lambda example, prediction: prediction.__setitem__("answer", "edited") or True))
    assert "edited" not in json.dumps([case.answer for case in read_run(Path("b.json")).cases])


def test_a_miss_stays_a_miss(save, check, provider):
    usual = provider.respond
    provider.respond = lambda messages: "" if "q7\n" in messages[-1]["content"] else usual(messages)
    save(task())
    provider.respond = usual
    [comparison] = check(task(metric=lambda example, prediction: True)).comparisons
    assert (comparison.gained, comparison.rescoring.stored) == (["7"], {})


def test_an_answer_with_a_secret_is_scored_as_it_is_and_not_stored(save, check, model, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "sk-0123456789abcdef")
    model(36, wrong=f"It is {secret}")
    leaking = task(metric=lambda example, prediction: secret not in prediction.answer)
    save(leaking)
    run = check(leaking, json="run.json")
    assert (run.verdict, run.comparisons[0].changes[0].before) == ("passed", 0.9)
    assert "the stored scores of 4 cases" in str(run)
    assert secret not in Path("b.json").read_text() + Path("run.json").read_text()


def test_without_answers_it_compares_stored_scores_and_sees_a_changed_metric(save, check):
    save(task())
    as_released()
    assert "stored scores of 40 cases: the baseline does not hold their answers" in str(check(task()))
    stricter = check(task(metric=lambda example, prediction: exact(example, prediction) and example.id > 2))
    assert (stricter.verdict, "gives 2 unchanged answers another score" in str(stricter)) == ("passed", True)
    looser = task(metric=lambda example, prediction: True)
    assert "has changed, as it now gives 4 unchanged answers a higher score" in check(looser).reason
    assert check(looser, snapshot_update=True).verdict == "passed"
    assert check(looser).comparisons[0].rescoring.stored == {}


def test_a_model_that_plays_under_anothers_name_is_compared_with_it_and_named(play, check, model):
    play(task(), model=["a", "b"], baseline="b.json", snapshot_update=True)
    model(8)
    assert check(task(), model=["a", "c[name=b]"]).comparisons[1].differences == ["actual model: unset -> c"]
    added = check(task(), model="c", snapshot_update=True)
    assert (added.verdict, "c[name=a]" in str(added)) == ("passed", True)


def test_early_stopping_goes_by_todays_scores(save, check):
    save(task())
    run = check(
        task(metric=lambda example, prediction: exact(example, prediction) and example.id % 2 == 1), stop_early=True
    )
    assert (run.verdict, len(run.cases)) == ("passed", COUNT)


def test_shards_and_diff_see_the_changed_metric(save, check, capsys):
    save(task())
    stricter = task(metric=lambda example, prediction: exact(example, prediction) and example.id > 12)
    for index in (1, 2):
        check(stricter, shard=f"{index}/2", json=f"{index}.json")
    assert main(["report", "1.json", "2.json", "--baseline", "b.json", "--json", "all.json"]) == 0
    assert main(["diff", "b.json", "all.json"]) == 0
    assert "the metric, which gives 12 unchanged answers another score" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("rules", ["classic", "nyt", "oneshot"])
def test_a_game_is_stored_as_its_guesses_and_replayed(play, player, rules):
    options = {"limit": 30, "rules": rules, "baseline": "b.json"}
    play(Connections(), snapshot_update=True, **options)
    saved = Path("b.json").read_text()
    assert max(map(len, saved.splitlines())) < 700
    play(Connections(), snapshot_update=True, **options)
    assert Path("b.json").read_text() == saved

    player.salt = None
    run = play(Connections(), replies="fresh", **options)
    old = {case.key: case for case in read_run(Path("b.json")).cases}
    replayed = [(each.scores, old[case.key].scores) for case in run.cases for each in case.rescored.values()]
    assert replayed
    assert all(now == then for now, then in replayed)
    assert run.comparisons[0].rescoring.model_dump(exclude_defaults=True) == {}


def test_a_released_baseline_still_knows_an_example_whose_input_is_a_data_frame(save, check):
    examples = [
        dspy.Example(question=pd.DataFrame({"text": [f"q{n}"]}), answer=f"a{n}").with_inputs("question")
        for n in range(1, 41)
    ]
    frames = replace(task(lambda self, question: self.predict(question=question.text[0])), examples=examples)
    save(frames)
    text = Path("b.json").read_text()
    for sample in frames.samples:
        text = text.replace(sample.key, fingerprint(plain(sample.example.inputs())))
    assert text != Path("b.json").read_text()
    Path("b.json").write_text(text)
    assert check(frames, json="run.json").comparisons[0].changes[0].examples == COUNT
    assert main(["report", "run.json", "--baseline", "b.json"]) == 0
