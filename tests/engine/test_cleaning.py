"""`pytest-connections clean`."""

import os
import time
from contextlib import closing
from pathlib import Path

import pytest

from pytest_connections.cli import main
from pytest_connections.lm.store.database import OpenBatch, ReplyRow, ReplyStore
from pytest_connections.storage.run_file import keep_run, kept_path, kept_paths, read_run
from tests.engine.programs import quiz
from tests.report.made import call, case, run_of

FOLDER = Path(".evals")
DAY = 86400


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def keep(day):
    """A run with a long input that all runs share, and a long one of its own."""
    own = os.urandom(100_000).hex()
    detail = {"inputs": {"shared": "text " * 2000, "own": own}}
    run = run_of([case(1, detail=detail, calls=[call(own, "A reply", system="Be brief. " * 1000)])], day=day)
    keep_run(run, path := kept_path(run, FOLDER))
    return path


def test_old_runs_go_and_the_others_stay_whole():
    first, *_, last = [keep(day) for day in range(1, 11)]
    (FOLDER / "saved").mkdir()
    saved = first.rename(FOLDER / "saved" / "first.json")
    before, size = [read_run(saved), read_run(last)], (FOLDER / "transcripts.sqlite").stat().st_size
    assert main(["clean", "--keep", "1"]) == 0
    assert (kept_paths(FOLDER), [read_run(saved), read_run(last)]) == ([last], before)
    assert (FOLDER / "transcripts.sqlite").stat().st_size < size / 3


def test_replies_go_only_by_age_and_never_those_that_an_open_batch_builds_on(capsys):
    FOLDER.mkdir()
    now = time.time()

    def ages_left(*arguments):
        assert main(["clean", *arguments]) == 0
        return [age for age in (1, 10, 40) if store.rows(str(age), trusted_only=False)]

    with closing(ReplyStore(FOLDER / "replies.sqlite")) as store:
        for age in (1, 10, 40):
            store.add(ReplyRow(str(age), "{}", 0.01, 1.0, now - age * DAY))
        store.save_batch(batch := OpenBatch("label", "id", "route", now - 11 * DAY, now - 12 * DAY, ["next"]))
        assert ages_left("--keep", "0") == [1, 10, 40]
        assert (ages_left("--replies-older-than", "5d"), store.open_batches()) == ([1, 10], [batch])
        store.close_batch("label")
        assert ages_left("--replies-older-than", "5d") == [1]


def test_nothing_is_removed_while_a_run_is_going_on(play, quizzed, capsys):
    old, statuses = keep(day=1), []

    def clean_meanwhile(example, prediction):
        statuses.append(main(["clean", "--keep", "0", "--replies-older-than", "0s"]))
        return True

    play(quiz(metric=clean_meanwhile, count=1))
    assert (statuses, old.exists(), "A run is using" in capsys.readouterr().err) == ([4], True, True)
    assert (main(["clean", "--keep", "0"]), old.exists()) == (0, False)


@pytest.mark.parametrize("arguments", [["--keep", "-1"], ["--replies-older-than", "30"], ["--dir", "."]])
def test_a_bad_argument_removes_nothing(arguments):
    path = keep(day=1)
    assert (main(["clean", "--keep", "0", *arguments]), path.exists()) == (4, True)
