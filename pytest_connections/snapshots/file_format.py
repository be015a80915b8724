"""The snapshot file: what a reviewer reads comes first, and base64 and hashes stand at the end.

Format 1 has the same keys, but for `evidence`, `in_every_demo`, `attachments` and `checksum`.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

import yaml

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.prompts import Prompt, folded, to_yaml, unfolded

FORMAT = 2

_RECORD = ("source", "seen", "seen_parts")
_KEY = re.compile(r"[0-9a-f]{16}")
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])(?<!\\)[A-Za-z0-9+/]{400,}=*")
_ATTACHMENT = re.compile(r"<attachment ([0-9a-f]{16})>")
_CONFLICT = re.compile(r"^(<{7}|>{7}) ", re.MULTILINE)
_IMPLAUSIBLE = 1e-6


def prompts_text(prompts: Mapping[str, Prompt]) -> str:
    """The instructions and demos alone, with a name in the place of each attachment."""
    return to_yaml(_detach(prompts)[0])


def dump_snapshot(facts: Mapping[str, Any], prompts: Mapping[str, Prompt]) -> str:
    predictors, attachments = _detach(prompts)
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
    """The facts and the prompts. A record that is not whole is refused: seen examples would be scored."""
    if _CONFLICT.search(text):
        raise UsageError("it holds a merge conflict. Keep one side, or run --optimize --snapshot-update")
    data = yaml.safe_load(text)
    if data["format"] not in (1, FORMAT):
        raise UsageError(f"it has format {data['format']}, and this release reads up to {FORMAT}. Upgrade")
    if data["format"] == 1:
        is_whole = _has_all_its_keys(data)
    else:
        is_whole = data.get("checksum") == fingerprint({name: data.get(name) for name in _RECORD})
    if not is_whole:
        raise UsageError(
            "its record of the examples seen is cut short or edited. Restore it, or run --optimize --snapshot-update"
        )
    attachments = data.get("attachments", {})
    predictors = _ATTACHMENT.sub(lambda found: attachments[found[1]], json.dumps(data["predictors"], default=str))
    return data, unfolded(json.loads(predictors))


def _detach(prompts: Mapping[str, Prompt]) -> tuple[dict[str, Any], dict[str, str]]:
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


def _has_all_its_keys(data: Mapping[str, Any]) -> bool:
    """Format 1 has no checksum, but its keys are sorted hashes, so the last of a whole list is a high one."""
    keys = data.get("seen")
    if not keys:
        return False
    return bool(_KEY.fullmatch(str(keys[-1]))) and (int(keys[-1], 16) / 16**16) ** len(keys) > _IMPLAUSIBLE
