"""One model's or prompt's answers are never scored as another's."""

import asyncio
import functools
import random
from pathlib import Path

import dspy
import pytest

from tests.engine.programs import quiz, right_answers
from tests.optimize.quiz import finding
from tests.simulated.player import tagged


@pytest.fixture(autouse=True)
def _only_good_is_right(provider):
    provider.respond = lambda messages: (
        right_answers(messages) if provider.requests[-1].body["model"] == "good" else tagged(answer="?")
    )


def remembering(cache):
    """A program whose second step goes through a cache that outlives a case. Its first call hides that."""

    class Remembering(dspy.Module):
        def __init__(self):
            self.first, self.second = dspy.Predict("question -> answer"), dspy.Predict("question -> answer")

        def forward(self, question):
            self.first(question="q0")
            return dspy.Prediction(answer=ask(self, question))

    ask = cache(lambda self, question: self.second(question=question).answer)
    return Remembering


def by_question(ask, key=lambda question: question):
    known = {}

    def cached(self, question):
        known[key(question)] = answer = known.get(key(question)) or ask(self, question)
        return answer

    return cached


def on_disk(ask):
    def cached(self, question):
        if not (path := Path(f"{question}.txt")).exists():
            path.write_text(ask(self, question))
        return path.read_text()

    return cached


def but_for_the_first(ask):
    cached = by_question(ask)
    return lambda self, question: (ask if question == "q1" else cached)(self, question)


def if_it_looks_right(ask):
    known = {}

    def cached(self, question):
        answer = known.get(question) or ask(self, question)
        if answer not in ("?", "a1", "a2"):
            known[question] = answer
        return answer

    return cached


CACHES = {
    "functools.cache": lambda: remembering(functools.cache)(),
    "lru_cache": lambda: remembering(functools.lru_cache(maxsize=64))(),
    "a global dict, and a new program for each case": lambda: remembering(by_question),
    "one entry for all examples": lambda: remembering(lambda ask: by_question(ask, key=len)),
    "files": lambda: remembering(on_disk),
    "not for every example": lambda: remembering(but_for_the_first),
    "not for every answer": lambda: remembering(if_it_looks_right),
}


@pytest.mark.parametrize("make", CACHES.values(), ids=CACHES)
def test_a_cache_is_fine_for_one_model_and_refused_for_two(play, make):
    task = quiz(make())
    assert play(task, model="good").verdict == "passed"
    later = play(task, model="bad")
    assert (later.verdict, "skipped its call of second" in later.reason) == ("failed", True)


@pytest.mark.parametrize("concurrency", [1, 16])
@pytest.mark.parametrize("make", CACHES.values(), ids=CACHES)
def test_two_models_in_one_run(play, make, concurrency):
    # More examples than are open at once, so that the second model finds the first one's answers in the cache.
    run = play(quiz(make(), count=80), model=["good", "bad"], concurrency=concurrency)
    assert (run.verdict, "has a cache" in run.reason) == ("failed", True)


def test_a_source_and_its_compile(play):
    run = play(quiz(remembering(by_question), count=12), model="good", **finding("Take care."))
    assert (run.verdict, "has a cache" in run.reason, list(Path().rglob("*.program.yaml"))) == ("failed", True, [])


def sometimes_checking(self, question):
    if CHANCE.random() < 0.5:
        self.predict(question="q0")
    return self.predict(question=question)


CHANCE = random.Random(0)


@pytest.mark.parametrize("program", [remembering(functools.cache), remembering(lambda ask: ask)(), sometimes_checking])
def test_a_cache_of_one_case_and_a_call_left_to_chance_are_fine(play, provider, program):
    run = play(quiz(program), model=["good", "bad"])
    assert (run.verdict, {(case.model, case.success) for case in run.cases}) == (
        "passed",
        {("good", True), ("bad", False)},
    )
    assert run.usage.calls == provider.received == sum(case.usage.calls for case in run.cases)


@pytest.mark.parametrize("concurrency", [1, 16])
def test_asyncio_workers_that_the_first_case_started(play, concurrency):
    jobs, workers = asyncio.Queue(), []

    class Pooled(dspy.Module):
        def __init__(self):
            self.first, self.second = dspy.Predict("question -> answer"), dspy.Predict("question -> answer")

        async def work(self):
            while job := await jobs.get():
                try:
                    job[1].set_result(await self.second.acall(question=job[0]))
                except BaseException as error:
                    job[1].set_exception(error)

        async def aforward(self, question):
            await self.first.acall(question="q0")
            if not workers:
                workers.append(asyncio.create_task(self.work()))
            await jobs.put((question, answer := asyncio.get_running_loop().create_future()))
            return await answer

    run = play(quiz(Pooled()), model=["good", "bad"], concurrency=concurrency)
    workers[0].get_loop().call_soon_threadsafe(jobs.put_nowait, None)
    assert (run.verdict, "worker that serves many cases" in run.reason) == ("failed", True)
