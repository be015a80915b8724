"""Runs examples/support as its docstrings say."""

import io
import shutil

from pytest_connections.cli import main
from tests.engine.test_judges import shown
from tests.project import FEW_SHOT, ROOT
from tests.simulated.player import tagged


def respond(messages):
    system = messages[0]["content"]
    if "`faithful`" in system:
        return tagged(reason="It reads well.", polite=True, faithful=True)
    return tagged(reply=f"Thank you. {shown(messages, 'policy')}")


def test_the_support_example(project, provider, monkeypatch):
    shutil.copytree(ROOT / "examples" / "support", project.path / "support")
    project.write("conftest.py", FEW_SHOT)
    provider.respond = respond
    first = project.eval(folder="support")
    assert first.ret == 0, first.text
    assert "unchecked" in first.text

    monkeypatch.setattr("sys.stdin", io.StringIO("nn" + "y" * 28))
    assert main(["review", "--sample", "30"]) == 0
    assert main(["report", "--gate", "corrected>=80%"]) == 0

    # xdist's controller has no DSPy, and gets the reviews from its workers.
    with_workers = project.eval("-n4", "--maxprocesses=2", folder="support")
    assert "workers [" in with_workers.text
    assert [(each["reviews"], round(each["rate"], 3)) for each in with_workers.run["corrected"]] == [(30, 0.933)]

    tuned = project.eval("--optimize", folder="support/check_judge.py", model="openai/gpt-6-luna")
    assert tuned.ret == 0, tuned.text
    last = project.eval(folder="support")
    assert "The judge of support is the accepted snapshot" in last.text
    assert last.run["corrected"][0]["reviews"] == 15
