"""Reads why a reply ended, in the provider's own word. DSPy takes every ending that it does not know for a normal one.

An ending is one of three things. A known provider fault is raised, so that the call is tried again. A normal ending or
a failure of the model's own is passed to the program. So is an ending that we do not know: if it were tried again and
turned out to be the model's failure, the model would get draws until it succeeded.
"""

from dataclasses import replace
from typing import Any

from dspy import lm15

from pytest_connections._dspy.providers import as_dspy_raises
from pytest_connections._util.writing import encodable
from pytest_connections.lm.providers.faults import (
    FAULT_BY_CODE,
    MODEL_FAILURES,
    REFUSAL,
    Fault,
    error_in,
    first_choice,
)
from pytest_connections.lm.reply import Rejection

# In lower case. None stands for a normal ending. Filters and malformed output are in `FAULT_BY_CODE`.
_ENDINGS = {
    None: (
        "stop eos eos_token end_turn stop_sequence complete completed "
        "tool_calls tool_call tool_use function_call pause_turn"
    ),
    Fault.CUT_OFF: (
        "length max_tokens model_length model_context_window_exceeded repetition "
        "max_output_tokens max_messages reasoning_deadline_exceeded continuation"  # OpenAI's three, Gemini's
    ),
    Fault.TRANSIENT: (
        "error server_error network_error timeout insufficient_system_resource abort aborted "
        "failed cancelled queued in_progress"  # the states of an OpenAI response that never finished
    ),
}
_FAULT_BY_ENDING = FAULT_BY_CODE | {ending: fault for fault, words in _ENDINGS.items() for ending in words.split()}


class HiddenError(lm15.ServerError):
    """A failure inside an HTTP 200, for which DSPy raises nothing."""


def check_finish_reason(response: lm15.Response) -> lm15.Response:
    """Return the response with the finish reason that the provider meant.

    Raises:
        HiddenError: If the provider, and not the model, ended the reply.
    """
    body: dict[str, Any] = response.provider_data or {}
    ending = _ending_in(body)
    word = _known_word(ending)
    fault = _FAULT_BY_ENDING.get(word)
    if error := error_in(body):
        code = word if fault in MODEL_FAILURES else error.get("code")
        raise _hidden_error(response, str(error.get("message") or "the reply ended with an error"), code)
    if fault and fault not in MODEL_FAILURES:
        raise _hidden_error(response, f"the reply ended with {ending!r}", word)
    is_normal = not ending or (word and not fault)
    if is_normal and _is_unfinished(response, body, ending):
        raise _hidden_error(response, "the reply holds no finished answer", None)
    if body.get("stop_reason") == "refusal":  # This is Anthropic's, which DSPy takes for a filter.
        return replace(response, message=replace(response.message, parts=(*response.message.parts, REFUSAL)))
    if fault and response.finish_reason == "stop":
        return replace(response, finish_reason=MODEL_FAILURES[fault][0])
    return response


def unknown_ending(response: lm15.Response) -> str | None:
    """Return the provider's word for how a reply ended, if it is one that we do not know."""
    ending = _ending_in(response.provider_data or {})
    return encodable(ending) if ending and not _known_word(ending) else None


def rejection_in(error: Exception) -> Rejection | None:
    """Return how plain DSPy would raise an error that reports the model's own failure, or None if it would not."""
    if isinstance(error, HiddenError):
        return None
    raised = as_dspy_raises(error)
    message = encodable(str(getattr(raised, "message", raised)))
    return Rejection(type(raised).__name__, message, getattr(error, "status", None))


def is_blank(response: lm15.Response) -> bool:
    """Whether a response holds nothing but white space and thinking."""
    parts = [part for part in response.message.parts if part.type != "thinking"]
    return all(part.type == "text" and not part.text.strip() for part in parts)


def _ending_in(body: dict[str, Any]) -> str:
    """Return the finish reason of a reply in any provider's format, or "" if it names none."""
    if choice := first_choice(body):
        ending = str(choice.get("finish_reason") or "")
        if ending == "stop":  # LiteLLM says this for any ending that it does not know, and keeps the original.
            return str((choice.get("provider_specific_fields") or {}).get("native_finish_reason") or ending)
        # OpenRouter says "error" also for the model's own malformed tool call, and keeps the original.
        original = str(choice.get("native_finish_reason") or "")
        return original if ending == "error" and _known_word(original) in FAULT_BY_CODE else ending
    if body.get("candidates"):
        return str(body["candidates"][0].get("finishReason") or "")
    incomplete = (body.get("incomplete_details") or {}).get("reason")
    return str(body.get("stop_reason") or incomplete or body.get("status") or "")


def _known_word(ending: str) -> str:
    """Return the ending as `_FAULT_BY_ENDING` spells it, or "" if it is not there.

    Gemini's OpenAI-compatible API gives two words, as in "content_filter: SAFETY". The second is the more exact.
    """
    words = [word.strip().lower() for word in reversed(ending.split(":"))]
    return next((word for word in words if word in _FAULT_BY_ENDING), "")


def _is_unfinished(response: lm15.Response, body: dict[str, Any], ending: str) -> bool:
    """Whether a reply that claims a normal ending, or none, is really an outage such as a cold start."""
    tokens = response.usage
    if response.finish_reason != "stop":
        return bool(response.finish_reason == "error")
    if ending:  # An empty reply is the model's own, unless it never even read the prompt.
        return tokens.input_tokens == tokens.output_tokens == 0 and is_blank(response)
    # Some servers never name an ending. One that gives it as null must at least have counted what the model wrote.
    return is_blank(response) or ("finish_reason" in first_choice(body) and not tokens.output_tokens)


def _hidden_error(response: lm15.Response, message: str, code: object) -> HiddenError:
    error = HiddenError(message, provider_code=str(code or ""))
    error.partial = response if response.usage.input_tokens or response.usage.output_tokens else None
    error.body = response.provider_data
    return error
