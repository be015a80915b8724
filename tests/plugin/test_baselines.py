"""Baselines, required examples and the exported program, through real pytest."""

import json

import pytest

from tests.optimize.quiz import accept, quiz, respond

TESTS = """
    import dspy
    import pytest
    from pytest_connections import Task

    ROWS = [dict(id=n, question=f"Question {{n}}?", answer=str(n), incident=n == 0) for n in range(40)]
    PROGRAM = dspy.Predict(dspy.Signature("question -> answer", {instructions!r}))
    TASK = Task("quiz", PROGRAM, ROWS, lambda row, got: got.answer == row.answer and {also}, required="incident")

    @pytest.mark.eval(TASK)
    def test_quiz({fixture}):
        {body}
"""


@pytest.fixture
def write(project, provider):
    provider.respond = respond
    (project.path / "evals/test_connections.py").unlink()

    def write(instructions="Answer.", also="True", fixture="case", body="pass"):
        project.write("evals/test_quiz.py", TESTS.format(**locals()))

    return write


def test_accepting_a_prompt_accepts_no_drop_and_the_config_cannot_say_otherwise(project, write):
    project.write("pytest.ini", "[pytest]\neval_baseline = b.json\neval_accept_drop = true")
    write("Good.")
    assert project.eval("--snapshot-update").ret == 0
    saved = (project.path / "b.json").read_text()
    write("Fair.")
    result = project.eval("--snapshot-update")
    assert (result.ret, "add --eval-accept-drop" in result.text) == (1, True)
    assert (project.path / "b.json").read_text() == saved
    assert project.eval("--snapshot-update", "--eval-accept-drop").ret == 0
    assert (project.path / "b.json").read_text() != saved


def test_xdists_workers_score_the_old_answers(project, write):
    write("Good.")
    project.eval("--snapshot-update", "--eval-baseline=b.json")
    write("Fair.", also="row.id < 30")
    result = project.eval("--eval-baseline=b.json", "-n", 2, "--maxprocesses", 2)
    assert (result.ret, "xdist workers" in result.text) == (1, True)
    assert "The metric now gives the baseline 74.4%, not 100.0%." in result.text
    assert "1 of 1 succeeded" in result.text


def test_the_exported_program_follows_the_snapshot(project, write):
    write(fixture="prompt", body='prompt.assert_exported("app/quiz.json")')
    exported = project.path / "app/quiz.json"
    accept(project.snapshots, quiz(), "Good.")
    assert "There is no exported program app/quiz.json" in project.pytest("evals").text
    assert project.pytest("evals", "--snapshot-update").ret == 0
    data = json.loads(exported.read_text())
    assert data["signature"]["instructions"] == "Good."
    data["metadata"]["dependency_versions"]["python"] = "3.99"
    exported.write_text(json.dumps(data))
    assert project.pytest("evals").ret == 0

    accept(project.snapshots, quiz(), "Also good.")
    result = project.pytest("evals")
    assert (result.ret, "differs from quiz.sim.program.yaml in signature" in result.text) == (1, True)
    project.pytest("evals", "--snapshot-update")
    assert json.loads(exported.read_text())["signature"]["instructions"] == "Also good."
