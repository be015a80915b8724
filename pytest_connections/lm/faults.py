"""What a provider's error means for the call and for the run."""

import re
from enum import Enum, auto
from typing import Any

from dspy import lm15
from dspy._vendor.lm15.errors import map_http_error
from dspy.clients.errors import wrap_error
from dspy.utils import exceptions as dspy_errors


class Fault(Enum):
    PASSING = auto()
    RATE_LIMIT = auto()
    FILTERED = auto()
    TOO_LONG = auto()
    REJECTED = auto()
    BAD_KEY = auto()
    NO_CREDIT = auto()
    UNKNOWN_MODEL = auto()
    BAD_SETUP = auto()


# The faults that no later call would escape, and what to do about each.
FIXES = {
    Fault.BAD_KEY: "Check the key{variable}.",
    Fault.NO_CREDIT: "Add credit, or raise the key's limit.",
    Fault.UNKNOWN_MODEL: "Check the model's name, and --eval-api-base (most end in /v1).",
    Fault.BAD_SETUP: "Check the model's name and --eval-lm.",
}

_FILTER_CODES = {
    *("content_filter", "content_policy_violation", "invalid_prompt"),  # OpenAI and Azure
    *(
        "promptFeedback",
        "SAFETY",
        "RECITATION",
        "LANGUAGE",
        "BLOCKLIST",
        "PROHIBITED_CONTENT",
        "SPII",
    ),  # Gemini
}
_MODERATED = re.compile(r"requires moderation|input was flagged", re.IGNORECASE)  # OpenRouter's 403
_NO_CREDIT = re.compile(r"credit balance is too low|key limit exceeded", re.IGNORECASE)
_FAULTS = [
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
    status = getattr(error, "status", None)
    if code in _FILTER_CODES or _MODERATED.search(str(error)):
        return Fault.FILTERED
    if _NO_CREDIT.search(str(error)):
        return Fault.NO_CREDIT
    if status in (None, 200) and re.fullmatch(r"[45]\d\d", code):  # the real status, inside an HTTP 200
        error = map_http_error(status := int(code), str(error))
    if status == 404:
        return Fault.UNKNOWN_MODEL
    wrapped = wrap_error(error, model="")
    return next((fault for kinds, fault in _FAULTS if isinstance(wrapped, kinds)), Fault.PASSING)


def describe(error: Exception) -> str:
    status = getattr(error, "status", None)
    first_paragraph = str(getattr(error, "message", None) or error).split("\n\n")[0]
    message = " ".join(first_paragraph.split()).rstrip(".") or type(error).__name__
    return f"HTTP {status}: {message}" if status else message


def raise_for_hidden_error(response: lm15.Response) -> None:
    """DSPy reads an HTTP 200 that holds an error, or no answer at all, as an empty reply of the model's."""
    body: dict[str, Any] = response.provider_data or {}
    choice = next(iter(body.get("choices") or ()), {})
    failed = "error" in (choice.get("finish_reason"), response.finish_reason) or body.get("status") == "failed"
    if failed or choice.get("error"):
        error = choice.get("error") or {}
        error = error if isinstance(error, dict) else {"message": error}
        message = str(error.get("message") or "the reply ended with an error")
        raise lm15.ServerError(message, provider_code=str(error.get("code") or ""))
    answered = body.get("choices") or body.get("candidates") or "output" in body or "content" in body
    if not answered and not response.text and response.finish_reason == "stop":
        raise lm15.ServerError(f"the reply holds no answer: {str(body)[:200]}")
