import json
import sqlite3
from dataclasses import dataclass, field

import dspy
import pytest

from pytest_connections import Conversation, Judge, Task
from pytest_connections._util.errors import UsageError
from pytest_connections.report import terminal
from tests.runtime.agents import asked_of_user, in_fields
from tests.simulated import Raw
from tests.simulated.player import field as field_of
from tests.simulated.player import tagged


@dataclass
class Notes:
    lines: list = field(default_factory=list)

    def note(self, line: str) -> int:
        self.lines.append(line)
        return len(self.lines)


def make_agent(notes):
    return dspy.ReAct("message -> reply", [notes.note], max_iters=2)


class AgentClass(dspy.Module):
    def __init__(self, notes):
        self.agent = make_agent(notes)

    async def aforward(self, message, history):
        return await self.agent.acall(message=message, history=history)


class SharedAgent(dspy.Module):
    def __init__(self):
        self.answer = dspy.Predict("message, history: dspy.History -> reply")

    def forward(self, message, history, state):
        dspy.Tool(state.note)(line=message)
        return self.answer(message=message, history=history)


def respond(messages):
    """The user says two things and leaves. The agent notes each message, and then replies."""
    if asked := asked_of_user(messages):
        goal, dialogue = asked
        return tagged(message=f"{goal[-1]}{len(dialogue)}" if len(dialogue) < 2 else "", done=len(dialogue) == 2)
    prompt = messages[-1]["content"]
    if "<turn_budget>" not in prompt:
        return tagged(reply="Noted.")
    if message := field_of("message", prompt):
        return in_fields(("note", {"line": message}))
    return in_fields(("submit", {"reply": "Noted."}))


@pytest.fixture(autouse=True)
def _responding(provider):
    provider.respond = respond


def goals(names="a"):
    return [{"goal": f"Secretly, say {name}", "lines": [f"{name}0", f"{name}1"]} for name in names]


def noted(example, prediction):
    return prediction.state.lines == example.lines


def talks(agent=make_agent, examples=None, metric=noted, **options):
    return Task("t", Conversation(agent, **{"user": "customer", "state": Notes} | options), examples or goals(), metric)


@pytest.mark.parametrize("agent", [make_agent, AgentClass, SharedAgent()], ids=["function", "class", "instance"])
def test_each_case_has_its_own_state_and_the_user_stays_apart(play, provider, agent):
    run = play(talks(agent, goals("abc")), model=["one", "two"], repeats=2, concurrency=4)
    assert [(case.success, case.error) for case in run.cases] == [(True, None)] * 12
    case = run.cases[0]
    assert [(turn.user, turn.agent) for turn in case.dialogue] == [("a0", "Noted."), ("a1", "Noted.")]
    assert [(call.args, call.result, call.turn) for call in case.tool_calls] == [
        ({"line": "a0"}, 1, 0),
        ({"line": "a1"}, 2, 1),
    ]
    assert list(case.detail["prediction"]) == ["dialogue", "reply", "ended_by"]
    agents_calls = [call for call in case.calls if call.asker == "program"]
    assert all(call.predictor.startswith("agent.") for call in agents_calls)
    assert "a0" in json.dumps(agents_calls[-1].request)  # it is given the history
    assert (case.cost, case.user_cost) == pytest.approx((0.001 * len(agents_calls), 0.003))
    sent = {(seen.body["model"], "Secretly" in seen.raw.decode()) for seen in provider.requests}
    assert sent == {("one", False), ("two", False), ("customer", True)}


def test_the_report_shows_the_users_cost_apart_and_the_transcript_leaves_it_out(play):
    run = play(talks(metric=lambda example, prediction, transcript: transcript.calls == 4))
    lines = [" ".join(line.split()) for line in terminal.render(run, verbose=True).splitlines()]
    assert run.cases[0].success
    assert {"simulated user customer", "cost of the user $0.0030", "cost of the replies $0.0040"} <= set(lines)


def test_a_script_needs_no_model_and_the_agent_gets_the_other_inputs(play, provider):
    agent = dspy.Predict("message, customer, history: dspy.History -> reply")
    rows = [{"script": ["Hello.", "Bye."], "customer": "C7", "label": "hidden"}]
    run = play(Task("t", Conversation(agent), rows, lambda example, prediction: len(prediction.dialogue) == 2))
    assert run.cases[0].success
    assert [("C7" in seen.raw.decode(), "hidden" in seen.raw.decode()) for seen in provider.requests] == [
        (True, False)
    ] * 2


@pytest.mark.parametrize(("is_done", "ended_by", "turns"), [(True, "agent", 1), (False, "max_turns", 2)])
def test_the_agent_or_the_limit_can_end_it(play, provider, is_done, ended_by, turns):
    provider.respond = lambda messages: tagged(reply="Well.", done=is_done)
    program = Conversation(dspy.Predict("message -> reply, done: bool"), max_turns=2)
    [case] = play(Task("t", program, [{"script": ["a", "b", "c"]}], lambda example, prediction: True)).cases
    assert (case.detail["prediction"]["ended_by"], len(case.dialogue)) == (ended_by, turns)


def test_a_users_last_words_are_still_answered(play, provider):
    provider.respond = lambda m: tagged(message="Yes, do it.", done=True) if asked_of_user(m) else respond(m)
    [case] = play(talks()).cases
    assert [call.args for call in case.tool_calls] == [{"line": "Yes, do it."}]


@pytest.mark.parametrize("reply", ["No fields.", tagged(message="", done=False), Raw(400, "Bad request.")])
def test_the_users_failure_is_an_error_and_is_asked_for_again(play, provider, reply):
    provider.respond = lambda m: reply if "Secretly" in str(m) and "a0" in str(m) else respond(m)
    [case] = play(talks()).cases
    assert (case.success, case.misses, "customer" in case.error, len(case.dialogue)) == (None, {}, True, 1)
    provider.respond = respond
    assert play(talks()).cases[0].success


def test_the_agents_miss_is_its_loss_and_keeps_the_dialogue(play, provider):
    provider.respond = lambda m: respond(m) if asked_of_user(m) else in_fields(("note", {"line": "again"}))
    [case] = play(talks()).cases
    assert (case.success, case.misses, len(case.tool_calls)) == (False, {"out of turns": 1}, 2)
    assert [(turn.user, turn.agent) for turn in case.dialogue] == [("a0", None)]


class Remembering(dspy.Module):
    def __init__(self):
        self.said = []
        self.answer = dspy.Predict("message -> reply")

    def forward(self, message):
        self.said.append(message)
        return self.answer(message=" ".join(self.said)).reply


def test_an_agent_with_a_memory_must_be_given_as_a_class(play):
    def metric(example, prediction):
        return True

    assert play(talks(Remembering, goals("ab"), metric, state=None)).verdict == "passed"
    run = play(talks(Remembering(), goals("ab"), metric, state=None))
    assert "give the Conversation the agent's class" in run.reason


@pytest.mark.parametrize("agent", [make_agent, SharedAgent()], ids=["function", "instance"])
def test_an_optimizer_changes_the_agent_and_never_the_user(play, provider, tmp_path, agent):
    def optimizer(recipe):
        return dspy.BootstrapFewShot(recipe.metric, max_bootstrapped_demos=1, max_labeled_demos=0)

    task = talks(agent, goals("abcdefghijkl"))
    run = play(task, optimize=True, optimizer=optimizer, snapshot_update=True)
    assert all(case.success for case in run.cases)
    sizes = {
        (case.program, call.asker): len(call.request) for case in run.cases for call in reversed(case.calls)
    }  # of each one's first request
    assert sizes["compiled", "program"] > sizes["baseline", "program"]
    assert sizes["compiled", "user"] == sizes["baseline", "user"] == 2
    assert [name.partition(".")[0] for name, _ in task.module.named_predictors()] == ["agent"]
    saved = "".join(path.read_text() for path in tmp_path.rglob("__snapshots__/**/*.*"))
    assert ("message" in saved, "goal" in saved) == (True, False)


class Database(Notes):
    def __init__(self):
        self.lines, self.connection = [], sqlite3.connect(":memory:")
        self.connection.close()  # Python 3.13 warns about one that is left open


@pytest.mark.parametrize(("state", "stored"), [(Notes, {}), (Database, {"no answer": 1})])
def test_a_baseline_is_scored_again_on_its_own_state_if_that_could_be_stored(play, provider, tmp_path, state, stored):
    play(talks(state=state), json=tmp_path / "base.json")
    provider.respond = lambda m: respond(m) if asked_of_user(m) else in_fields(("submit", {"reply": "Noted."}))
    [comparison] = play(talks(state=state), baseline=tmp_path / "base.json", replies="fresh").comparisons
    assert (comparison.lost, comparison.rescoring.stored) == (["1"], stored)


def test_a_judge_is_shown_the_dialogue_and_not_the_state(play, provider):
    program = Conversation(make_agent, state=Database)
    provider.respond = lambda m: tagged(reason="Fine.", passes=True) if "Is polite" in str(m) else respond(m)
    [case] = play(Task("t", program, [{"script": ["Hello."]}], Judge("Is polite"), judge="judge")).cases
    answer = field_of("answer", provider.requests[-1].messages[-1]["content"])
    assert (case.success, "Hello." in answer, "state" in answer) == (True, True, False)


def test_an_agents_done_must_be_a_bool(play, provider):
    provider.respond = lambda messages: tagged(reply="Well.", done=False)
    [case] = play(Task("t", Conversation(dspy.Predict("message -> reply, done")), [{"script": ["a"]}], noted)).cases
    assert "Declare it as done: bool" in case.error


def test_it_runs_in_plain_dspy_too(provider):
    lm = dspy.LM("openai/sim", api_base=provider.url, api_key="x", model_type="chat", cache=False)
    with dspy.context(lm=lm):
        assert Conversation(make_agent, user=lm, state=Notes)(goal="say a").state.lines == ["a0", "a1"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Conversation(dspy.ReAct("question -> reply", [])), "with `message`"),
        (lambda: Conversation(dspy.Predict("message -> reply"), state=Notes), "with `state`"),
        (lambda: Conversation(make_agent), "from no arguments"),
        (lambda: Conversation(Remembering, state=Notes), "from the state"),
        (lambda: Conversation(make_agent, state=Notes()), "a state of its own"),
        (lambda: Conversation(Remembering, user=["Hello."]), "input `script`"),
        (lambda: Conversation(Remembering)(goal="Win."), "user=MODEL"),
        (lambda: Conversation(Remembering)(script="Hello."), "a list of the user's lines"),
        (lambda: Conversation(Remembering)(), "one of the inputs"),
    ],
)
def test_what_could_not_work_is_refused(make, message):
    with pytest.raises(UsageError, match=message):
        make()
