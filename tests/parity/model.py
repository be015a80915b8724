"""A scripted model for any signature. Its reply depends on the whole request, so one changed byte changes a compile."""

import json
import re
import zlib

from tests.simulated import Raw
from tests.simulated.dialects import Bill, Chat
from tests.simulated.player import tagged

MODEL = "gpt-4o-mini"


def tool_call(name, **arguments):
    body = Chat().reply(MODEL, "", "tool_calls", Bill(9, 0, 9, 0, 0.001))
    call = {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    body["choices"][0]["message"]["tool_calls"] = [call]
    return Raw(200, body)


def output_fields(messages):
    return re.findall(r"\d\. `(\w+)` \(", messages[0]["content"].partition("Your output fields are")[2])


def wants_json(messages):
    return "JSON object" in messages[-1]["content"]


def respond(messages):
    """Answers `Question N` with N or up to 3 more. Demos or a proposed instruction put most wrong answers right."""
    checksum = zlib.crc32(repr(messages).encode())
    fields = dict.fromkeys(output_fields(messages), f"Proposed text {checksum}")
    if numbers := re.findall(r"Question (\d+)", "".join(message["content"] for message in messages[1:])):
        is_taught = len(set(numbers)) > 1 or "Proposed text" in messages[0]["content"]
        number = int(numbers[-1])
        if not is_taught or checksum % 10 < 3:
            number += number % 4
        if "next_thought" in fields:
            has_looked = "Turn 1 " not in messages[-1]["content"]
            return tool_call("submit", answer=str(number)) if has_looked else tool_call("lookup", word=numbers[-1])
        known = {
            "answer": number,
            "place": json.dumps({"city": "Zürich", "people": number}),
            "mood": "glad" if number % 2 else "sad",
            "digits": json.dumps([int(digit) for digit in str(number)]),
            "mark": checksum % 5 + 1,
            "module_advice": json.dumps(dict.fromkeys(["self", "draft.predict", "final"], f"Proposed text {checksum}")),
        }
        fields |= {name: value for name, value in known.items() if name in fields}
    return json.dumps(fields) if wants_json(messages) else tagged(**fields)


def stumbling(messages):
    """Like `respond`, but one question in three gets replies that do not parse, and in which an agent never submits."""
    numbers = re.findall(r"Question (\d+)", "".join(message["content"] for message in messages[1:]))
    if numbers and int(numbers[-1]) % 3 == 0:
        if "next_thought" in output_fields(messages):
            return tool_call("lookup", word="again")
        if "answer" in output_fields(messages):
            return "Well, hmm."
    return respond(messages)


def only_json(answer):
    """As a small model does: its first reply does not parse, and DSPy's second try does."""
    reply = json.dumps({"plan": "None.", "reasoning": "None.", "answer": answer, "discussion": "", "advice": {}})
    return lambda messages: reply if "JSON object" in str(messages[-1]) else "Well, hmm."
