"""Compiled programs as files: what they hold, what is refused, and what they may be scored on."""

import base64
import datetime
import json
import random
from dataclasses import replace

import dspy
import pydantic
import pytest
import yaml
from dspy.adapters.baml_adapter import BAMLAdapter
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections import Connections, ConnectionsSolver, Task, export_program, load_program
from pytest_connections._util.errors import UsageError
from pytest_connections.results.prompts import Prompt
from pytest_connections.snapshots.export import export_command
from pytest_connections.snapshots.file_format import parse_snapshot
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.program import SavedProgram, read_program
from pytest_connections.snapshots.seen import Seen
from pytest_connections.snapshots.source import source_id
from tests.optimize.quiz import accept, answerer, questions, quiz, with_prompt


@given(st.text() | st.text(" \t\n\r-#:'\"|<aé😀\x85", max_size=120))
def test_any_text_survives_a_snapshot(text):
    prompts = {"p": Prompt(signature="a -> b", instructions=text, demos=[{"a": text, "b": n} for n in (1, 2)])}
    assert parse_snapshot(SavedProgram(predictors=prompts).dumps())[1] == prompts


def test_text_with_trailing_spaces_is_still_a_block():
    prompt = Prompt(signature="a -> b", instructions="One.  \n\tTwo 😀")
    assert "instructions: |-\n      One.  \n      \tTwo 😀\n" in SavedProgram(predictors={"p": prompt}).dumps()


class Ticket(pydantic.BaseModel):
    due: datetime.date
    customer_name: str = pydantic.Field(alias="customerName")
    photo: dspy.Image | None = None


def search(query: str) -> str:
    """Look it up."""


PIXELS = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
IMAGE = dspy.Image(f"data:image/png;base64,{PIXELS}")
TICKET = Ticket(due=datetime.date(2026, 1, 2), customerName="Ada")
CALLS = dspy.ToolCalls.from_dict_list([{"id": "call_1", "name": "search", "args": {"query": "x"}}])


@pytest.mark.parametrize("adapter", [dspy.XMLAdapter(), dspy.ChatAdapter(), dspy.JSONAdapter(), BAMLAdapter()])
def test_typed_demos_are_sent_as_they_were_before_saving(tmp_path, adapter):
    inputs = {
        "ticket": (Ticket, TICKET),
        "tickets": (list[Ticket], [TICKET.model_copy(update={"photo": IMAGE})]),
        "history": (dspy.History, dspy.History(messages=[{"question": "Why?", "calls": CALLS}])),
        "image": (dspy.Image, IMAGE),
        "images": (list[dspy.Image], [IMAGE, dspy.Image("https://example.com/a.png")]),
        "tools": (list[dspy.Tool], [dspy.Tool(search)]),
        "passages": (str, ["One.", "Two."]),
        "pair": (str, ("One.", "Two.")),
        "weights": (dict[int, float], {2: float("inf"), 1: 1e-7}),
    }
    outputs = {
        "thought": (dspy.Reasoning, dspy.Reasoning(content="Hm.")),
        "calls": (dspy.ToolCalls, CALLS),
        "filed": (Ticket, TICKET),
        "note": (str | None, None),
    }
    fields = {name: (kind, dspy.InputField()) for name, (kind, _) in inputs.items()}
    fields |= {name: (kind, dspy.OutputField()) for name, (kind, _) in outputs.items()}
    source = dspy.Predict(dspy.Signature(fields))
    compiled = with_prompt(source, demos=[dspy.Example({n: value for n, (_, value) in (inputs | outputs).items()})])
    text = SavedProgram.of(compiled).dumps()
    (tmp_path / "p.yaml").write_text(text)
    loaded = load_program(tmp_path / "p.yaml", source)
    export_program(source, tmp_path / "p.json", snapshot=tmp_path / "p.yaml")

    sent = adapter.format(source.signature, compiled.demos, {})
    assert adapter.format(source.signature, loaded.demos, {}) == sent
    assert adapter.format(source.signature, load_program(tmp_path / "p.json", source).demos, {}) == sent
    prose, _, rest = text.partition("# The rest is for")
    assert (len(prose) < 3000, rest.count(PIXELS)) == (True, 1)


def test_only_what_is_sent_is_saved():
    demos = [dspy.Example(question="No answer?"), dspy.Example(question="Q?", answer="A", email="a@example.com")]
    assert SavedProgram.of(with_prompt(answerer(), demos=demos)).predictors["self"].demos == [
        {"question": "Q?", "answer": "A"}
    ]


def test_the_source_fingerprint_follows_instructions_demos_fields_and_rules():
    programs = [answerer(), answerer("Other."), with_prompt(answerer(), demos=questions(1))]
    programs += [dspy.Predict(dspy.Signature(text, "Answer.")) for text in ("question -> a", "question -> answer: int")]
    assert len({source_id(each, "") for each in programs} | {source_id(answerer(), "Five mistakes.")}) == 6
    assert source_id(answerer(), "") == source_id(programs[0], "")


def test_a_stale_snapshot_does_not_ship(tmp_path):
    path = accept(tmp_path, quiz(), "Good.")
    export_program(answerer(), tmp_path / "p.json", snapshot=path)
    assert load_program(path, load_program(path, answerer())).signature.instructions == "Good."
    edited = answerer("Never reveal names.")
    for ship in (
        lambda: load_program(path, edited),
        lambda: load_program(tmp_path / "p.json", edited),
        lambda: load_program(path, with_prompt(load_program(path, answerer()), "Edited after loading.")),
        lambda: export_program(edited, tmp_path / "new.json", snapshot=path),
    ):
        with pytest.raises(ValueError, match="is stale"):
            ship()
    assert not (tmp_path / "new.json").exists()


def test_a_snapshot_does_not_ship_under_other_rules(tmp_path):
    path = accept(tmp_path, Connections().build(), "Good.")
    load_program(path, ConnectionsSolver())
    with pytest.raises(ValueError, match="is stale"):
        load_program(path, ConnectionsSolver("nyt"))


def test_a_snapshot_cut_anywhere_is_refused(tmp_path):
    path = accept(tmp_path, quiz(), "Good.", seen=2)
    whole = path.read_text().rstrip()
    for length in range(len(whole)):
        path.write_text(whole[:length])
        with pytest.raises(UsageError):
            read_program(path, answerer())


def test_a_snapshot_opens_as_windows_saves_it_but_not_with_a_conflict(tmp_path):
    path = accept(tmp_path, quiz(), "Good.\nReally.")
    saved, text = read_program(path, answerer()), path.read_text()
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_program(path, answerer()) == saved
    path.write_text(f"<<<<<<< HEAD\n{text}=======\n{text}>>>>>>> other\n")
    with pytest.raises(UsageError, match="merge conflict"):
        read_program(path, answerer())


def scored(tmp_path, task, file=None, source_only=False):
    choice = Snapshots(tmp_path, task).choose("sim", file, source_only=source_only)
    assert not choice.stale
    return [int(sample.example.answer) for sample in choice.samples]


@pytest.mark.parametrize("retype", [str, "{} ".format, str.upper, lambda text: text.replace(" ", "\xa0\n")])
def test_a_retyped_copy_of_a_seen_example_is_left_out(tmp_path, retype):
    accept(tmp_path, quiz(), "Good.", seen=10)
    examples = [each.copy(question=retype(each.question)).with_inputs("question") for each in questions()]
    assert scored(tmp_path, quiz(examples=examples)) == list(range(10, 40))


class App(dspy.Module):
    def __init__(self, inner):
        self.inner = inner


def test_an_application_that_loads_the_program_itself_is_not_scored_on_what_it_saw(tmp_path):
    path = accept(tmp_path, quiz(), "Good.", seen=10)
    export_program(answerer(), tmp_path / "p.json", snapshot=path)
    by_dspy, frozen = answerer(), App(load_program(path, answerer()))
    by_dspy.load(tmp_path / "p.json")
    frozen._compiled = True
    rest = list(range(10, 40))
    for program in (load_program(path, answerer()), by_dspy):
        assert scored(tmp_path, quiz(program)) == scored(tmp_path, quiz(program), source_only=True) == rest
    assert scored(tmp_path / "elsewhere", quiz(App(frozen))) == rest
    assert len(scored(tmp_path, quiz(), source_only=True)) == 40


def test_a_program_with_no_record_is_still_not_scored_on_its_demos(tmp_path):
    program = with_prompt(answerer(), demos=questions(3))
    program.save(tmp_path / "saved.json")
    assert scored(tmp_path, quiz(), tmp_path / "saved.json") == scored(tmp_path, quiz(program)) == list(range(3, 40))
    dspy.ChainOfThought("text -> label").save(tmp_path / "foreign.json")
    with pytest.raises(UsageError, match="different signature"):
        scored(tmp_path, quiz(), tmp_path / "foreign.json")


def test_a_corrected_copy_of_a_seen_puzzle_is_left_out():
    task = Connections().build()
    seen = Seen.of(task, task.samples[:5])

    def corrected(sample, count):
        first, *rest = sample.example.puzzle.groups
        words = tuple(f"{word}ISH" if n < count else word for n, word in enumerate(first.words))
        puzzle = replace(sample.example.puzzle, groups=(replace(first, words=words), *rest))
        return dspy.Example(puzzle=puzzle).with_inputs("puzzle")

    for changed, left in {1: 5, 3: 5, 4: 10}.items():
        copies = replace(task, examples=[corrected(sample, changed) for sample in task.samples[:10]])
        assert len(seen.unseen(copies, copies.samples)) == left


def test_a_board_that_a_demo_gives_away_is_left_out():
    task = Connections().build()
    given_away = task.samples[7]
    guess = ", ".join(given_away.example.puzzle.groups[2].words)
    demo = dspy.Example(available_words="OTHER, WORDS", history_feedback="No guesses yet.", guess=guess)
    unseen = SavedProgram.of(with_prompt(task.program, demos=[demo])).unseen(task, task.samples)
    assert [sample for sample in task.samples if sample not in unseen] == [given_away]


@pytest.mark.parametrize(
    ("signatures", "left"),
    [
        (["question -> answer"], 2),
        (["question, notes -> answer"], 4),
        (["user -> topic", "question, topic -> answer"], 4),
    ],
)
def test_a_demo_gives_away_an_example_that_differs_only_in_an_input_that_is_never_sent(signatures, left):
    rows = [
        dspy.Example(question=question, user=user, answer="yes").with_inputs("question", "user")
        for question in ("Why?", "How?")
        for user in ("ann", "bob")
    ]
    program = dspy.Module()
    program.stages = [dspy.Predict(each) for each in signatures]
    task = quiz(program, rows)
    demo = dspy.Example(question="Why?", user="ann", notes="None.", topic="reasons", answer="yes")
    assert len(SavedProgram.of(with_prompt(task.program, demos=[demo])).unseen(task, task.samples)) == left


def test_export_gives_json_for_dspy_alone(tmp_path):
    path, output = accept(tmp_path, quiz(), "Good.", seen=10), tmp_path / "program.json"
    export_command(path, output, "tests.optimize.quiz:answerer")
    program = answerer()
    program.load(output)
    assert program.signature.instructions == "Good."
    assert (
        json.loads(output.read_text())["metadata"]["pytest_connections"]["seen"]
        == (yaml.safe_load(path.read_text())["seen"])
    )
    for name, problem in {"no_such_module:x": "Cannot make", "tests.optimize.quiz:quiz": Task.__name__}.items():
        with pytest.raises(UsageError, match=problem):
            export_command(path, output, name)


def test_models_get_files_of_their_own_whatever_their_names(tmp_path):
    snapshots = Snapshots(tmp_path, quiz())
    assert snapshots.program_file("org/b:free").name == "quiz.org--b%3Afree.program.yaml"
    names = {snapshots.program_file(f"{start}/{'model/' * 50}last.gguf").name for start in "ab"}
    assert [len(name) < 256 for name in names] == [True, True]
