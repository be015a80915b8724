"""Files as each released format wrote them. They are never regenerated: a later release must open them whole.

They come from the simulated provider.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from enum import Enum
from pathlib import Path

import dspy
import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.results.run import FORMAT
from pytest_connections.storage.run_file import dump_run, read_run
from tests.engine.programs import quiz, right_answers
from tests.project import ROOT
from tests.simulated.player import tagged

STORED = ROOT / "tests" / "stored"


class Size(Enum):
    SMALL = "small"


@dataclass(frozen=True)
class Parcel:
    code: str
    size: Size
    sent: date
    tags: frozenset[str]


def parcels():
    """The task that the files of format 3 were made with. They name the two classes above by this module's path."""

    def pack(self, question):
        code = self.predict(question=question).answer
        return dspy.Prediction(parcel=Parcel(code, Size.SMALL, date(2025, 1, 2), frozenset("ab")))

    def is_right(example, prediction):
        return prediction.parcel == Parcel(example.answer, Size.SMALL, date(2025, 1, 2), frozenset("ab"))

    return quiz(pack, is_right, count=8)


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


def test_a_run_file_of_format_3_opens_whole():
    path = STORED / "3" / "run.json"
    assert_holds(json.loads(dump_run(read_run(path))), json.loads(path.read_bytes()) | {"format": FORMAT})


@pytest.mark.parametrize("format", ["2", "3"])
def test_a_kept_run_opens_whole_with_its_store(tmp_path, format):
    (tmp_path / "runs").mkdir()
    kept = shutil.copy(STORED / format / "kept-run.json", tmp_path / "runs")
    with closing(sqlite3.connect(tmp_path / "transcripts.sqlite")) as db:
        db.executescript((STORED / format / "transcripts.sql").read_text(encoding="utf-8"))
    run = read_run(Path(kept))
    assert run == read_run(STORED / format / "run.json")
    assert all(case.calls[0].reply and case.detail for case in run.cases)


def test_a_baseline_of_format_2_gates_by_its_stored_scores_and_is_saved_anew(play, provider):
    shutil.copy(STORED / "2" / "baseline.json", "b.json")
    provider.respond = right_answers
    [comparison] = play(quiz(count=8), baseline="b.json").comparisons
    assert (comparison.gained, comparison.relabelled, comparison.rescoring.stored) == (["8"], 0, {"no answer": 8})
    play(quiz(count=8), baseline="b.json", snapshot_update=True)
    assert play(quiz(count=8), baseline="b.json").comparisons[0].rescoring.stored == {}


def test_the_answers_in_a_baseline_of_format_3_are_rebuilt_and_scored(play, provider):
    provider.respond = lambda messages: tagged(answer="no idea")
    run = play(parcels(), baseline=STORED / "3" / "baseline.json")
    assert (run.reason, run.comparisons[0].rescoring.stored) == ("sim: success fell from 100.0% to 0.0%", {})


def test_where_the_embedding_players_class_was_is_no_setting(tmp_path):
    data = json.loads((STORED / "2" / "baseline.json").read_bytes())
    data["arms"][0]["settings"]["endpoint"] = "pytest_connections.connections.embedding.EmbeddingPlayer"
    (tmp_path / "b.json").write_text(json.dumps(data))
    todays = read_run(ROOT / "evals" / "baselines" / "embedding.json")
    assert read_run(tmp_path / "b.json").arms[0].settings == todays.arms[0].settings


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "run.json").write_bytes((STORED / "1" / "run.json").read_bytes().replace(b": 1", b": 9", 1))
    with pytest.raises(UsageError, match=r"has format 9.*Upgrade"):
        read_run(tmp_path / "run.json")
