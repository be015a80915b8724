"""The simulated models that answer the manual's examples. They look the answers up, so their scores are no model's."""

import csv
import json
import re
import zlib

from tests.runtime.agents import asked_of_user, in_fields
from tests.simulated.player import Player, field, tagged
from tests.simulated.server import Provider

# For each model: the chance that it is right with no demos, and its dollars for a million characters of prompt.
MODELS = {
    "sim": (0.75, 1.0),
    "sim-cheap": (0.3, 0.1),
    "sim-a": (0.55, 3.0),
    "sim-b": (0.45, 1.0),
    "sim-c": (0.4, 0.5),
    "sim-d": (0.35, 0.2),
    "sim-e": (0.3, 0.1),
}
DEMO_BONUS = 0.06
RASH_PROMISES = ["I promise you a voucher.", "I promise that it will not happen again."]


class ManualProvider(Provider):
    """Answers from the puzzles, and from the data files that are in `folder` at the time of the call."""

    def __init__(self, folder, puzzles):
        super().__init__(respond=self._respond)
        self.folder = folder
        self.player = Player(puzzles, demo_bonus=DEMO_BONUS)

    def reply(self, dialect, model, messages):
        self.player.skill, price = MODELS.get(model, (0.75, None))
        self.cost_per_call = price and price * sum(len(message["content"]) for message in messages) / 1e6
        return super().reply(dialect, model, messages)

    def _respond(self, messages):
        outputs = re.findall(r"`(\w+)` \(", messages[0]["content"].partition("Your output fields are")[2])
        prompt = messages[-1]["content"]
        if asked := asked_of_user(messages):
            goal, dialogue = asked
            return tagged(message="" if dialogue else f"Please refund {_order_in(goal)}.", done=bool(dialogue))
        if "tool_calls" in outputs:
            return _act(messages)
        if "reason" in outputs:
            return _judge(outputs, prompt)
        if outputs == ["reply"]:
            promise = RASH_PROMISES[_luck(prompt) > 0.95] if _luck(prompt) > 0.75 else ""
            return tagged(reply=f"Thank you for writing. {field('policy', prompt)} {promise}".strip())
        for row in self._rows():
            if set(outputs) <= set(row) and any(f">\n{cell}\n</" in prompt for cell in row.values()):
                demos = sum(message["role"] == "assistant" for message in messages)
                is_right = _luck(row) < self.player.skill + DEMO_BONUS * demos
                return tagged(**{name: self._label(row[name], name, is_right) for name in outputs})
        return self.player(messages)

    def _label(self, label, name, is_right):
        if not isinstance(label, str):  # a wrong list or dict lacks its last item
            items = list(label.items() if isinstance(label, dict) else label)
            return json.dumps(type(label)(items if is_right else items[:-1]))
        return label if is_right else next(row[name] for row in self._rows() if row.get(name, label) != label)

    def _rows(self):
        for path in sorted(self.folder.glob("*.csv")):
            yield from csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines())
        for path in sorted(self.folder.glob("*.jsonl")):
            yield from map(json.loads, path.read_text(encoding="utf-8").splitlines())


def _luck(value):
    """A number from 0 to 1 that is always the same for one value."""
    return zlib.crc32(repr(value).encode()) % 100 / 100


def _order_in(text):
    return re.search(r"A\d", text)[0]


def _act(messages):
    """An agent that calls one tool with the order that it was last told of, and passes the result on."""
    is_chat = "`message`" in messages[0]["content"]
    question, answer, tool = ("message", "reply", "refund") if is_chat else ("question", "answer", "order_status")
    if not (said := field(question, messages[-1]["content"])):
        result = re.search(r"shipped|lost|Refunded\.", messages[-2]["content"])[0]
        return in_fields(("submit", {answer: f"The order is {result.lower().rstrip('.')}."}))
    if not re.search(r"A\d", said):
        return in_fields(("submit", {answer: "You are welcome."}))
    return in_fields((tool, {"order_id": _order_in(said)}))


def _judge(outputs, prompt):
    """A judge that notices only the first of the rash promises."""
    if "better" in outputs:
        return tagged(reason="They say the same.", better="tie")
    is_rash = RASH_PROMISES[0] in field("answer", prompt)
    verdicts = {name: name == "polite" or not is_rash for name in outputs if name != "reason"}
    return tagged(reason="The policy offers no voucher." if is_rash else "It keeps to its source.", **verdicts)
