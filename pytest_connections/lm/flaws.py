"""The ways in which a reply can be the model's own failure. These are scored; provider faults never are."""

from enum import StrEnum

from dspy.clients.call_result import response_text
from dspy.lm15 import RefusalPart, Response


class Flaw(StrEnum):
    CUT_OFF = "cut off"
    FILTERED = "filtered"
    REFUSED = "refused"
    EMPTY = "empty"
    UNREADABLE = "unreadable"


def flaw_of(response: Response) -> Flaw | None:
    """What is wrong with a reply before anyone tries to read it."""
    if response.finish_reason == "length":
        return Flaw.CUT_OFF
    if any(isinstance(part, RefusalPart) for part in response.message.parts):
        return Flaw.REFUSED
    if response.finish_reason == "content_filter":
        return Flaw.FILTERED
    if not response.tool_calls and not (response_text(response) or "").strip():
        return Flaw.EMPTY
    return None
