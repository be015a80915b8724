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
from time import perf_counter_ns
from time import time as now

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


def with_an_imported_clock(predict, question, seconds):
    started = now()
    prediction = predict(question=question)
    return prediction if now() - started < seconds else None


def in_nanoseconds(predict, question, seconds):
    started = perf_counter_ns()
    prediction = predict(question=question)
    return prediction if perf_counter_ns() - started < seconds * 1e9 else None


def watchdog(predict, question, seconds):
    is_late = threading.Event()
    (timer := threading.Timer(seconds, is_late.set)).start()
    prediction = predict(question=question)
    timer.cancel()
    return None if is_late.is_set() else prediction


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
    with_an_imported_clock,
    in_nanoseconds,
    watchdog,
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


def test_a_case_takes_only_the_time_that_it_waited(play, quizzed):
    play(quiz(count=1))
    with contextlib.closing(sqlite3.connect(".evals/replies.sqlite", isolation_level=None)) as store:
        store.execute("UPDATE replies SET seconds = 3600")
    assert 0 < play(with_deadline(future_result, 0.5, count=1)).cases[0].seconds < 60


class InLine(dspy.Module):
    """Has a deadline, under which it waits for something that only one case can use at a time."""

    def __init__(self, seconds):
        self.predict, self.seconds = dspy.Predict("question -> answer"), seconds
        self.pool, self.semaphore = concurrent.futures.ThreadPoolExecutor(1), threading.Semaphore()
        self.async_semaphore, self.async_lock = asyncio.Semaphore(), asyncio.Lock()

    async def aforward(self, question):
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(self.ask(question), self.seconds)
        return FALLBACK


class ForAPool(InLine):
    async def ask(self, question):
        return await asyncio.wrap_future(self.pool.submit(self.predict, question=question))


class ForASemaphore(InLine):
    async def ask(self, question):
        def in_its_turn():
            with self.semaphore:
                return self.predict(question=question)

        return await asyncio.to_thread(in_its_turn)


class ForAnAsyncSemaphore(InLine):
    async def ask(self, question):
        async with self.async_semaphore:
            return await self.predict.acall(question=question)


class ForAnAsyncLock(InLine):
    async def ask(self, question):
        async with self.async_lock:
            return await self.predict.acall(question=question)


class ForAsyncify(InLine):
    async def ask(self, question):
        with dspy.context(async_max_workers=1):
            return await dspy.asyncify(self.predict)(question=question)


@pytest.mark.parametrize("kind", [ForAPool, ForASemaphore, ForAnAsyncSemaphore, ForAnAsyncLock, ForAsyncify])
def test_time_in_line_behind_other_cases_is_not_the_programs(play, kind):
    run = play(quiz(kind(1.0), count=8), model=dspy.LM("slow", engine=SlowEngine(0.2)))
    assert [case.success for case in run.cases] == [True] * 8


@pytest.mark.parametrize("kind", [ForAPool, ForASemaphore, ForAnAsyncSemaphore])
def test_time_in_line_behind_its_own_calls_is_the_programs(play, kind):
    class FansOut(kind):
        async def ask(self, question):
            return (await asyncio.gather(*[kind.ask(self, f"{question}{n or ''}") for n in range(3)]))[0]

    model = dspy.LM("slow", engine=SlowEngine(0.2))
    for seconds, is_won in [(0.5, False), (30, True), (0.5, False)]:
        assert play(quiz(FansOut(seconds), count=1), model=model).cases[0].success is is_won


def test_an_engines_own_threads_keep_the_real_time(play):
    class Threaded(SlowEngine):
        def complete(self, request):
            with concurrent.futures.ThreadPoolExecutor(1) as pool:
                return pool.submit(super().complete, request).result(30)

    assert play(quiz(count=1), model=dspy.LM("slow", engine=Threaded(0.01))).cases[0].success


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


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("adapter", "reply"),
    [
        (dspy.XMLAdapter, "<answer>It is a1, I think.</answer>"),
        (dspy.ChatAdapter, "[[ ## answer ## ]]\nIt is a1, I think.\n\n[[ ## completed ## ]]"),
        (dspy.JSONAdapter, '{"answer":"It is a1, I think."}'),
    ],
)
def test_a_listener_hears_a_new_reply_and_a_stored_one(play, provider, adapter, reply, is_async):
    def forward(self, question):
        listeners = [dspy.streaming.StreamListener("answer")]
        streamed = dspy.streamify(self.predict, None, listeners, is_async_program=is_async, async_streaming=False)
        with dspy.context(adapter=adapter()):
            *chunks, _ = streamed(question=question)
        heard.append("".join(each.chunk for each in chunks).strip('"'))
        return FALLBACK

    heard, provider.respond = [], lambda messages: reply
    for _ in range(2):
        play(quiz(forward, count=1))
    assert heard == ["It is a1, I think."] * 2
