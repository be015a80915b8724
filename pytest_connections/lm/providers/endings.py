"""How a reply ended. DSPy takes any ending that it does not know for a normal one, and so an outage for an answer."""

from dataclasses import replace
from typing import Any

from dspy import lm15

from pytest_connections._dspy.providers import as_dspy_raises
from pytest_connections._util.writing import encodable
from pytest_connections.lm.providers.faults import REFUSAL, error_in, first_choice
from pytest_connections.lm.reply import Rejection

# In lower case. Any other ending is the provider's failure, such as DeepSeek's "insufficient_system_resource".
_ENDINGS = {
    "stop": "stop eos eos_token end_turn stop_sequence complete completed "
    "tool_calls tool_call tool_use function_call pause_turn",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded repetition",
    "content_filter": "content_filter content_filtered refusal safety sensitive guardrail_intervened error_toxic",
}
_MEANINGS = {ending: meaning for meaning, endings in _ENDINGS.items() for ending in endings.split()}


class HiddenError(lm15.ServerError):
    """A failure inside an HTTP 200, for which DSPy raises nothing."""


def vetted(response: lm15.Response) -> lm15.Response:
    """The reply under its true ending. Raises `HiddenError` if the provider, and not the model, ended it."""
    body: dict[str, Any] = response.provider_data or {}
    ending = _ending(body)
    if error := error_in(body):
        raise _hidden(response, str(error.get("message") or "the reply ended with an error"), error.get("code"))
    if ending and ending.lower() not in _MEANINGS:
        # OpenRouter says "error" also for the model's own malformed call, and names that apart.
        cause = first_choice(body).get("native_finish_reason") or ending
        raise _hidden(response, f"the reply ended with {ending!r}", cause)
    if response.finish_reason == "error" or _is_unfinished(response, body, ending):
        raise _hidden(response, "the reply holds no finished answer", None)
    if body.get("stop_reason") == "refusal":  # Anthropic's, which DSPy takes for a filter
        return replace(response, message=replace(response.message, parts=(*response.message.parts, REFUSAL)))
    meaning = _MEANINGS.get(ending.lower(), "stop")
    is_misread = response.finish_reason == "stop" and meaning != "stop"
    return replace(response, finish_reason=meaning) if is_misread else response


def rejection_in(error: Exception) -> Rejection | None:
    """How plain DSPy would raise an error that is the model's own failure, if it would."""
    if isinstance(error, HiddenError):
        return None
    raised = as_dspy_raises(error)
    message = encodable(str(getattr(raised, "message", raised)))
    return Rejection(type(raised).__name__, message, getattr(error, "status", None))


def is_blank(response: lm15.Response) -> bool:
    parts = [part for part in response.message.parts if part.type != "thinking"]
    return all(part.type == "text" and not part.text.strip() for part in parts)


def _ending(body: dict[str, Any]) -> str:
    """In the provider's own word."""
    choice = first_choice(body)
    if choice.get("finish_reason") == "stop":  # LiteLLM's word too for what it does not know
        return str((choice.get("provider_specific_fields") or {}).get("native_finish_reason") or "stop")
    if choice:
        return str(choice.get("finish_reason") or "")
    if body.get("candidates"):
        return str(body["candidates"][0].get("finishReason") or "")
    incomplete = (body.get("incomplete_details") or {}).get("reason")
    return str(body.get("stop_reason") or incomplete or body.get("status") or "")


def _is_unfinished(response: lm15.Response, body: dict[str, Any], ending: str) -> bool:
    tokens = response.usage
    if response.finish_reason != "stop":
        return False
    if ending:  # an empty reply is the model's own, unless it never even read the prompt
        return tokens.input_tokens == tokens.output_tokens == 0 and is_blank(response)
    # Some servers never name an ending. One that names it as null has to have counted what the model wrote.
    return is_blank(response) or ("finish_reason" in first_choice(body) and not tokens.output_tokens)


def _hidden(response: lm15.Response, message: str, code: object) -> HiddenError:
    hidden = HiddenError(message, provider_code=str(code or ""))
    hidden.partial = response if response.usage.input_tokens or response.usage.output_tokens else None
    hidden.body = response.provider_data
    return hidden
