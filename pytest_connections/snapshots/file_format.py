"""Writes and parses a program snapshot. What a reviewer reads comes first, and base64 and hashes stand at the end."""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.prompts import Prompt, folded, to_yaml, unfolded
from pytest_connections.snapshots.migration import FORMAT, migrate_program

# The fields that say what the program was compiled from. The checksum covers them.
_RECORD = ("source", "seen", "seen_parts")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])(?<!\\)[A-Za-z0-9+/]{400,}=*")
_ATTACHMENT = re.compile(r"<attachment ([0-9a-f]{16})>")
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)


def prompts_text(prompts: Mapping[str, Prompt]) -> str:
    """The instructions and demos alone, with a name in the place of each attachment."""
    return to_yaml(_detach_attachments(prompts)[0])


def dump_snapshot(facts: Mapping[str, Any], prompts: Mapping[str, Prompt]) -> str:
    """The text of a snapshot file.

    Args:
        facts: The fields of a `SavedProgram`, other than its predictors.
        prompts: Each predictor's prompt, by the predictor's name.
    """
    predictors, attachments = _detach_attachments(prompts)
    record = {name: facts[name] for name in _RECORD}
    heading = {name: value for name, value in facts.items() if name not in _RECORD and value}
    lines = [
        to_yaml({"format": FORMAT, **heading, "predictors": predictors}),
        "# The rest is for pytest-connections: fingerprints of the source and of the examples seen. Do not edit it.",
    ]
    if attachments:
        lines += ["attachments:", *(f'  "{name}": "{data}"' for name, data in attachments.items())]
    lines += [f"{name}: {json.dumps(value)}" for name, value in (record | {"checksum": fingerprint(record)}).items()]
    return "\n".join(lines) + "\n"


def parse_snapshot(text: str) -> tuple[dict[str, Any], dict[str, Prompt]]:
    """The facts and the prompts that `dump_snapshot` was given. Raises `UsageError` if the file cannot be trusted."""
    if _CONFLICT.search(text):
        raise UsageError("it holds a merge conflict. Keep one side, or run --optimize --snapshot-update")
    data = migrate_program(yaml.safe_load(text))
    if not _has_whole_record(data):  # the program would be scored on examples that it has seen
        raise UsageError(
            "its record of the examples seen is cut short or edited. Restore it, or run --optimize --snapshot-update"
        )
    attachments = data.get("attachments", {})
    predictors = _ATTACHMENT.sub(lambda found: attachments[found[1]], json.dumps(data["predictors"], default=str))
    return data, unfolded(json.loads(predictors))


def _detach_attachments(prompts: Mapping[str, Prompt]) -> tuple[dict[str, Any], dict[str, str]]:
    """The prompts as data with a name in the place of each long base64 text, and those texts by name."""
    attachments: dict[str, str] = {}

    def detach(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: detach(each) for name, each in value.items()}
        if isinstance(value, list):
            return [detach(each) for each in value]
        return _BASE64.sub(name_of, value) if isinstance(value, str) else value

    def name_of(found: re.Match[str]) -> str:
        attachments[fingerprint(found[0])] = found[0]
        return f"<attachment {fingerprint(found[0])}>"

    return detach(folded(prompts)), attachments


def _has_whole_record(data: Mapping[str, Any]) -> bool:
    if data["seen_looks_whole"] is not None:  # the file has no checksum
        return bool(data["seen_looks_whole"])
    return data.get("checksum") == fingerprint({name: data.get(name) for name in _RECORD})
