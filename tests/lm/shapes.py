"""What providers really answer, by "api: what happens", from their documentation, their source and public reports."""

from pytest_connections.results.run import Usage
from pytest_connections.results.run.calls import Miss
from tests.simulated import Raw
from tests.simulated.dialects import Anthropic, Bill, Chat, Gemini, Responses

KEY = "sk-simulated-0123456789"
# The model, its API, and its list price in dollars per million input, cached and output tokens.
APIS = {
    "openrouter": ("openrouter/maker/model", "chat", Chat(), None),
    "chat": ("openai/gpt-4o-mini", "chat", Chat(), (0.15, 0.075, 0.6)),
    "responses": ("openai/gpt-4o-mini", "responses", Responses(), (0.15, 0.075, 0.6)),
    "anthropic": ("anthropic/claude-haiku-4-5", "chat", Anthropic(), (1, 0.1, 5)),
    "gemini": ("gemini/gemini-2.5-flash", "chat", Gemini(), (0.3, 0.03, 2.5)),
}
BILL = Bill(prompt=1000, cached=400, completion=300, reasoning=200, cost=None)
REPORTED_COST = 0.0123


def reply(api, text="Hello", finish="stop", *, usage=None, **fields):
    model, _, dialect, price = APIS[api]
    body = dialect.reply(model.partition("/")[2], text, finish, BILL._replace(cost=None if price else REPORTED_COST))
    if usage:
        body["usage"] |= usage
    return Raw(200, body | fields)


def billed(api):
    """What `reply` should be counted as. Anthropic does not count its reasoning apart."""
    price = APIS[api][3]
    cost = (600 * price[0] + 400 * price[1] + 300 * price[2]) / 1e6 if price else REPORTED_COST
    return counted(1000, 300, cost, cached_tokens=400, reasoning_tokens=0 if api == "anthropic" else 200)


def counted(prompt, completion, cost, **parts):
    return Usage(calls=1, prompt_tokens=prompt, completion_tokens=completion, cost=cost, **parts).model_dump()


def error(api, status, message, /, wait=None, **fields):
    body = APIS[api][2].error(status, message)
    if api == "openrouter":
        body = {"error": {"code": status, "message": message}}
    body["error"] |= fields
    return Raw(status, body, {"Retry-After": wait} if wait else {})


def inside_200(raw):
    return raw._replace(status=200)


def inside_choice(raw, **fields):
    """OpenRouter's shape for a failure after the model has begun."""
    choice = {"message": {"role": "assistant", "content": "Hel"}, "finish_reason": "error", **raw.body}
    return Raw(200, {"id": "sim", "model": "maker/model", "choices": [choice], **fields})


def ended(api, text, **ending):
    raw = reply(api, text)
    raw.body["choices"][0] |= ending
    return raw


def incomplete(reason):
    return reply("responses", "Hel", status="incomplete", incomplete_details={"reason": reason})


def quota(name, delay):
    return [
        {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": name}]},
        {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay},
    ]


UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.2}}
NULL_CACHE = {"cache_creation_input_tokens": None, "cache_read_input_tokens": None}
COUNTS = {
    "openrouter: own key adds its bill to the fee": ({"is_byok": True, **UPSTREAM}, 1000, REPORTED_COST + 0.2),
    "openrouter: own key and no upstream bill": ({"is_byok": True}, 1000, None),
    "openrouter: upstream bill is part of the cost": ({"is_byok": False, **UPSTREAM}, 1000, REPORTED_COST),
    "openrouter: free model": ({"cost": 0}, 1000, 0),
    "openrouter: no cost and no price": ({"cost": None}, 1000, None),
    "openrouter: cache write": ({"prompt_tokens_details": {"cache_write_tokens": 900}}, 1000, REPORTED_COST),
    "anthropic: cache write": ({"cache_creation_input_tokens": 800}, 1800, (600 + 40 + 800 * 1.25 + 1500) / 1e6),
    "anthropic: null cache counts": (NULL_CACHE, 600, (600 + 1500) / 1e6),
    "chat: thinking in the total alone": (
        {"completion_tokens": 100, "completion_tokens_details": None},
        1000,
        (600 * 0.15 + 400 * 0.075 + 300 * 0.6) / 1e6,
    ),
    "chat: a total of nothing": ({"total_tokens": 0}, 1000, (600 * 0.15 + 400 * 0.075 + 300 * 0.6) / 1e6),
    "chat: no count": ({"prompt_tokens": None}, None, None),
}


FREE = counted(0, 0, 0)
MODERATED = error("openrouter", 403, "Flagged", metadata={"reasons": ["violence"], "flagged_input": "Hi"})
POLICY = error("openrouter", 403, "Declined", metadata={"error_type": "content_policy_violation"})
OPENROUTER_USAGE = reply("openrouter").body["usage"]
BLOCKED_PROMPT = {"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": {"promptTokenCount": 1000}}
GEMINI_ENDINGS = {
    **dict.fromkeys(("ESCALATION", "MODEL_ARMOR", "SPII"), Miss.FILTERED),
    **dict.fromkeys(("IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "NO_IMAGE"), Miss.FILTERED),
    "CONTINUATION": Miss.CUT_OFF,
    "MALFORMED_FUNCTION_CALL": Miss.EMPTY,
}
FLAWS = {
    **{f"{api}: cut off": (reply(api, "Hel", "length"), Miss.CUT_OFF, None) for api in APIS},
    **{f"{api}: cut off while reasoning": (reply(api, "", "length"), Miss.CUT_OFF, None) for api in APIS},
    **{f"{api}: empty": (reply(api, ""), Miss.EMPTY, None) for api in APIS},
    **{f"{api}: refusal": (reply(api, "No", "refusal"), Miss.REFUSED, None) for api in APIS if api != "gemini"},
    **{f"{api}: filter": (reply(api, "", "content_filter"), Miss.FILTERED, None) for api in APIS if api != "anthropic"},
    "openrouter: moderation": (MODERATED, Miss.FILTERED, FREE),
    "openrouter: moderation inside a 200": (inside_200(MODERATED), Miss.FILTERED, FREE),
    "openrouter: upstream filter": (POLICY, Miss.FILTERED, FREE),
    "openrouter: billed filter inside a 200": (reply("openrouter", **POLICY.body), Miss.FILTERED, None),
    "openrouter: billed filter inside a choice": (inside_choice(POLICY, usage=OPENROUTER_USAGE), Miss.FILTERED, None),
    "openrouter: 403 refusal": (error("openrouter", 403, "No", metadata={"error_type": "refusal"}), Miss.REFUSED, FREE),
    "chat: flagged prompt": (error("chat", 400, "Flagged", code="invalid_prompt"), Miss.FILTERED, FREE),
    "chat: Azure's filter": (error("chat", 400, "Filtered", code="content_filter"), Miss.FILTERED, FREE),
    "responses: policy": (error("responses", 400, "Flagged", code="cyber_policy"), Miss.FILTERED, FREE),
    "responses: billed policy inside a 200": (
        reply("responses", status="failed", output=[], error={"code": "bio_policy", "message": "Flagged"}),
        Miss.FILTERED,
        None,
    ),
    "anthropic: refusal without text": (reply("anthropic", "", "refusal"), Miss.REFUSED, None),
    "anthropic: full context": (reply("anthropic", stop_reason="model_context_window_exceeded"), Miss.CUT_OFF, None),
    "anthropic: filter": (error("anthropic", 400, "Output blocked by content filtering policy"), Miss.FILTERED, FREE),
    "chat: Mistral's full context": (reply("chat", "Hel", "model_length"), Miss.CUT_OFF, None),
    "chat: vLLM's repetition": (reply("chat", "Hel", "repetition"), Miss.CUT_OFF, None),
    "chat: Z.ai's filter": (reply("chat", "", "sensitive"), Miss.FILTERED, None),
    "openrouter: Gemini's malformed call": (
        ended("openrouter", "", finish_reason="error", native_finish_reason="MALFORMED_FUNCTION_CALL"),
        Miss.EMPTY,
        None,
    ),
    "anthropic: no output fits the schema": (
        reply("anthropic", "", stop_reason="schema_enforcement_failed"),
        Miss.EMPTY,
        None,
    ),
    **{
        f"responses: {reason}": (incomplete(reason), Miss.CUT_OFF, None)
        for reason in ("max_messages", "reasoning_deadline_exceeded")
    },
    **{
        f"responses: {code}": (error("responses", 403, "Flagged", code=code), Miss.FILTERED, FREE)
        for code in ("image_content_policy_violation", "misalignment_policy_violation")
    },
    **{f"gemini: {word}": (reply("gemini", "", word), miss, None) for word, miss in GEMINI_ENDINGS.items()},
    **{
        f"chat: Gemini's {spelling}": (reply("chat", "", spelling), miss, None)
        for word, miss in GEMINI_ENDINGS.items()
        for spelling in (word, word.lower(), f"{'function_call' if miss is Miss.EMPTY else 'content'}_filter: {word}")
    },
    "chat: Gemini's filter for a new reason": (reply("chat", "", "content_filter: NOVEL"), Miss.FILTERED, None),
    "gemini: recitation": (reply("gemini", "", "RECITATION"), Miss.FILTERED, None),
    "gemini: prohibited": (reply("gemini", "", "PROHIBITED_CONTENT"), Miss.FILTERED, None),
    "gemini: blocked prompt": (Raw(200, BLOCKED_PROMPT), Miss.FILTERED, counted(1000, 0, 0.0003)),
}


# The model's own failure, reported as an error.
BAD_OUTPUTS = {
    **{
        f"chat: Groq's {code}": (error("chat", 400, "The model failed", code=code, failed_generation="Hel"), Miss.EMPTY)
        for code in ("output_parse_failed", "tool_use_failed", "json_validate_failed")
    },
    "chat: Ollama's loop": (error("chat", 500, "prediction aborted, token repeat limit reached"), Miss.EMPTY),
    "chat: Ollama's loop as text": (Raw(500, {"error": "prediction aborted, token repeat limit reached"}), Miss.EMPTY),
    "chat: llama.cpp's format": (
        error("chat", 500, "The model produced output that does not match the expected peg-native format", code=500),
        Miss.EMPTY,
    ),
    "chat: older llama.cpp's format": (error("chat", 500, "Failed to parse input at pos 13: <", code=500), Miss.EMPTY),
    "openrouter: max_tokens": (
        error("openrouter", 400, "Out of tokens", metadata={"error_type": "max_tokens_exceeded"}),
        Miss.CUT_OFF,
    ),
    "openrouter: moderation": (MODERATED, Miss.FILTERED),
    "openrouter: moderation inside a 200": (inside_200(MODERATED), Miss.FILTERED),
    "gemini: safety": (reply("gemini", "", "SAFETY"), Miss.FILTERED),
}
NORMAL_ENDINGS = {
    "chat: Together's": (reply("chat", "Hello", "eos"),),
    "chat: TGI's": (reply("chat", "Hello", "eos_token"),),
    "chat: null, with tokens counted": (ended("chat", "Hello", finish_reason=None),),
    "chat: none named": (Raw(200, {"choices": [{"message": {"content": "Hello"}}]}),),
    "anthropic: stop sequence": (reply("anthropic", stop_reason="stop_sequence"),),
}
UNKNOWN_ENDINGS = {
    "chat: a new ending": (reply("chat", "Hel", "novel"), "novel"),
    "responses: incomplete for a new reason": (incomplete("novel"), "novel"),
    "anthropic: a new ending": (reply("anthropic", "Hel", stop_reason="novel"), "novel"),
    "gemini: no reason given": (reply("gemini", "Hel", "OTHER"), "OTHER"),
}

TOKENS_PER_MINUTE = "This would exceed your limit of input tokens per minute"
RATE_LIMITS = {
    **{f"{api}: tokens per minute": (error(api, 429, TOKENS_PER_MINUTE, wait="0.001"),) for api in APIS},
    "openrouter: 429 inside a 200": (inside_200(error("openrouter", 429, "Limited upstream")),),
    "openrouter: 429 inside a choice": (inside_choice(error("openrouter", 429, "Limited upstream")),),
    "openrouter: 402 for too much in flight": (
        error("openrouter", 402, "Wait", wait="0.001", metadata={"limit_source": "openrouter_in_flight_budget"}),
    ),
    "chat: slow down": (error("chat", 429, "Slow down", type="rate_limit_error", code="slow_down"),),
    "gemini: minute's quota": (
        error("gemini", 429, "Check your plan and billing", details=quota("GenerateRequestsPerMinute", "0.001s")),
    ),
}
OUTAGES = {
    **{f"{api}: {status}": (error(api, status, "Trouble"),) for api in APIS for status in (500, 503, 504)},
    **{f"{api}: error inside a 200": (Raw(200, APIS[api][2].error_inside_200("model")),) for api in APIS},
    **{f"{api}: 200 with no answer": (Raw(200, {}),) for api in APIS},
    "openrouter: 408": (error("openrouter", 408, "Timed out"),),
    "openrouter: 502 inside a 200": (inside_200(error("openrouter", 502, "Model is down")),),
    "openrouter: error as text": (Raw(200, {"error": "Model is down"}),),
    "openrouter: error with no cause": (reply("openrouter", "Hel", "error"),),
    **{f"{api}: cold start": (Raw(200, APIS[api][2].cold_start("model")),) for api in APIS},
    **{
        f"chat: ends with {ending}": (ended("chat", "Hel", finish_reason=ending),)
        # DeepSeek's two, vLLM's and Z.ai's.
        for ending in ("insufficient_system_resource", "aborted", "abort", "network_error")
    },
    "chat: a null ending and nothing counted": (
        Raw(200, ended("chat", "Hel", finish_reason=None).body | {"usage": None}),
    ),
    "responses: cancelled": (reply("responses", "Hel", status="cancelled"),),
    "openrouter: 404 that will pass": (error("openrouter", 404, "No endpoints", availability={"retryable": True}),),
    "anthropic: 529": (error("anthropic", 529, "Overloaded"),),
}


CREDIT, MODEL, DAY, HOUR = "Add credit", "Check the model's name, and", "day's quota", "a wait of 3600 s"
OPENAI_BILLING = ("credit_balance_exhausted", "project_spend_limit_exceeded", "organization_usage_limit_exceeded")
FATAL = {
    **{f"{api}: bad key": (error(api, 401, f"Wrong key {KEY}"), r"Wrong key \*\*\*. Check the key in") for api in APIS},
    **{f"{api}: no access": (error(api, 403, "Forbidden"), "HTTP 403: Forbidden. Check the key") for api in APIS},
    **{f"{api}: unknown model": (error(api, 404, "model: nonesuch"), MODEL) for api in APIS},
    **{f"{api}: bad setting": (error(api, 400, "Bad top_p"), "Bad top_p. Check .* --eval-lm") for api in APIS},
    **{f"{api}: 402": (error(api, 402, "Payment required"), CREDIT) for api in ("openrouter", "anthropic", "gemini")},
    **{f"{api}: long Retry-After": (error(api, 429, "Daily limit", wait="3600"), HOUR) for api in APIS},
    **{f"chat: {code}": (error("chat", 429, "Quota", code=code), CREDIT) for code in OPENAI_BILLING},
    "chat: hard limit": (error("chat", 400, "Reached", code="billing_hard_limit_reached"), CREDIT),
    "gemini: restricted account": (reply("gemini", "", "PUP_LIMITED_DISABLED"), "restricted the account"),
    "chat: Gemini's restricted account": (reply("chat", "", "content_filter: PUP_LIMITED_DISABLED"), "restricted the"),
    "responses: no credit": (error("responses", 429, "Quota", type="insufficient_quota", code=None), CREDIT),
    "responses: no credit inside a 200": (inside_200(error("responses", 429, "No", code="insufficient_quota")), CREDIT),
    "chat: model is not this project's": (error("chat", 403, "No access", code="model_not_found"), MODEL),
    "chat: local server's wrong path": (Raw(404, {"detail": "Not Found"}), "HTTP 404: Not Found. Check"),
    "openrouter: 402 inside a 200": (inside_200(error("openrouter", 402, "Insufficient credits")), CREDIT),
    "openrouter: 404 for good": (error("openrouter", 404, "Gone", availability={"retryable": False}), MODEL),
    **{
        f"{api}: error as {shape}": (Raw(401, body), "HTTP 401: Token expired. Check")
        for api in APIS
        for shape, body in {
            "text": b"Token expired",
            "a page": b"<html><h1>Token expired</h1></html>",
            "a message": {"object": "error", "message": "Token expired"},
            "a string": {"error": "Token expired"},
            "a list": [{"error": {"message": "Token expired"}}],
            "several": {"errors": [{"message": "Token expired"}]},
        }.items()
    },
    "openrouter: key's limit": (error("openrouter", 403, "Key limit exceeded"), CREDIT),
    "openrouter: workspace's limit": (error("openrouter", 403, "Budget limit exceeded"), CREDIT),
    "openrouter: day's quota": (error("openrouter", 429, "Rate limit exceeded: free-models-per-day"), DAY),
    "openrouter: invalid model": (error("openrouter", 400, "maker/model is not a valid model ID"), MODEL),
    "openrouter: upstream's reason": (
        error("openrouter", 400, "Provider returned error", metadata={"raw": "Bad top_p"}),
        "Provider returned error: Bad top_p",
    ),
    "anthropic: no credit": (error("anthropic", 400, "Your credit balance is too low"), CREDIT),
    "anthropic: own limit": (error("anthropic", 400, "You have reached your specified API usage limits"), CREDIT),
    "anthropic: tier's limit": (
        error("anthropic", 429, "Capped", details={"error_code": "enforced_spend_limit_reached"}),
        CREDIT,
    ),
    "gemini: bad key as a 400": (
        error(
            "gemini",
            400,
            "API key not valid",
            details=[{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}],
        ),
        "Check the key in GEMINI_API_KEY",
    ),
    "gemini: no free tier here": (error("gemini", 400, "Enable billing", status="FAILED_PRECONDITION"), CREDIT),
    "gemini: no credit": (error("gemini", 429, "Your prepayment credits are depleted"), CREDIT),
    "gemini: spending cap": (error("gemini", 429, "Your project has exceeded its monthly spending cap"), CREDIT),
    "gemini: day's quota": (
        error("gemini", 429, "Quota", details=quota("GenerateRequestsPerDayPerProject", "9s")),
        DAY,
    ),
    "gemini: long RetryInfo": (error("gemini", 429, "Quota", details=quota("GenerateRequests", "3600s")), HOUR),
}


REJECTIONS = {
    "openrouter: long prompt": (400, "This endpoint's maximum context length is 8192 tokens", {}),
    "openrouter: long prompt, typed": (400, "Too long", {"metadata": {"error_type": "context_length_exceeded"}}),
    "openrouter: guardrail": (403, "Request blocked: prompt injection patterns detected", {}),
    "chat: long prompt": (400, "Too long", {"code": "context_length_exceeded"}),
    "chat: llama.cpp's long prompt": (400, "The request exceeds", {"type": "exceed_context_size_error"}),
    "chat: more than a minute's tokens": (429, "Request too large for gpt-4o-mini on tokens per min", {}),
    "responses: long prompt": (400, "Too long", {"code": "context_length_exceeded"}),
    "responses: long prompt inside a 200": (200, "Too long", {"code": "context_length_exceeded"}),
    "anthropic: long prompt": (400, "prompt is too long: 250000 tokens > 200000 maximum", {}),
    "anthropic: too many bytes": (413, "Too many bytes", {}),
    "gemini: long prompt": (400, "The input token count exceeds the maximum number of tokens allowed", {}),
}
