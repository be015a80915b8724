"""A player with no language model: it deduces its guess from the words alone.

It is a DSPy engine, so it goes through the same solvers as any model and sees only the prompt.
"""

import re

import dspy
from dspy.lm15 import Message, Request, Response, Usage

from pytest_connections.connections.players import minilm
from pytest_connections.connections.players.belief import Belief
from pytest_connections.connections.players.deducing import WHOLE_BOARD
from pytest_connections.connections.players.evidence import word_scores
from pytest_connections.connections.puzzle import GROUP_COUNT, GROUP_SIZE
from pytest_connections.connections.rules import RULES

MODEL_NAME = "embedding/minilm"

_JUDGED_GUESS = re.compile(r"^\d+\. (.*) -> (CORRECT|INCORRECT)(, one away)?\.", re.MULTILINE)


def embedding_player() -> dspy.LM:
    """Makes the `dspy.LM` that plays when no model is named."""
    return dspy.LM(MODEL_NAME, engine=EmbeddingPlayer(), cache=False)


class EmbeddingPlayer:
    """A DSPy engine that answers a solver's prompt with the group whose words are most alike."""

    local = True  # its replies are free, so the gateway neither stores nor prices them

    def prepare(self) -> None:
        """Loads the embedding model. Raises `UsageError` if it is not installed or cannot be downloaded."""
        minilm.check_installed("With no --model the embedding player plays, and it")
        minilm.load()

    def complete(self, request: Request) -> Response:
        """Replies to a solver's request with one group, or with all of them where the prompt asks for that."""
        self.prepare()
        prompt = request.messages[-1].text
        belief = _belief_from(prompt)
        if belief is None:
            reasoning, groups = "The board cannot be read from the prompt: does a word hold a comma and a space?", []
        elif WHOLE_BOARD in str(request.system) or _field("rules", prompt) == RULES["oneshot"].text:
            reasoning, groups = "The likeliest way to divide the words.", belief.likeliest_division()
        else:
            group, chance = belief.likeliest_group()
            reasoning, groups = f"The likeliest group, at {chance:.0%}.", [group]
        guess = "\n".join(", ".join(group) for group in groups)
        reply = f"<reasoning>\n{reasoning}\n</reasoning>\n<guess>\n{guess}\n</guess>"
        return Response(None, request.model, Message.assistant(reply), "stop", Usage(0, 0))


def _belief_from(prompt: str) -> Belief | None:
    """Reads the board and the feedback back out of a prompt. None if they do not make a board."""
    history = _JUDGED_GUESS.findall(_field("history_feedback", prompt))
    guessed = [word for guess, _, _ in history for word in guess.split(", ")]
    words = tuple(sorted({*_field("available_words", prompt).split(", "), *guessed}))
    if len(words) not in range(GROUP_SIZE, GROUP_SIZE * GROUP_COUNT + 1, GROUP_SIZE):
        return None
    has_hints = "one away" in _field("rules", prompt)
    belief = Belief(words, word_scores(words))
    for guess, verdict, one_away in history:
        if verdict == "CORRECT":
            belief.right(guess.split(", "))
        else:
            belief.wrong(guess.split(", "), one_away=bool(one_away) if has_hints or one_away else None)
    return belief


def _field(name: str, prompt: str) -> str:
    """The value of one input field in a prompt of the XML adapter."""
    return prompt.partition(f"<{name}>\n")[2].partition(f"\n</{name}>")[0]
