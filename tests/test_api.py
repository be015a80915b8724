"""`evaluate()`, as a script or a notebook uses it."""

import asyncio
import concurrent.futures
import gc
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dspy
import pytest
from dspy.clients import execution

from pytest_connections import Connections, evaluate
from tests.engine.programs import models_asked, own_lm, quiz, right_answers
from tests.simulated import Raw


def test_a_run_has_a_verdict_cases_rows_a_report_and_a_page(play, quizzed):
    run = play([quiz(), quiz(name="again", count=2)], gate=["success>=1"], concurrency=4)
    assert (run.verdict, len(run.cases), len(run.checks)) == ("passed", 8, 2)
    row = {"id": "1", "success": True, "cost": 0.001, "inputs.question": "q1", "prediction.answer": "a1"}
    assert run.rows()[0].items() >= row.items()
    assert str(run) == repr(run)
    assert "Verdict: passed" in str(run)
    assert not {"won", "lost", "solved"} & set(str(run).split())
    assert "<iframe" in run._repr_html_()


def test_a_model_may_be_an_lm(play, quizzed):
    lm = own_lm(quizzed, "mine", temperature=0.2)
    before = dict(vars(lm))
    run = evaluate(quiz(), model=lm)
    assert (run.arms[0].model.startswith("openai/mine"), quizzed.requests[0].body["temperature"]) == (True, 0.2)
    assert vars(lm) == before


def test_it_works_inside_a_running_loop(play, quizzed):
    async def notebook_cell():
        return play(quiz(lambda self, question: asyncio.run(self.predict.acall(question=question))))

    assert [asyncio.run(notebook_cell()).usage.calls for _ in range(2)] == [6, 0]


def test_it_leaves_the_process_as_it_found_it(play, quizzed):
    def state():
        patched = execution.execute, execution.aexecute, dspy.AdapterParseError.__init__, threading.Thread.start
        dspys = repr(dspy.settings.copy()), dspy.BestOfN.forward, time.sleep, threading.Condition.wait
        others = concurrent.futures.ThreadPoolExecutor.submit, gc.get_threshold(), signal.getsignal(signal.SIGTERM)
        return patched, dspys, others

    before = state()
    play(quiz())
    with pytest.raises(ValueError, match="names no score"):
        play(quiz(), gate="nothing>=1")
    assert state() == before


def test_it_refuses_to_run_if_its_patch_would_not_take_effect(play, quizzed, monkeypatch):
    monkeypatch.setattr(dspy.BaseLM, "__call__", lambda self, prompt: None)
    with pytest.raises(ValueError, match="cannot be intercepted"):
        play(quiz())
    assert execution.execute.__module__ == execution.__name__


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cots": 1}, "Try max_cost"),
        ({"puzzles": "mine.yml"}, "no option puzzles"),
        ({"limit": 0}, "takes a whole number"),
        ({"concurrency": 0}, "takes a whole number"),
        ({"replies": "never"}, "^replies= takes"),
        ({"margin": "2%"}, "^margin= needs baseline= to"),
        ({"model": None, "api_base": None}, "needs a model"),
        ({"model": ["sim[name=a]", "other[name=a]"]}, "Two models are named a"),
        ({"html": "."}, "it is a folder"),
        ({"api_base": "localhost:80"}, "takes a URL"),
        ({"model": "google/gemini-2.5-flash", "api_base": None}, "Did you mean openrouter/google/gemini-2.5-flash"),
        ({"model": "opnai/gpt-4o", "api_base": None}, "Did you mean openai/gpt-4o"),
        ({"model": "openrouter/openai/gpt-5-mini", "api_base": None}, "has no key: set OPENROUTER_API_KEY"),
        ({"model": "openai/gpt-4o", "lm": "temprature=0", "api_base": None}, "Did you mean temperature"),
        ({"model": "openai/gpt-5", "lm": {"max_tokens": 100}, "api_base": None}, "max_tokens >= 16000"),
    ],
)
def test_bad_usage_is_refused_before_any_spending(play, provider, options, message):
    with pytest.raises(ValueError, match=message):
        play(quiz(), **options)
    assert provider.received == 0


@pytest.mark.parametrize(
    "metric", [lambda e, p: 1 / (e.id != 3) > 0, lambda e, p: e.id != 3 or pytest.skip("Too hard.")]
)
def test_an_exception_of_the_users_fails_the_run_and_is_no_score(play, quizzed, capsys, metric):
    run = play(quiz(metric=metric), gate="success>=0.9")
    assert (run.verdict, [case.success for case in run.cases].count(None)) == ("failed", 1)
    assert "Traceback" in capsys.readouterr().err


def test_an_interrupt_keeps_the_run_and_its_replies(play, quizzed):
    def interrupt(messages):
        if quizzed.received == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        return right_answers(messages)

    quizzed.respond, quizzed.delay = interrupt, 0.02
    with pytest.raises(KeyboardInterrupt):
        play(quiz(count=30), concurrency=1, json="run.json")
    paid, quizzed.respond, quizzed.delay = len(quizzed.bills), right_answers, 0
    assert '"verdict": "incomplete"' in Path("run.json").read_text()
    assert paid + play(quiz(count=30)).usage.calls == 30


def test_a_dead_model_does_not_keep_a_live_one_from_playing(play, provider):
    provider.respond = lambda m: Raw(404, "No.") if provider.requests[-1].body["model"] == "dead" else right_answers(m)
    run = play(quiz(count=40), model=["dead", "live"])
    assert (run.verdict, [case.model for case in run.cases]) == ("incomplete", ["live"] * 40)


def test_a_missing_reply_under_replay_names_its_case(play, quizzed):
    play(quiz(count=3))
    run = play(quiz(count=4), replies="replay")
    assert (run.verdict, run.reason.startswith("Case 4 of quiz"), quizzed.received) == ("incomplete", True, 0)


def test_a_run_that_is_headed_past_its_cap_says_so_early(play, quizzed, capsys):
    assert play(quiz(count=100), max_cost=0.05).verdict == "incomplete"
    assert capsys.readouterr().err.count("will cost about $0.1000") == 1
    play(quiz(count=100), max_cost=0.06)
    assert "will cost" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.pytest]\neval_model = ["configured"]\neval_limit = 2\neval_dir = "kept"'),
        ("pytest.ini", "[pytest]\neval_model =\n  configured\neval_limit = 2\neval_dir = kept"),
    ],
)
def test_the_projects_config_holds_from_any_folder(play, quizzed, pytester, monkeypatch, name, text):
    (pytester.path / name).write_text(text)
    monkeypatch.chdir(pytester.mkdir("notebooks"))
    assert (len(play(quiz(), model=None).cases), models_asked(quizzed)) == (2, {"configured"})
    assert (pytester.path / "kept" / "replies.sqlite").exists()


def test_a_script_and_then_pytest_pay_once_and_share_snapshots(project, provider, player):
    player.demo_bonus = 0.1
    script = f"""
        import sys
        from pytest_connections import Connections
        from pytest_connections import evaluate
        run = evaluate(Connections(), model="sim", api_base="{provider.url}", optimize=True, split=(12, 6, 30))
        assert run.verdict == "passed" and not {{"pytest", "_pytest", "syrupy"}} & sys.modules.keys()
    """
    subprocess.run([sys.executable, project.write("script.py", script)], check=True)
    again = project.eval("--optimize", "--eval-split", "12,6,30")
    assert (again.ret, provider.received, "the same as" in again.run["snapshots"][0]["summary"]) == (0, 0, True)


def test_a_name_cannot_leave_the_snapshots_folder(play):
    with pytest.raises(ValueError, match="A task's name is letters"):
        play(Connections(name="../x"))


def test_a_tasks_fixed_model_can_be_at_the_api_base(play, quizzed):
    assert (play(quiz(model="fixed"), model=None).verdict, models_asked(quizzed)) == ("passed", {"fixed"})


def test_importing_it_brings_in_no_optimizer_and_leaves_the_collector_as_it_was():
    script = """if True:
        import gc, sys
        before = gc.get_threshold()
        from pytest_connections import Connections
        from pytest_connections import evaluate
        print({"dspy.teleprompt", "numpy", "jinja2", "tabulate"} & sys.modules.keys(), gc.get_threshold() == before)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set() True\n"


def test_a_tasks_gate_may_spell_its_model_as_it_was_typed(play, quizzed):
    model = "sim[temperature=.5, max_tokens=9]"
    assert play(quiz(metric=lambda e, p: 0, gates=[f"success[model={model}]>=1"]), model=model).verdict == "failed"


def test_accepting_a_compile_leaves_a_fuller_baseline_as_it_is(play, quizzed):
    optimize = {"optimize": True, "split": (4, 2, 6), "optimizer": lambda recipe: dspy.LabeledFewShot(2)}
    task, save = quiz(count=40), {"baseline": "base.json", "snapshot_update": True}
    assert [play(task, **options).verdict for options in (optimize, save)] == ["passed"] * 2
    saved = Path("base.json").read_text()
    run = play(task, **optimize, **save)
    assert (run.verdict, "left as it is" in str(run), Path("base.json").read_text()) == ("passed", True, saved)
