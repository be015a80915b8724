"""`--optimize` as a user runs it: the hook, the output, and the snapshots' own tests."""

import json

from pytest_connections import Connections
from pytest_connections.optimize.split import split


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
