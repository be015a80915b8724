"""A model's settings as users type them, `name[key=value,...]`, and as reports may show them."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.lm.secrets import is_secret_name, public

# The settings that are safe to show. Any other may hold a secret, unless it is a number.
_HARMLESS = re.compile(
    r"temperature|top_[pk]|min_p|max_(completion_)?tokens|seed|stop|n|(frequency|presence|repetition)_penalty"
    r"|reasoning(_effort)?|thinking|verbosity|service_tier|(top_)?logprobs|parallel_tool_calls|prompt_cache"
    r"|timeout|model_type|engine|cache|rollout_id|api_version|api_key_env|aws_region_name|vertex_location"
)
_URLS = ("api_base", "base_url")
_SETTING = re.compile(r"\s*(\w+)\s*=\s*(.*\S)\s*", re.DOTALL)
# A quoted string, or else a single character.
_PIECE = re.compile(r""""(?:[^"\\]|\\.)*"|(?<==)'[^']*'|.""", re.DOTALL)


def parse_settings(texts: Sequence[str]) -> dict[str, Any]:
    """Read the values of `--eval-lm KEY=VALUE`."""
    settings: dict[str, Any] = {}
    for text in texts:
        if not (match := _SETTING.fullmatch(text)):
            raise UsageError("A model's setting (--eval-lm) takes KEY=VALUE, such as temperature=0.")
        key, value = match.groups()
        if key in settings:
            raise UsageError(
                f"The setting {key} is given twice. To compare two values, give each a model of its own: "
                f"--model 'NAME[{key}=A]' --model 'NAME[{key}=B]'."
            )
        settings[key] = _parse_value(key, value)
    return settings


def parse_model(text: str) -> tuple[str, dict[str, Any]]:
    """Split `NAME[key=value,...]` into the name and the settings."""
    name, bracket, rest = text.strip().partition("[")
    if not name or (bracket and not rest.endswith("]")):
        raise UsageError(f"Cannot read the model {name}{bracket}…. Write it as 'NAME' or 'NAME[temperature=0,seed=1]'.")
    settings = parse_settings(_split_at_commas(rest[:-1]))
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(settings.get("api_key_env", "_")), re.IGNORECASE):
        raise UsageError(f"api_key_env of {name.strip()} takes the name of a variable, not the key itself.")
    if secret := next(filter(is_secret_name, settings.keys() - {"api_key_env"}), None):
        raise UsageError(
            f"{name.strip()} has {secret} in its brackets, which reports and test names show. "
            "Keep a key in a variable, and name that: [api_key_env=MY_KEY]."
        )
    return name.strip(), settings


def harmless(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings that are safe to record, as JSON data."""
    urls = {key: public(value) for key, value in settings.items() if key in _URLS and isinstance(value, str)}
    known = {key: value for key, value in settings.items() if value is not None and _is_harmless(key, value)}
    plain: dict[str, Any] = json.loads(json.dumps(known, default=str))
    return plain | urls


def with_brackets(name: str, settings: Mapping[str, Any]) -> str:
    """Write a model as `NAME[key=value,...]`, with the keys sorted and a short hash in place of any secret."""
    shown = harmless(settings)
    hidden = {key: f"#{fingerprint(value)[:4]}" for key, value in settings.items() if key not in shown}
    parts = [f"{key}={_as_typed(value)}" for key, value in sorted((shown | hidden).items())]
    return f"{name}[{','.join(parts)}]" if parts else name


def label_of(text: str) -> str:
    """Return what reports call the model that a user has typed."""
    name, settings = parse_model(text)
    return settings.get("name") or with_brackets(name, settings)


def parse_url(text: str) -> str:
    """Check a server's address, and return it without a final slash or `/chat/completions`."""
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text.rstrip("/").removesuffix("/chat/completions")
    raise UsageError("api_base takes a URL such as http://localhost:8000/v1.")


def _is_harmless(key: str, value: object) -> bool:
    return bool(_HARMLESS.fullmatch(key)) or (isinstance(value, int | float) and not is_secret_name(key))


def _as_typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _parse_value(key: str, text: str) -> Any:
    """Read one setting's value: as JSON if it is JSON, and otherwise as text."""
    if key == "timeout":
        with suppress(ValueError):
            if 0 < float(text) < math.inf:
                return float(text)
        raise UsageError("The setting timeout (--eval-lm) takes a number above 0.")
    if re.fullmatch(r"'.*'", text):
        return text[1:-1]
    if key in _URLS:
        return parse_url(text.strip('"'))
    if key in ("name", "api_version", "api_key_env") or is_secret_name(key):
        return text.strip('"')
    with suppress(ValueError):
        return json.loads(text.lower() if text in ("True", "False") else re.sub(r"^\.(?=\d)", "0.", text))
    return text


def _split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside quotes, lists and objects."""
    parts, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("[", "{")) - (piece in ("]", "}"))
        if piece == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part for part in parts if part.strip()]
