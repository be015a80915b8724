"""Prompt snapshots: every predictor, from the program alone."""

from dataclasses import replace

import dspy
import pytest

from pytest_connections import Connections
from pytest_connections._util.errors import SnapshotError
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.prompt_snapshot import PromptSnapshot
from pytest_connections.task.kind import Kind
from tests.optimize.quiz import accept, answerer, questions, quiz, with_prompt


def messages(task):
    return Snapshots(None, task).messages(None)


def check(folder, task, update=False, program_file=None):
    PromptSnapshot(Snapshots(folder, task), program_file, update).assert_unchanged()


def lookup(query: str) -> str:
    """Search the handbook."""


class Pipeline(dspy.Module):
    def __init__(self):
        self.gate = dspy.Predict(dspy.Signature("question -> relevant: bool, terms: list[str]", "First."))
        self.frozen = dspy.ChainOfThought(dspy.Signature("photo: dspy.Image -> answer", "Second."))
        self.frozen._compiled = True
        self.grid = [[answerer("Third.")]]
        self.agent = dspy.ReAct(dspy.Signature("question -> answer", "Fourth."), [lookup])

    def forward(self, question):
        raise AssertionError("forward was run")


def test_every_predictor_is_shown_without_running_forward():
    shown = messages(quiz(Pipeline()))
    assert [
        word for word in ("First.", "Second.", "Third.", "Fourth.", "Search the handbook.") if word not in shown
    ] == []


def test_the_data_does_not_matter():
    assert messages(quiz()) == messages(quiz(examples=questions()[::-1]))


def test_it_is_what_the_configured_adapter_sends():
    program = with_prompt(answerer(), demos=questions(2))
    with dspy.context(adapter=dspy.ChatAdapter()):
        shown = messages(quiz(program))
    sent = dspy.ChatAdapter().format(program.signature, program.demos, {"question": "‹question›"})
    assert all(text in shown for text in [sent.system, *(message.text for message in sent.messages)])


def test_connections_shows_its_own_adapter_and_its_rules():
    task = Connections().build()
    with dspy.context(adapter=dspy.ChatAdapter()):
        assert f"<rules>\n{task.kind.rules_text}\n</rules>" in messages(task)


def test_another_image_in_a_demo_is_a_change():
    def shown(url):
        demo = dspy.Example(photo=dspy.Image(url), answer="A cat.")
        return messages(quiz(with_prompt(dspy.Predict("photo: dspy.Image -> answer"), demos=[demo])))

    assert shown("data:image/png;base64,AAAA") != shown("data:image/png;base64,BBBB")


def test_a_secret_in_the_instructions_is_refused_by_name(monkeypatch, tmp_path):
    monkeypatch.setenv("SEARCH_API_KEY", "sk-search-0123456789")
    with pytest.raises(AssertionError, match="value of SEARCH_API_KEY"):
        check(tmp_path, quiz(answerer("Use sk-search-0123456789.")), update=True)
    assert list(tmp_path.iterdir()) == []


def test_a_missing_or_changed_snapshot_fails_until_it_is_accepted(tmp_path):
    with pytest.raises(SnapshotError, match="no snapshot"):
        check(tmp_path, quiz())
    assert not list(tmp_path.iterdir())
    check(tmp_path, quiz(), update=True)
    (path,) = tmp_path.iterdir()
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    check(tmp_path, quiz())
    with pytest.raises(SnapshotError, match=r"(?s)@ self: system.*\n- +Answer\.\n\+ +Take care\."):
        check(tmp_path, quiz(answerer("Take care.")))


def test_an_edit_to_a_fixed_input_is_a_change(tmp_path):
    kind = Kind()
    kind.fixed_inputs = {"question": "Always this."}
    check(tmp_path, quiz(), update=True)
    with pytest.raises(SnapshotError, match=r"\+ Always this"):
        check(tmp_path, replace(quiz(), kind=kind))


def test_a_stale_programs_prompt_cannot_be_accepted(tmp_path):
    path = accept(tmp_path, quiz(), "Good.")
    with pytest.raises(SnapshotError, match="is stale"):
        check(tmp_path, quiz(answerer("Take care.")), update=True, program_file=path)


def test_a_program_with_no_predictor_does_not_pass_on_nothing(tmp_path):
    with pytest.raises(SnapshotError, match="no predictor"):
        check(tmp_path, quiz(dspy.Module()), update=True)
