"""From what the user writes to what the server receives."""

import importlib.util

import dspy
import pytest
from dspy import lm15

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.providers.models import given_name, make_lm
from pytest_connections.lm.providers.prices import Price, parse_prices
from pytest_connections.lm.providers.settings import parse_model, parse_settings
from tests.simulated import Provider


@pytest.mark.parametrize(
    ("text", "settings", "label"),
    [
        ("llama3:8b", {}, "llama3:8b"),
        (
            " m [ temperature = .5 , max_tokens=9 ] ",
            {"temperature": 0.5, "max_tokens": 9},
            "m[max_tokens=9,temperature=0.5]",
        ),
        ('m[stop=["a,b","]"],seed=1]', {"stop": ["a,b", "]"], "seed": 1}, 'm[seed=1,stop=["a,b","]"]]'),
        ("m[stop='a,b']", {"stop": "a,b"}, "m[stop=a,b]"),
        ("m[name=4,temperature=0]", {"name": "4", "temperature": 0}, "4"),
        ("m[api_base=http://me:pw@host/v1/]", {"api_base": "http://me:pw@host/v1"}, "m[api_base=http://host/v1]"),
        ("m[prompt_cache=True]", {"prompt_cache": True}, "m[prompt_cache=true]"),
    ],
)
def test_a_model_carries_its_settings(text, settings, label):
    assert (parse_model(text)[1], given_name(make_lm(text, {"top_p": 1}, None))) == (settings, label)


def test_a_setting_that_may_be_secret_tells_labels_apart_without_being_shown():
    first, second = (given_name(make_lm(f"m[novel={value}]", {}, None)) for value in ("hunter2", "hunter3"))
    assert (first != second, "hunter" in first) == (True, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m[seed=1", "Cannot read the model"),
        ("[seed=1]", "Cannot read the model"),
        ("m[hunter2]", "KEY=VALUE"),
        ("m[seed=1,seed=2]", "given twice"),
        ("m[api_key=hunter2]", "api_key_env=MY_KEY"),
        ("m[api_key_env=sk-hunter2]", "name of a variable"),
        ("m[api_base=localhost]", "takes a URL"),
        ("m[timeout=0]", "above 0"),
        ("m[prompt_cache=maybe]", "true, long or false"),
        ("openai/gpt-5[temperature=0.5]", "reasoning models require"),
    ],
)
def test_a_bad_model_is_refused_without_echoing_a_key(text, message):
    with pytest.raises(UsageError, match=message) as refusal:
        make_lm(text, {}, None)
    assert "hunter2" not in str(refusal.value)


def test_a_default_given_twice_is_refused_with_the_way_to_compare():
    with pytest.raises(UsageError, match=r"--model 'NAME\[temperature=A\]'"):
        parse_settings(["temperature=0", "temperature=1"])


def test_a_users_lm_keeps_its_own_settings_and_is_left_as_it_was():
    given = dspy.LM("openai/m", temperature=0, api_key="hunter2")
    before = dict(vars(given)), dict(given.kwargs)
    lm = make_lm(given, {"temperature": 1, "max_tokens": 9}, "http://localhost/v1")
    assert (lm.kwargs["temperature"], lm.kwargs["max_tokens"], given_name(lm)) == (0, 9, "openai/m[temperature=0]")
    assert (vars(given), given.kwargs) == before
    assert given_name(lm.copy(model="openai/other")) == "openai/other"


def test_variants_have_their_own_replies_and_prices(start, provider):
    provider.cost_per_call = None
    variants = ["sim[temperature=0]", "sim[temperature=1,name=hot]", "sim[temperature=0.5]"]
    labels = [given_name(make_lm(variant, {}, None)) for variant in variants]
    prices = parse_prices(["sim=1,1", "hot=2,2", "sim[temperature=.5]=3,3", "9,9"], labels)
    with start(prices=prices) as ask:
        replies = [ask(lm=make_lm(variant, {"temperature": 2}, provider.url)) for variant in variants]
    assert [seen.body["temperature"] for seen in provider.requests] == [0, 1, 0.5]
    assert [reply.cost / replies[0].cost for reply in replies] == pytest.approx([1, 2, 3])


def test_a_price_without_a_name_is_for_the_other_models():
    assert parse_prices(["a=1,2,3,4", "5,6"], ["a", "b"]) == {"a": Price(1, 2, 3, cache_write=4), "b": Price(5, 6)}
    with pytest.raises(UsageError, match="INPUT,OUTPUT"):
        parse_prices(["1"], [])


def test_a_key_is_read_from_the_variable_that_is_named(start, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this server")
    model = f"sim[api_base={provider.url},api_key_env=MINE]"
    with pytest.raises(UsageError, match="no key: set MINE"), start(model):
        pass
    monkeypatch.setenv("MINE", "for this server")
    with start(model) as ask:
        ask()
    assert provider.requests[0].headers["authorization"] == "Bearer for this server"
    monkeypatch.delenv("MINE")
    with start(model, offline=True) as ask:
        assert ask().reused


@pytest.mark.parametrize(("setting", "marker"), [("true", {}), ("long", {"ttl": "1h"})])
def test_prompt_caching_is_a_setting(start, provider, setting, marker):
    with start(f"anthropic/m[api_base={provider.url},prompt_cache={setting}]") as ask:
        ask(dspy.adapters.Prompt(system="The rules.", messages=(lm15.Message.user("Hi"),)))
    assert provider.requests[0].body["system"][0]["cache_control"] == {"type": "ephemeral", **marker}


@pytest.mark.parametrize(
    ("model", "settings", "variable"),
    [
        ("openai/gpt-4o-mini", {"max_tokens": 50}, "OPENAI_API_KEY"),
        ("openai/gpt-4o-mini", {"model_type": "chat", "max_tokens": 50, "stop": ["END"]}, "OPENAI_API_KEY"),
        ("openai/gpt-5-mini", {"reasoning_effort": "low", "timeout": 30}, "OPENAI_API_KEY"),
        ("openrouter/maker/model", {"temperature": 0, "models": ["other"]}, "OPENROUTER_API_KEY"),
        ("anthropic/claude-haiku-4-5", {"prompt_cache": lm15.CacheConfig()}, "ANTHROPIC_API_KEY"),
        ("gemini/gemini-2.5-flash", {}, "GEMINI_API_KEY"),
        ("gemini/gemini-2.5-flash", {}, "GOOGLE_API_KEY"),
        ("azure/deployment", {}, "AZURE_OPENAI_API_KEY"),
        ("groq/model", {"api_key": "its own"}, "GROQ_API_KEY"),
        ("xai/model", {}, "XAI_API_KEY"),
        ("ollama_chat/llama3", {"max_tokens": 50}, "UNUSED_API_KEY"),
    ],
)
def test_a_users_own_lm_sends_the_bytes_and_headers_that_it_sends_without_us(
    start, provider, monkeypatch, model, settings, variable
):
    monkeypatch.setenv(variable, "from the variable")
    lm = dspy.LM(model, api_base=provider.url, cache=False, **settings)
    lm("Hi")
    with Provider(None) as other, start(api_base=other.url) as ask:
        ask("Hi", lm)
    plain, ours = ((seen.path, list(seen.headers.items()), seen.raw) for seen in provider.requests)
    assert ours == plain


def test_azures_key_is_found_under_litellms_name_too(start, provider, monkeypatch):
    monkeypatch.setenv("AZURE_API_KEY", "from the variable")
    with start(f"azure/deployment[api_base={provider.url}]") as ask:
        ask()
    assert provider.requests[0].headers["api-key"] == "from the variable"


def test_the_runs_server_does_not_take_over_a_registered_provider(start, provider):
    access = lm15.AccessPolicy(provider="mine", base_url=provider.url, supports=lm15.EndpointSupport(complete=True))
    lm15.register_provider(lm15.ProviderDefinition.chat(access, compat=lm15.OpenAIChatCompat()))
    try:
        with Provider(None) as other, start(api_base=other.url) as ask:
            ask(lm=dspy.LM("mine/judge", api_key="its own"))
    finally:
        lm15.unregister_provider("mine")
    assert provider.requests[0].body["model"] == "judge"


def test_the_runs_server_gets_a_users_lm_but_not_its_key_for_another_provider(start, provider):
    with start() as ask:
        ask(lm=dspy.LM("anthropic/judge", api_key="for Anthropic"))
    (seen,) = provider.requests
    assert (seen.body["model"], seen.headers["authorization"]) == ("anthropic/judge", "Bearer no-key")


@pytest.mark.parametrize(
    ("model", "listed", "name", "limit"),
    [
        ("llama3", [], "llama3", "max_tokens"),
        ("openai/gpt-oss-20b", ["openai/gpt-oss-20b"], "openai/gpt-oss-20b", "max_tokens"),
        ("openai/gpt-oss-20b", ["openai/gpt-oss-20b", "gpt-oss-20b"], "gpt-oss-20b", "max_tokens"),
        ("deepseek/r1", ["deepseek/r1", "other"], "deepseek/r1", "max_tokens"),
        ("Qwen/Qwen3", ["Qwen/Qwen3"], "Qwen/Qwen3", "max_tokens"),
        ("openai/gpt-5-mini", [], "gpt-5-mini", "max_completion_tokens"),
        ("openai/gpt-6-luna", [], "gpt-6-luna", "max_completion_tokens"),
        ("gpt-6.1-sol", [], "gpt-6.1-sol", "max_completion_tokens"),
        ("o3", [], "o3", "max_completion_tokens"),
        ("olmo-3", [], "olmo-3", "max_tokens"),
    ],
)
def test_a_server_of_ones_own_gets_the_name_and_limit_that_it_knows(start, provider, model, listed, name, limit):
    provider.models = [{"id": each} for each in listed]
    with start(f"{model}[max_tokens=16000]") as ask:
        ask()
    assert provider.requests[0].body == {"model": name, "messages": [{"role": "user", "content": "Hi"}], limit: 16000}


def test_an_open_model_on_ones_own_server_has_no_list_price(start, provider):
    provider.cost_per_call = None
    with start("deepseek/deepseek-chat") as ask:
        assert (ask().cost, "--eval-price" in ask.notes) == (None, True)
        assert ask.gateway.route(dspy.LM("deepseek/deepseek-chat", api_base="https://api.deepseek.com")).price_list


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        *[(f"{prefix}/m", r"pip install 'dspy\[litellm\]'") for prefix in ("bedrock", "vertex_ai", "mistral")],
        ("antropic/m", "Did you mean anthropic/m"),
        ("google/m", "openrouter/google/m or gemini/m"),
        ("openai/m[temprature=0]", "Did you mean temperature"),
        ("openai/m", "no key: set OPENAI_API_KEY"),
    ],
)
def test_a_model_that_cannot_be_called_is_refused_with_the_way(start, monkeypatch, model, advice):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=advice), start(model, api_base=None):
        pass
