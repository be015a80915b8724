"""Each provider's replies and errors, sent from the simulated provider through the gateway."""

import dspy
import pytest
from dspy import lm15

from pytest_connections._dspy.providers import listed_cost
from pytest_connections.lm.limiter import AdaptiveLimit
from pytest_connections.lm.misses import miss_in
from pytest_connections.lm.providers.prices import Price, PriceList
from pytest_connections.lm.stops import CallFailed, Stopped
from tests.lm import shapes
from tests.lm.shapes import APIS, KEY, REPORTED_COST, billed, error, reply


def table(names, rows):
    """Rows by "api: what happens"."""
    cases = [pytest.param(name.partition(":")[0], *row, id=name) for name, row in rows.items()]
    return pytest.mark.parametrize(f"api, {names}", cases)


def model(api, provider):
    return dspy.LM(APIS[api][0], model_type=APIS[api][1], api_base=provider.url, api_key=KEY, cache=False)


@pytest.fixture
def run(provider, start):
    """A run in which the provider gives these answers in turn, and then good replies. Runs share a store."""

    def run(api, *answers, **policy):
        remaining = iter(answers)
        provider.respond = lambda _: next(remaining, reply(api))
        return start(model(api, provider), **policy)

    return run


@pytest.mark.parametrize("api", APIS)
def test_a_reply_is_counted_as_the_provider_counts_it(run, api):
    with run(api) as ask:
        answer = ask()
    assert (answer.response.text, miss_in(answer.response)) == ("Hello", None)
    assert answer.usage.model_dump() == pytest.approx(billed(api))


@table("usage, prompt_tokens, cost", shapes.COUNTS)
def test_other_usage_fields(run, api, usage, prompt_tokens, cost):
    with run(api, reply(api, usage=usage)) as ask:
        paid = ask().usage
    assert (paid.prompt_tokens, paid.completion_tokens, paid.cost) == (prompt_tokens, 300, pytest.approx(cost))


@pytest.mark.parametrize("api", APIS)
def test_a_given_price_beats_the_list_but_not_a_reported_cost(run, api):
    with run(api, prices={APIS[api][0]: Price(10, 100, cached_input=1)}) as ask:
        assert ask().cost == pytest.approx(REPORTED_COST if api == "openrouter" else (6000 + 400 + 30000) / 1e6)


@table("answer, flaw, usage", shapes.FLAWS)
def test_the_models_own_failure_is_a_reply_that_is_paid_for_once(run, provider, api, answer, flaw, usage):
    with run(api, answer) as ask:
        bought = ask(lm=ask.lm.copy(num_retries=0))
    with run(api) as ask:
        reused = ask()
    assert miss_in(bought.response) == miss_in(reused.response) == flaw
    assert bought.unknown_ending is None
    assert bought.usage.model_dump() == pytest.approx(usage or billed(api))
    assert provider.received == 1


@table("answer", shapes.RATE_LIMITS | shapes.OUTAGES)
def test_a_passing_fault_is_retried_and_never_stored(run, provider, monkeypatch, api, answer):
    refusals = []
    monkeypatch.setattr(AdaptiveLimit, "refused", lambda limit: refusals.append(limit))
    with run(api, answer) as ask:
        bought = ask()
    with run(api, offline=True) as ask:
        assert bought.response.text == ask().response.text == "Hello"
    assert bought.usage.model_dump() == pytest.approx(billed(api))
    assert provider.received == 2
    assert bool(refusals) == ((answer,) in shapes.RATE_LIMITS.values())


@table("answer, advice", shapes.FATAL)
def test_a_fatal_fault_stops_the_model_after_one_request(run, provider, api, answer, advice):
    with run(api, answer) as ask:
        for prompt in ("Hi", "Another"):
            with pytest.raises(Stopped, match=advice):
                ask(prompt)
    assert provider.received == 1


@table("status, message, fields", shapes.REJECTIONS)
def test_a_rejected_request_fails_alone_and_is_not_stored(run, provider, api, status, message, fields):
    with run(api, error(api, status, message, **fields)) as ask:
        with pytest.raises(CallFailed, match=message):
            ask()
        assert ask().response.text == "Hello"
    assert provider.received == 2


@pytest.mark.parametrize("api", APIS)
def test_a_400_fails_alone_once_the_model_has_replied(run, api):
    with run(api, reply(api), error(api, 400, "Bad text")) as ask:
        ask()
        with pytest.raises(CallFailed, match=r"HTTP 400: Bad text$"):
            ask("Another")
        assert ask("A third").response.text == "Hello"


@pytest.mark.parametrize("prompt_tokens", [900, 300_000])
@pytest.mark.parametrize("model", ["openai/gpt-5-mini", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-pro"])
def test_cached_rates_give_dspys_own_price(model, prompt_tokens):
    maker, name = model.split("/")
    request = lm15.Request(model=name, messages=(lm15.Message.user("Hi"),))
    usage = lm15.Usage(prompt_tokens, 70, cache_read_tokens=300, reasoning_tokens=20)
    response = lm15.Response(None, name, lm15.Message.assistant("Hi"), "stop", usage)
    expected = listed_cost(maker, name, request, response)
    assert expected > 0
    assert PriceList(maker, name).of(request, response) == pytest.approx(expected)


@table("answer", shapes.NORMAL_ENDINGS)
def test_a_normal_ending_by_another_name(run, provider, api, answer):
    with run(api, answer) as ask:
        assert (ask().response.finish_reason, provider.received) == ("stop", 1)
        assert ask().unknown_ending is None


@table("answer, ending", shapes.UNKNOWN_ENDINGS)
def test_a_reply_with_an_unknown_ending_is_passed_on_and_never_drawn_again(run, provider, api, answer, ending):
    for _ in ("paid", "reused"):
        with run(api, answer) as ask:
            given = ask()
        assert (given.response.text, given.unknown_ending, provider.received) == ("Hel", ending, 1)


@table("answer, miss", shapes.BAD_OUTPUTS)
def test_bad_output_that_comes_as_an_error_gets_what_plain_dspy_gives_it(run, provider, monkeypatch, api, answer, miss):
    monkeypatch.setattr("dspy.clients.execution._delay", lambda *_: 0)
    provider.respond = lambda _: answer
    with pytest.raises(dspy.LMError) as plain, dspy.context(lm=model(api, provider)):
        dspy.Predict("question -> answer")(question="Hi")
    attempts = provider.received
    for _ in ("paid", "reused"):
        with run(api, *[answer] * 9) as ask:
            given = ask()
        assert (miss_in(given.response), type(given.error())) == (miss, plain.type)
        assert given.error().message == plain.value.message
        assert provider.received == 2 * attempts


def test_a_retry_of_dspys_that_succeeds_is_the_reply(run):
    loop, _ = shapes.BAD_OUTPUTS["chat: Ollama's loop"]
    with run("chat", loop, loop) as ask:
        assert (ask().response.text, ask.budget.total.calls) == ("Hello", 3)


def test_a_models_text_is_never_taken_for_an_error(run):
    quoting = shapes.ended("chat", "token repeat limit reached", finish_reason="aborted")
    with run("chat", quoting) as ask:
        assert ask().response.text == "Hello"


@pytest.mark.parametrize("prompt_tokens", [1000, 40_000])
def test_groqs_usual_tier_has_the_usual_price(prompt_tokens):
    name = "openai/gpt-oss-20b"
    request = lm15.Request(model=name, messages=(lm15.Message.user("Hi"),))

    def cost(**body):
        tokens = lm15.Usage(prompt_tokens, 70)
        response = lm15.Response(None, name, lm15.Message.assistant("Hi"), "stop", tokens, provider_data=body)
        return PriceList("groq", name).of(request, response)

    assert cost(service_tier="on_demand") == cost() > 0


@pytest.mark.parametrize(("price", "rate"), [(Price(10, 100, 1, 30), 30), (Price(10, 100, 1), 12.5)])
def test_a_cache_write_has_its_own_rate(run, price, rate):
    answer = reply("anthropic", usage={"cache_creation_input_tokens": 800})
    with run("anthropic", answer, prices={APIS["anthropic"][0]: price}) as ask:
        assert ask().cost == pytest.approx((6000 + 400 + 800 * rate + 30000) / 1e6)
