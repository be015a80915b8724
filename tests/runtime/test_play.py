"""What a metric is told of a play: in a case, on a miss, under an optimizer, and when a baseline is scored again."""

import json
import threading

import dspy
import pytest

from pytest_connections import Task, ToolCallMatch
from tests.runtime.agents import NATIVE, in_fields, natively, steps_taken, taking

STEPS = [("look_up", {"city": "Atlantis"}), ("look_up", {"city": "Paris"}), ("submit", {"answer": "Sun"})]
CALLED = [
    ("look_up", {"city": "Atlantis"}, None, "KeyError: 'Atlantis'"),
    ("look_up", {"city": "Paris"}, "Sunny", None),
]
BOTH_WAYS = pytest.mark.parametrize(("model", "written"), [(NATIVE, natively), ("sim", in_fields)])


def look_up(city: str) -> str:
    return {"Paris": "Sunny"}[city]


def react(max_iters=5):
    return dspy.ReAct("question -> answer", [look_up], max_iters=max_iters)


class AsyncAgent(dspy.Module):
    def __init__(self):
        async def slowly(city: str) -> str:
            return look_up(city)

        self.agent = dspy.ReAct("question -> answer", [dspy.Tool(slowly, name="look_up")])

    async def aforward(self, question):
        return await self.agent.acall(question=question)


class OwnLoop(dspy.Module):
    """Runs plain functions itself, and tells the model their results."""

    def __init__(self, run):
        self.run = run
        self.step = dspy.Predict(
            "question, history: dspy.History, tools: list[dspy.Tool] -> next_thought, tool_calls: dspy.ToolCalls",
        )

    def forward(self, question):
        history = dspy.History(messages=[])
        for _ in range(3):
            asked = self.step(question=question, history=history, tools=[dspy.Tool(look_up)]).tool_calls
            [call] = asked.tool_calls
            if call.name == "submit":
                break
            try:
                value, is_error = self.run(call), False
            except Exception as error:
                value, is_error = f"KeyError: {error.__cause__ or error}", True
            results = dspy.ToolCallResults.from_tool_calls_and_values(asked, [value], [is_error])
            told = asked.model_copy(update={"tool_call_results": results})
            history.messages.append({"question": question, "next_thought": "Hm.", "tool_calls": told})
        return dspy.Prediction(answer="Sun")


def questions(count=1, **labels):
    return [dspy.Example(question=f"Weather {n}?", **labels).with_inputs("question") for n in range(count)]


def summary(transcript):
    return [(call.name, call.args, call.result, call.error) for call in transcript.tool_calls]


@pytest.fixture
def transcripts(play):
    """Plays a program, and returns the transcripts that its metric was given."""

    def transcripts(program, **options):
        seen = []

        def metric(example, prediction, transcript):
            seen.append(transcript)
            return True

        run = play(Task("t", program, questions(), metric), **options)
        assert [case.error for case in run.cases] == [None]
        assert run.cases[0].tool_calls == list(seen[0].tool_calls)
        return seen

    return transcripts


@BOTH_WAYS
@pytest.mark.parametrize("program", [react, AsyncAgent])
def test_a_metric_sees_each_tool_call_and_the_requests_are_plain_dspys(transcripts, provider, program, model, written):
    provider.respond = taking(STEPS, written)
    [transcript] = transcripts(program, model=model)
    assert (summary(transcript), transcript.calls, transcript.cost) == (CALLED, 3, pytest.approx(0.003))
    ours = [seen.body["messages"] for seen in provider.requests]
    assert "Traceback" in json.dumps(ours)

    provider.reset()
    lm = dspy.LM(
        f"openai/{model.rpartition('/')[2]}", api_base=provider.url, api_key="x", model_type="chat", cache=False
    )
    with dspy.context(lm=lm):
        dspy.syncify(program())(question="Weather 0?") if program is AsyncAgent else program()(question="Weather 0?")
    assert ours == [seen.body["messages"] for seen in provider.requests]


def test_a_rerun_on_stored_replies_gives_the_same_transcript(transcripts, provider):
    provider.respond = taking(STEPS)
    [first] = transcripts(react)
    assert first.tokens == sum(bill.prompt + bill.completion for bill in provider.bills)
    assert (transcripts(react), provider.received) == ([first], 0)


@BOTH_WAYS
@pytest.mark.parametrize(
    "run",
    [
        lambda call: look_up(**call.args),
        lambda call: dspy.Tool(look_up)(**call.args),
        lambda call: call.execute(),
        lambda call: call.execute([dspy.Tool(look_up)]),
        lambda call: call.execute({"look_up": dspy.Tool(look_up)}),
    ],
    ids=["a plain function", "a Tool", "execute, by name", "execute, from a list", "execute, of a Tool"],
)
def test_a_loop_of_the_programs_own_shows_each_call_once(transcripts, provider, run, model, written):
    provider.respond = taking(STEPS, written)
    [transcript] = transcripts(OwnLoop(run), model=model)
    assert summary(transcript) == [*CALLED, ("submit", {"answer": "Sun"}, None, None)]


def test_native_calls_are_seen_without_any_predictor(transcripts, provider):
    from dspy.lm15 import Message, Request, tool_result

    class Bare(dspy.Module):
        def forward(self, question):
            lm, messages = dspy.settings.lm, [Message.user(question)]
            tools = (dspy.Tool(look_up).as_function_tool(),)
            while (said := lm(Request(model=lm.model, messages=tuple(messages), tools=tools))).tool_calls:
                results = [tool_result(call.id, look_up(**call.input)) for call in said.tool_calls]
                messages += [said.message, Message.tool(results)]
            return said.text

    provider.respond = lambda messages: "Sun" if steps_taken(messages) else natively(STEPS[1])
    [transcript] = transcripts(Bare(), model=NATIVE)
    assert summary(transcript) == CALLED[1:]


def test_a_result_is_kept_as_it_was_and_an_iterator_is_not_used_up(transcripts, provider):
    class Direct(dspy.Module):
        def __init__(self):
            self.answer = dspy.Predict("question -> answer")

        def forward(self, question):
            record = {"seat": "1A"}
            dspy.Tool(lambda: record, name="read")()
            record["seat"] = "2B"
            assert list(dspy.Tool(lambda: iter([1, 2]), name="count")()) == [1, 2]
            dspy.Tool(lambda: threading.Lock(), name="lock")()
            return self.answer(question=question)

    [transcript] = transcripts(Direct())
    assert [call.result for call in transcript.tool_calls] == [{"seat": "1A"}, [1, 2], "<lock>"]


def test_a_tool_that_does_not_exist_is_a_failed_call(transcripts, provider):
    provider.respond = taking([("guess", {}), STEPS[-1]])
    [transcript] = transcripts(react)
    assert summary(transcript) == [("guess", {}, None, "Unknown tool: guess")]


@pytest.mark.parametrize(
    "metric",
    [
        lambda example, prediction, transcript, trace=None: transcript.calls == 3 and trace is None,
        lambda example, prediction, trace, transcript: transcript.calls == 3 and trace is None,
        lambda example, prediction, trace=None, pred_name=None, transcript=None: transcript.calls == 3,
        lambda example, prediction, *more, transcript: transcript.calls == 3 and not more,
    ],
)
def test_the_parameter_may_stand_anywhere(play, provider, metric):
    provider.respond = taking(STEPS)
    assert play(Task("t", react(), questions(), metric)).cases[0].success


def test_an_agent_that_runs_out_of_turns_is_counted_and_still_fails(play, provider):
    def metric(example, prediction, transcript):
        return {"success": True, "turns": len(transcript.tool_calls), "answered": prediction is not None}

    looping, quick = taking(STEPS[1:2]), taking(STEPS[1:])
    provider.respond = lambda messages: (looping if "Weather 0?" in json.dumps(messages) else quick)(messages)
    run = play(Task("t", react(max_iters=4), questions(3), metric, counts=["turns"], gates=["p100(turns)<=2"]))
    assert run.cases[0].scores == {"success": 0, "score": 0, "turns": 4, "answered": 0}  # the fifth was never run
    assert (run.cases[0].misses, [check.verdict for check in run.checks]) == ({"out of turns": 1}, ["failed"])


def test_a_metric_that_cannot_take_a_miss_is_told_so(play, provider):
    provider.respond = taking(STEPS[1:2])
    run = play(Task("t", react(max_iters=1), questions(), lambda example, prediction, transcript: prediction.answer))
    assert "is called on a miss too, with the prediction None" in run.cases[0].error


@pytest.mark.parametrize(
    "make",
    [
        lambda recipe: dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0),
        lambda recipe: dspy.GEPA(recipe.metric, max_metric_calls=20, reflection_lm=recipe.prompt_model),
    ],
    ids=["BootstrapFewShot", "GEPA"],
)
def test_an_optimizers_trial_gives_the_transcript_that_a_case_does(play, provider, make):
    seen = {}

    def metric(example, prediction, transcript, trace=None):
        seen.setdefault(example.question, []).append(summary(transcript))
        return 0.5

    def respond(messages):
        if "turn_budget" not in messages[0]["content"] or messages[0]["role"] != "system":
            return "```\nLook it up.\n```"
        told = json.dumps(messages[-2:])
        return in_fields(STEPS[2] if "Turn 2" in told.rpartition("<turn_budget>")[2] else STEPS[1])

    provider.respond = respond
    run = play(Task("t", react, questions(12), metric), optimize=True, optimizer=make)
    assert len(seen) > len({case.key for case in run.cases}) > 0
    assert {json.dumps(each) for its in seen.values() for each in its} == {json.dumps(CALLED[1:])}


@pytest.mark.parametrize("old_steps", [STEPS, STEPS[1:2]], ids=["an answer", "a miss"])
def test_a_baselines_answer_is_scored_again_with_its_own_transcript(play, provider, tmp_path, old_steps):
    seen = []

    def metric(example, prediction, transcript):
        seen.append((prediction is None, transcript))
        return ToolCallMatch("calls")(example, prediction, transcript)

    task = Task("t", react, questions(calls=["look_up"]), metric)
    provider.respond = taking(old_steps)
    play(task, json=tmp_path / "base.json")
    old = seen.pop()

    provider.respond = taking(STEPS[2:])
    run = play(task, baseline=tmp_path / "base.json", replies="fresh")
    assert old in seen
    assert run.comparisons[0].rescoring.stored == {}


def test_a_baseline_without_transcripts_keeps_its_stored_scores(play, provider, tmp_path):
    provider.respond = taking(STEPS)
    examples = questions(calls=["look_up"])
    before = play(Task("t", react, examples, lambda example, prediction: True), json=tmp_path / "base.json")
    assert "transcript" not in before.cases[0].answer
    run = play(Task("t", react, examples, ToolCallMatch("calls")), baseline=tmp_path / "base.json")
    assert (run.comparisons[0].rescoring.stored, run.comparisons[0].gained) == ({"not scored": 1}, [])
