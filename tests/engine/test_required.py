"""Examples that must never break."""

from pathlib import Path

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.cli import main
from pytest_connections.optimize.split import split
from pytest_connections.storage.run_file import read_run
from tests.optimize.quiz import answerer, finding, questions, quiz, respond
from tests.simulated import Raw

# Under its first instructions, the model is right about questions 0 and 1, and wrong about 2 and 5.
RIGHT, WRONG = (0, 1), (2, 5)


@pytest.fixture(autouse=True)
def _model(provider):
    provider.respond = respond


def incidents(numbers, count=40, **fields):
    examples = [
        each.copy(id=f"q{n}", incident=n in numbers, part="train" if n < 20 else "test").with_inputs("question")
        for n, each in enumerate(questions(count))
    ]
    return quiz(examples=examples, required="incident", **fields)


@pytest.mark.parametrize(
    ("options", "fields"),
    [({}, {}), ({"limit": 3}, {}), ({}, {"split": "part"}), ({"stop_early": True, "gate": "success>=1%"}, {})],
)
def test_they_are_always_played_and_a_failure_names_them(play, options, fields):
    run = play(incidents([*RIGHT, *WRONG], **fields), json="run.json", html="run.html", **options)
    assert (run.verdict, run.reason) == ("failed", "sim: required examples: 2 of 4 failed: q2, q5")
    assert main(["report", "run.json"]) == 1
    assert play(incidents(RIGHT, **fields), **options).verdict == "passed"


def test_rates_and_baselines_leave_them_out(play):
    run = play(incidents(RIGHT), limit=10, gate="success>=0", baseline="b.json", snapshot_update=True)
    assert (len(run.cases), run.checks[0].summary.endswith("on 10 examples")) == (12, True)
    assert "2 of 2 succeeded" in str(run)
    assert len(read_run(Path("b.json")).cases) == 10


def test_a_task_may_have_no_others(play):
    run = play(incidents(RIGHT, count=2), html="run.html", markdown="run.md")
    assert (run.verdict, "2 of 2 succeeded" in str(run)) == ("passed", True)


def test_shards_add_them_up(play):
    for index in (1, 2):
        play(incidents([*RIGHT, *WRONG]), shard=f"{index}/2", json=f"{index}.json")
    assert main(["report", "1.json", "2.json", "--json", "all.json"]) == 1
    assert "2 of 4 failed" in read_run(Path("all.json")).reason


def test_one_that_errors_never_passes(play, provider):
    refusal = Raw(400, {"error": {"message": "Too long", "code": "context_length_exceeded"}})
    provider.respond = lambda messages: refusal if "Question 1?" in messages[-1]["content"] else respond(messages)
    run = play(incidents(RIGHT))
    assert (run.verdict, "1 case errored or not played" in run.reason) == ("incomplete", True)


def test_a_graded_metric_with_no_pass_mark_stops_the_run_at_its_first_case(play, provider):
    graded = {"metric": lambda example, prediction: 0.9}
    run = play(incidents(RIGHT, count=300, **graded), concurrency=1)
    assert (run.verdict, run.reason.count("give the task a pass_mark")) == ("failed", 1)
    assert provider.received < 100
    assert play(incidents(RIGHT, pass_mark=0.5, **graded)).verdict == "passed"


@pytest.mark.parametrize("fields", [{}, {"split": "part"}])
def test_they_are_never_trained_on(fields):
    parts = split(incidents(range(10), **fields), 0, None)
    assert not any(sample.required for sample in [*parts.train, *parts.validation, *parts.held_out])


def test_a_compile_that_breaks_one_is_not_written(play, provider):
    def forgets_the_incident(messages):
        is_broken = "Good." in messages[0]["content"] and "Question 1?" in messages[-1]["content"]
        return respond(messages).replace("1", "no idea") if is_broken else respond(messages)

    provider.respond = forgets_the_incident
    run = play(incidents(RIGHT), **finding("Good."))
    assert (run.verdict, run.snapshots[0].summary) == ("failed", "not written: required examples: 1 of 2 failed: q1")
    assert not list(Path().rglob("*.program.yaml"))
    assert play(incidents(WRONG), **finding("Good.")).verdict == "passed"
    assert list(Path().rglob("*.program.yaml"))


def test_a_spreadsheets_cells_say_which(tmp_path):
    cells = ["TRUE", "yes", " 1 ", "", "FALSE", "no", "0"]
    path = tmp_path / "data.csv"
    path.write_text("question,answer,Incident\n" + "".join(f"q{n},a,{cell}\n" for n, cell in enumerate(cells)))
    task = quiz(answerer(), path, required="incident")
    assert [sample.id for sample in task.required_samples] == ["1", "2", "3"]
    with pytest.raises(UsageError, match="No example of quiz has the field incidents"):
        quiz(answerer(), path, required="incidents").check()
    path.write_text("question,answer,incident\nq,a,n/a\n")
    with pytest.raises(UsageError, match="line 2: its incident is 'n/a', and must be true, false or empty"):
        quiz(answerer(), path, required="incident").check()
