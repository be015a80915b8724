"""Fingerprints of data."""

import hashlib
import json


def fingerprint(*parts: object) -> str:
    """Return a short hash of JSON data, which is the same on every machine."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
