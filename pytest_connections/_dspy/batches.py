"""The batch APIs of OpenAI, Anthropic and Gemini, through DSPy's clients.

DSPy's own reader of results raises for the whole batch if one reply was filtered, so the entries are read here.
"""

import json
import re
from datetime import datetime
from typing import Any, NamedTuple

from dspy import lm15
from dspy._vendor.lm15.providers.base import batch_entry_http, batch_entry_request
from dspy.clients.lm15_boundary import repair_tool_arguments

# Anthropic gives an entry's error a name and no HTTP status, and Gemini gives it a gRPC code.
_ANTHROPIC_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}
_GRPC_STATUSES = {3: 400, 5: 404, 7: 403, 9: 400, 16: 401}
_GRPC_CANCELLED = 1
_OVER_QUOTA = re.compile(r"token_limit_exceeded|enqueued token", re.IGNORECASE)
# The provider's clock may be this many seconds behind ours.
_CLOCK_SKEW = 60.0


class Entry(NamedTuple):
    """The outcome of one request in a batch, as the HTTP status and body that a single call would have had."""

    status: int
    body: dict[str, Any]


EXPIRED = Entry(500, {"error": {"message": "The batch expired before this request was run"}})


class Results(NamedTuple):
    """What a batch holds once it has ended.

    Attributes:
        entries: The outcomes, by the index of their requests. A request that was cancelled has none.
        was_cancelled: Whether someone cancelled the batch.
        belong_to_another_batch: Whether they show that `BatchClient.find` guessed wrongly.
    """

    entries: dict[int, Entry]
    was_cancelled: bool
    belong_to_another_batch: bool = False


class BatchClient:
    """One provider's batch API. Its methods raise `lm15.LM15Error` when the API fails.

    Args:
        adapter: DSPy's client for the provider.
        provider: "openai", "anthropic" or "gemini".
    """

    def __init__(self, adapter: Any, provider: str) -> None:
        self._adapter = adapter
        self._provider = provider

    def submit(self, label: str, requests: list[lm15.Request]) -> str:
        """Submit the requests under a label of ours, and return the provider's id for the batch."""
        if self._provider == "anthropic":  # Its batches have no label, so their entries carry it.
            entries = [
                {"custom_id": f"{label}-{index}", "params": self._adapter._payload(request, stream=False)}
                for index, request in enumerate(requests)
            ]
            batch = lm15.BatchRequest(requests=requests, extensions={"requests": entries})
        else:
            batch = lm15.BatchRequest(requests=requests, label=label)
        return str(self._adapter.batch_submit(batch).id)

    def find(self, label: str, size: int, created: float, taken: set[str | None]) -> str | None:
        """Return the id of a batch whose submission went unanswered, or None if the provider does not list it.

        At Anthropic this is a guess from its size and time, which leaves out the ids in `taken`. `results` checks it.
        """
        for job in self._adapter.batch_list(limit=100):
            if job.label == label:
                return str(job.id)
            if self._provider == "anthropic" and job.id not in taken:
                is_recent = datetime.fromisoformat(job.created_at).timestamp() > created - _CLOCK_SKEW
                if is_recent and sum(job.provider_data["request_counts"].values()) == size:
                    return str(job.id)
        return None

    def status(self, batch_id: str) -> lm15.BatchJobInfo:
        """Ask how far a batch has got."""
        return self._adapter.batch_status(batch_id)

    def results(self, job: lm15.BatchJobInfo, label: str) -> Results:
        """Download the results of a batch that has ended."""
        if self._provider == "gemini":
            inlined = (job.provider_data.get("response") or {}).get("inlinedResponses") or {}
            lines = inlined.get("inlinedResponses", []) if isinstance(inlined, dict) else inlined
            read = {
                int((line.get("metadata") or {}).get("key", n)): _gemini_entry(line) for n, line in enumerate(lines)
            }
        elif self._provider == "anthropic":
            lines = self._download(job)
            if not all(line["custom_id"].startswith(f"{label}-") for line in lines):
                return Results({}, was_cancelled=False, belong_to_another_batch=True)
            read = {int(line["custom_id"].rpartition("-")[2]): _anthropic_entry(line["result"]) for line in lines}
        else:
            read = {int(line["custom_id"]): _openai_entry(line) for line in self._download(job)}
        entries = {index: entry for index, entry in read.items() if entry}
        # Anthropic marks only the entries of a batch that was cancelled part way.
        return Results(entries, was_cancelled=job.status == "cancelled" or len(entries) < len(read))

    def response(self, entry: Entry, request: lm15.Request) -> lm15.Response:
        """Return an entry's response, or raise the error that a single call would have raised."""
        try:
            if entry.status >= 400:
                raise self._adapter.normalize_error(entry.status, json.dumps(entry.body))
            return repair_tool_arguments(self._adapter.parse_response(request, batch_entry_http(entry.body)))
        except lm15.LM15Error as error:
            error.body = entry.body
            raise

    def _download(self, job: lm15.BatchJobInfo) -> list[dict[str, Any]]:
        lines = []
        for request in self._adapter._batch_result_fetches(job.provider_data):
            response = self._adapter._send(request)
            if response.status >= 400:
                raise self._adapter._http_error(response)
            lines += [json.loads(line) for line in response.body.splitlines() if line.strip()]
        return lines


def stand_in_request(model: str) -> lm15.Request:
    """Return a request with which to read an entry whose real request this run has not made."""
    return batch_entry_request(model)


def failure_of(job: lm15.BatchJobInfo) -> Exception:
    """Return the provider's reason for a batch that failed as a whole."""
    failure: Exception = lm15.ProviderError(str(_first_error(job).get("message") or "no reason was given"))
    return failure


def is_over_quota(job: lm15.BatchJobInfo) -> bool:
    """Whether a batch failed for holding more tokens than the account may queue, as OpenAI's do."""
    return bool(_OVER_QUOTA.search(json.dumps(_first_error(job))))


def _first_error(job: lm15.BatchJobInfo) -> dict[str, Any]:
    errors = (job.provider_data.get("errors") or {}).get("data") or [job.provider_data.get("error")]
    return errors[0] or {}


# Each of these reads one line of a provider's results, and returns None for a request that was cancelled.


def _openai_entry(line: dict[str, Any]) -> Entry | None:
    if (line.get("error") or {}).get("code") == "batch_cancelled":
        return None
    response = line.get("response") or {}
    return Entry(response.get("status_code") or 500, response.get("body") or {"error": line.get("error")})


def _anthropic_entry(result: dict[str, Any]) -> Entry | None:
    if result["type"] == "canceled":
        return None
    if result["type"] == "succeeded":
        return Entry(200, result["message"])
    envelope = result.get("error") or {}
    error = envelope.get("error") or envelope or {"message": f"The request ended as {result['type']}"}
    return Entry(_ANTHROPIC_STATUSES.get(error.get("type", ""), 500), {"type": "error", "error": error})


def _gemini_entry(line: dict[str, Any]) -> Entry | None:
    if "response" in line:
        return Entry(200, line["response"])
    error = line.get("error") or {}
    if error.get("code") == _GRPC_CANCELLED:
        return None
    return Entry(_GRPC_STATUSES.get(error.get("code", 0), 500), {"error": error})
