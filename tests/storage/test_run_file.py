import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections._util.errors import UsageError
from pytest_connections.storage.run_file import dump_run, keep_run, kept_path, read_run, write_run
from tests.report.made import GAME_ARM, LOSS, RULES, WIN, call, case, game, run_of

PARAGRAPHS = st.lists(st.sampled_from(["", "\n", "é", RULES, "x" * 60, "y" * 5000]), max_size=5).map("\n\n".join)


def kept(run, folder):
    keep_run(run, path := kept_path(run, folder))
    return path


def size(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


@given(st.lists(st.tuples(PARAGRAPHS, PARAGRAPHS, st.booleans()), max_size=3))
def test_any_text_comes_back_exactly(tmp_path_factory, exchanges):
    folder = tmp_path_factory.getbasetemp() / "texts"
    calls = [call(asked, reply, system=reply, reused=reused) for asked, reply, reused in exchanges]
    run = run_of([case(1, calls=calls, detail={"inputs": exchanges and exchanges[0][0]})])
    write_run(run, folder / "run.json")
    assert read_run(folder / "run.json") == run == read_run(kept(run, folder))


def test_views_and_the_other_side_of_a_comparison_come_back(tmp_path):
    run = run_of([game(1, LOSS)], run_of([game(1, WIN)], **GAME_ARM), **GAME_ARM)
    write_run(run, tmp_path / "run.json")
    assert run.comparisons[0].earlier_cases[0].calls
    assert read_run(tmp_path / "run.json") == run == read_run(kept(run, tmp_path))


def test_shared_text_stands_once_and_the_documented_keys_in_place():
    text = dump_run(run_of([game(n, WIN) for n in range(5)]))
    assert (text.count(RULES), text.count("Be brief.")) == (1, 1)
    first = json.loads(text)["cases"][0]
    assert first.items() >= {"id": "0", "success": True, "error": None, "program": "baseline", "misses": {}}.items()
    assert first["detail"] == {"feedback": "Invalid replies: 0."}


def test_a_repeated_run_adds_little_even_with_new_replies(tmp_path):
    documents = [random.Random(n).randbytes(10_000).hex() for n in range(20)]

    def played(reply, **fields):
        return run_of(
            [case(n, detail={"inputs": text}, calls=[call(text, reply, **fields)]) for n, text in enumerate(documents)]
        )

    first = kept(played("a"), tmp_path)
    before = size(tmp_path)
    replayed, fresh = kept(played("a", reused=True), tmp_path), kept(played("b"), tmp_path)
    assert size(tmp_path) - before < before / 10
    first.unlink()
    assert (read_run(replayed), read_run(fresh)) == (played("a", reused=True), played("b"))


def test_a_kept_run_without_its_store_has_its_scores_and_says_what_it_lacks(tmp_path):
    path = kept(run_of([game(1, WIN)]), tmp_path)
    (tmp_path / "transcripts.sqlite").unlink()
    run = read_run(path)
    assert (run.cases[0].success, run.cases[0].calls) == (True, [])
    assert "lacks its answers and transcripts" in run.notes[0]
    assert not (tmp_path / "transcripts.sqlite").exists()


def test_a_damaged_store_is_left_alone_and_the_run_is_kept_whole(tmp_path):
    (tmp_path / "transcripts.sqlite").write_text("not a database" * 100)
    run = run_of([game(1, WIN)])
    assert read_run(kept(run, tmp_path)) == run
    assert (tmp_path / "transcripts.sqlite").read_text() == "not a database" * 100


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b"\xff\xfe{", b'{"format": 2, "cases": [3]}', b'{"arms": [], "cases": [{}]}']
)
def test_what_is_no_run_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "odd.json").write_bytes(content)
    with pytest.raises(UsageError, match=r"odd\.json is damaged or is not a run file"):
        read_run(tmp_path / "odd.json")
