"""The daily loop: the score at the end of the screen, and playing the wrong cases again."""

import pytest

from pytest_connections.cli import main
from tests.simulated.player import field, tagged

QUIZ = """
    import dspy
    import pytest

    from pytest_connections import Task

    examples = [dspy.Example(id=n, question=str(n), answer=str(n)).with_inputs("question") for n in range(20)]

    @pytest.mark.eval(Task("quiz", dspy.Predict("question -> answer"), examples, lambda example, got: {metric}))
    def test_quiz(case): ...
"""


@pytest.fixture
def quiz(project, provider):
    """Plays a quiz in which the model gets the given questions wrong."""

    def play(*args, wrong, metric="got.answer == example.answer"):
        def respond(messages):
            question = field("question", messages[-1]["content"])
            return tagged(answer="no idea" if int(question) in wrong else question)

        provider.respond = respond
        project.write("evals/test_quiz.py", QUIZ.format(metric=metric))
        result = project.eval("--eval-replies=fresh", *args, folder="evals/test_quiz.py")
        result.ids = result.run and sorted(int(case["id"]) for case in result.run["cases"])
        return result

    return play


def test_from_a_file_to_a_number_in_three_lines(project, provider):
    provider.respond = lambda messages: tagged(double=str(2 * int(field("number", messages[-1]["content"]))))
    project.write("evals/sums/data.csv", "\ufeffMy sums\nNumber;Double;Size\n1;2;small\n\n2;4.0;small\n30;61;big\n")
    source = """
        import dspy, pytest
        from pytest_connections import Task

        program = dspy.Predict("number: int -> double: int")

        @pytest.mark.eval(Task("sums", program, "data.csv", label="double", slices=["size"]))
        def test_sums(case): ...
    """
    project.write("evals/sums/test_sums.py", source)
    result = project.eval(folder="evals/sums")
    assert [(case["success"], case["slices"]["size"]) for case in result.run["cases"]] == [
        (True, ["small"]),
        (True, ["small"]),
        (False, ["big"]),
    ]


def test_the_screen_ends_in_the_score_and_last_failed_plays_the_wrong_cases(quiz, capsys):
    first = quiz("--eval-gate", "success>=50%", wrong={3, 5, 8})
    assert first.outlines[-2].startswith("quiz on sim: right 17/20, 85.0% (")
    assert (first.ret, first.outlines[-1].strip(), first.parseoutcomes()["passed"]) == (0, "Verdict: passed.", 20)

    gated = quiz("--lf", "--eval-gate", "success>=50%", wrong={5, 8})
    assert (gated.ret, gated.ids, gated.run["checks"]) == (2, [3, 5, 8], [])
    assert "right 1/3 in this rerun\nVerdict: incomplete. A rerun judges no gate." in gated.text

    ungated = quiz("--lf", wrong=())
    assert (ungated.ret, ungated.ids) == (0, [5, 8])
    assert main(["report", "--gate", "success>=50%"]) == 2
    assert main(["report", "--save-baseline", "base.json"]) == 4
    capsys.readouterr()
    assert main(["history"]) == 0
    history = capsys.readouterr().out
    assert ("85.0%" in history, "33.3%" in history, "100.0%" in history) == (True, False, False)


def test_last_failed_plays_a_graded_tasks_lowest_tenth_until_the_next_whole_run(quiz):
    graded = {"wrong": (), "metric": "(int(got.answer) + 1) / 25"}
    assert quiz("-n", 2, "--tx", "2*popen", **graded).outlines[-2].startswith("quiz on sim: score 42.0%")
    assert quiz("--lf", **graded).ids == quiz("--lf", **graded).ids == [0, 1]


def test_an_early_stop_is_refused_when_the_failures_come_first(quiz):
    result = quiz("--ff", "--eval-stop-early", "--eval-gate", "success>=50%", wrong=())
    assert (result.ret, "Leave out --lf, --ff" in result.text) == (4, True)
