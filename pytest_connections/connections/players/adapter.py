"""DSPy's XML prompt, with a reader that finds a guess wherever a reply has one."""

import re
from typing import Any

import dspy
from dspy.lm15 import Response

from pytest_connections.connections.players.prompt import render_prompt
from pytest_connections.lm.misses import miss_in, text_of
from pytest_connections.results.run.calls import Miss

_THOUGHT = re.compile(r"\A.*</think(?:ing)?>", re.DOTALL | re.IGNORECASE)
_UNENDED_THOUGHT = re.compile(r"<(think|thinking|reasoning)>(?!.*</\1>).*", re.DOTALL | re.IGNORECASE)
_TAGS = {tag: re.compile(f"<{tag}>", re.IGNORECASE) for tag in ("guess", "/guess", "reasoning", "/reasoning")}
_OTHER_LAYOUTS = [
    re.compile(pattern, re.DOTALL | re.IGNORECASE)
    for pattern in (
        r"\[\[ ## guess ## \]\](.*?)(?:\[\[ ##|\Z)",
        r'"guess"\s*:\s*(\[[^{}:]*\]|"(?:[^"\\]|\\.)*")',
        r"(?:\A|\n)[*# ]*(?:final )?(?:guess|answer)[* ]*:[*\s]*(.*?)(?:\n\n(?!(?:[^\n,]*,){3})|\Z)",
        r"</reasoning>(.+)",
    )
]


class NoGuessError(Exception):
    """Raised for a reply that has no guess in it.

    Args:
        reply: The reply's text.
        flaw: Why it has none, such as being cut off.
    """

    def __init__(self, reply: str, flaw: Miss) -> None:
        super().__init__(f"the reply was {flaw}")
        self.reply = reply
        self.flaw = flaw


class GuessAdapter(dspy.XMLAdapter):
    """DSPy's XML adapter, with a lenient reader for replies that have a `reasoning` and a `guess`.

    Replies to any other signature are parsed by DSPy. It never pays for a second call when a reply does not parse.
    """

    def __init__(self) -> None:
        super().__init__(use_json_adapter_fallback=False)

    def format(self, signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Any:
        """Renders the same messages as DSPy's XML adapter does, but faster."""
        return render_prompt(signature, demos, inputs)

    def _call_postprocess(self, processed_signature: Any, original_signature: Any, responses: list[Response]) -> Any:
        fields = {name: field.annotation for name, field in original_signature.output_fields.items()}
        if fields == {"reasoning": str, "guess": str}:
            return [_read(response) for response in responses]
        try:
            return super()._call_postprocess(processed_signature, original_signature, responses)
        except dspy.AdapterParseError as error:
            raise NoGuessError(error.lm_response, miss_in(responses[-1]) or Miss.UNREADABLE) from error


def _read(response: Response) -> dict[str, str]:
    """Finds the reasoning and the guess in a reply. Raises `NoGuessError` if there is no guess."""
    text = text_of(response)
    flaw = miss_in(response)
    reply = _THOUGHT.sub("", text)
    if flaw:  # a guess inside a thought that never ended is a draft
        reply = _UNENDED_THOUGHT.sub("", reply)
    # A reply that did not end by itself may have lost words, so only a closed tag can be trusted.
    guess = _inside("guess", reply, must_close=flaw is not None)
    if guess is None and flaw is None:
        guess = _untagged_guess(reply)
    if not guess:
        raise NoGuessError(text, flaw or Miss.UNREADABLE)
    return {"reasoning": _inside("reasoning", reply, must_close=True) or "", "guess": guess}


def _inside(tag: str, reply: str, *, must_close: bool) -> str | None:
    """The content of the last such tag, since earlier ones are drafts."""
    _, *opened = _TAGS[tag].split(reply)
    for rest in reversed(opened):
        content, *closed = _TAGS[f"/{tag}"].split(rest, maxsplit=1)
        if closed:
            return content.strip()
        if must_close:
            return None
        if len(opened) == 1 or _is_a_list(content):  # otherwise the model is only mentioning the tag
            return content.strip()
    return None


def _is_a_list(text: str) -> bool:
    return text.count(",") + text.strip().count("\n") >= 3


def _untagged_guess(reply: str) -> str | None:
    """Finds a guess that has no `<guess>` tag: in another adapter's layout, after a label, or as the last paragraph."""
    for layout in _OTHER_LAYOUTS:
        if found := layout.findall(reply):
            return str(found[-1]).replace("\\n", "\n").strip()
    last_paragraph = reply.strip().rpartition("\n\n")[2]
    return last_paragraph if _is_a_list(last_paragraph) and "</" not in last_paragraph else None
