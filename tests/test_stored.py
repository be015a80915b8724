"""Files as each released format wrote them. They are never regenerated: a later release must open them whole.

They come from the simulated provider.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import dspy
import pytest
import yaml

from pytest_connections import ConnectionsSolver, load_program
from pytest_connections.errors import UsageError
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.ledger import Ledger
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.scope import Scope
from pytest_connections.lm.secrets import Secrets
from pytest_connections.results.run import read_run

STORED = Path(__file__).with_name("stored") / "1"


def test_a_run_file():
    assert json.loads(read_run(STORED / "run.json").dumps()) == json.loads((STORED / "run.json").read_bytes())


def test_a_snapshot():
    saved = yaml.safe_load((STORED / "program.yaml").read_bytes())["predictors"]["predict.predict"]
    (predictor,) = load_program(STORED / "program.yaml", ConnectionsSolver("oneshot")).predictors()
    assert predictor.signature.instructions == saved["instructions"]
    assert [demo.toDict() for demo in predictor.demos] == saved["demos"] != []


def test_a_stored_reply_is_still_found(tmp_path):
    with closing(sqlite3.connect(tmp_path / "replies.sqlite")) as db:
        db.executescript((STORED / "replies.sql").read_text())
    gateway = Gateway(Policy(tmp_path / "replies.sqlite", slots=1, patience=1, offline=True), Ledger(), Secrets())
    with (scope := Scope(gateway)).entered():
        replies = dspy.LM("openai/simulated", "chat", temperature=0.5, api_base="http://127.0.0.1:8013/v1")("Hello?")
    gateway.close(0)
    assert (replies, scope.cost) == (["Hello."], 0.001)


@pytest.mark.parametrize(
    ("name", "read"), [("run.json", read_run), ("program.yaml", lambda path: load_program(path, ConnectionsSolver()))]
)
def test_a_newer_format_asks_for_an_upgrade(tmp_path, name, read):
    (tmp_path / name).write_bytes((STORED / name).read_bytes().replace(b": 1", b": 2", 1))
    with pytest.raises(UsageError, match=r"has format 2.*Upgrade"):
        read(tmp_path / name)
