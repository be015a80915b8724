"""A graded metric, from pytest's command line to its report."""

import shutil

import pytest

from tests.engine.programs import right_answers

TASK = """
    import dspy, pytest
    from pytest_connections import Task

    def mark(example, prediction, trace=None):
        is_right = prediction.answer == example.answer
        return dspy.Prediction(score=5 if is_right else 2, kind="fine" if is_right else "off topic", words=3)

    examples = [
        dspy.Example(question=f"q{n}", answer=f"a{n}" if n % 4 else "other").with_inputs("question") for n in range(40)
    ]

    @pytest.mark.eval(Task("marks", dspy.Predict("question -> answer"), examples, mark))
    def test_marks(case):
        assert case.scores["score"] > 1
"""


@pytest.fixture
def marked(project):
    shutil.rmtree(project.path / "evals")
    project.write("evals/test_marks.py", TASK)
    project.provider.respond = right_answers
    return project


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_it_is_shown_and_gated_on_its_own_scale(marked, workers):
    result = marked.eval("--eval-gate=score>=4.25", *workers)
    assert (result.ret, result.run["arms"][0]["headline"]) == (0, "score")
    result.stdout.fnmatch_lines(["*~~~~~*", "score (95% interval)*4.25 (*", "*kind: 30 fine, 10 off topic."])


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--eval-gate=success>=50%"], "as in pass_mark=1.0"),
        (["--eval-gate=score>=0.5", "--eval-stop-early"], "needs scores from 0 to 1"),
    ],
)
def test_what_cannot_be_judged_stops_the_spending_at_the_first_case(marked, options, says):
    result = marked.eval(*options, "-n", "1")
    assert (result.ret, says in result.run["reason"]) == (1, True)
    assert len(marked.provider.bills) < 10
