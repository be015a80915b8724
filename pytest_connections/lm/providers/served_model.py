"""What a user's own server can tell us about the model behind a name: its listing, and a probe of its weights."""

from typing import Any, NamedTuple

from pytest_connections._util.hashing import fingerprint

# The probe asks for the log probabilities of one token, which change with the slightest change of the weights.
# It is a plain completion, because many chat templates insert today's date. It is shorter than a block of vLLM's
# prefix cache, and turns llama.cpp's off, because a cached prompt gives slightly different numbers.
PROBE = {
    "prompt": "Question: What should I do next?\nAnswer:",
    "max_tokens": 1,
    "temperature": 0,
    "logprobs": 10,
    "cache_prompt": False,
}

Reading = tuple[float, ...]
"""The answer to a probe: the log probabilities of the likeliest tokens, highest first."""


class ServedModel(NamedTuple):
    """What is known of the model behind a name.

    Attributes:
        name: The name to send, if the server knows the model only with its prefix.
        weights: A fingerprint that changes when the model does, if there is anything to make one from.
        needs_probe: Whether the fingerprint stays the same when a file is overwritten with new weights.
    """

    name: str | None = None
    weights: str | None = None
    needs_probe: bool = False


def find_in_listing(listing: object, name: str, full_name: str) -> ServedModel:
    """Find a model in the JSON of a server's `/models`.

    Args:
        listing: The JSON, or None if the server gave none.
        name: The name that DSPy would send.
        full_name: The name that the user typed, with any prefix.
    """
    data = listing.get("data") if isinstance(listing, dict) else None
    if not isinstance(data, list):
        return ServedModel()
    entries = {str(entry.get("id")): entry for entry in data if isinstance(entry, dict)}
    for candidate in (name, full_name):
        if entry := entries.get(candidate) or entries.get(f"{candidate}:latest"):
            return _read_entry(entry)._replace(name=None if candidate == name else candidate)
    if len(entries) == 1:  # llama.cpp answers to any name.
        return _read_entry(*entries.values())
    return ServedModel()


def read_probe(completion: Any) -> Reading | None:
    """Return the reading in a server's answer to `PROBE`, or None if it holds no log probabilities."""
    try:
        logprobs = completion["choices"][0]["logprobs"]
        if "content" in logprobs:  # llama.cpp's format
            values = [token["logprob"] for token in logprobs["content"][0]["top_logprobs"]]
        else:  # vLLM's, which is OpenAI's
            values = logprobs["top_logprobs"][0].values()
        return tuple(sorted(map(float, values), reverse=True)) or None
    except (AttributeError, LookupError, TypeError, ValueError):
        return None


def _read_entry(entry: dict[str, Any]) -> ServedModel:
    """Use only the fields that are known to hold still: llama.cpp and vLLM give the present time as `created`."""
    name, owner = str(entry.get("id")), entry.get("owned_by")
    if owner == "llamacpp":
        sizes = [(entry.get("meta") or {}).get(key) for key in ("n_vocab", "n_embd", "n_params", "size")]
        return ServedModel(weights=fingerprint(name, sizes), needs_probe=True)
    if owner == "vllm":
        return ServedModel(weights=fingerprint(entry.get("root")), needs_probe=True)
    if owner == "library" or (":" in name and f"{owner}/" in name):  # Ollama dates a model by its last change.
        return ServedModel(weights=fingerprint(name, entry.get("created")))
    return ServedModel()
