"""What a provider's error means for the call and for the run."""

import json
import re
from dataclasses import replace
from enum import Enum, auto
from typing import Any

from dspy import lm15
from dspy._vendor.lm15.errors import map_http_error
from dspy._vendor.lm15.providers.gemini import _gemini_usage
from dspy.clients.errors import wrap_error
from dspy.utils import exceptions as dspy_errors


class Fault(Enum):
    PASSING = auto()
    RATE_LIMIT = auto()
    FILTERED = auto()
    REFUSED = auto()
    MALFORMED = auto()
    TOO_LONG = auto()
    REJECTED = auto()
    BLOCKED = auto()
    BAD_KEY = auto()
    NO_CREDIT = auto()
    DAILY_QUOTA = auto()
    UNKNOWN_MODEL = auto()
    BAD_SETUP = auto()


# The faults that no later call would escape, and what to do about each.
FIXES = {
    Fault.BAD_KEY: "Check the key{variable}.",
    Fault.NO_CREDIT: "Add credit, or raise the spending limit.",
    Fault.DAILY_QUOTA: "The day's quota is used up. Run again when it resets, or move to a paid plan.",
    Fault.UNKNOWN_MODEL: "Check the model's name, and --eval-api-base (most end in /v1).",
    Fault.BAD_SETUP: "Check the model's name and --eval-lm.",
}

# The model's own failures that some providers report as errors, and the reply that each stands for.
_REPLIES = {
    Fault.FILTERED: ("content_filter", lm15.TextPart("")),
    Fault.REFUSED: ("stop", lm15.RefusalPart("The model refused.")),
    Fault.MALFORMED: ("stop", lm15.TextPart("")),
}

# A status alone misleads: a 429 can mean no credit, a 402 too many calls at once, and a 403 a filter.
_CODES = {
    Fault.FILTERED: "content_filter content_policy_violation invalid_prompt bio_policy cyber_policy "  # OpenAI
    "promptFeedback SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII",  # Gemini
    Fault.MALFORMED: "MALFORMED_RESPONSE MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS",
    Fault.NO_CREDIT: "insufficient_quota credit_balance_exhausted organization_usage_limit_exceeded "
    "organization_spend_limit_exceeded project_spend_limit_exceeded",
    Fault.TOO_LONG: "context_length_exceeded",
}
# Sought in the error's message and JSON, in this order.
_SIGNS = [
    (Fault.FILTERED, r'"flagged_input":|"error_type": "content_policy_violation"|requires moderation'),  # OpenRouter
    (Fault.FILTERED, r"blocked by content filtering policy"),  # Anthropic
    (Fault.REFUSED, r'"error_type": "refusal"'),  # OpenRouter
    (Fault.BLOCKED, r'"message": "Request blocked:'),  # OpenRouter's guardrails
    (Fault.RATE_LIMIT, r"openrouter_in_flight_budget"),
    (Fault.NO_CREDIT, r"(key|budget) limit exceeded"),  # OpenRouter
    (Fault.NO_CREDIT, r"credit balance is too low|your specified [\w ]*usage limits|enforced_spend_limit"),  # Anthropic
    (Fault.NO_CREDIT, r"credits are depleted|monthly spending cap"),  # Gemini
    (Fault.DAILY_QUOTA, r'free-models-per-day|"quotaId": "\w+PerDay'),  # OpenRouter, Gemini
    (Fault.TOO_LONG, r'maximum context length|"error_type": "context_length_exceeded"'),  # OpenRouter, vLLM
    (Fault.TOO_LONG, r"Request too large for"),  # OpenAI: more tokens than a whole minute allows
]
_STATUSES: dict[int | None, Fault] = {402: Fault.NO_CREDIT, 404: Fault.UNKNOWN_MODEL, 413: Fault.TOO_LONG}
_KINDS = [
    (dspy_errors.LMRateLimitError, Fault.RATE_LIMIT),
    (dspy_errors.LMAuthError, Fault.BAD_KEY),
    (dspy_errors.LMBillingError, Fault.NO_CREDIT),
    (dspy_errors.ContextWindowExceededError, Fault.TOO_LONG),
    (dspy_errors.LMUnsupportedModelError, Fault.UNKNOWN_MODEL),
    (dspy_errors.LMInvalidRequestError, Fault.REJECTED),
    ((dspy_errors.LMConfigurationError, dspy_errors.LMUnsupportedFeatureError, ImportError), Fault.BAD_SETUP),
]


def classify(error: Exception) -> Fault:
    code = str(getattr(error, "provider_code", None) or "")
    said = f"{error} {json.dumps(_details(error))}"
    named = [fault for fault, codes in _CODES.items() if code in codes.split()]
    if named := named + [fault for fault, sign in _SIGNS if re.search(sign, said, re.IGNORECASE)]:
        return named[0]
    status = getattr(error, "status", None)
    if status in (None, 200) and re.fullmatch(r"[45]\d\d", code):  # the real status, inside an HTTP 200
        error = map_http_error(status := int(code), str(error))
    if isinstance(error, lm15.ContextLengthError) and status not in (None, 400):
        error = map_http_error(status, str(error))  # DSPy takes a limit on tokens per minute for a long prompt
    wrapped = wrap_error(error, model="")
    return _STATUSES.get(status) or next(
        (fault for kinds, fault in _KINDS if isinstance(wrapped, kinds)), Fault.PASSING
    )


def describe(error: Exception) -> str:
    status = getattr(error, "status", None)
    detail = _body(error).get("detail")  # FastAPI's shape, which local servers use
    message = str(getattr(error, "message", None) or detail or error).split("\n\n")[0]
    if upstream := _object(_details(error).get("metadata")).get("raw"):  # behind OpenRouter's "Provider returned error"
        message = f"{message}: {upstream}"
    message = " ".join(message.replace(f" ({status})", "").split()).rstrip(".") or type(error).__name__
    return f"HTTP {status}: {message}" if status else message


def retry_after(error: Exception) -> float | None:
    """The wait that the provider asks for. Gemini puts it in the body."""
    delay = re.search(r'"retryDelay": "(\d+\.?\d*)s"', json.dumps(_details(error)))
    return float(delay[1]) if delay else getattr(error, "retry_after", None)


def reply_in(error: Exception, model: str) -> lm15.Response | None:
    """The reply that an error stands for, if it is the model's own failure and would come again."""
    if (fault := classify(error)) not in _REPLIES:
        return None
    body = _body(error)
    if billed := getattr(error, "partial", None):
        usage = billed.usage
    elif "usageMetadata" in body:
        usage = _gemini_usage(body["usageMetadata"], output_keys=("candidatesTokenCount",))
    else:  # turned away with no bill
        usage, body = lm15.Usage(0, 0), {"usage": {"cost": 0}}
    finish, part = _REPLIES[fault]
    return lm15.Response(None, model, lm15.Message("assistant", (part,)), finish, usage, provider_data=body)


def vetted(response: lm15.Response) -> lm15.Response:
    """DSPy reads an HTTP 200 that holds an error, or no answer at all, as an empty reply of the model's."""
    body: dict[str, Any] = response.provider_data or {}
    endings = (_choice(body).get("finish_reason"), response.finish_reason, body.get("status"))
    if (error := _error_in(body)) or "error" in endings or "failed" in endings:
        message = str(error.get("message") or "the reply ended with an error")
        hidden = lm15.ServerError(message, provider_code=str(error.get("code") or ""))
        hidden.partial = response if body.get("usage") else None
        raise hidden
    answered = body.get("choices") or body.get("candidates") or "output" in body or "content" in body
    if not answered and not response.text and response.finish_reason == "stop":
        raise lm15.ServerError(f"the reply holds no answer: {body}")
    if body.get("stop_reason") == "refusal":  # Anthropic's, which DSPy takes for a filter
        parts = (*response.message.parts, _REPLIES[Fault.REFUSED][1])
        return replace(response, message=replace(response.message, parts=parts))
    return response


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _body(error: Exception) -> dict[str, Any]:
    return _object(getattr(error, "body", None))


def _choice(body: dict[str, Any]) -> dict[str, Any]:
    choices = body.get("choices")
    return _object(choices[0]) if choices and isinstance(choices, list) else {}


def _error_in(body: dict[str, Any]) -> dict[str, Any]:
    error = body.get("error") or _choice(body).get("error") or {}
    return error if isinstance(error, dict) else {"message": error}


def _details(error: Exception) -> dict[str, Any]:
    return _error_in(_body(error))
