"""Logging to a real SQLite store, and to servers that fail."""

import json
import logging
import os
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pytest_connections.report.mlflow.runs import DEFAULT_EXPERIMENT, LoggingError, log_run
from pytest_connections.results.run import Arm, Case, Run, Usage
from pytest_connections.results.run.calls import Call
from pytest_connections.results.verdict import judge
from pytest_connections.storage.run_file import dump_run
from tests.report.databricks import Workspace

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # for this import and the tests' own reading
mlflow = pytest.importorskip("mlflow")

ARM = {"task": "connections", "model": "openai/x:free", "program": "baseline"}
TURNS = [{"reply": 'CAFÉ, "B", <c>, 4'}, {"forced": True}]

CALLS = [
    Call(
        asker="program", predictor="guess", model="x", under_test=True, reused=True, seconds=2,
        request=[("system", "Play."), ("user", "CAFÉ")], reply=[("tool call", "look({})")],
    ),
    Call(asker="metric", predictor="grade", model="big", under_test=False, error="HTTP 503", request=[("user", "?")]),
]  # fmt: skip


def make_case(number, **fields):
    usual = {**ARM, "success": number % 2 == 0, "error": None, "cost": 0.01, "detail": {"turns": TURNS}}
    return Case(id=str(number), key=str(number), repeat=0, **usual | fields)


def make_run(cases, **fields):
    sizes = {"collected": len(cases), "selected": len(cases)}
    arm = Arm(**ARM, **sizes, settings={"temperature": 0.7}, prompt="Find four.", gates=["success>=60%"])
    return judge(Run(started=datetime.now(UTC), cases=cases, **{"arms": [arm]} | fields))


class Store:
    def __init__(self, uri, name):
        self.uri, self.name = uri, name

    def runs(self):
        self.client = mlflow.MlflowClient(self.uri)
        return self.client.search_runs([self.client.get_experiment_by_name(self.name).experiment_id])

    def traces(self, run):
        found = self.client.search_traces(locations=[run.info.experiment_id], run_id=run.info.run_id, max_results=500)
        return {trace.info.tags["id"]: trace for trace in found}

    def artifact(self, run, name):
        return Path(self.client.download_artifacts(run.info.run_id, name)).read_text(encoding="utf-8")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def store(tmp_path_factory, request, monkeypatch):
    """One database, which is slow to create, with an experiment for each test."""
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", request.node.name)
    return Store(f"sqlite:///{tmp_path_factory.getbasetemp()}/mlflow/store.db", request.node.name)


@pytest.fixture
def port():
    """Ours, and refusing connections until told to listen."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved


def test_logs_settings_scores_verdict_and_files(store):
    run = make_run([make_case(number, slices={"tag": ["../C++ & co"]}) for number in range(4)])

    said = log_run(run, store.uri)

    [logged] = store.runs()
    assert said == f"Logged 1 run and 4 traces to the MLflow experiment {store.name} at {store.uri}."
    assert logged.info.status == "FINISHED"
    assert logged.data.params.items() >= {**ARM, "temperature": "0.7"}.items()
    assert logged.data.tags.items() >= {"verdict": "failed", "gates": "success>=60%: failed"}.items()
    metrics = logged.data.metrics
    assert metrics["success.low"] < metrics["success"] == 0.5 < metrics["success.high"]
    assert [rate for name, rate in metrics.items() if name.startswith("success/tag/___C__ _ co-")] == [0.5]
    assert metrics["cases/cost"] == pytest.approx(0.04)
    assert store.artifact(logged, "program.txt") == "Find four."
    assert store.artifact(logged, "run.json") == dump_run(run)


def test_every_case_has_a_trace_with_a_span_per_call(store):
    log_run(make_run([make_case(number, calls=CALLS) for number in range(102)]), store.uri)  # more than a batch

    traces = store.traces(*store.runs())
    assert traces.keys() == {str(number) for number in range(102)}
    assert [traces[id].info.tags["outcome"] for id in "01"] == ["right", "wrong"]
    case, asked, judged = traces["101"].data.spans
    assert case.outputs["turns"] == TURNS
    assert (asked.parent_id, asked.name, judged.name) == (case.span_id, "guess on x", "the metric's grade on big")
    assert asked.inputs["messages"] == [{"role": "system", "content": "Play."}, {"role": "user", "content": "CAFÉ"}]
    assert asked.outputs["messages"] == [{"role": "assistant", "content": "[tool call] look({})"}]
    assert (asked.end_time_ns - asked.start_time_ns, asked.attributes["reused"]) == (2 * 10**9, True)
    assert judged.status.description == "HTTP 503"


def test_slices_that_mlflow_would_spell_alike_keep_their_own_metrics(store):
    log_run(make_run([make_case(0, slices={"lang": ["C#"]}), make_case(1, slices={"lang": ["C*", "C_"]})]), store.uri)

    [logged] = store.runs()
    assert sorted(rate for name, rate in logged.data.metrics.items() if name.startswith("success/lang/")) == [0, 0, 1]


@pytest.mark.parametrize("uri", ["databricks", "databricks://work"])
def test_a_databricks_workspace(uri, tmp_path, monkeypatch):
    with Workspace(tmp_path, monkeypatch) as workspace:
        said = log_run(make_run([make_case(0, calls=CALLS), make_case(1)]), uri)

    assert said == f"Logged 1 run and 2 traces to the MLflow experiment /Users/me/{DEFAULT_EXPERIMENT} at {uri}."
    assert sorted(trace["tags"]["outcome"] for trace in workspace.traces) == ["right", "wrong"]
    assert sorted(len(json.loads(path.read_bytes())["spans"]) for path in tmp_path.glob("tr-*/traces.json")) == [1, 3]


def test_each_arm_is_a_run_with_its_own_traces(store):
    arms = [Arm(**ARM | {"model": model}, collected=1, selected=1) for model in "abc"]
    log_run(make_run([make_case(1, model="a"), make_case(2, model="b")], arms=arms), store.uri)

    found = {run.data.params["model"]: (run.data.metrics.get("success"), *store.traces(run)) for run in store.runs()}
    assert found == {"a": (0, "1"), "b": (1, "2"), "c": (None,)}


def test_another_task_shows_its_inputs_and_prediction(store):
    log_run(make_run([make_case(0, detail={"inputs": {"text": "Hi"}, "prediction": {"label": "ham"}})]), store.uri)

    [span] = store.traces(*store.runs())["0"].data.spans
    assert (span.inputs, span.outputs["prediction"]) == ({"text": "Hi"}, {"label": "ham"})


def test_an_error_is_not_a_loss_and_an_unknown_cost_is_not_zero(store):
    unknown = Usage(calls=1, cost=None, prompt_tokens=None)
    errored = make_case(1, success=None, error="HTTP 503", cost=None, usage=unknown, detail={})
    log_run(make_run([make_case(0), errored], usage=unknown), store.uri)

    [logged] = store.runs()
    trace = store.traces(logged)["1"]
    assert logged.data.metrics.items() >= {"success": 1, "cases/errors": 1, "whole_run/calls": 1}.items()
    assert not [name for name in logged.data.metrics if name.endswith(("cost", "prompt_tokens"))]
    assert (trace.info.state, trace.data.spans[0].status.description) == ("ERROR", "HTTP 503")
    assert (trace.info.cost, trace.info.token_usage) == (None, None)


def test_a_trace_that_the_store_drops_is_noticed(store, monkeypatch):
    tracing = mlflow.tracing.client.TracingClient
    log_spans = tracing.log_spans
    monkeypatch.setattr(tracing, "log_spans", lambda self, where, spans: log_spans(self, where, spans[1:]))

    with pytest.raises(LoggingError, match=r"it kept 1 of 2 traces\.$"):
        log_run(make_run([make_case(0), make_case(1)]), store.uri)

    assert [run.info.status for run in store.runs()] == ["FAILED"]


def test_a_server_that_is_down_is_named_without_its_login(port):
    address = f"127.0.0.1:{port.getsockname()[1]}"
    with pytest.raises(LoggingError) as caught:
        log_run(make_run([]), f"http://me:hunter2@{address}")
    assert str(caught.value) == f"Could not log to MLflow at http://{address}: Connection refused."


def test_a_silent_server_is_tried_once(port, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    port.listen()
    with pytest.raises(LoggingError, match="did not answer in time"):
        log_run(make_run([]), f"http://127.0.0.1:{port.getsockname()[1]}")

    port.setblocking(False)
    port.accept()[0].close()
    with pytest.raises(BlockingIOError):
        port.accept()


@pytest.mark.parametrize("login", ["me:{}@", "me:a%2F{}@", "me:a/{}#b@"])
def test_a_password_that_mlflow_repeats_is_masked(login, monkeypatch):
    def refuse(uri):
        raise ValueError(f"Bad URI {uri}\nDetails.")

    monkeypatch.setattr(mlflow, "MlflowClient", refuse)
    with pytest.raises(LoggingError, match=r"\*\*\*.*\.$") as caught:
        log_run(make_run([]), f"http://{login.format('pw1')}localhost?password=pw2")
    assert "pw" not in str(caught.value)


@pytest.mark.parametrize(
    ("uri", "reason"),
    [("mlruns", "give a server or a database"), ("file:///", "give a server"), ("sqlite:///.", "unable to open")],
)
def test_a_useless_uri_leaves_nothing_behind(uri, reason):
    before = dict(os.environ), logging.root.manager.disable
    with pytest.raises(LoggingError, match=reason):
        log_run(make_run([]), uri)
    assert not list(Path().iterdir())
    assert (dict(os.environ), logging.root.manager.disable) == before


WATCHED = """
import json, pathlib, sys

def refuse_network(event, args):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print(event, args)
        raise OSError

sys.addaudithook(refuse_network)
from pytest_connections.report.mlflow.runs import log_run
from pytest_connections.storage.run_file import read_run

said = log_run(read_run(pathlib.Path("run.json")), "sqlite:///store/mlflow.db")
telemetry = sys.modules["mlflow.telemetry"].get_telemetry_client()
print(json.dumps([said, bool(telemetry), "dspy" in sys.modules]))
"""


def test_a_new_store_makes_no_noise_no_contact_and_no_stray_folder(tmp_path):
    Path("run.json").write_text(dump_run(make_run([make_case(0)])), encoding="utf-8")
    # MLflow turns its telemetry off by itself where the environment speaks of pytest or CI.
    env = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "SYSTEMROOT") if name in os.environ}

    done = subprocess.run([sys.executable, "-c", WATCHED], env=env, capture_output=True, text=True, check=True)

    said = f"Logged 1 run and 1 trace to the MLflow experiment {DEFAULT_EXPERIMENT} at sqlite:///store/mlflow.db."
    assert (json.loads(done.stdout), done.stderr) == ([said, False, False], "")
    assert {path.name for path in tmp_path.iterdir()} == {"run.json", "store"}
    assert (tmp_path / "store/mlflow-artifacts").is_dir()
