"""`--optimize` as a user runs it: the hook, the output, and the snapshots' own tests."""

import json

import pytest

from pytest_connections import Connections
from pytest_connections.optimize.split import split
from tests.optimize.quiz import respond


def test_a_conftest_chooses_the_optimizer_and_an_edit_then_fails(project, provider, player):
    player.demo_bonus = 0.1
    hook = """
        import dspy

        def pytest_eval_optimizer(recipe):
            return dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)
        """
    project.write("conftest.py", hook)
    optimize = ("--optimize", "--eval-split", "12,6,5", "-n", 8)
    one = split(Connections().build(), 0, (12, 6, 5)).held_out[0]
    partial = project.eval(*optimize, "-k", f"not compiled-{one.id}")
    assert (partial.ret, list(project.snapshots.glob("*.yaml"))) == (2, []), partial.text

    result = project.eval(*optimize)
    assert (result.ret, result.run["compiles"][0]["optimizer"]) == (0, "BootstrapFewShot"), result.text
    assert "Bootstrapped" not in result.text
    # The prompt snapshot is what is sent, up to the board.
    shown = (project.snapshots / "connections.classic.sim.prompt.txt").read_text()
    sent = max((seen.messages for seen in provider.requests), key=len)
    assert all(message["content"] in shown for message in sent[:-1]), json.dumps(sent)

    edit = """
        from pytest_connections.connections.players.solver import Guess
        Guess.instructions += " Take care."
        """
    project.write("evals/conftest.py", edit)
    stale = project.eval()
    assert (stale.ret, provider.received) == (1, 0)
    stale.stdout.fnmatch_lines(["*is stale*--optimize again*--eval-program baseline*", "*+ *Take care."])


@pytest.mark.parametrize(("forbidden", "is_written"), [("no idea", True), ("1", False)], ids=["source", "compiled"])
def test_a_failed_test_holds_back_the_snapshot_only_if_it_is_of_the_compiled_program(
    project, provider, forbidden, is_written
):
    provider.respond = respond
    test = f"""
        import pytest
        from tests.optimize.quiz import quiz

        @pytest.mark.eval(quiz())
        def test_answer(case):
            assert {forbidden!r} not in case.prediction.answer
        """
    hook = """
        from tests.optimize.quiz import Rewrite

        def pytest_eval_optimizer(recipe):
            return Rewrite("Good.")
        """
    project.write("conftest.py", hook)
    project.write("evals/test_quiz.py", test)
    result = project.eval("--optimize", "-k", "test_answer")
    assert (result.ret, (project.snapshots / "quiz.sim.program.yaml").exists()) == (1, is_written), result.text
