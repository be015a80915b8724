"""Replies for the simulated provider to give as an agent's model, natively or through DSPy's fields."""

import json

from tests.simulated import Raw
from tests.simulated.dialects import Bill, Chat
from tests.simulated.player import field, tagged

NATIVE = "openai/gpt-4o"  # DSPy knows that this model calls tools natively, and knows nothing of "sim"


def in_fields(*calls):
    """A reply that asks for these `(name, args)` in the field `tool_calls`."""
    asked = {"tool_calls": [{"name": name, "args": args} for name, args in calls]}
    return tagged(next_thought="Hm.", tool_calls=json.dumps(asked))


def natively(*calls):
    """The same as the API's own tool calls. Like some providers, it uses the same ids in every reply."""
    body = Chat().reply("gpt-4o", None, "tool_calls", Bill(100, 0, 10, 0, 0.001))
    body["choices"][0]["message"]["tool_calls"] = [
        {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for n, (name, args) in enumerate(calls)
    ]
    return Raw(200, body)


def steps_taken(messages):
    return sum(message["role"] == "assistant" for message in messages)


def taking(steps, written=in_fields):
    """A model that takes these steps in order, and then repeats the last."""
    return lambda messages: written(steps[min(steps_taken(messages), len(steps) - 1)])


def asked_of_user(messages):
    """The goal and the dialogue, if this request is to a simulated user."""
    prompt = messages[-1]["content"]
    return (field("goal", prompt), json.loads(field("dialogue", prompt))) if "<goal>" in prompt else None
