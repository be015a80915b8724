"""What takes real processes to show: signals, workers, a full disk, two runs at once."""

import os
import shlex
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from tests.lm.runs import wait_until
from tests.project import outcomes
from tests.simulated import Raw


def resume_arguments(text):
    (line,) = [line for line in text.splitlines() if line.startswith("Resume with: pytest ")]
    return shlex.split(line)[3:]


def test_a_key_on_the_command_line_is_not_in_the_resume_command(project, provider):
    provider.respond = lambda messages: Raw(401, "No.")
    result = project.eval("--eval-lm", "api_key = sk:hidden value")
    assert "Resume with" in result.text
    assert "hidden" not in result.text + str(result.run)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resuming_pays_only_for_the_calls_that_were_in_flight(project, provider, stop):
    clean = project.eval("--eval-limit", 20)
    provider.reset()
    provider.delay = 0.03
    fresh = ["--eval-replies", "fresh"] if stop == signal.SIGINT else ["--eval-dir", "other"]
    with project.start("--eval-limit", 20, "-n", 4, *fresh, after_calls=50) as process:
        process.send_signal(stop)
        output = process.communicate(timeout=30)[0]
    paid, provider.delay = len(provider.bills), 0
    if stop == signal.SIGINT:
        partial = project.read_run()
        assert (process.returncode, partial["verdict"], partial["usage"]["calls"]) == (2, "incomplete", paid)
        assert len(partial["cases"]) < 20
        resumed = project.pytest(*resume_arguments(output))
    else:
        resumed = project.eval("--eval-limit", 20, *fresh)
    assert (resumed.ret, outcomes(resumed.run)) == (0, outcomes(clean.run))
    assert 0 <= paid + len(provider.bills) - clean.run["usage"]["calls"] <= (4 if stop == signal.SIGKILL else 0)


@pytest.mark.parametrize("whom", ["controller", "everyone"])
def test_ctrl_c_with_workers_counts_the_calls_that_were_in_flight(project, provider, whom):
    provider.delay = 0.2
    with project.start("-n", 8, "--maxprocesses", 2, after_calls=30) as process:
        controller = psutil.Process(process.pid)
        for each in [controller, *controller.children() * (whom == "everyone")]:
            each.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    assert (process.returncode, project.read_run()["usage"]["calls"]) == (2, provider.received)


def test_a_dead_workers_case_is_never_dropped(project, provider):
    project.write(
        "evals/conftest.py",
        """
        import os, pathlib

        def pytest_runtest_setup(item):
            if item.name == "test_puzzle[sim-3]" and not pathlib.Path("died").exists():
                pathlib.Path("died").touch()
                os._exit(9)
        """,
    )
    options = ["-k", " or ".join(f"sim-{n}]" for n in range(1, 11)), "-n", 4, "--maxprocesses", 2]
    result = project.eval(*options)
    assert (result.ret, result.run["verdict"], len(result.run["cases"])) == (2, "incomplete", 10)
    assert [case["id"] for case in result.run["cases"] if case["error"]] == ["3"]
    assert project.eval(*options).ret == 0


def test_a_full_disk_stops_the_run_and_spoils_no_file(project, provider):
    project.write("kept.html", "good")
    project.write("evals/conftest.py", "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (48_000, 48_000))")
    result = project.eval("--eval-html", "kept.html", "--eval-rules", "oneshot", "-n", 2)
    assert result.ret == 2
    assert "Cannot use the reply store" in result.text
    assert len(provider.bills) < 50
    kept = (project.path / "kept.html").read_text()
    assert kept == "good" or kept.rstrip().endswith("</html>")


def test_only_the_models_host_is_contacted(project, provider, monkeypatch):
    monkeypatch.delenv("LITELLM_LOCAL_MODEL_COST_MAP")
    provider.cost_per_call = None
    project.write(
        "conftest.py",
        """
        import sys

        def guard(event, args):
            if event == "pickle.find_class" or (event == "socket.getaddrinfo" and args[0] != "127.0.0.1"):
                open("caught", "a").write(f"{event} {args}")
                raise OSError("refused by the test")

        sys.addaudithook(guard)
        """,
    )
    assert project.eval("--eval-limit", 2, model="openai/gpt-4o-mini").run["usage"]["cost"] > 0
    assert not (project.path / "caught").exists()


def test_a_compiled_program_runs_on_workers_that_share_no_folder(project, provider, player, tmp_path_factory):
    player.demo_bonus = 0.1
    project.eval("--optimize", "--eval-split", "8,4,4")
    local = project.eval("--eval-limit", 10)
    servers, specs = [], []
    for _ in range(2):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        command = [sys.executable, "-u", "-m", "execnet.script.socketserver", address]
        environment = os.environ | {"PYTHONPATH": ""}
        folder = tmp_path_factory.mktemp("remote")
        servers.append(subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE))
        servers[-1].stdout.readline()
        specs += ["--tx", f"socket={address}"]
    try:
        remote = project.eval(
            "--eval-limit", 10, "--dist", "load", *specs, "--rsyncdir=evals", folder=project.path / "evals"
        )
    finally:
        for server in servers:
            server.kill()
            server.communicate()
    assert remote.ret == 0, remote.text
    assert outcomes(remote.run) == outcomes(local.run)
    assert {case["program"] for case in remote.run["cases"]} == {"compiled"}
    assert remote.run["usage"]["calls"] == len(provider.bills) > 0


def test_two_runs_at_once_pay_once(project, provider):
    provider.delay = 0.1
    runs = [project.start("--eval-limit", 12, after_calls=0) for _ in range(2)]
    for run in runs:
        assert "Verdict: passed" in run.communicate(timeout=60)[0]
    assert len({seen.raw for seen in provider.requests}) == provider.received


@pytest.mark.parametrize("refusal", [None, Raw(402, "No.")])
def test_workers_share_the_cap_and_stop_in_one_wave(project, provider, player, refusal):
    provider.respond = lambda messages: refusal or player(messages)
    result = project.eval("--eval-max-cost", 0.1, "-n", 8, "--maxprocesses", 2)
    assert (result.ret, result.run["usage"]["calls"]) == (2, len(provider.bills))
    assert provider.received <= 8 if refusal else provider.received == 100
    assert result.text.count("Add credit" if refusal else "was reached") == 1


def test_after_kill_9_the_same_command_collects_its_batch(project, provider):
    provider.batch_api.held = True
    options = ["--eval-batch", "--eval-limit", 5, "--eval-rules", "oneshot", "--eval-lm", "model_type=responses"]
    with project.start(*options, after_calls=0) as process:
        wait_until(lambda: any(batch.polls for batch in provider.batch_api.batches) or process.poll() is not None)
        process.kill()
    provider.batch_api.held = False
    result = project.eval(*options)
    assert (result.ret, result.run["usage"]["calls"], provider.batch_api.sizes) == (0, 5, [5])
