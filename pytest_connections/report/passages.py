"""A case's calls as a reader wants them: a line about each, and the text that is not new folded away."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, takewhile
from typing import NamedTuple

from pytest_connections.results.run import Case
from pytest_connections.results.run.calls import PARAGRAPH_BREAK, Asker, Call, Message
from pytest_connections.results.wording import counted, dollars, duration

SHORTEST_FOLDED = 160
_SHARED = "as in other cases"
_MODEL_ROLES = ("assistant", "tool call")
_TOOL_ROLES = ("tool result", "tool error")


class Passage(NamedTuple):
    """A message, or a part of one.

    Attributes:
        role: Who speaks. It is empty where the passage continues a message.
        text: The whole text, folded or not.
        fold: A label to show in place of the text. It is empty where the text is to be shown.
    """

    role: str
    text: str
    fold: str = ""


class TranscriptCollapser:
    """Folds what a case has already shown, and what it shares with other examples, such as instructions and demos.

    What a tool has just returned is never folded: an agent that loops gets the same result again and again, and
    that is what the reader needs to see.

    Args:
        cases: The cases from which to learn what text is shared.
    """

    def __init__(self, cases: Iterable[Case] = ()) -> None:
        # Hashes are kept in place of texts, so that memory holds no second copy of the transcripts.
        examples: dict[str, set[int]] = {}
        self._endings: dict[tuple[str, bool], list[str]] = {}
        for case in cases:
            messages = {message for call in case.calls for message in call.request}
            hashes = examples.setdefault(case.key, set())
            hashes.update(map(hash, messages), (hash(each) for _, text in messages for each in _long_paragraphs(text)))
            for call in case.calls:
                if call.request and call.request[-1][0] == "user":
                    self._learn_ending(call)
        if len(examples) < 2:
            self._endings.clear()
        uses = Counter(each for hashes in examples.values() for each in hashes)
        self._shared = {each for each, count in uses.items() if count > 1}

    def _learn_ending(self, call: Call) -> None:
        """Learns the paragraphs that end every request of a predictor, where an adapter asks for its format."""
        paragraphs = call.request[-1][1].split(PARAGRAPH_BREAK)[1:]
        ending = self._endings.get((call.predictor, call.second_try), paragraphs)
        same = takewhile(lambda pair: pair[0] == pair[1], zip(reversed(ending), reversed(paragraphs), strict=False))
        self._endings[call.predictor, call.second_try] = [paragraph for paragraph, _ in same][::-1]

    def requests(self, calls: Sequence[Call]) -> Iterator[list[Passage]]:
        """Yields the passages of each request of one case's calls."""
        shown: set[int] = set()
        for call in calls:
            tool_results = _new_tool_results(call.request)
            start = min([self._preamble_length(call.request, shown), *tool_results])
            passages = [_preamble(call.request[:start])] if start else []
            ending = PARAGRAPH_BREAK.join(self._endings.get((call.predictor, call.second_try), ()))
            for place, (role, text) in enumerate(call.request[start:], start):
                if place in tool_results:
                    passages.append(Passage(role, text))
                elif len(ending) >= SHORTEST_FOLDED and text.endswith(PARAGRAPH_BREAK + ending):
                    passages += self._passages(role, text.removesuffix(PARAGRAPH_BREAK + ending), shown)
                    passages.append(Passage("", ending, _label(ending, _SHARED)))
                else:
                    passages += self._passages(role, text, shown)
            yield passages
            shown.update(map(hash, call.request + call.reply))

    def _preamble_length(self, request: Sequence[Message], shown: set[int]) -> int:
        """Counts the leading messages that are instructions, demos or earlier turns.

        The example's own message is never among them, even where another example has the same.
        """
        last_asked = max((place for place, (role, _) in enumerate(request) if role == "user"), default=0)
        for place, message in enumerate(request):
            is_shared = message[0] in ("system", "tools") or (hash(message) in self._shared and place < last_asked)
            is_old = hash(message) in shown and place < len(request) - 1
            if not is_shared and not is_old:
                return place
        return len(request)

    def _passages(self, role: str, text: str, shown: set[int]) -> Iterator[Passage]:
        def reason_to_fold(paragraph: str) -> str:
            if len(paragraph) < SHORTEST_FOLDED or ";base64," in paragraph:
                return ""
            if hash(paragraph) in self._shared:
                return _SHARED
            return "as above" if hash(paragraph) in shown else ""

        for reason, paragraphs in groupby(text.split(PARAGRAPH_BREAK), reason_to_fold):
            joined = PARAGRAPH_BREAK.join(paragraphs)
            yield Passage(role, joined, reason and _label(joined, reason))
            role = ""
        shown.update(map(hash, _long_paragraphs(text)))


def _new_tool_results(request: Sequence[Message]) -> list[int]:
    """Finds the places of the tool results that follow the model's last turn in a request.

    Without native tool calls, DSPy sends the results as a user's message of their own, ahead of the last one.
    """
    turns = [place for place, (role, _) in enumerate(request) if role in _MODEL_ROLES]
    if not turns:
        return []
    last = len(request) - 1
    return [place for place in range(turns[-1] + 1, last + 1) if place < last or request[place][0] in _TOOL_ROLES]


def _label(text: str, reason: str) -> str:
    return f"{' '.join(text[:48].split())}… ({reason})"


def _long_paragraphs(text: str) -> list[str]:
    return [each for each in text.split(PARAGRAPH_BREAK) if len(each) >= SHORTEST_FOLDED]


def _preamble(messages: Sequence[Message]) -> Passage:
    names = {"system": "the instructions", "tools": "the tools"}
    parts = list(dict.fromkeys(names[role] for role, _ in messages if role in names))
    if others := sum(role not in names for role, _ in messages):
        parts.append(f"{counted(others, 'message')} of demos or earlier turns")
    return Passage("", PARAGRAPH_BREAK.join(f"[{role}]\n{text}" for role, text in messages), ", ".join(parts))


def call_title(call: Call) -> str:
    """Names who made a call, and to which model."""
    predictor = "" if call.predictor == "self" else call.predictor  # DSPy's name for a program that is one predictor
    if call.asker is Asker.USER:
        return f"the simulated user on {call.model}"
    if call.asker is not Asker.PROGRAM:
        return f"the {call.asker}'s {predictor or 'call'} on {call.model}"
    return f"{predictor} on {call.model}" if predictor else call.model


def call_mishaps(call: Call) -> list[str]:
    """Lists what was unusual about a call: that it was a second try, or that its reply ended early."""
    mishaps = ["second try"] if call.second_try else []
    if call.finish_reason not in ("stop", "tool_call"):
        mishaps.append("cut off" if call.finish_reason == "length" else f"ended by {call.finish_reason}")
    return mishaps


def call_facts(call: Call) -> str:
    """Describes a call in one line: its mishaps, tokens, cost and time."""
    facts = call_mishaps(call)
    if call.prompt_tokens:
        facts.append(f"{call.prompt_tokens:,} tokens in, {call.completion_tokens or 0:,} out")
    if call.error is None:
        facts.append("cost unknown" if call.cost is None else dollars(call.cost))
    if call.seconds is not None:
        facts.append(duration(call.seconds))
    if call.reused:
        facts.append("reused")
    return ", ".join(facts)
