"""Recognises the replies that are the model's own failure. These are scored; provider faults never are."""

import json

from dspy.lm15 import DataPart, RefusalPart, Response, TextPart

from pytest_connections.results.run.calls import Miss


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
