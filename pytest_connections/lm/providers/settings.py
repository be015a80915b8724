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

# Any other setting may hold a secret, unless it is a mere number.
_HARMLESS = re.compile(
    r"temperature|top_[pk]|min_p|max_(completion_)?tokens|seed|stop|n|(frequency|presence|repetition)_penalty"
    r"|reasoning(_effort)?|thinking|verbosity|service_tier|(top_)?logprobs|parallel_tool_calls|prompt_cache"
    r"|timeout|model_type|engine|cache|rollout_id|api_version|api_key_env|aws_region_name|vertex_location"
)
_URLS = ("api_base", "base_url")
_SETTING = re.compile(r"\s*(\w+)\s*=\s*(.*\S)\s*", re.DOTALL)
_PIECE = re.compile(r""""(?:[^"\\]|\\.)*"|(?<==)'[^']*'|.""", re.DOTALL)


def parse_settings(texts: Sequence[str]) -> dict[str, Any]:
    """The values of `--eval-lm KEY=VALUE`."""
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
        settings[key] = _value(key, value)
    return settings


def parse_model(text: str) -> tuple[str, dict[str, Any]]:
    """A model's name, and the settings in its brackets."""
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
    """The settings that are safe to record, as JSON data."""
    urls = {key: public(value) for key, value in settings.items() if key in _URLS and isinstance(value, str)}
    known = {key: value for key, value in settings.items() if value is not None and _is_harmless(key, value)}
    plain: dict[str, Any] = json.loads(json.dumps(known, default=str))
    return plain | urls


def with_brackets(name: str, settings: Mapping[str, Any]) -> str:
    """A model as a user would type it, in one spelling however it was typed, and without any secret."""
    shown = harmless(settings)
    hidden = {key: f"#{fingerprint(value)[:4]}" for key, value in settings.items() if key not in shown}
    parts = [f"{key}={_typed(value)}" for key, value in sorted((shown | hidden).items())]
    return f"{name}[{','.join(parts)}]" if parts else name


def label_of(text: str) -> str:
    """What reports call the model that a user has typed."""
    name, settings = parse_model(text)
    return settings.get("name") or with_brackets(name, settings)


def parse_url(text: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return text.rstrip("/").removesuffix("/chat/completions")
    raise UsageError("api_base takes a URL such as http://localhost:8000/v1.")


def _is_harmless(key: str, value: object) -> bool:
    return bool(_HARMLESS.fullmatch(key)) or (isinstance(value, int | float) and not is_secret_name(key))


def _typed(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _value(key: str, text: str) -> Any:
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
    """But not at those inside quotes or a JSON value."""
    parts, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("[", "{")) - (piece in ("]", "}"))
        if piece == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += piece
    return [part for part in parts if part.strip()]
