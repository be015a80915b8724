"""The main job, through real pytest."""

from dataclasses import replace

import pytest

from pytest_connections import read_puzzles
from tests.project import outcomes
from tests.simulated import Raw


def test_a_run(project, provider):
    result = project.eval("--eval-limit", 12, "-v", "--eval-lm", "temperature=0.3", "--eval-lm", "max_tokens=900")
    run, won = result.run, sum(case["success"] for case in result.run["cases"])
    assert (result.ret, run["format"], run["verdict"], run["reason"]) == (0, 3, "passed", None)
    assert 0 < won < len(run["cases"]) == 12
    fixed = {"task": "connections", "model": "sim", "program": "baseline", "repeat": 0, "error": None}
    assert all(case.items() >= fixed.items() for case in run["cases"])
    assert run["usage"] == {
        "calls": len(provider.bills),
        "replayed": 0,
        "possibly_billed": 0.0,
        "prompt_tokens": sum(bill.prompt for bill in provider.bills),
        "completion_tokens": sum(bill.completion for bill in provider.bills),
        "reasoning_tokens": sum(bill.reasoning for bill in provider.bills),
        "cached_tokens": sum(bill.cached for bill in provider.bills),
        "cost": pytest.approx(0.001 * len(provider.bills)),
    }
    assert provider.requests[0].body["temperature"] == 0.3
    assert (result.text.count("] WON"), result.text.count("] LOST")) == (won, 12 - won)
    assert result.parseoutcomes() == {"passed": 13}  # with the prompt's snapshot
    result.stdout.fnmatch_lines([f"solved * {won}/12", "success (95% interval) *% (* to *)", "purple *"])
    assert (project.path / ".evals" / ".gitignore").read_text() == "*\n"


def test_ids_are_stable_and_collecting_spends_and_writes_nothing(project, provider):
    result = project.eval("--collect-only", "-q", "--eval-limit", 3, "--eval-seed", 1)
    assert result.outlines[:4] == [
        *(f"evals/test_connections.py::test_puzzle[sim-{n}]" for n in (34, 98, 132)),
        "evals/test_connections.py::test_prompt[connections.classic.baseline]",
    ]
    assert (provider.received, result.run, (project.path / ".evals").exists()) == (0, None, False)


def test_every_way_to_spread_the_work_gives_one_same_result(project, provider):
    provider.delay, runs = 0.03, {}
    for options, slots in {"-n 0": 1, "": 8, "-n 16 --maxprocesses 2": 16, "-n auto": 8}.items():
        provider.delay = 0.0 if slots == 1 else 0.1
        result = project.eval("--eval-limit", 24, "--eval-replies", "fresh", *options.split())
        assert result.text.count("Verdict: passed") == 1
        assert result.run["usage"]["calls"] == len(provider.bills)
        assert ("workers [" in result.text) == ("maxprocesses" in options or "auto" in options)
        assert provider.peak == slots or ("workers [" in result.text and slots / 2 <= provider.peak <= slots)
        runs[options] = outcomes(result.run)
    assert all(run == runs[""] for run in runs.values())


@pytest.fixture(autouse=True)
def _two_workers_for_auto(monkeypatch):
    monkeypatch.setenv("PYTEST_XDIST_AUTO_NUM_WORKERS", "2")


def test_only_selected_cases_are_played(project, provider):
    result = project.eval("-k", "sim-17]", "-vv")
    assert [case["id"] for case in result.run["cases"]] == ["17"]
    assert len(provider.bills) == sum("reply" in turn for turn in result.run["cases"][0]["detail"]["turns"])
    result.stdout.fnmatch_lines(["connections 17 on sim (baseline): *", "*Simulated reasoning*", "*Call 1: predict*"])


@pytest.mark.parametrize("options", ["-n 4", "-n 4 --maxprocesses 2"])
def test_x_stops_the_spending(project, provider, options):
    provider.delay = 0.01
    source = (project.path / "evals/test_connections.py").read_text()
    project.write("evals/test_connections.py", source.replace("case.prediction.finished", 'case.id != "2"'))
    result = project.eval("-x", *options.split())
    assert (result.ret, result.run["verdict"]) == (1, "failed")
    assert result.run["usage"]["calls"] == len(provider.bills) < 300  # of about 950


@pytest.mark.parametrize("stop", ["-x", "--sw --sw-reset", "--eval-stop-early --eval-gate success>=5%"])
def test_a_run_that_stopped_costs_nothing_the_second_time(project, provider, stop):
    source = (project.path / "evals/test_connections.py").read_text()
    if "early" not in stop:
        project.write("evals/test_connections.py", source.replace("case.prediction.finished", 'case.id != "5"'))
    first = project.eval("-n", 1, *stop.split())
    assert 0 < len(first.run["cases"]) < 30
    again = project.eval("-n", 32, *stop.split())
    assert (again.ret, provider.received) == (first.ret, 0)


def test_the_short_summary_lists_wins_and_losses(project):
    result = project.eval("--eval-limit", 12, "-rA")
    won = sum(case["success"] for case in result.run["cases"])
    assert (result.text.count("\nWON evals/"), result.text.count("\nLOST evals/")) == (won, 12 - won)


def test_config_keys_work_and_the_command_line_wins(project, provider):
    project.write(
        "pyproject.toml",
        f"""
        [tool.pytest]
        eval_model = ["configured"]
        eval_api_base = "{provider.url}"
        eval_limit = 3
        eval_json = "run.json"
        eval_gate = ["success>=0", "success[model=absent]>=1"]
        """,
    )
    assert [case["model"] for case in project.pytest("evals").run["cases"]] == ["configured"] * 3
    assert [case["model"] for case in project.pytest("evals", "--model=m", "--eval-limit=1").run["cases"]] == ["m"]
    bare = project.pytest()
    assert (bare.ret, provider.received) == (0, 0)


def test_a_config_value_of_the_wrong_type_is_bad_usage(project):
    project.write("pyproject.toml", '[tool.pytest]\neval_model = "x"')
    result = project.pytest("evals")
    assert (result.ret, "expects a list" in result.text) == (4, True)


def test_a_double_gives_its_colours_to_a_copy_without(project, puzzles):
    groups = tuple(replace(group, color=None) for group in puzzles[0].groups)
    path = project.write_puzzles("mine.yml", [replace(puzzles[0], groups=groups), puzzles[0]])
    assert read_puzzles(path).puzzles == puzzles[:1]


def test_unplayable_puzzles_are_skipped_and_doubles_count_once(project, puzzles):
    path = project.write_puzzles("mine.yml", [*puzzles[:3], puzzles[0]])
    path.write_text(path.read_text().replace(f"- {puzzles[1].groups[0].words[0]}\n", "- ''\n", 1))
    result = project.eval("--puzzles", "mine.yml", "-rs")
    assert (result.ret, [case["id"] for case in result.run["cases"]]) == (0, ["1", "3"])
    result.stdout.fnmatch_lines(["SKIPPED*"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--puzzles nowhere.yml", "nowhere.yml"),
        ("--eval-limit 0", "--eval-limit takes a whole number"),
        ("--eval-dir evals/test_connections.py/x", "Choose another --eval-dir"),
        ("--model google/gemini-2.5-flash -n 2 --maxprocesses 2", "Did you mean openrouter/"),
    ],
)
def test_bad_usage_is_one_message(project, options, message):
    project.write("old.json", '{"verdict": "passed", "checks": []}')
    result = project.pytest("evals", "--eval-json=old.json", *options.split())
    assert (result.ret, result.text.count(message)) == (4, 1), result.text
    assert not (project.path / "old.json").exists()
    assert "Traceback" not in result.text


def test_a_marker_given_the_class_says_so(project):
    project.write(
        "evals/test_connections.py",
        """
        import pytest
        from pytest_connections import Connections

        @pytest.mark.eval(Connections)
        def test_puzzle(case): ...
        """,
    )
    result = project.pytest("evals")
    assert (result.ret, "write eval(Connections())" in result.text) == (2, True)


def test_the_embedding_player_is_the_default(project):
    result = project.pytest("evals", "--eval-limit", 5, "--eval-json", "run.json")
    assert (result.ret, {case["model"] for case in result.run["cases"]}) == (0, {"embedding/minilm"})
    assert result.run["usage"]["cost"] == 0


def test_offline_with_no_model_cached_says_so(project, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(project.path / "empty"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    result = project.pytest("evals")
    assert result.ret == 4
    assert "is not cached, and could not be downloaded" in result.text


def test_a_rejected_request_is_an_error_not_a_loss(project, provider, player, puzzles):
    too_long = Raw(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})
    board = ", ".join(puzzles[1].words)
    provider.respond = lambda messages: too_long if board in messages[-1]["content"] else player(messages)
    project.write_puzzles("mine.yml", puzzles[:4])
    result = project.eval("--puzzles", "mine.yml", "--eval-gate", "success>=0")
    assert (result.ret, result.run["verdict"]) == (2, "incomplete")
    assert [case["success"] is None for case in result.run["cases"]] == [False, True, False, False]
    assert "Too long" in result.run["cases"][1]["error"]
    result.stdout.fnmatch_lines(["solved * ?/3", "errors * 1", "undecided * success>=0: *"])


def test_ctrl_c_among_stored_cases_ends_the_run_at_once(project, provider):
    first = project.eval("--eval-limit", 8).run
    project.write(
        "evals/test_connections.py",
        f"""
        import pytest
        from pytest_connections import Connections
        from pytest_connections import ConnectionsSolver

        class Interrupted(ConnectionsSolver):
            def forward(self, puzzle):
                if puzzle.id == "{first["cases"][4]["id"]}":
                    raise KeyboardInterrupt
                return super().forward(puzzle)

        @pytest.mark.eval(Connections(Interrupted))
        def test_puzzle(case): ...
        """,
    )
    result = project.eval("--eval-limit", 8)
    assert (result.ret, result.run["reason"], provider.received) == (2, "The run was interrupted.", 0)
    assert outcomes(result.run)[:4] == outcomes(first)[:4]


def test_pytest_does_not_compile_the_plugin_again(project):
    project.write(
        "evals/test_loader.py",
        """
        from pytest_connections.runtime import runner

        def test_it():
            assert type(runner.__loader__).__name__ == "SourceFileLoader"
        """,
    )
    project.pytest("evals/test_loader.py").assert_outcomes(passed=1)
