"""Requests and responses as the store has them.

The fields and their order are fixed here, and not taken from DSPy, so that no release of it can orphan paid replies.
"""

import dataclasses
import hashlib
import json
import re
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple

from dspy import lm15

_MEDIA = "type media_type data? url? file_id? path?"
# A field is written unless it is empty. With "!" it is always written, and with "?" unless it is None.
_FIELDS = {
    lm15.Request: "model messages system tools config",
    lm15.Message: "role parts continuation",
    lm15.TextPart: "type text! continuation",
    lm15.ThinkingPart: "type text! continuation",
    lm15.RefusalPart: "type text! continuation",
    lm15.CitationPart: "type text? url? title? continuation",
    lm15.ImagePart: f"{_MEDIA} detail? continuation",
    lm15.AudioPart: f"{_MEDIA} continuation",
    lm15.VideoPart: f"{_MEDIA} continuation",
    lm15.DocumentPart: f"{_MEDIA} continuation",
    lm15.BinaryPart: f"{_MEDIA} continuation",
    lm15.ToolCallPart: "type id name input! continuation",
    lm15.ToolResultPart: "type id name? content! is_error continuation",
    lm15.DataPart: "type value! probabilities? method? continuation",
    lm15.ContinuationState: "provider kind data!",
    lm15.FunctionTool: "type name description parameters!",
    lm15.BuiltinTool: "type name config",
    lm15.Config: "max_tokens temperature top_p top_k stop response_format tool_choice reasoning cache seed "
    "frequency_penalty presence_penalty service_tier user_id store? logprobs probabilities extensions",
    lm15.ToolChoice: "mode allowed parallel?",
    lm15.Reasoning: "effort thinking_budget summary",
    lm15.CacheConfig: "mode retention key prefix_until_index prefix resource",
    lm15.Response: "id model message finish_reason usage logprobs adaptations",
    lm15.Usage: "input_tokens output_tokens total_tokens cache_read_tokens cache_write_tokens reasoning_tokens "
    "input_audio_tokens output_audio_tokens",
    lm15.TokenLogprob: "token! logprob bytes? token_id top",
    lm15.TopLogprob: "token! logprob bytes? token_id",
    lm15.Adaptation: "field action reason asked? applied?",
}
_PARTS = {kind.__dataclass_fields__["type"].default: kind for kind in _FIELDS if kind.__name__.endswith("Part")}
# What the fields of a response hold, where that is more than JSON.
_NESTED = {
    "message": lm15.Message,
    "usage": lm15.Usage,
    "parts": None,  # each names its own type
    "content": None,
    "continuation": lm15.ContinuationState,
    "logprobs": lm15.TokenLogprob,
    "top": lm15.TopLogprob,
    "adaptations": lm15.Adaptation,
}
_SCALARS = (str, int, float, bool, dict, type(None))
# In JSON text: the folders of a traceback's files, which may hold spaces, and those of any other absolute path.
_FOLDERS = re.compile(r'(?<=File \\")[^"]*[/\\](?=[^"/\\]+\\", line)|(?<![\w:/.<])(?:/[\w.@+~-]+)+/')


class RequestKey(NamedTuple):
    """`portable` is set where the request quotes a traceback: it is the key without that machine's folders."""

    exact: str
    portable: str | None
    size: int


def request_key(endpoint: str, model_type: str, request: lm15.Request, sample: object) -> RequestKey:
    identity = json.dumps([endpoint, model_type, to_data(request), sample], default=str)
    has_traceback = "Traceback (most recent call last)" in identity
    return RequestKey(_hash(identity), _hash(_FOLDERS.sub("", identity)) if has_traceback else None, len(identity))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def to_data(value: Any) -> Any:
    """A request, a response or any part of one, as JSON data."""
    kind: type = type(value)
    if kind is tuple:
        return [to_data(each) for each in value]
    if kind not in _FIELDS:
        return value.as_posix() if isinstance(value, PurePath) else value
    fixed, added = _layout(kind)
    data = {}
    for name, mark in fixed:
        field = getattr(value, name)
        if type(field) not in _SCALARS:
            field = to_data(field)
        if field or mark == "!" or (field is not None and (mark == "?" or type(field) in (int, float))):
            data[name] = field
    for name, default in added:
        if getattr(value, name) != default:
            data[name] = to_data(getattr(value, name))
    return data


@cache
def _layout(kind: type) -> tuple[list[tuple[str, str]], list[tuple[str, object]]]:
    """The fixed fields with their marks, and any others with their defaults.

    A field that DSPy adds is so written only where it is used, and then rightly makes a new key.
    """
    fixed = re.findall(r"(\w+)([!?]?)", _FIELDS[kind])
    known = {name for name, _ in fixed} | {"provider_data"}
    added = [
        (field.name, field.default if field.default_factory is dataclasses.MISSING else field.default_factory())
        for field in dataclasses.fields(kind)
        if field.name not in known
    ]
    return fixed, added


def response_from(data: dict[str, Any]) -> lm15.Response:
    return _from_data(lm15.Response, {"id": None, "usage": {}} | data)


def _from_data(kind: Any, data: Any) -> Any:
    if isinstance(data, list):
        return tuple([_from_data(kind, each) for each in data])
    fields = {name: _from_data(_NESTED[name], each) if name in _NESTED else each for name, each in data.items()}
    if "bytes" in fields:
        fields["bytes"] = tuple(fields["bytes"])
    return (kind or _PARTS[fields.pop("type")])(**fields)
