"""Gates and baselines as a user meets them: through `evaluate()`, the command line, and real pytest."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import dspy
import pytest

from pytest_connections import Connections, Task
from pytest_connections._util.errors import UsageError
from pytest_connections.cli import main
from pytest_connections.storage.run_file import read_run
from tests.engine.programs import quiz, right_answers
from tests.simulated import Raw
from tests.simulated.player import tagged

HOSTILE = "\x1b[2J\n::error::boo ##[error] <img src=x> | [a](http://b) @someone \x00 \ud800"
ROWS = [{"number": f"#{n}#", "parity": "odd" if n % 2 else "even"} for n in range(40)]


def exact(example, prediction):
    return {"success": prediction.parity == example.parity, "letters": len(prediction.parity)}


def task(rows=ROWS, metric=exact, name="parity", module=dspy.Predict):
    examples = [dspy.Example(**row).with_inputs("number") for row in rows]
    facts = {"label": "parity", "slices": ["parity"], "counts": {"letters": "lower is better"}}
    return Task(name, module("number -> parity"), examples, metric, **facts)


@pytest.fixture
def model(provider):
    """Makes the model right about the numbers below a bound."""

    def right_below(bound):
        def respond(messages):
            number = int(re.search(r"#(\d+)#", messages[-1]["content"])[1])
            answer = ["even", "odd"][(number + (number >= bound)) % 2]
            return tagged(**dict.fromkeys(re.findall(r"\{(\w+)\}", messages[-1]["content"]), answer))

        provider.respond = respond

    right_below(36)
    return right_below


@pytest.fixture
def baseline(play, model):
    run = play(task(), baseline="b.json", snapshot_update=True)
    assert (run.verdict, sum(case.success for case in run.cases)) == ("passed", 36)
    return Path("b.json")


def test_a_baseline_is_saved_failed_against_and_saved_again(play, model, baseline):
    saved = baseline.read_text()
    assert play(task(), baseline=baseline, snapshot_update=True).verdict == "passed"
    assert baseline.read_text() == saved

    model(16)
    drop = play(task(), baseline=baseline, replies="fresh", json="run.json")
    assert drop.reason.startswith("sim: success fell from 90.0% to 40.0%, macro_f1 fell from 90.0% to 40.0%")
    assert drop.comparisons[0].earlier_name == "b.json"
    assert (main(["report", "run.json"]), baseline.read_text()) == (1, saved)
    assert main(["report", "run.json", "--baseline", "b.json", "--margin", "99%"]) == 0

    assert play(task(), baseline=baseline, snapshot_update=True).verdict == "failed"
    assert (main(["report", "run.json", "--save-baseline", "b.json"]), baseline.read_text()) == (1, saved)
    Path("copy.json").write_text(saved)
    assert main(["report", "run.json", "--save-baseline", "copy.json", "--eval-accept-drop"]) == 0
    assert play(task(), baseline="copy.json").verdict == "passed"
    assert play(task(), baseline=baseline, snapshot_update=True, accept_drop=True).verdict == "passed"
    assert play(task(), baseline=baseline).verdict == "passed"


@pytest.mark.parametrize(
    ("changed", "options", "message"),
    [
        (task(ROWS[:3] + [row | {"number": row["number"] + "?"} for row in ROWS[3:]]), {}, "37 of its 40 examples"),
        (task(ROWS[:2]), {}, "38 of its 40 examples"),
        (task(), {"accept_drop": True}, "needs snapshot_update"),
        (task(), {"limit": 5, "snapshot_update": True}, "has 35 more examples"),
        (task(), {"gate": "success[parity=none]>=1"}, "matches no case"),
        (task(), {"gate": "cost<=1", "stop_early": True}, "only mean rates"),
    ],
)
def test_what_could_not_work_is_refused_before_any_spending(play, provider, baseline, changed, options, message):
    with pytest.raises(UsageError, match=message):
        play(changed, baseline=baseline, replies="fresh", **options)
    assert provider.received == 0


def test_two_programs_and_a_model_with_settings_share_a_leaderboard(play, baseline):
    warm = "sim[temperature=1,top_p=0.5]"
    tasks = [task(), task(name="reasoned", module=dspy.ChainOfThought)]
    run = play(tasks, model=["sim", warm], baseline=baseline, gate=[f"macro_f1[model={warm}]>=0.9", "cost<=0.001"])
    assert (run.verdict, len(run.checks), len(run.comparisons)) == ("passed", 7, 1)
    assert "parity, reasoned: leaderboard, on 40 shared examples" in str(run)
    assert f"reasoned on {warm}" in run.notes[-1]


def test_a_certain_drop_stops_at_the_same_case_in_any_order_of_finishing(play, provider, model, baseline):
    model(0)
    run = play(task(), baseline=baseline, stop_early=True, replies="fresh", json="run.json")
    assert (run.verdict, main(["report", "run.json"])) == ("failed", 1)
    assert len(run.cases) <= run.usage.calls == len(provider.bills) < 30
    provider.delay = 0.01
    again = play(task(), baseline=baseline, stop_early=True, replies="fresh", concurrency=32)
    assert [case.id for case in again.cases] == [case.id for case in run.cases]


def test_repeats_are_independent_samples_also_when_reused(play, provider, player):
    player.salt = None
    first = play(Connections(), limit=4, repeats=3, gate="success>=0")
    games = [case.detail for case in first.cases]
    assert len(set(map(str, games))) == 12
    assert re.search(r"pass@3 .*pass\^3 .*on 4 examples", str(first), re.DOTALL)
    assert [case.detail for case in play(Connections(), limit=4, repeats=3).cases] == games
    assert provider.received == 0


def test_shards_merge_into_the_whole_run_and_only_then_pass(play, baseline):
    for index in (1, 2):
        assert play(task(), shard=f"{index}/2", json=f"{index}.json").verdict == "passed"
    assert main(["report", "1.json"]) == 2
    assert main(["report", "1.json", "2.json", "--baseline", "b.json", "--json", "all.json"]) == 0
    assert read_run(Path("all.json")).comparisons[0].changes[0].examples == 40
    assert main(["report", "1.json", "2.json", "--gate", "success>=0.99"]) == 1


def test_report_imports_neither_dspy_nor_pytest(baseline):
    code = (
        "import sys; from pytest_connections.cli import main;"
        "status = main(['report', 'b.json', '--html', 'r.html', '--markdown', 'r.md', '--baseline', 'b.json']);"
        "sys.exit(status or bool({'dspy', 'pytest'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0


def test_gates_are_tests_in_junit_and_a_selection_keeps_its_verdict(project, player):
    player.skill = 1
    gates = ["--eval-gate=success>=50%", "--eval-gate=mistakes>1"]
    result = project.eval("-k", "sim-7] or sim-8]", "--junitxml", "junit.xml", *gates)
    assert (result.ret, result.run["failures"], main(["report", "run.json"])) == (1, [], 1)
    tests = ElementTree.parse("junit.xml").findall(".//testcase[@classname='gates']")
    assert {test.get("name"): test.find("failure") is None for test in tests} == {
        "success>=50%[connections-sim]": True,
        "mistakes>1[connections-sim]": False,
    }


def test_under_pytest_an_early_stop_skips_the_rest(project, provider):
    result = project.eval("--eval-stop-early", "--eval-gate", "success>=0.25", "-n", 4)
    assert (result.ret, "stopped early" in result.text, result.parseoutcomes()["skipped"] > 150) == (0, True, True)
    assert result.run["usage"]["calls"] == len(provider.bills)


def test_a_gate_does_not_pass_on_last_failed_tests_alone(project):
    source = (project.path / "evals/test_connections.py").read_text()
    project.write("evals/test_connections.py", source.replace("case.prediction.finished", 'case.id != "34"'))
    options = ("--eval-limit", 3, "--eval-seed", 1, "--eval-gate", "success>=0")
    assert project.eval(*options).ret == 1
    project.write("evals/test_connections.py", source)
    rerun = project.eval(*options, "--lf")
    assert (rerun.ret, len(rerun.run["cases"]), "--lf" in rerun.run["resume"]) == (2, 1, False)
    assert main(["report", "run.json"]) == 2


def test_gates_in_a_config_that_pytest_overlooks_are_not_dropped(project, provider, puzzles, tmp_path_factory):
    project.write("pytest.ini", "[pytest]\ntestpaths = evals\neval_gate = success>=99%")
    elsewhere = project.write_puzzles(tmp_path_factory.mktemp("data") / "p.yml", puzzles[:2])
    result = project.pytest("--model=sim", f"--eval-api-base={provider.url}", "--puzzles", elsewhere)
    assert (result.ret, "did not read" in result.text, provider.received) == (4, True, 0)


def test_a_models_and_a_providers_words_stay_text(project, provider):
    error = Raw(400, {"error": {"message": HOSTILE, "code": "context_length_exceeded"}})
    provider.respond = lambda messages: error if provider.received == 5 else HOSTILE
    result = project.eval("--eval-limit", 2, "-n", 1, "-vv", "--eval-markdown", "r.md", "--junitxml", "r.xml")
    assert (result.ret, len(result.run["cases"]), "boo" in result.text) == (2, 2, True)
    assert not re.search(r"[\x1b\x00]|^\s*::|##\[", result.text, re.MULTILINE)
    summary = (project.path / "r.md").read_text()
    assert "boo" in summary
    assert not re.search(r"(?<!\\)(<img|\[a\]|@someone|\| \\\[a)", summary)
    assert "boo" in ElementTree.parse("r.xml").find(".//error").get("message")


def test_no_command_loses_what_a_baseline_holds(play, provider):
    provider.respond = right_answers
    play(quiz(count=20), model=["a", "b"], baseline="base.json", snapshot_update=True)
    saved = Path("base.json").read_text()
    for options in ({"baseline": "base.json"}, {"gate": "typo>=1"}):
        with pytest.raises(ValueError, match=r"overwrite the baseline|names no score"):
            play(quiz(count=20), model="a", json="base.json", **options)
    play(quiz(count=20), model="a", limit=5, json="few.json")
    assert (main(["report", "few.json", "--save-baseline", "base.json"]), Path("base.json").read_text()) == (4, saved)
    play(quiz(count=20), model="c", json="new.json")
    assert main(["report", "new.json", "--save-baseline", "base.json"]) == 0
    assert [arm.model for arm in read_run(Path("base.json")).arms] == ["a", "b", "c"]
