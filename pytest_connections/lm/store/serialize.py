"""Turns requests into keys, and replies into JSON and back.

The fields and their order are fixed here, and not taken from DSPy. Otherwise a new release of DSPy could change every
key, and no stored reply would be found again.
"""

import dataclasses
import hashlib
import json
import re
from functools import cache
from pathlib import PurePath
from typing import Any, NamedTuple, Self

from dspy import lm15

from pytest_connections.lm.reply import Rejection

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
# The class of each field of a response that holds more than plain JSON.
_NESTED = {
    "message": lm15.Message,
    "usage": lm15.Usage,
    "parts": None,  # Each part names its own type.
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
    """What a request is stored under.

    Attributes:
        exact: A hash of the endpoint, the request and the sample.
        portable: If the request quotes a traceback, the same hash without this machine's folders, for a replay.
        size: The length in characters of what was hashed, which stands for the request's length.
    """

    exact: str
    portable: str | None
    size: int


@dataclasses.dataclass(frozen=True)
class StoredReply:
    """What the JSON of a row holds.

    Attributes:
        response: What the model said.
        weights: A fingerprint of the weights that said it, if the provider shows anything of them.
        rejection: See `Reply`.
        unknown_ending: See `Reply`.
        is_from_batch: Whether it came in a batch, and so has no duration.
        is_unreliable: Whether an older format may have spoilt it, so that it must not be reused.
        is_mispriced: Whether an older format may have recorded a wrong cost for it.
    """

    response: lm15.Response
    weights: str | None = None
    rejection: Rejection | None = None
    unknown_ending: str | None = None
    is_from_batch: bool = False
    is_unreliable: bool = False
    is_mispriced: bool = False

    def to_data(self) -> dict[str, Any]:
        """Return it as JSON data, without the fields that are empty."""
        optional = {
            "weights": self.weights,
            "rejection": self.rejection,
            "unknown_ending": self.unknown_ending,
            "batch": self.is_from_batch,
        }
        return {"response": to_data(self.response)} | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Self:
        """Read what `to_data` wrote."""
        rejection = Rejection(*data["rejection"]) if "rejection" in data else None
        response = response_from(data["response"])
        return cls(response, data.get("weights"), rejection, data.get("unknown_ending"), "batch" in data)


def request_key(endpoint: str, model_type: str, request: lm15.Request, sample: object) -> RequestKey:
    """Return a request's key. `sample` tells apart alike requests that should each get a reply of their own."""
    identity = json.dumps([endpoint, model_type, to_data(request), sample], default=str)
    has_traceback = "Traceback (most recent call last)" in identity
    return RequestKey(_hash(identity), _hash(_FOLDERS.sub("", identity)) if has_traceback else None, len(identity))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def to_data(value: Any) -> Any:
    """Return a request, a response or any part of one as JSON data."""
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
    """Return a class's fields in `_FIELDS` with their marks, and any that DSPy has added since with their defaults.

    An added field is written only if it differs from its default, so only a request that uses it gets a new key.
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
    """Read a response that `to_data` wrote."""
    return _from_data(lm15.Response, {"id": None, "usage": {}} | data)


def _from_data(kind: Any, data: Any) -> Any:
    if isinstance(data, list):
        return tuple([_from_data(kind, each) for each in data])
    fields = {name: _from_data(_NESTED[name], each) if name in _NESTED else each for name, each in data.items()}
    if "bytes" in fields:
        fields["bytes"] = tuple(fields["bytes"])
    return (kind or _PARTS[fields.pop("type")])(**fields)
