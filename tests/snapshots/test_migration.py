"""Files as each released format wrote them. They are never regenerated: a later release must open them whole.

They come from the simulated provider.
"""

import shutil

import pytest
import yaml

from pytest_connections import Connections, ConnectionsSolver, load_program
from pytest_connections._util.errors import SnapshotError, UsageError
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.program import read_program
from pytest_connections.snapshots.prompt_snapshot import PromptSnapshot
from pytest_connections.snapshots.seen import Seen
from tests.optimize.quiz import questions, quiz, with_prompt
from tests.project import ROOT

STORED = ROOT / "tests" / "stored"
FIRST = STORED / "1" / "program.yaml"


@pytest.fixture(scope="module")
def task():
    return Connections(rules="oneshot").build()


def test_format_1_opens_whole():
    saved = yaml.safe_load(FIRST.read_bytes())["predictors"]["predict.predict"]
    (predictor,) = load_program(FIRST, ConnectionsSolver("oneshot")).predictors()
    assert predictor.signature.instructions == saved["instructions"]
    assert [demo.toDict() for demo in predictor.demos] == saved["demos"] != []


@pytest.mark.parametrize("number", ["1", "2"])
def test_each_format_is_current_and_keeps_its_record(task, tmp_path, number):
    path = STORED / number / "program.yaml"
    choice = Snapshots(tmp_path, task).choose("simulated", path, source_only=False)
    seen = set(yaml.safe_load(path.read_bytes())["seen"])
    assert (choice.stale, len(seen)) == (None, 16)
    assert {sample.key for sample in choice.samples} == {sample.key for sample in task.samples} - seen
    (tmp_path / "again.yaml").write_text(choice.saved.dumps())
    assert read_program(tmp_path / "again.yaml", task.program) == choice.saved
    assert all(demo["rules"] == task.kind.rules_text for demo in choice.saved.predictors["predict.predict"].demos)


def test_format_1_is_known_to_be_stale_from_the_program_alone():
    for program in (ConnectionsSolver("classic"), with_prompt(ConnectionsSolver("oneshot"), "Take care.")):
        with pytest.raises(ValueError, match="is stale"):
            load_program(FIRST, program)


@pytest.mark.parametrize("cut_before", ["seen:", "- 0993", "a31688e918e"])
def test_format_1_cut_short_is_refused(task, tmp_path, cut_before):
    text = FIRST.read_text()
    (tmp_path / "cut.yaml").write_text(text[: text.index(cut_before)])
    with pytest.raises(UsageError, match="cut short"):
        read_program(tmp_path / "cut.yaml", task.program)


def test_format_1_cut_between_two_keys_is_refused(task, tmp_path):
    keys = sorted(sample.key for sample in task.samples[:100])
    path, data = tmp_path / "cut.yaml", yaml.safe_load(FIRST.read_bytes())
    path.write_text(yaml.safe_dump(data | {"seen": keys}))
    assert read_program(path, task.program).seen == keys
    for count in (10, 50, 80):
        path.write_text(yaml.safe_dump(data | {"seen": keys[:count]}))
        with pytest.raises(UsageError, match="cut short"):
            read_program(path, task.program)


def test_format_1s_keys_know_a_padded_copy():
    padded = quiz(examples=[each.copy(question=f"{each.question} ").with_inputs("question") for each in questions()])
    assert len(Seen(frozenset(sample.key for sample in quiz().samples[:10])).unseen(padded, padded.samples)) == 30


def test_a_prompt_of_format_1_asks_to_be_written_again(task, tmp_path):
    snapshots = Snapshots(tmp_path, task)
    prompt = PromptSnapshot(snapshots, None, update=False)
    shutil.copy(STORED / "1" / "prompt.txt", prompt.path)
    with pytest.raises(SnapshotError, match=r"(?s)older release.*--snapshot-update.*\+ ‹available_words›"):
        prompt.assert_unchanged()
    PromptSnapshot(snapshots, None, update=True).assert_unchanged()
    prompt.assert_unchanged()


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    (tmp_path / "program.yaml").write_bytes(FIRST.read_bytes().replace(b": 1", b": 9", 1))
    with pytest.raises(UsageError, match=r"has format 9.*Upgrade"):
        load_program(tmp_path / "program.yaml", ConnectionsSolver())
