"""Files as each released format wrote them. They are never regenerated: a later release must open them whole.

They come from the simulated provider.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.results.run import FORMAT
from pytest_connections.storage.run_file import dump_run, read_run
from tests.project import ROOT

STORED = ROOT / "tests" / "stored"


def assert_holds(now, stored):
    """`now` may have more keys, at any depth."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            assert_holds(now[name], value)
    elif isinstance(stored, list):
        for new, old in zip(now, stored, strict=True):
            assert_holds(new, old)
    else:
        assert now == stored


@pytest.mark.parametrize("format", [1, 2])
def test_a_run_file_opens_whole(format):
    path = STORED / str(format) / "run.json"
    run = read_run(path)
    stored = json.loads(path.read_bytes()) | {"format": FORMAT}
    for arm in stored["arms"]:  # fingerprints of code, which nothing reads any more
        arm.pop("program_code", None), arm.pop("metric_code", None)
    for compile in stored["compiles"]:  # whether it came from a cache that no longer exists
        compile.pop("kept")
    assert_holds(json.loads(dump_run(run)), stored)
    assert {arm.words for arm in run.arms} == {("won", "lost", "solved")}


def test_a_kept_run_opens_whole_with_its_store(tmp_path):
    (tmp_path / "runs").mkdir()
    kept = shutil.copy(STORED / "2" / "kept-run.json", tmp_path / "runs")
    with closing(sqlite3.connect(tmp_path / "transcripts.sqlite")) as db:
        db.executescript((STORED / "2" / "transcripts.sql").read_text(encoding="utf-8"))
    run = read_run(Path(kept))
    assert run == read_run(STORED / "2" / "run.json")
    assert all(case.calls[0].reply and case.view for case in run.cases)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_bytes((STORED / "1" / "run.json").read_bytes().replace(b": 1", b": 9", 1))
    with pytest.raises(UsageError, match=r"has format 9.*Upgrade"):
        read_run(tmp_path / "run.json")
