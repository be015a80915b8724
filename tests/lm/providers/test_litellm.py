"""The models that DSPy reaches through LiteLLM. Each has made-up credentials and the simulated provider's address."""

import dspy
import pytest

from pytest_connections.lm.misses import miss_in
from pytest_connections.lm.providers.prices import Price
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.results.run.calls import Miss
from tests.lm import shapes
from tests.simulated import Raw

pytest.importorskip("litellm")
pytestmark = pytest.mark.filterwarnings("ignore:Item.* on TypedDict")

KEY = {"api_key": "made-up-key"}
AWS = {"aws_access_key_id": "made-up-id", "aws_secret_access_key": "made-up-secret", "aws_region_name": "us-east-1"}
MODELS = {
    "mistral/mistral-small-latest": KEY,
    "azure/gpt-4o-mini": KEY | {"model_type": "chat", "api_version": "2024-10-21"},
    "bedrock/amazon.nova-lite-v1:0": AWS,
    "openai/gpt-4o-mini": KEY | {"model_type": "chat", "extra_headers": {"X-Team": "evals"}},
}


@pytest.fixture(params=MODELS)
def lm(request, provider, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    provider.cost_per_call = None
    return dspy.LM(request.param, api_base=provider.url, cache=False, **MODELS[request.param])


def test_each_reply_is_sent_and_priced_as_without_us(start, provider, lm):
    prompts = ["Hi", "Hello there. " * 500]
    for prompt in prompts:
        lm(prompt)
    with start(lm) as ask:
        costs = [ask(prompt).cost for prompt in prompts]
    assert costs == [entry["cost"] for entry in lm.history]
    assert 0 < 10 * costs[0] < costs[1]
    sent = [(seen.path, seen.raw) for seen in provider.requests]
    assert sent[:2] == sent[2:]
    with start(lm, offline=True) as ask:
        assert [ask(prompt).cost for prompt in prompts] == costs


def test_a_given_price_and_the_cap_hold(start, provider, lm):
    with start(lm, prices={lm.model: Price(0, 10_000)}, max_cost=1) as ask:
        ask.many(16)
    assert (ask.budget.total.cost, ask.gateway.stopped.cause) == (pytest.approx(1.1), StopCause.COST_CAP)


@pytest.mark.parametrize("fault", [Raw(429, "Slow down"), Raw(503, "Down")])
def test_a_passing_fault_is_retried(start, provider, lm, fault):
    answers = ["Hello", fault]
    provider.respond = lambda _: answers.pop()
    with start(lm) as ask:
        assert (ask().response.text, provider.received) == ("Hello", 2)


@pytest.mark.parametrize("lm", [name for name in MODELS if "bedrock" not in name], indirect=True)
def test_an_ending_that_litellm_takes_for_a_normal_one_is_retried(start, provider, lm):
    answers = ["Hello", ("Hel", "insufficient_system_resource")]
    provider.respond = lambda _: answers.pop()
    with start(lm) as ask:
        assert ask().response.text == "Hello"


def test_a_bad_key_stops_the_model_and_is_not_shown(start, provider, lm):
    provider.respond = lambda _: Raw(401, f"Wrong key {lm.kwargs.get('api_key', 'made-up-secret')}")
    with start(lm) as ask, pytest.raises(Stopped, match=r"Wrong key \*\*\*.*Check the key"):
        ask()


@pytest.mark.parametrize("lm", ["mistral/mistral-small-latest"], indirect=True)
def test_a_cold_start_bad_output_and_silence_are_told_apart(start, provider, lm):
    answers = [shapes.BAD_OUTPUTS["chat: Groq's output_parse_failed"][0], *shapes.OUTAGES["chat: cold start"]]
    provider.respond = lambda _: answers.pop()
    with start(lm, patience=0.1) as ask:
        reply = ask()
        assert (type(reply), reply.rejected, miss_in(reply.response), answers) == (Reply, True, Miss.EMPTY, [])
        provider.fault_rate, provider.faults = 1, ("silence",)
        with pytest.raises(Stopped, match="allow longer"):
            ask("Another", lm.copy(timeout=0.2))


def test_a_setting_of_one_call_takes_it_through_litellm_as_without_us(start, provider):
    lm = dspy.LM("openai/m", "chat", api_base=provider.url, cache=False, **KEY)
    tuned = lm.copy(extra_body={"min_p": 0.1})
    tuned("Hi")
    with start(lm) as ask:
        ask("Hi", tuned)
    assert provider.requests[0].raw == provider.requests[1].raw
