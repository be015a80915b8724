"""Logs an MLflow trace for each case, with a span for each call.

The traces are built from the finished run, and counted afterwards. MLflow's own tracer would export them in the
background, where a failure is only a warning. This module imports MLflow, so import it only when it is needed.
"""

import json
import secrets
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Span, TraceData, TraceInfo, TraceLocation, TraceState
from mlflow.tracing.client import TracingClient

from pytest_connections.report.passages import call_title
from pytest_connections.results.gist import shortened
from pytest_connections.results.run import Arm, Case, Run
from pytest_connections.results.run.calls import Call, Message

_BATCH = 100  # the most traces that MLflow links to a run at once
_UPLOADS = 8
_CHAT_ROLES = {"tools": "system", "tool result": "tool", "tool error": "tool"}
_CHAT_ROLES |= dict.fromkeys(["thinking", "refusal", "tool call"], "assistant")


def log_traces(client: MlflowClient, experiment: str, run_id: str, run: Run, arm: Arm, cases: list[Case]) -> int:
    """Logs one arm's cases, and returns how many traces the store has. It can drop one without an error."""
    tracing = TracingClient(client.tracking_uri)
    for start in range(0, len(cases), _BATCH):
        batch = [_spans(case, arm, run) for case in cases[start : start + _BATCH]]
        if client.tracking_uri.startswith("databricks"):
            with ThreadPoolExecutor(_UPLOADS) as pool:
                list(pool.map(partial(_upload, tracing, experiment, run_id), batch))
        else:
            tracing.log_spans(experiment, [span for spans in batch for span in spans])
            client.link_traces_to_run([spans[0].trace_id for spans in batch], run_id)
    count, token = 0, None
    while True:
        page = client.search_traces(locations=[experiment], run_id=run_id, include_spans=False, page_token=token)
        count += len(page)
        if not (token := page.token):
            return count


def _upload(tracing: TracingClient, experiment: str, run_id: str, spans: list[Span]) -> None:
    """Uploads one trace to Databricks, which takes no batch of spans, as MLflow's own exporter does."""
    root = spans[0]
    tags = {name.removeprefix("mlflow.traceTag."): value for name, value in root.attributes.items() if "Tag." in name}
    info = TraceInfo(
        trace_id=root.trace_id,
        trace_location=TraceLocation.from_experiment_id(experiment),
        request_time=root.start_time_ns // 10**6,
        execution_duration=((root.end_time_ns or 0) - root.start_time_ns) // 10**6,
        state=TraceState.ERROR if tags["outcome"] == "error" else TraceState.OK,
        request_preview=shortened(json.dumps(root.inputs, ensure_ascii=False), 1000),
        response_preview=shortened(json.dumps(root.outputs, ensure_ascii=False), 1000),
        trace_metadata={"mlflow.sourceRun": run_id},
        tags=tags,
    )
    tracing._upload_trace_data(tracing.start_trace(info), TraceData(spans))


def _spans(case: Case, arm: Arm, run: Run) -> list[Span]:
    """A span for the case, and one for each call. The calls run end to end, each for its reply's original time."""
    trace_id, root_id = f"tr-{secrets.token_hex(16)}", secrets.token_hex(8)

    def span(
        name: str, attributes: Mapping[str, object], start: int, end: int, error: str | None, is_root: bool = False
    ) -> Span:
        named = {"mlflow.traceRequestId": trace_id, **attributes}
        return Span.from_dict(
            {
                "name": name,
                "trace_id": trace_id,
                "span_id": root_id if is_root else secrets.token_hex(8),
                "parent_span_id": None if is_root else root_id,
                "attributes": {key: json.dumps(value, ensure_ascii=False) for key, value in named.items()},
                "status": {"code": "OK" if error is None else "ERROR", "message": error or ""},
                "start_time_unix_nano": start,
                "end_time_unix_nano": end,
            }
        )

    start = clock = int((case.started or run.started.timestamp()) * 1e9)
    children = []
    for call in case.calls:
        called = clock + 1000  # so that calls that took no time keep their order
        clock = called + int((call.seconds or 0) * 1e9)
        children.append(span(call_title(call), _call_attributes(call), called, clock, call.error))

    name = f"{case.task} {case.id}"
    end = max(clock, start + int((case.seconds or 0) * 1e9))
    return [span(name, _case_attributes(name, case, arm), start, end, case.error, is_root=True), *children]


def _call_attributes(call: Call) -> dict[str, Any]:
    return {
        "mlflow.spanType": "CHAT_MODEL" if call.request else "EMBEDDING",
        "mlflow.spanInputs": _chat(call.request),
        "mlflow.spanOutputs": _chat(call.reply),
        **call.model_dump(mode="json", exclude={"request", "reply", "error"}, exclude_none=True),
    }


def _case_attributes(name: str, case: Case, arm: Arm) -> dict[str, Any]:
    detail = dict(case.detail)
    tags = {"mlflow.traceName": name, "id": case.id, "repeat": str(case.repeat), "outcome": arm.outcome(case)}
    return {
        "mlflow.spanType": "CHAIN",
        "mlflow.spanInputs": detail.pop("inputs", {"id": case.id}),
        "mlflow.spanOutputs": {"outcome": arm.outcome(case), "scores": case.scores, **detail},
        **{f"mlflow.traceTag.{key}": value for key, value in tags.items()},
        **_spending(case),
    }


def _chat(messages: tuple[Message, ...]) -> dict[str, Any]:
    """Messages in the form that MLflow draws as a conversation. Our other roles are mapped to chat roles."""
    return {
        "messages": [
            {"role": _CHAT_ROLES.get(role, role), "content": f"[{role}] {text}" if role in _CHAT_ROLES else text}
            for role, text in messages
        ]
    }


def _spending(case: Case) -> dict[str, Any]:
    """The tokens and cost that this run paid for. Reused replies are left out, since MLflow sums over traces."""
    sent, received, cost = case.usage.prompt_tokens, case.usage.completion_tokens, case.usage.cost
    spending: dict[str, Any] = {} if cost is None else {"mlflow.llm.cost": {"total_cost": cost}}
    if sent is not None and received is not None:
        tokens = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
        spending["mlflow.chat.tokenUsage"] = tokens
    return spending
