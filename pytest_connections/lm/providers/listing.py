"""What a server's list of models says about the one that we ask for."""

from typing import Any, NamedTuple

from pytest_connections._util.hashing import fingerprint


class Listed(NamedTuple):
    """`name` is set if the server knows the model only with its prefix. `weights` changes when the model does."""

    name: str | None = None
    weights: str | None = None


def find_model(listing: object, name: str, full_name: str) -> Listed:
    """`name` is what DSPy would send for the model that the user calls `full_name`."""
    data = listing.get("data") if isinstance(listing, dict) else None
    entries = (
        {str(entry.get("id")): entry for entry in data if isinstance(entry, dict)} if isinstance(data, list) else {}
    )
    for candidate in (name, full_name):
        if entry := entries.get(candidate) or entries.get(f"{candidate}:latest"):
            return Listed(None if candidate == name else candidate, _weights(entry))
    if len(entries) == 1:  # llama.cpp answers to any name
        return Listed(weights=_weights(*entries.values()))
    return Listed()


def _weights(entry: dict[str, Any]) -> str | None:
    """Only fields that are known to hold still: the `created` of llama.cpp and vLLM is the present time."""
    name, owner = str(entry.get("id")), entry.get("owned_by")
    if owner == "llamacpp" and isinstance(entry.get("meta"), dict):
        return fingerprint(name, [entry["meta"].get(key) for key in ("n_vocab", "n_embd", "n_params", "size")])
    if owner == "vllm":
        return fingerprint(entry.get("root"))
    if owner == "library" or (":" in name and f"{owner}/" in name):  # Ollama's, dated by its last change
        return fingerprint(name, entry.get("created"))
    return None
