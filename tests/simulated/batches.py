"""The batch APIs of OpenAI, Anthropic and Gemini, as their references describe them."""

import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.simulated.dialects import Anthropic, Gemini, Responses

EXPIRED = 499  # the status by which a `respond` function lets an entry expire
CANCELLED = 498  # the status of an entry that was not run because its batch was cancelled
_GRPC_CODES = {400: 3, 429: 8, CANCELLED: 1}


@dataclass
class Batch:
    id: str
    api: str
    label: str | None
    model: str | None
    requests: dict
    created: float = field(default_factory=time.time)
    polls: int = 0
    results: list | None = None
    ending: str = "completed"


@dataclass
class BatchApi:
    """A batch ends at its second poll, unless `held`. Its entries are answered and billed then, in reverse order."""

    held: bool = False
    lose_answers: int = 0  # how many submissions are accepted and yet answered with a 502
    quota: int | None = None  # a larger batch is turned down
    refusals: int = 0  # how many submissions meet a passing 429
    endings: list = field(default_factory=list)  # of the next batches: "cancelled", "expired", "failed" or "completed"
    finished: int | None = None  # how many entries a batch with one of those endings has run
    download_status: int = 200  # any other is the answer to every request for results
    batches: list = field(default_factory=list)
    files: dict = field(default_factory=dict)

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.batches]

    def answer(self, method, path, raw, provider):
        path = path.partition("?")[0]
        if method == "POST" and path.endswith("/files"):
            lines = [json.loads(line) for line in raw.split(b"\n") if line.startswith(b'{"custom_id"')]
            self.files[name := f"file-{len(self.files)}"] = {line["custom_id"]: line["body"] for line in lines}
            return 200, {"id": name, "object": "file", "purpose": "batch"}
        if method == "POST" and path.endswith(("/batches", ":batchGenerateContent")):
            return self._create(path, json.loads(raw), provider)
        if path.endswith("/batches"):
            states = [self._state(batch, provider) for batch in reversed(self.batches)]
            return 200, {"data": states, "operations": states}
        match = re.search(r"/(batch_\d+)(-\w+/content|/results)?$", path)
        if not (batch := next((each for each in self.batches if match and each.id == match[1]), None)):
            return None
        if match[2] and self.download_status != 200:
            return self.download_status, _DIALECTS[batch.api].error(self.download_status, "No results.")
        if match[2]:
            lines = self._lines(batch, match[2])
            return 200, "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines).encode()
        batch.polls += 1
        if batch.polls > 1 and not self.held and batch.results is None:
            batch.results = [] if self._is_over_quota(batch) else list(self._run(batch, provider))
        return 200, self._state(batch, provider)

    def _is_over_quota(self, batch):
        return self.quota is not None and len(batch.requests) > self.quota

    def _create(self, path, body, provider):
        name = f"batch_{len(self.batches)}"
        if "input_file_id" in body:
            batch = Batch(name, "openai", body["metadata"]["label"], None, self.files[body["input_file_id"]])
        elif "requests" in body:
            requests = {each["custom_id"]: each["params"] for each in body["requests"]}
            assert all(re.fullmatch(r"[\w-]{1,64}", custom_id) for custom_id in requests)
            batch = Batch(name, "anthropic", None, None, requests)
        else:
            inline = body["batch"]["inputConfig"]["requests"]["requests"]
            requests = {each["metadata"]["key"]: each["request"] for each in inline}
            model = path.rpartition("/")[2].partition(":")[0]
            batch = Batch(name, "gemini", body["batch"]["displayName"], model, requests)
        if self.refusals:
            self.refusals -= 1
            return 429, _DIALECTS[batch.api].error(429, "Slow down.")
        if self._is_over_quota(batch) and batch.api != "openai":  # OpenAI accepts it, and then fails it
            return 429, _DIALECTS[batch.api].error(429, "Too many requests are waiting in batches.")
        self.batches.append(batch)
        if self.lose_answers:
            self.lose_answers -= 1
            return 502, b"Bad gateway"
        return 200, self._state(batch, provider)

    def _run(self, batch, provider):
        dialect = _DIALECTS[batch.api]
        finished = None
        if self.endings:
            batch.ending, finished = self.endings.pop(0), self.finished
        requests = list(reversed(batch.requests.items()))
        if batch.api == "anthropic" and batch.ending != "completed":  # the others may leave such entries out
            status = CANCELLED if batch.ending == "cancelled" else EXPIRED
            yield from ((custom_id, status, None) for custom_id, _ in requests[finished:])
        for custom_id, request in requests[:finished]:
            answer = provider.reply(dialect, request.get("model", batch.model), dialect.messages(request))
            yield custom_id, answer.status, answer.body

    def _state(self, batch, provider):
        ended, size = batch.results is not None, len(batch.requests)
        created = datetime.fromtimestamp(batch.created, UTC).isoformat().replace("+00:00", "Z")
        if batch.api == "anthropic":
            return {
                "id": batch.id,
                "processing_status": "ended" if ended else "in_progress",
                "request_counts": {"processing": 0 if ended else size, "succeeded": size if ended else 0},
                "created_at": created,
                "results_url": f"{provider.url}/messages/batches/{batch.id}/results" if ended else None,
            }
        if batch.api == "gemini":
            state = f"BATCH_STATE_{batch.ending.replace('completed', 'succeeded').upper() if ended else 'RUNNING'}"
            metadata = {"displayName": batch.label, "state": state, "createTime": created}
            done = {"done": True, "response": {"inlinedResponses": {"inlinedResponses": self._lines(batch, "")}}}
            if batch.ending == "failed":
                done = {"done": True, "error": {"code": 3, "message": "Line 1 is invalid."}}
            return {"name": f"batches/{batch.id}", "metadata": metadata, **(done if ended else {})}
        state = {"id": batch.id, "created_at": int(batch.created), "metadata": {"label": batch.label}}
        if ended and self._is_over_quota(batch):
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached for this model."}
            return state | {"status": "failed", "errors": {"object": "list", "data": [error]}}
        if batch.ending == "failed":
            error = {"code": "invalid_request", "message": "Line 1 is invalid."}
            return state | {"status": "failed", "errors": {"object": "list", "data": [error]}}
        files = {"output_file_id": f"{batch.id}-output", "error_file_id": f"{batch.id}-errors"}
        return state | ({"status": batch.ending, **files} if ended else {"status": "in_progress"})

    def _lines(self, batch, file):
        lines = []
        for custom_id, status, body in batch.results or ():
            if batch.api == "anthropic":
                result = {"type": "succeeded", "message": body} if status == 200 else {"type": "errored", "error": body}
                unfinished = {EXPIRED: {"type": "expired"}, CANCELLED: {"type": "canceled"}}
                lines.append({"custom_id": custom_id, "result": unfinished.get(status, result)})
            elif batch.api == "gemini":
                error = {"error": {"code": _GRPC_CODES.get(status, 13), "message": str(body)}}
                lines.append({"metadata": {"key": custom_id}, **({"response": body} if status == 200 else error)})
            elif (status == 200) == ("output" in file):
                outcome = {"response": {"status_code": status, "body": body}, "error": None}
                expired = {"response": None, "error": {"code": "batch_expired", "message": "It was not run in time."}}
                lines.append({"custom_id": custom_id, **(expired if status == EXPIRED else outcome)})
        return lines


_DIALECTS = {"openai": Responses(), "anthropic": Anthropic(), "gemini": Gemini()}
