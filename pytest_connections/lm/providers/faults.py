"""Classifies a provider's errors, so that the rest of the package can decide by `Fault` and never by wording."""

import json
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import dspy
from dspy import lm15

from pytest_connections._dspy.providers import as_dspy_raises, gemini_usage, map_http_error


class Fault(Enum):
    """What went wrong with one attempt at a call."""

    # Another attempt may succeed.
    TRANSIENT = auto()
    RATE_LIMIT = auto()
    TIMEOUT = auto()
    BROKEN_OFF = auto()
    # The model failed, and the provider reported that as an error. See `MODEL_FAILURES`.
    CUT_OFF = auto()
    FILTERED = auto()
    REFUSED = auto()
    MALFORMED = auto()
    # This request will never be accepted, though others may be. See `REQUEST_FAULTS`.
    TOO_LONG = auto()
    REJECTED = auto()
    BLOCKED = auto()
    # No request will be accepted until the user acts. See `ADVICE`.
    BAD_KEY = auto()
    NO_CREDIT = auto()
    ACCOUNT_RESTRICTED = auto()
    DAILY_QUOTA = auto()
    UNKNOWN_MODEL = auto()
    BAD_SETUP = auto()


@dataclass(frozen=True)
class Failure:
    """A failed attempt, classified.

    Attributes:
        fault: The kind of failure.
        description: The model, its endpoint and the provider's message, with secrets masked.
        retry_after: How many seconds the provider asks us to wait, if it says.
        blames_setting: Whether the provider's message points at the model's name or one of its settings.
    """

    fault: Fault
    description: str
    retry_after: float | None = None
    blames_setting: bool = False


REQUEST_FAULTS = (Fault.REJECTED, Fault.BLOCKED, Fault.TOO_LONG)
# In these the model may have done its work, and be paid for it, although no reply arrived.
POSSIBLY_BILLED = (Fault.TIMEOUT, Fault.BROKEN_OFF)
# The faults that stop a model, and what the user should do about each.
ADVICE = {
    Fault.BAD_KEY: "Check the key{variable}.",
    Fault.NO_CREDIT: "Add credit, or raise the spending limit.",
    Fault.ACCOUNT_RESTRICTED: "The provider has restricted the account under its usage policy. Contact the provider.",
    Fault.DAILY_QUOTA: "The day's quota is used up. Run again when it resets, or move to a paid plan.",
    Fault.UNKNOWN_MODEL: "Check the model's name, and --eval-api-base (most end in /v1).",
    Fault.BAD_SETUP: "Check the model's name and --eval-lm.",
}

REFUSAL = lm15.RefusalPart("The model refused.")
# For each failure of the model's own, the finish reason and content of the reply that stands for it.
MODEL_FAILURES = {
    Fault.CUT_OFF: ("length", lm15.TextPart("")),
    Fault.FILTERED: ("content_filter", lm15.TextPart("")),
    Fault.REFUSED: ("stop", REFUSAL),
    Fault.MALFORMED: ("stop", lm15.TextPart("")),
}

# Providers use these words both as error codes and as finish reasons. They come before the HTTP status, which can
# mislead: a 429 can mean no credit, a 402 too many calls at once, and a 403 a filter.
_CODES = {
    Fault.FILTERED: (
        "content_filter content_policy_violation image_content_policy_violation invalid_prompt "  # OpenAI
        "bio_policy cyber_policy misalignment_policy_violation "  # OpenAI
        "promptFeedback SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION MODEL_ARMOR "  # Gemini
        "IMAGE_SAFETY IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION NO_IMAGE "  # Gemini
        "content_filtered guardrail_intervened refusal sensitive error_toxic"  # Bedrock, Anthropic, Z.ai, Cohere
    ),
    Fault.MALFORMED: (
        "MALFORMED_RESPONSE MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL TOO_MANY_TOOL_CALLS "  # Gemini
        "function_call_filter schema_enforcement_failed"  # Gemini's OpenAI-compatible API, Anthropic
    ),
    Fault.NO_CREDIT: (
        "insufficient_quota credit_balance_exhausted billing_hard_limit_reached "
        "organization_usage_limit_exceeded organization_spend_limit_exceeded project_spend_limit_exceeded"
    ),
    Fault.ACCOUNT_RESTRICTED: "PUP_LIMITED_DISABLED",  # Gemini's Prohibited Use Policy
    Fault.TOO_LONG: "context_length_exceeded",
}
FAULT_BY_CODE = {code.lower(): fault for fault, codes in _CODES.items() for code in codes.split()}
# Errors that have no code of their own. These are sought in the error's message and JSON, in this order.
_PATTERNS = [
    (Fault.FILTERED, r'"flagged_input":|"error_type": "content_policy_violation"|requires moderation'),  # OpenRouter
    (Fault.FILTERED, r"blocked by content filtering policy"),  # Anthropic
    (Fault.REFUSED, r'"error_type": "refusal"'),  # OpenRouter
    (Fault.CUT_OFF, r'"(error_type|code)": ?"max_tokens_exceeded"'),  # OpenRouter
    (Fault.MALFORMED, r'"code": ?"(output_parse_failed|tool_use_failed|json_validate_failed)"'),  # Groq
    (Fault.MALFORMED, r"token repeat limit reached|error parsing tool call"),  # Ollama
    (Fault.MALFORMED, r"produced output that does not match the expected|Failed to parse input at pos"),  # llama.cpp
    (Fault.TRANSIENT, r'"availability": ?\{.*"retryable": ?true'),  # OpenRouter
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
_DSPY_ERRORS = [
    (dspy.LMRateLimitError, Fault.RATE_LIMIT),
    (dspy.LMAuthError, Fault.BAD_KEY),
    (dspy.LMBillingError, Fault.NO_CREDIT),
    (dspy.ContextWindowExceededError, Fault.TOO_LONG),
    (dspy.LMUnsupportedModelError, Fault.UNKNOWN_MODEL),
    (dspy.LMInvalidRequestError, Fault.REJECTED),
    ((dspy.LMConfigurationError, dspy.LMUnsupportedFeatureError, ImportError), Fault.BAD_SETUP),
]
_NAMES_A_SETTING = re.compile(r"model|param|support|unknown|unrecognized|temperature|top_|max_", re.IGNORECASE)


def classify(error: Exception) -> Fault:
    """Return the kind of failure that an error reports.

    The route that made the call may have added two attributes to the error: `body`, the JSON or text that came with
    it, and `fault`, if the route saw for itself what happened, as with a timeout.
    """
    if observed := getattr(error, "fault", None):
        return Fault(observed)
    code = str(getattr(error, "provider_code", None) or "")
    if code.lower() in FAULT_BY_CODE:
        return FAULT_BY_CODE[code.lower()]
    text = f"{error} {json.dumps(_error_details(error))}"
    for fault, pattern in _PATTERNS:
        if re.search(pattern, text, re.IGNORECASE):
            return fault
    status = getattr(error, "status", None)
    if status in (None, 200) and re.fullmatch(r"[45]\d\d", code):  # OpenRouter puts the real status inside a 200.
        status = int(code)
        error = map_http_error(status, str(error))
    if isinstance(error, lm15.ContextLengthError) and status not in (None, 400):
        error = map_http_error(status, str(error))  # DSPy takes a limit on tokens per minute for a long prompt.
    if status in _STATUSES:
        return _STATUSES[status]
    dspy_error = as_dspy_raises(error)
    return next((fault for classes, fault in _DSPY_ERRORS if isinstance(dspy_error, classes)), Fault.TRANSIENT)


def describe(error: Exception) -> str:
    """Return the error's HTTP status and the provider's message, on one line."""
    status = getattr(error, "status", None)
    return f"HTTP {status}: {_provider_message(error)}" if status else _provider_message(error)


def blames_setting(error: Exception) -> bool:
    """Whether the provider's message points at the model's name or a setting, which every request shares."""
    return bool(getattr(error, "status", None) and _NAMES_A_SETTING.search(_provider_message(error)))


def retry_after(error: Exception) -> float | None:
    """Return how many seconds the provider asks us to wait. Gemini says so in the body, and others in a header."""
    delay = re.search(r'"retryDelay": "(\d+\.?\d*)s"', json.dumps(_error_details(error)))
    return float(delay[1]) if delay else getattr(error, "retry_after", None)


def billed_response(error: Exception, model: str) -> lm15.Response | None:
    """Return an empty response that holds the tokens billed with an error, or None if it came with no bill."""
    body = _body(error)
    if partial := getattr(error, "partial", None):
        model, tokens, body = partial.model, partial.usage, body or partial.provider_data
    elif "usageMetadata" in body:
        tokens = gemini_usage(body["usageMetadata"])
    else:
        return None
    return lm15.Response(None, model, lm15.Message.assistant(""), "stop", tokens, provider_data=body)


def stand_in_response(fault: Fault, error: Exception, model: str) -> lm15.Response:
    """Return the response that stands for one of `MODEL_FAILURES`, with any bill that came with the error."""
    finish_reason, content = MODEL_FAILURES[fault]
    billed = billed_response(error, model)
    tokens, body = (billed.usage, billed.provider_data) if billed else (lm15.Usage(0, 0), {"usage": {"cost": 0}})
    return lm15.Response(None, model, lm15.Message("assistant", (content,)), finish_reason, tokens, provider_data=body)


def first_choice(body: dict[str, Any]) -> dict[str, Any]:
    """Return the first choice of a chat completion, or an empty dict for any other body."""
    choices = body.get("choices")
    return _as_dict(choices[0]) if choices and isinstance(choices, list) else {}


def error_in(body: dict[str, Any]) -> dict[str, Any]:
    """Return the error object of a body or of its first choice, or an empty dict."""
    error = body.get("error") or first_choice(body).get("error") or {}
    return error if isinstance(error, dict) else {"message": error}


def _provider_message(error: Exception) -> str:
    status = getattr(error, "status", None)
    message = _message_in(getattr(error, "body", None)) if status and status >= 400 else ""
    message = message or str(getattr(error, "message", None) or error).split("\n\n")[0]
    if upstream_message := _as_dict(error_in(_body(error)).get("metadata")).get("raw"):  # from behind OpenRouter
        message = f"{message}: {upstream_message}"
    return " ".join(message.replace(f" ({status})", "").split()).rstrip(".") or type(error).__name__


def _message_in(body: object) -> str:
    """Return what an error's body says, whether it is OpenAI's JSON, FastAPI's, a list of those, HTML or text."""
    if isinstance(body, list):
        return "; ".join(map(_message_in, body))
    if isinstance(body, dict):
        message = next(filter(None, map(body.get, ("error", "errors", "message", "Message", "detail"))), None)
        return _message_in(message) if message else json.dumps(body)
    text = str(body or "")
    return re.sub(r"<[^<>]*>", " ", text) if text.lstrip().startswith("<") else text


def _error_details(error: Exception) -> dict[str, Any]:
    """Return the error's own JSON. A body of status 200 also holds the model's text, which may quote an error."""
    body = _body(error)
    return body if (getattr(error, "status", None) or 0) >= 400 else error_in(body)


def _body(error: Exception) -> dict[str, Any]:
    return _as_dict(getattr(error, "body", None))


def _as_dict(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
