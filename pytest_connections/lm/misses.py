"""The ways in which a reply can be the model's own failure. These are scored; provider faults never are."""

import json
from enum import StrEnum

from dspy.lm15 import DataPart, RefusalPart, Response, TextPart


class Miss(StrEnum):
    """Why the model gave no usable answer. Each value is the word that reports show."""

    CUT_OFF = "cut off"
    FILTERED = "filtered"
    REFUSED = "refused"
    EMPTY = "empty"
    UNREADABLE = "unreadable"
    OUT_OF_TURNS = "out of turns"


def text_of(response: Response) -> str:
    """Return the text that an adapter would parse: the reply without its thinking and tool calls."""
    return "".join(
        part.text if isinstance(part, TextPart) else json.dumps(part.value, ensure_ascii=False)
        for part in response.message.parts
        if isinstance(part, TextPart | DataPart)
    )


def miss_in(response: Response) -> Miss | None:
    """Return what is wrong with a reply, as far as that shows without parsing it."""
    if response.finish_reason == "length":
        return Miss.CUT_OFF
    if any(isinstance(part, RefusalPart) for part in response.message.parts):
        return Miss.REFUSED
    if response.finish_reason == "content_filter":
        return Miss.FILTERED
    if not response.tool_calls and not text_of(response).strip():
        return Miss.EMPTY
    return None
