"""New weights under an old name are not scored with the old ones' replies, and the same weights resume for free."""

import time

import pytest

from pytest_connections.lm.providers.models import make_lm
from tests.lm.runs import database

LISTINGS = {
    "llama.cpp": [{"id": "model.gguf", "owned_by": "llamacpp", "meta": {"size": 1}}],
    "vLLM": [{"id": "sim", "owned_by": "vllm", "root": "/models/tuned"}],
}


@pytest.fixture
def is_reused(start, provider):
    """Runs once against a server whose probes give these log probabilities in turn, the last for good."""
    provider.models = LISTINGS["vLLM"]

    def is_reused(*readings):
        remaining = iter(readings)
        provider.probes, provider.logprobs = 0, lambda: [-0.5, next(remaining, readings[-1])]
        with start() as ask:
            reused = ask().reused
        is_reused.notes = ask.notes
        return reused

    return is_reused


@pytest.mark.parametrize("server", LISTINGS)
def test_overwritten_weights_get_replies_of_their_own(is_reused, provider, server):
    provider.models = LISTINGS[server]
    assert [is_reused(reading) for reading in (-2, -2, -2.000001, -2)] == [False, True, False, True]


def test_resuming_takes_one_probe_and_no_call(is_reused, start, provider):
    is_reused(-2)
    provider.probes = 0
    with start(max_cost=1) as ask:
        ask.many(4, lambda _: ask())
    assert (provider.probes, provider.received, ask.budget.total.calls) == (1, 1, 0)


def test_one_disturbed_reading_costs_nothing(is_reused):
    is_reused(-2)
    assert (is_reused(-2.1, -2), "busy" in is_reused.notes) == (True, False)


def test_a_busy_server_is_compared_within_its_own_noise(is_reused):
    is_reused(-2)
    assert (is_reused(-2.05, -1.97, -2.02), "is busy" in is_reused.notes) == (True, True)
    assert not is_reused(-2.55, -2.47, -2.52)
    assert not is_reused(-2.02)  # A near match has not become an exact one.


def test_a_server_that_cannot_be_probed_has_its_replies_reused_only_by_a_replay(start, provider):
    provider.models = LISTINGS["vLLM"]
    for _ in range(2):
        with start() as ask:
            assert (ask().reused, ask().reused) == (False, True)
            assert "gives no log probabilities" in ask.notes
    with start(offline=True) as ask:
        assert ask().reused


def test_replies_of_a_server_that_was_still_starting_get_their_weights(start, provider):
    def finish_starting(_):
        provider.models = LISTINGS["llama.cpp"]
        return "Hello"

    provider.respond, reused = finish_starting, []
    for models, reading in ((None, -1), (None, -2), (LISTINGS["llama.cpp"], -2)):
        provider.models, provider.logprobs = models, lambda reading=reading: [reading]
        with start() as ask:
            reused.append(ask().reused)
    assert reused == [False, False, True]


def test_a_second_worker_or_route_takes_the_first_ones_reading(is_reused, start, provider):
    is_reused(-2)
    with start() as first, start() as second:
        first()
        provider.logprobs = lambda: [-0.5, -2.1]  # The first one's calls now load the server.
        assert second().reused
        assert first(lm=make_lm("sim[timeout=9]", {}, provider.url)).reused


def test_a_kept_compile_belongs_to_its_weights(is_reused, start):
    def description(reading):
        is_reused(reading)
        with start() as ask:
            return ask.gateway.describe(ask.lm)

    assert description(-2) == description(-2) != description(-3)


def test_replies_from_before_probes_are_reused_only_once_adopted(is_reused, store):
    is_reused(-2)
    with database(store) as db:
        db.executescript("""
            UPDATE replies SET response = json_set(response, '$.weights', (SELECT listing FROM probes));
            DROP TABLE probes;
            PRAGMA user_version = 2;
        """)
        assert (is_reused(-2), "cannot be shown to be the same" in is_reused.notes) == (False, True)
        db.executescript("DELETE FROM replies WHERE rowid > 1; UPDATE probes SET weights = listing;")
    assert (is_reused(-2), is_reused(-3)) == (True, False)


def ollama(modified):
    return [
        {"id": "other:latest", "owned_by": "library"},
        {"id": "sim:latest", "owned_by": "library", "created": modified},
    ]


def llama_cpp(size):
    return [
        {"id": "a.gguf", "owned_by": "llamacpp", "created": time.time(), "meta": {"size": size, "n_ctx": time.time()}}
    ]


def vllm(root):
    return [{"id": "sim", "owned_by": "vllm", "created": time.time(), "root": f"/models/{root}"}]


@pytest.mark.parametrize("listing", [ollama, llama_cpp, vllm])
def test_other_weights_behind_one_name_give_other_replies(start, provider, listing):
    reused = []
    for weights in (1, 1, 2, 1):
        provider.models, provider.respond = listing(weights), lambda _, weights=weights: str(weights)
        provider.logprobs = lambda: [-1.0]
        with start() as ask:
            reused.append(ask().reused)
            assert (ask().response.text, "has changed" in ask.notes) == (str(weights), weights == 2)
    assert reused == [False, True, False, True]
    with start(offline=True) as ask:
        assert ask().response.text == "2"


def test_an_unknown_servers_changing_listing_costs_nothing(start, provider):
    for created in (1, 2):
        provider.models = [{"id": "sim", "owned_by": "someone", "created": created}]
        with start() as ask:
            ask()
    assert provider.received == 1
