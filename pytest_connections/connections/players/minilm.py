"""MiniLM through ONNX: a board's words as vectors.

The model is quantized per batch, so a batch never mixes boards: a board's vectors do not depend on what else is played.
"""

import json
import threading
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_connections._util.errors import UsageError
from pytest_connections.connections.players.belief import Floats

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"  # the fitted weights and every baseline depend on it
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")

_MOST_TOKENS = 24  # of one text, so that a list of sixteen fits the model's 512
_PAD, _UNKNOWN, _START, _END = 0, 100, 101, 102
_LOADING = threading.Lock()


class MiniLM(NamedTuple):
    """The loaded embedding model: its ONNX session, its tokenizer and its vocabulary."""

    session: Any
    tokenizer: Any
    vocabulary: list[str]  # its whole English words, commonest first

    def embed(self, texts: Sequence[str]) -> Floats:
        """A vector for each text, read alone."""
        rows = [[_START, *self._tokens(text), _END] for text in texts]
        states = self._read(rows)
        return _unit(np.array([state[: len(row)].mean(axis=0) for state, row in zip(states, rows, strict=True)]))

    def embed_together(self, words: Sequence[str], separator: str) -> Floats:
        """A vector for each word, read as part of one list, where its neighbours draw out the sense that they share."""
        row, spans, between = [_START], [], self._tokens(separator)
        for tokens in map(self._tokens, words):
            spans.append(slice(len(row), len(row) + len(tokens)))
            row += tokens + between
        states = self._read([[*row[: -len(between)], _END]])[0]
        return _unit(np.array([states[span].mean(axis=0) for span in spans]))

    def _tokens(self, text: str) -> list[int]:
        tokens = [token for token in self.tokenizer.encode(text).ids if token != _PAD][1:-1]
        return tokens[:_MOST_TOKENS] or [_UNKNOWN]

    def _read(self, rows: list[list[int]]) -> Floats:
        """Runs the model on rows of tokens, and returns a vector for each token."""
        width = max(map(len, rows))
        ids = np.array([row + [_PAD] * (width - len(row)) for row in rows], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(self.session.run(None, inputs)[0], dtype=np.float64)


def check_installed(needed_by: str) -> None:
    """Raises `UsageError` if the [embedding] extra is missing. `needed_by` starts the message."""
    for package in ("huggingface_hub", "onnxruntime", "tokenizers"):
        if find_spec(package) is None:
            raise UsageError(f"{needed_by} needs {package}. Install pytest-connections with its [embedding] extra.")


def load() -> MiniLM:
    """Returns the process's one copy of the model, and downloads it first if it is not cached."""
    with _LOADING:
        return _load()


@cache
def _load() -> MiniLM:
    import onnxruntime
    from tokenizers import Tokenizer

    weights, tokenizer = map(_download, FILES)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # games already run side by side
    tokens = json.loads(Path(tokenizer).read_bytes())["model"]["vocab"]
    words = [token for token in tokens if token.isascii() and token.isalpha() and len(token) > 2]
    return MiniLM(onnxruntime.InferenceSession(weights, options), Tokenizer.from_file(tokenizer).compile(), words)


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download

    try:
        return str(hf_hub_download(REPOSITORY, name, revision=REVISION))  # a cached revision needs no request
    except Exception as error:  # the hub raises its HTTP library's errors as well as its own
        raise UsageError(
            f"The embedding model ({REPOSITORY}, 23 MB) is not cached, and could not be downloaded from Hugging Face "
            f"({type(error).__name__}). Are you offline? Run once online."
        ) from None


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
