"""A program's own deadline is scored as it would fall in production: our queue and our store do not move it."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import queue
import sqlite3
import threading
import time
import uuid

import dspy
import pytest
from dspy.lm15 import Message, Response, Usage

from tests.engine.programs import quiz, right_answers
from tests.simulated import Raw

FALLBACK = dspy.Prediction(answer="too slow")


class SlowEngine:
    """Answers rightly, and never in less than its delay."""

    def __init__(self, delay):
        self.delay, self.calls = delay, 0

    def dump_state(self):
        return {}

    def complete(self, request):
        self.calls += 1
        time.sleep(self.delay)
        reply = right_answers([{"content": request.messages[-1].text}])
        return Response(None, request.model, Message.assistant(reply), "stop", Usage(1, 1))


def start(ask):
    executor = concurrent.futures.ThreadPoolExecutor(1)
    future = executor.submit(contextvars.copy_context().run, ask)
    executor.shutdown(wait=False)
    return future


def future_result(predict, question, seconds):
    with contextlib.suppress(TimeoutError):
        return start(lambda: predict(question=question)).result(seconds)


def as_completed(predict, question, seconds):
    with contextlib.suppress(TimeoutError):
        return next(concurrent.futures.as_completed([start(lambda: predict(question=question))], seconds)).result()


def thread_join(predict, question, seconds):
    answers = []
    ask = contextvars.copy_context().run, [lambda: answers.append(predict(question=question))]
    thread = threading.Thread(target=ask[0], args=ask[1])
    thread.start()
    thread.join(seconds)
    return next(iter(answers), None)


def queue_get(predict, question, seconds):
    answers = queue.Queue()
    start(lambda: answers.put(predict(question=question)))
    with contextlib.suppress(queue.Empty):
        return answers.get(timeout=seconds)


def polling_until_a_time(predict, question, seconds):
    future, deadline = start(lambda: predict(question=question)), time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(TimeoutError):
            return future.result(0.02)
    return None


def sleeping(predict, question, seconds):
    future = start(lambda: predict(question=question))
    time.sleep(seconds)
    return future.result() if future.done() else None


def looking_at_the_time(predict, question, seconds):
    started = time.time()
    prediction = predict(question=question)
    return prediction if time.time() - started < seconds else None


def wait_for(predict, question, seconds):
    async def ask():
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.to_thread(predict, question=question), seconds)

    return asyncio.run(ask())


DEADLINES = [
    future_result,
    as_completed,
    thread_join,
    queue_get,
    polling_until_a_time,
    sleeping,
    looking_at_the_time,
    wait_for,
]


def with_deadline(wait, seconds, count=2):
    return quiz(lambda self, question: wait(self.predict, question, seconds) or FALLBACK, count=count)


class AsyncWithDeadline(dspy.Module):
    def __init__(self, seconds):
        self.predict, self.seconds = dspy.Predict("question -> answer"), seconds

    async def aforward(self, question):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.seconds):
                return await self.predict.acall(question=question)
        return FALLBACK


def task_with(wait, seconds):
    return with_deadline(wait, seconds) if wait else quiz(AsyncWithDeadline(seconds), count=2)


@pytest.mark.parametrize("wait", [*DEADLINES, None])
def test_a_deadline_that_the_provider_misses_is_scored_and_the_same_on_stored_replies(play, wait):
    task, engine = task_with(wait, 0.05), SlowEngine(0.5)
    model = dspy.LM("slow", engine=engine, cache=False)
    if wait:
        with dspy.context(lm=dspy.LM("slow", engine=SlowEngine(0.5), cache=False)):
            assert task.program(question="q1") is FALLBACK
    for _ in range(2):
        run = play(task, model=model)
        assert (run.verdict, [case.success for case in run.cases], engine.calls) == ("passed", [False, False], 2)
        assert [len(case.calls) for case in run.cases] == [1, 1]


@pytest.mark.parametrize("wait", [*DEADLINES, None])
def test_time_that_we_hold_a_call_back_is_not_the_programs(play, provider, wait):
    refusals = iter([Raw(429, "Later.", {"Retry-After": "1.2"})] * 2)
    provider.respond = lambda messages: next(refusals, None) or right_answers(messages)
    run = play(task_with(wait, 1.0))
    assert ([case.success for case in run.cases], provider.received) == ([True, True], 4)


def test_the_calls_of_one_case_add_up_on_its_clock(play):
    def twice(predict, question, seconds):
        return future_result(lambda question: predict(question="q0") and predict(question=question), question, seconds)

    model = dspy.LM("slow", engine=SlowEngine(0.3))
    for _ in range(2):
        assert not play(with_deadline(twice, 0.4, count=1), model=model).cases[0].success


def test_polling_is_not_giving_up(play):
    def forward(self, question):
        future = start(lambda: self.predict(question=question, config={"user": uuid.uuid4().hex}))
        while True:
            with contextlib.suppress(TimeoutError):
                return future.result(0.01)

    engine = SlowEngine(0.1)
    run = play(quiz(forward, count=2), model=dspy.LM("slow", engine=engine))
    assert ([case.success for case in run.cases], engine.calls) == ([True, True], 2)


@pytest.mark.parametrize("forward", [None, lambda self, q: start(lambda: self.predict(question=q)).result()])
def test_a_stored_reply_that_nothing_races_comes_at_once(play, quizzed, forward):
    task = quiz(forward, count=1)
    play(task)
    with contextlib.closing(sqlite3.connect(".evals/replies.sqlite", isolation_level=None)) as store:
        store.execute("UPDATE replies SET seconds = 3600")  # waiting for this would outlast the suite's timeout
    assert play(task).cases[0].seconds == 3600


def test_sync_streaming_in_many_cases_at_once(play, quizzed):
    def forward(self, question):
        *_, prediction = dspy.streamify(self.predict, async_streaming=False)(question=question)
        return prediction

    quizzed.delay = 0.05
    assert [case.success for case in play(quiz(forward, count=40), concurrency=16).cases] == [True] * 40
