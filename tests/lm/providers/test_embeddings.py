import sys

import dspy
import numpy as np
import pytest

from pytest_connections.lm.gateway import CallOptions
from pytest_connections.lm.stops import Stopped
from tests.engine.programs import quiz, right_answers
from tests.simulated import Raw

pytest.importorskip("openai")

MODEL = "openai/text-embedding-3-small"
TEXTS = ["word" * 100, ""]


def embed(ask, provider, texts=TEXTS, **settings):
    settings |= {"base_url": provider.url, "api_key": "a key", "encoding_format": "float"}
    return ask.gateway.embed(MODEL, settings, texts, CallOptions())


def test_embeddings_are_dspys_own_and_are_metered_and_stored(start, provider):
    plain = dspy.Embedder(MODEL, caching=False, api_base=provider.url, api_key="a key", dimensions=2)(TEXTS)
    for is_reused in (False, True):
        with start() as ask:
            vectors, reply = embed(ask, provider, dimensions=2)
        assert np.array_equal(np.array(vectors, dtype=np.float32), plain)
        assert (reply.reused, reply.cost) == (is_reused, pytest.approx(100 * 0.02 / 1e6))
    assert [seen.raw for seen in provider.requests] == [provider.requests[0].raw] * 2
    with start() as ask:
        assert not embed(ask, provider, dimensions=3)[1].reused


def test_embeddings_are_retried_and_capped(start, provider):
    answers = ["", Raw(503, "Down"), Raw(429, "Slow down")]
    provider.respond = lambda _: answers.pop()
    with start(max_cost=1e-6) as ask:
        embed(ask, provider)
        with pytest.raises(Stopped, match="cost cap"):
            embed(ask, provider, ["another"])


def test_a_programs_embedder_is_in_its_cases_cost(play, provider):
    embedder = dspy.Embedder(MODEL, api_base=provider.url, api_key="a key")

    def forward(program, question):
        assert embedder(question * 200)[0] == 400
        return program.predict(question=question)

    provider.respond = right_answers
    for calls in (4, 0):
        run = play(quiz(forward, count=2))
        assert (run.usage.calls, run.cases[0].cost) == (calls, pytest.approx(0.001 + 100 * 0.02 / 1e6))


def test_a_bad_key_for_embeddings_is_named(start, provider):
    provider.respond = lambda _: Raw(401, "No")
    with start() as ask, pytest.raises(Stopped, match=r"HTTP 401: No\. Check the key in OPENAI_API_KEY"):
        embed(ask, provider)


def test_without_openais_package_the_message_says_to_install_it(start, provider, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    with start() as ask, pytest.raises(Stopped, match="pip install openai"):
        embed(ask, provider)
