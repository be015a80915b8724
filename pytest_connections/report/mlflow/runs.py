"""`--eval-mlflow`: an MLflow run per arm, with its settings, scores and program, and a trace per case."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.measure import by_slice, estimate, pass_rates
from pytest_connections.results.run import Arm, Case, Run, known_sum
from pytest_connections.results.stats.classes import f1_names
from pytest_connections.results.wording import counted
from pytest_connections.storage.run_file import dump_run

if TYPE_CHECKING:
    from mlflow import MlflowClient

DEFAULT_EXPERIMENT = "pytest-connections"

_QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
# Left to itself, MLflow retries a server that is down for minutes.
_FIRST_CONTACT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "8", "PGCONNECT_TIMEOUT": "8"}
_WRITING = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}


class LoggingError(Exception):
    """Raised when a run could not be logged to MLflow, or only in part."""


def log_run(run: Run, uri: str) -> str:
    """Logs the run to the tracking server or database at `uri`, and returns a sentence on what went where."""
    where = re.sub(r"(?<=://)(?!/).*@|^[^/]*@", "", uri).partition("?")[0]  # the URI without any login or settings
    try:
        with _quiet():
            with _environment(_FIRST_CONTACT, as_defaults=True):
                client, name, experiment = _connect(uri)
            with _environment(_WRITING, as_defaults=True):
                cases, run_file = run.cases_by_arm(), dump_run(run)
                for arm in run.arms:
                    _log_arm(client, experiment, run, arm, cases[arm.id], run_file)
    except Exception as error:  # MLflow lets through those of requests, SQLAlchemy and each artifact store
        raise LoggingError(f"Could not log to MLflow at {where}: {_reason(error, uri)}.") from None
    logged = f"{counted(len(run.arms), 'run')} and {counted(len(run.cases), 'trace')}"
    return f"Logged {logged} to the MLflow experiment {name} at {where}."


def _connect(uri: str) -> tuple["MlflowClient", str, str]:
    """Returns the client, and the name and id of the experiment, which is created if it is new."""
    is_databricks = uri.partition("://")[0] == "databricks"
    if ("://" not in uri and not is_databricks) or uri.startswith("file:"):
        raise ValueError(
            "give a server or a database, such as http://localhost:5000, sqlite:///mlflow.db or databricks"
        )
    from mlflow import MlflowClient

    artifacts = None if is_databricks or uri.startswith(("http:", "https:")) else _open_database(uri)
    client = MlflowClient(uri)
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or DEFAULT_EXPERIMENT
    if is_databricks and not name.startswith("/"):
        name = f"/Users/{_databricks_user(uri)}/{name}"
    found = client.get_experiment_by_name(name)
    return client, name, found.experiment_id if found else client.create_experiment(name, artifacts)


def _databricks_user(uri: str) -> str:
    """The user's name. A Databricks experiment is a workspace path, and only the user's own folder is private."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request_safe

    login = get_databricks_host_creds(uri)  # type: ignore[no-untyped-call]
    reply = http_request_safe(login, "/api/2.0/preview/scim/v2/Me", "GET")  # type: ignore[no-untyped-call]
    return str(reply.json()["userName"])


def _open_database(uri: str) -> str:
    """Checks that the database answers, and returns the URI of the folder for artifacts.

    MLflow would retry for minutes, and has no setting against that.
    """
    from sqlalchemy import NullPool, create_engine

    engine = create_engine(uri, poolclass=NullPool)
    folder = Path(engine.url.database or "").parent if engine.name == "sqlite" else Path()
    folder.mkdir(parents=True, exist_ok=True)
    engine.connect().close()
    return (folder / "mlflow-artifacts").resolve().as_uri()


def _log_arm(client: "MlflowClient", experiment: str, run: Run, arm: Arm, cases: list[Case], run_file: str) -> None:
    from mlflow.entities import Metric, Param

    from pytest_connections.report.mlflow.traces import log_traces

    started = int(run.started.timestamp() * 1000)
    run_id = client.create_run(experiment, started, _tags(run, arm), " ".join(arm.id)).info.run_id
    try:
        metrics = [Metric(key, value, started, 0) for key, value in _metrics(run, arm, cases) if value is not None]
        params = [Param(key, str(value)) for key, value in _params(run, arm).items() if value != ""]
        client.log_batch(run_id, metrics, params, synchronous=True)
        client.log_text(run_id, run_file, "run.json")
        if arm.prompt:
            client.log_text(run_id, arm.prompt, "program.txt")
        if (kept := log_traces(client, experiment, run_id, run, arm, cases)) != len(cases):
            raise LoggingError(f"it kept {kept:,} of {counted(len(cases), 'trace')}")
    except BaseException:
        with suppress(Exception), _environment(_FIRST_CONTACT):
            client.set_terminated(run_id, "FAILED")  # so that nobody takes a partial log for a whole one
        raise
    client.set_terminated(run_id, end_time=started + int(run.seconds * 1000))


def _tags(run: Run, arm: Arm) -> dict[str, str]:
    checks = [f"{c.name}: {c.verdict}" for c in run.checks if (c.task, c.model) == (arm.task, arm.model)]
    tags = {"verdict": run.verdict.value, "reason": run.reason, "gates": "; ".join(checks)}
    tags |= {"mlflow.source.git.commit": run.commit, "mlflow.source.git.branch": run.branch}
    return {name: value for name, value in tags.items() if value}


def _params(run: Run, arm: Arm) -> dict[str, object]:
    fields = {"task", "model", "program", "program_id", "origin", "rules", "sample_id", "stopped_early"}
    return {
        **{_key(name): value for name, value in arm.settings.items()},
        **{_key("version", name): version for name, version in run.versions.items()},
        **arm.model_dump(mode="json", include=fields),
    }


def _metrics(run: Run, arm: Arm, cases: list[Case]) -> Iterator[tuple[str, float | None]]:
    """Yields each metric's name and value. The value is None where it is unknown."""
    for score in [*arm.score_names, *f1_names(arm, cases), *arm.undeclared]:
        if found := estimate(arm, cases, score):
            yield _key(score), found.mean
            yield from zip([f"{_key(score)}.low", f"{_key(score)}.high"], found.interval or (), strict=False)
    for (name, value), sliced in by_slice(cases).items():
        if found := estimate(arm, sliced):
            yield _key(arm.headline, name, value), found.mean
    if repeated := pass_rates(arm, cases):
        k, ever, always = repeated
        yield from {f"pass_at_{k}": ever, f"pass_all_{k}": always}.items()
    for comparison in run.comparisons:
        if comparison.arm == arm.id:
            yield _key("change", comparison.against), comparison.changes[0].after - comparison.changes[0].before
    yield "cases/played", len(cases)
    yield "cases/errors", sum(case.error is not None for case in cases)
    yield "cases/cost", known_sum(case.cost for case in cases) if cases else None
    yield from ((_key("whole_run", name), figure) for name, figure in run.usage)


def _key(*parts: str) -> str:
    """A name that MLflow accepts. A part that had to change ends in a hash, so that `C#` and `C*` stay apart."""
    names = [re.sub(r"[^\w -]", "_", part)[:80] for part in parts]
    return "/".join(
        name if name == part else f"{name}-{fingerprint(part)[:6]}" for name, part in zip(names, parts, strict=True)
    )


def _reason(error: BaseException, uri: str) -> str:
    """Describes an error in one line with no password, in the operating system's words if it gave any."""
    text = str(error) or type(error).__name__
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            text = "it did not answer in time"
        elif isinstance(cause, OSError) and isinstance(cause.strerror, str):
            text = cause.strerror
        cause = cause.__cause__ or cause.__context__
    for login, setting in re.findall(r"://[^/:]*:(.*)@|(?:password|pwd|token)=([^&]*)", uri, re.IGNORECASE):
        # The password is masked piece by piece, as a parser may have cut it at a character that was not escaped.
        pieces = re.split(r"[/?#@:]", f"{login}/{setting}/{unquote(login)}/{unquote(setting)}")
        for piece in sorted(filter(None, pieces), key=len, reverse=True):
            text = text.replace(piece, "***")
    return text.strip().partition("\n")[0][:300].rstrip(". ")


@contextmanager
def _quiet() -> Iterator[None]:
    """Turns off MLflow's logging, warnings, progress bars and telemetry for the block."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with _environment(_QUIET), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(level)


@contextmanager
def _environment(values: Mapping[str, str], *, as_defaults: bool = False) -> Iterator[None]:
    """Sets environment variables for the block, since MLflow takes these settings in no other way.

    With `as_defaults`, a variable that the user has set keeps its value.
    """
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update({**values, **before} if as_defaults else values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
