"""The store's keys and rows are our own, and the same as those that format 1 took from DSPy."""

import dataclasses
import json

import pytest
from dspy import lm15
from dspy._vendor.lm15.serde import request_to_dict, response_to_dict
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.lm.store import serialize
from pytest_connections.lm.store.serialize import request_key, response_from, to_data


def optional(strategy):
    return st.none() | strategy


def some(strategy, least=0):
    return st.lists(strategy, min_size=least, max_size=2).map(tuple)


words = st.sampled_from(["a", "é\n\"'", "汉"])
texts = words | st.just("")
values = st.sampled_from([None, 0, 0.0, False, "", [], {}, {"b": [1.5, None], "a": {}}])
objects = st.sampled_from([{}, {"z": 0, "a": {"empty": [], "none": None}}])
states = some(st.builds(lm15.ContinuationState, words, words, objects))
text_parts = st.builds(lm15.TextPart, texts, continuation=states)
sources = st.sampled_from([{"data": "aGk="}, {"url": "https://example.com/a"}, {"file_id": "f"}, {"path": "a/b.png"}])
media = st.builds(
    lambda kind, source: kind(**source),
    st.sampled_from([lm15.ImagePart, lm15.AudioPart, lm15.VideoPart, lm15.DocumentPart, lm15.BinaryPart]),
    sources,
) | st.just(lm15.ImagePart(data="aGk=", detail="low"))
answers = st.builds(
    lm15.Message,
    st.just("assistant"),
    some(
        text_parts
        | st.builds(lm15.ThinkingPart, texts, continuation=states)
        | st.builds(lm15.RefusalPart, words)
        | st.builds(lm15.CitationPart, url=words, title=optional(words), text=optional(words))
        | st.builds(lm15.ToolCallPart, words, words, objects, continuation=states)
        | st.builds(lm15.DataPart, values),
        least=1,
    ),
    states,
)
results = st.builds(lm15.ToolResultPart, words, some(text_parts | media, 1), optional(words), st.booleans())
messages = (
    answers
    | st.builds(lm15.Message, st.sampled_from(["user", "developer"]), some(text_parts | media, 1))
    | st.builds(lm15.Message, st.just("tool"), some(results, 1))
)
numbers = optional(st.sampled_from([0, 0.0, 1, 0.5]))
configs = st.builds(
    lm15.Config,
    max_tokens=optional(st.just(16000)),
    temperature=numbers,
    top_p=numbers,
    top_k=optional(st.just(5)),
    stop=some(words),
    response_format=optional(st.just({"type": "json_object"})),
    tool_choice=optional(st.builds(lm15.ToolChoice, st.just("auto"), st.just(()), optional(st.booleans()))),
    reasoning=optional(st.builds(lm15.Reasoning, st.just("low"), optional(st.just(99)), optional(st.just("auto")))),
    cache=st.sampled_from([None, lm15.CacheConfig(), lm15.CacheConfig(retention="long", prefix_until_index=0)]),
    seed=optional(st.integers(0, 1)),
    frequency_penalty=numbers,
    presence_penalty=numbers,
    service_tier=optional(words),
    user_id=optional(words),
    store=optional(st.booleans()),
    logprobs=optional(st.integers(0, 1)),
    extensions=optional(objects),
)
tools = st.tuples(
    st.builds(lm15.FunctionTool, st.just("f"), optional(texts), objects),
    st.builds(lm15.BuiltinTool, st.just("web_search"), optional(objects)),
)
requests = st.builds(
    lm15.Request,
    model=words,
    messages=some(messages, 1),
    system=optional(words | some(text_parts, 1)),
    tools=tools | st.just(()),
    config=configs,
)
logprob = (texts, st.sampled_from([0.0, -1.5]), optional(some(st.integers(0, 1))), optional(st.integers(0, 1)))
responses = st.builds(
    lm15.Response,
    id=optional(words),
    model=words,
    message=answers,
    finish_reason=st.sampled_from(["stop", "length"]),
    usage=st.sampled_from([lm15.Usage(), lm15.Usage(0, 0), lm15.Usage(9, 5, None, 1, 2, 3, 0, 1)]),
    logprobs=optional(some(st.builds(lm15.TokenLogprob, *logprob, some(st.builds(lm15.TopLogprob, *logprob))), 1)),
    adaptations=some(st.builds(lm15.Adaptation, words, st.just("dropped"), words, values, values)),
    logprobs_complete=st.booleans(),
)


@given(requests)
def test_a_request_is_written_byte_for_byte_as_dspy_writes_it(request_):
    assert json.dumps(to_data(request_)) == json.dumps(request_to_dict(request_))


@given(responses)
def test_a_response_that_dspy_wrote_reads_whole(response):
    assert to_data(response) == response_to_dict(response)
    assert response_from(json.loads(json.dumps(to_data(response)))) == response


PLAIN = lm15.Request(model="openai/m", messages=(lm15.Message.user("Hé"),))
AGENTS = lm15.Request(
    model="anthropic/m",
    system="Be brief.",
    messages=(
        lm15.Message("user", (lm15.TextPart("What is it?"), lm15.ImagePart(data="aGk="))),
        lm15.Message("assistant", (lm15.ThinkingPart(""), lm15.ToolCallPart("1", "look", {}))),
        lm15.Message("tool", (lm15.ToolResultPart("1", (lm15.TextPart("A cat"),), is_error=True),)),
    ),
    tools=(lm15.FunctionTool("look", "Looks."),),
    config=lm15.Config(temperature=0, seed=0, store=False, reasoning=lm15.Reasoning("low"), cache=lm15.CacheConfig()),
)


@pytest.mark.parametrize(
    ("request_", "key"),
    [
        (PLAIN, "5b0616df36b460b16dcc765d71ee717911da956703d06a33f749b94b2a175d00"),
        (AGENTS, "c112a514f362477c1a86caf0564e54ed74842054b31969139d7e979b461c7a69"),
    ],
)
def test_the_keys_of_format_1_hold(request_, key):
    assert request_key("openai", "auto", request_, [0, None, 0]).exact == key


def test_a_field_that_dspy_adds_changes_a_key_only_where_it_is_used(monkeypatch):
    later = dataclasses.make_dataclass("Config", [("seed", int), ("novelty", bool, False)])
    monkeypatch.setitem(serialize._FIELDS, later, "seed")
    assert (to_data(later(1)), to_data(later(1, True))) == ({"seed": 1}, {"seed": 1, "novelty": True})
