"""A player with no language model: it guesses the four words whose embeddings are closest.

It is a DSPy engine, so it goes through the same solver as any model and sees only the prompt.
It is the usual sentence-embedding baseline for the game, with MiniLM.
"""

import itertools
import re
import threading
from functools import cache
from typing import Any

import dspy
import numpy as np
from dspy.lm15 import Message, Request, Response, Usage
from numpy.typing import NDArray

from pytest_connections.connections.puzzle import GROUP_SIZE
from pytest_connections.connections.rules import RULES
from pytest_connections.errors import UsageError

MODEL_NAME = "embedding/minilm"
REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")

_WRONG_GUESS = re.compile(r"^\d+\. (.*) -> INCORRECT(, one away)?\.", re.MULTILINE)


def embedding_player() -> dspy.LM:
    return dspy.LM(MODEL_NAME, engine=EmbeddingPlayer(), cache=False)


class EmbeddingPlayer:
    local = True  # its replies are free, so the gateway neither stores nor prices them

    def __init__(self) -> None:
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._lock = threading.Lock()

    def prepare(self) -> None:
        """Load the model, or say why that cannot be done."""
        with self._lock:
            _load_model()

    def complete(self, request: Request) -> Response:
        prompt = request.messages[-1].text
        words = _field("available_words", prompt).split(", ")
        groups = self._closest_first(words)
        if _field("rules", prompt) == RULES["oneshot"].text:
            chosen = _disjoint(groups, len(words))
        else:
            hinted = "one away" in _field("rules", prompt)
            chosen = [_first_possible(groups, words, _field("history_feedback", prompt), hinted)]
        guess = "\n".join(", ".join(words[index] for index in group) for group in chosen)
        reply = f"<reasoning>\nThe closest words by embedding.\n</reasoning>\n<guess>\n{guess}\n</guess>"
        return Response(None, request.model, Message.assistant(reply), "stop", Usage(0, 0))

    def _closest_first(self, words: list[str]) -> NDArray[np.intp]:
        vectors = np.array([self._embed(word) for word in words], dtype=np.float64)
        # Removing the board's mean keeps a word that is close to everything out of every guess.
        vectors -= vectors.mean(axis=0)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
        similarity = vectors @ vectors.T
        groups = _all_groups(len(words))
        cohesion = sum(similarity[groups[:, a], groups[:, b]] for a, b in itertools.combinations(range(4), 2))
        return groups[np.argsort(-np.round(cohesion, 9), kind="stable")]

    def _embed(self, word: str) -> NDArray[np.float32]:
        # One word at a time: the model is quantized per batch, so a batch would change the vector.
        if word not in self._vectors:
            self.prepare()
            session, tokenizer = _load_model()
            ids = np.array([[token for token in tokenizer.encode(word.lower()).ids if token]], dtype=np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
            vector = session.run(None, inputs)[0][0].mean(axis=0)
            self._vectors[word] = vector / np.linalg.norm(vector)
        return self._vectors[word]


@cache
def _load_model() -> tuple[Any, Any]:
    try:
        import onnxruntime
        from huggingface_hub import hf_hub_download, try_to_load_from_cache
        from tokenizers import Tokenizer
    except ImportError as error:
        raise UsageError(
            f"With no --model the embedding player plays, and it needs {error.name}. "
            "Install pytest-connections with its [embedding] extra, or pass --model."
        ) from None
    try:
        weights, vocabulary = (
            try_to_load_from_cache(REPOSITORY, name) or hf_hub_download(REPOSITORY, name) for name in FILES
        )
    except Exception as error:  # the hub raises its HTTP library's errors as well as its own
        raise UsageError(
            f"The embedding player's model ({REPOSITORY}, 23 MB) is not cached, and could not be downloaded "
            f"from Hugging Face ({type(error).__name__}). Are you offline? Run once online, or pass --model."
        ) from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # games already run side by side
    return onnxruntime.InferenceSession(weights, options), Tokenizer.from_file(vocabulary).compile()


@cache
def _all_groups(word_count: int) -> NDArray[np.intp]:
    return np.array(list(itertools.combinations(range(word_count), GROUP_SIZE)))


def _field(name: str, prompt: str) -> str:
    return prompt.partition(f"<{name}>\n")[2].partition(f"\n</{name}>")[0]


def _first_possible(groups: NDArray[np.intp], words: list[str], history: str, hinted: bool) -> NDArray[np.intp]:
    possible = np.ones(len(groups), dtype=bool)
    for guess, one_away in _WRONG_GUESS.findall(history):
        guessed = guess.split(", ")
        shared = np.array([word in guessed for word in words])[groups].sum(axis=1)
        possible &= np.isin(shared, (0, 1, 3)) if one_away else shared < (3 if hinted else 4)
    best: NDArray[np.intp] = groups[possible.argmax()]
    return best


def _disjoint(groups: NDArray[np.intp], word_count: int) -> list[NDArray[np.intp]]:
    chosen = []
    for _ in range(word_count // GROUP_SIZE):
        chosen.append(groups[0])
        groups = groups[~np.isin(groups, groups[0]).any(axis=1)]
    return chosen
