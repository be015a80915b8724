"""Reads what a user's own server says about the model behind a name: its entry in `/models`, and its reply to a probe.

Such a server can be given new weights under the same name. `lm/store/weights.py` uses these two sources to notice
that, so that the old model's stored replies are not reused for the new one.
"""

from typing import Any, NamedTuple

from pytest_connections._util.hashing import fingerprint

# The probe asks for the log probabilities of one token, which change with the slightest change of the weights.
# It is a plain completion, because many chat templates insert today's date.
# A cached prompt gives slightly different numbers. So the prompt is too short for vLLM to cache, and `cache_prompt`
# tells llama.cpp not to cache it.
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
        name: The name to send in place of DSPy's, or None if DSPy's will do. DSPy takes the start of
            "openai/gpt-oss-20b" for a provider and drops it, but a server may list the model under that whole name.
        weights: A fingerprint that changes when the model does, if there is anything to make one from.
        needs_probe: Whether `weights` would miss a model file that was overwritten, so that `PROBE` must be sent too.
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
    """Make a fingerprint from a model's entry in the listing, if the server is llama.cpp, vLLM or Ollama.

    Only fields that are known to stay the same between requests are used. llama.cpp and vLLM give the present time as
    `created`, while Ollama gives the time of the model's last change.
    """
    name, owner = str(entry.get("id")), entry.get("owned_by")
    if owner == "llamacpp":
        sizes = [(entry.get("meta") or {}).get(key) for key in ("n_vocab", "n_embd", "n_params", "size")]
        return ServedModel(weights=fingerprint(name, sizes), needs_probe=True)
    if owner == "vllm":
        return ServedModel(weights=fingerprint(entry.get("root")), needs_probe=True)
    # Ollama's own models are owned by "library", and the others are named "owner/model:tag".
    is_ollama = owner == "library" or (":" in name and f"{owner}/" in name)
    if is_ollama:
        return ServedModel(weights=fingerprint(name, entry.get("created")))
    return ServedModel()
