"""Second tries, misses, async programs and repeated calls have the outcomes that they have under `dspy.Evaluate`."""

import asyncio

import dspy
import pytest

from tests.engine.programs import exact, quiz
from tests.parity.model import only_json, tool_call
from tests.parity.programs import lookup, never_good_enough, typed
from tests.simulated.player import tagged


async def alookup(word: str) -> str:
    """Look a word up."""
    return f"{word} means a1"


def test_second_tries_are_counted(play, provider):
    provider.respond = only_json("a1")
    run = play(quiz())
    assert [call.second_try for call in run.cases[0].calls] == [False, True]
    assert (sum(case.success for case in run.cases), "6 second tries" in str(run)) == (1, True)


def test_a_wrong_answer_at_the_second_try_is_no_miss(play, provider):
    provider.respond = lambda messages: '{"answer": "?"}' if "JSON object" in str(messages) else ("Let me", "length")
    assert [(case.success, case.misses) for case in play(quiz(count=1)).cases] == [(False, {})]


def test_a_compile_gets_second_tries_too(play, provider):
    provider.respond = lambda messages: only_json("a")(messages) if "`question`" in messages[0]["content"] else "?"
    bootstrap = lambda recipe: dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)  # noqa: E731
    run = play(quiz(metric=lambda example, prediction: True, count=12), optimize=True, optimizer=bootstrap)
    assert (run.verdict, "answer: a\n" in run.arms[1].prompt) == ("passed", True)


def in_a_task_group(self, question):
    async def main():
        async with asyncio.TaskGroup() as group:
            group.create_task(self.predict.acall(question=question))

    asyncio.run(main())


def wrapped(self, question):
    try:
        return self.predict(question=question)
    except dspy.AdapterParseError as error:
        raise RuntimeError("No answer.") from error


@pytest.mark.parametrize(
    ("program", "respond", "cause"),
    [
        (in_a_task_group, lambda messages: "Hmm.", "unreadable"),
        (wrapped, lambda messages: "Hmm.", "unreadable"),
        (lambda self, q: self.predict.batch([{"question": q}], max_errors=1), lambda messages: "Hmm.", "unreadable"),
        (typed(), lambda messages: "Hmm.", "unreadable"),
        (typed(), lambda messages: ("<answer>a", "length"), "cut off"),
        (typed(), lambda messages: ("Let me", "length") if "JSON object" not in str(messages) else "Hmm.", "cut off"),
        (typed(), lambda messages: ('{"answer": "unfini', "length"), "cut off"),
        (
            dspy.ReAct("question -> answer", [lookup], max_iters=2),
            lambda m: tool_call("lookup", word="q"),
            "out of turns",
        ),
        (dspy.BestOfN(typed(), 2, never_good_enough, 1), lambda messages: "Hmm.", "unreadable"),
        (dspy.BestOfN(typed(), 3, never_good_enough, 1), lambda messages: "Hmm.", "unreadable"),
        (lambda self, q: self.predict.batch([{"question": q}])[0].answer, lambda messages: "Hmm.", "unreadable"),
    ],
)
def test_the_models_failure_is_a_miss_by_its_cause(play, provider, program, respond, cause):
    provider.respond = respond
    run = play(quiz(program, count=3), model="openai/gpt-4o-mini")
    assert (run.verdict, {(case.success, *case.misses) for case in run.cases}) == ("passed", {(False, cause)})


def test_a_bug_that_bestofn_swallows_is_no_miss(play, quizzed):
    run = play(quiz(dspy.BestOfN(typed(), 2, lambda inputs, prediction: 1 / 0, 1)))
    assert (run.verdict, {case.success for case in run.cases}) == ("failed", {None})


class OnlyAsync(dspy.Module):
    turnstile = asyncio.Semaphore(1)  # bound to the first loop that has to wait for it

    def __init__(self):
        self.predict = dspy.Predict("question -> answer")

    async def aforward(self, question):
        async with self.turnstile:
            return await self.predict.acall(question=question)


async def async_metric(example, prediction, trace=None):
    await asyncio.sleep(0)
    return exact(example, prediction)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize(
    "metric",
    [
        async_metric,
        lambda example, prediction: True,
        lambda gold, pred, trace, pred_name, pred_trace: True,
    ],
    ids=["async", "two arguments", "five arguments"],
)
def test_async_programs_and_any_form_of_metric_pass_the_gateway(play, quizzed, metric, optimize):
    bootstrap = lambda recipe: dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)  # noqa: E731
    task, options = quiz(OnlyAsync(), metric, count=12), {"optimize": optimize, "optimizer": bootstrap}
    run = play(task, **options)
    assert (run.verdict, {case.success for case in run.cases}) == ("passed", {True})
    assert run.usage.calls == len(quizzed.bills) > 0
    assert play(task, **options).usage.calls == quizzed.received == 0


class AsyncAgent(dspy.Module):
    def __init__(self):
        self.agent = dspy.ReAct("question -> answer", [alookup])

    async def aforward(self, **inputs):
        return await self.agent.acall(**inputs)


def test_an_async_tool_works_only_where_it_does_in_plain_dspy(play, provider):
    provider.respond = lambda m: (
        tool_call("submit", answer="a1") if "means" in str(m) else tool_call("alookup", word="q")
    )
    agent, model = dspy.ReAct("question -> answer", [alookup]), "openai/gpt-4o-mini"
    refused = play(quiz(agent, count=1), model=model)
    assert (refused.verdict, "alookup is async" in refused.reason, "aforward" in refused.reason) == (
        "failed",
        True,
        True,
    )
    assert play(quiz(AsyncAgent(), count=1), model=model).cases[0].success
    with dspy.context(allow_tool_async_sync_conversion=True):
        assert play(quiz(agent, count=1), model=model).cases[0].success


@pytest.mark.parametrize(
    ("settings", "calls"),
    [([{}, {}], 1), ([{"rollout_id": 1}, {"rollout_id": 2}], 2), ([{"cache": False}, {"cache": False}], 2)],
)
def test_asking_again_gives_another_reply_only_where_dspy_would(play, provider, settings, calls):
    provider.respond = lambda messages: tagged(answer=provider.received)

    def ask_twice(self, question):
        return dspy.Prediction(answer=len({self.predict(question=question, config=each).answer for each in settings}))

    for received in (calls, 0):
        run = play(quiz(ask_twice, count=1), lm={"temperature": 1})
        assert (run.cases[0].detail["prediction"]["answer"], provider.received) == (calls, received)
