"""What a provider's error means for the call and for the run."""

import json
import re
from enum import Enum, auto
from typing import Any

import dspy
from dspy import lm15

from pytest_connections._dspy.providers import as_dspy_raises, gemini_usage, map_http_error


class Fault(Enum):
    PASSING = auto()
    RATE_LIMIT = auto()
    TIMEOUT = auto()
    BROKEN_OFF = auto()
    CUT_OFF = auto()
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


ABOUT_ONE_REQUEST = (Fault.REJECTED, Fault.BLOCKED, Fault.TOO_LONG)
# The faults that no later call would escape, and what to do about each.
FIXES = {
    Fault.BAD_KEY: "Check the key{variable}.",
    Fault.NO_CREDIT: "Add credit, or raise the spending limit.",
    Fault.DAILY_QUOTA: "The day's quota is used up. Run again when it resets, or move to a paid plan.",
    Fault.UNKNOWN_MODEL: "Check the model's name, and --eval-api-base (most end in /v1).",
    Fault.BAD_SETUP: "Check the model's name and --eval-lm.",
}

# The model's own failures that some providers report as errors, and the reply that each stands for.
REFUSAL = lm15.RefusalPart("The model refused.")
MISSES = {
    Fault.CUT_OFF: ("length", lm15.TextPart("")),
    Fault.FILTERED: ("content_filter", lm15.TextPart("")),
    Fault.REFUSED: ("stop", REFUSAL),
    Fault.MALFORMED: ("stop", lm15.TextPart("")),
}

# A status alone misleads: a 429 can mean no credit, a 402 too many calls at once, and a 403 a filter.
_CODES = {
    Fault.FILTERED: "content_filter content_policy_violation invalid_prompt bio_policy cyber_policy "  # OpenAI
    "promptFeedback SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY",  # Gemini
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
    (Fault.CUT_OFF, r'"(error_type|code)": ?"max_tokens_exceeded"'),  # OpenRouter
    (Fault.MALFORMED, r'"code": ?"(output_parse_failed|tool_use_failed|json_validate_failed)"'),  # Groq
    (Fault.MALFORMED, r"token repeat limit reached|error parsing tool call"),  # Ollama
    (Fault.MALFORMED, r"produced output that does not match the expected|Failed to parse input at pos"),  # llama.cpp
    (Fault.PASSING, r'"availability": ?\{.*"retryable": ?true'),  # OpenRouter
    (Fault.BLOCKED, r'"message": "Request blocked:'),  # OpenRouter's guardrails
    (Fault.RATE_LIMIT, r"openrouter_in_flight_budget"),
    (Fault.NO_CREDIT, r"(key|budget) limit exceeded"),  # OpenRouter
    (Fault.NO_CREDIT, r"credit balance is too low|your specified [\w ]*usage limits|enforced_spend_limit"),  # Anthropic
    (Fault.NO_CREDIT, r"credits are depleted|monthly spending cap"),  # Gemini
    (Fault.DAILY_QUOTA, r'free-models-per-day|"quotaId": "\w+PerDay'),  # OpenRouter, Gemini
    (Fault.TOO_LONG, r'maximum context length|"error_type": "context_length_exceeded"'),  # OpenRouter, vLLM
    (Fault.TOO_LONG, r"exceed_context_size_error"),  # llama.cpp
    (Fault.TOO_LONG, r"Request too large for"),  # OpenAI: more tokens than a whole minute allows
]
_STATUSES: dict[int | None, Fault] = {402: Fault.NO_CREDIT, 404: Fault.UNKNOWN_MODEL, 413: Fault.TOO_LONG}
_KINDS = [
    (dspy.LMRateLimitError, Fault.RATE_LIMIT),
    (dspy.LMAuthError, Fault.BAD_KEY),
    (dspy.LMBillingError, Fault.NO_CREDIT),
    (dspy.ContextWindowExceededError, Fault.TOO_LONG),
    (dspy.LMUnsupportedModelError, Fault.UNKNOWN_MODEL),
    (dspy.LMInvalidRequestError, Fault.REJECTED),
    ((dspy.LMConfigurationError, dspy.LMUnsupportedFeatureError, ImportError), Fault.BAD_SETUP),
]


def classify(error: Exception) -> Fault:
    """An error may carry the `body` that came with it, and a `fault` that its sender has seen for itself."""
    if seen := getattr(error, "fault", None):
        return Fault(seen)
    code = str(getattr(error, "provider_code", None) or "")
    said = f"{error} {json.dumps(_details(error))}"
    named = [fault for fault, codes in _CODES.items() if code in codes.split()]
    named += [fault for fault, sign in _SIGNS if re.search(sign, said, re.IGNORECASE)]
    if named:
        return named[0]
    status = getattr(error, "status", None)
    if status in (None, 200) and re.fullmatch(r"[45]\d\d", code):  # the real status, inside an HTTP 200
        error = map_http_error(status := int(code), str(error))
    if isinstance(error, lm15.ContextLengthError) and status not in (None, 400):
        error = map_http_error(status, str(error))  # DSPy takes a limit on tokens per minute for a long prompt
    wrapped = as_dspy_raises(error)
    return _STATUSES.get(status) or next(
        (fault for kinds, fault in _KINDS if isinstance(wrapped, kinds)), Fault.PASSING
    )


def describe(error: Exception) -> str:
    status = getattr(error, "status", None)
    message = _text_in(getattr(error, "body", None)) if status and status >= 400 else ""
    message = message or str(getattr(error, "message", None) or error).split("\n\n")[0]
    if upstream := _object(error_in(_body(error)).get("metadata")).get("raw"):  # OpenRouter's upstream
        message = f"{message}: {upstream}"
    message = " ".join(message.replace(f" ({status})", "").split()).rstrip(".") or type(error).__name__
    return f"HTTP {status}: {message}" if status else message


def retry_after(error: Exception) -> float | None:
    """The wait that the provider asks for. Gemini puts it in the body."""
    delay = re.search(r'"retryDelay": "(\d+\.?\d*)s"', json.dumps(_details(error)))
    return float(delay[1]) if delay else getattr(error, "retry_after", None)


def response_for(fault: Fault, error: Exception, model: str) -> lm15.Response:
    """The reply that stands for one of `MISSES`, with the bill that came with the error."""
    body = _body(error)
    if billed := getattr(error, "partial", None):
        usage = billed.usage
    elif "usageMetadata" in body:
        usage = gemini_usage(body["usageMetadata"])
    else:  # turned away with no bill
        usage, body = lm15.Usage(0, 0), {"usage": {"cost": 0}}
    finish, part = MISSES[fault]
    return lm15.Response(None, model, lm15.Message("assistant", (part,)), finish, usage, provider_data=body)


def _text_in(body: object) -> str:
    """What an error's body says, whatever its shape: OpenAI's, FastAPI's, a list of them, a page or plain text."""
    if isinstance(body, list):
        return "; ".join(map(_text_in, body))
    if isinstance(body, dict):
        said = next(filter(None, map(body.get, ("error", "errors", "message", "Message", "detail"))), None)
        return _text_in(said) if said else json.dumps(body)
    text = str(body or "")
    return re.sub(r"<[^<>]*>", " ", text) if text.lstrip().startswith("<") else text


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _body(error: Exception) -> dict[str, Any]:
    return _object(getattr(error, "body", None))


def first_choice(body: dict[str, Any]) -> dict[str, Any]:
    choices = body.get("choices")
    return _object(choices[0]) if choices and isinstance(choices, list) else {}


def error_in(body: dict[str, Any]) -> dict[str, Any]:
    error = body.get("error") or first_choice(body).get("error") or {}
    return error if isinstance(error, dict) else {"message": error}


def _details(error: Exception) -> dict[str, Any]:
    """The error's own JSON. A body of status 200 also holds the model's text, in which no sign may be sought."""
    body = _body(error)
    return body if (getattr(error, "status", None) or 0) >= 400 else error_in(body)
