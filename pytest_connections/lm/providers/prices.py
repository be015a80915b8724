"""What a reply used and cost: as its provider reports it, at the user's `--eval-price`, or by DSPy's price list."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dspy.lm15 import Request, Response
from dspy.lm15 import Usage as Tokens

from pytest_connections._dspy.providers import listed_cost
from pytest_connections._util.errors import UsageError
from pytest_connections.lm.providers.settings import label_of
from pytest_connections.results.run import Usage

# No provider charges a long-context rate for fewer tokens than this.
_SHORTEST_LONG_CONTEXT = 32_000
# "on_demand" is Groq's name for its standard tier, which DSPy does not know.
_STANDARD_TIERS = {None, "default", "standard", "on_demand"}


@dataclass(frozen=True)
class Price:
    """A model's rates, in US dollars per million tokens.

    Attributes:
        input: For the prompt.
        output: For the reply.
        cached_input: For the part of the prompt that is read from a cache. By default, the same as `input`.
        cache_write: For the part that is written to a cache. By default, Anthropic's markup on `input`.
        reasoning: For reasoning tokens. By default, the same as `output`.
    """

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None

    def of(self, tokens: Any, *, long_cache: bool = False) -> float | None:
        """Return the cost of an `lm15.Usage`, or None if it lacks a count. `long_cache` means an hour's cache."""
        if tokens.input_tokens is None or tokens.output_tokens is None:
            return None
        cached, written = tokens.cache_read_tokens or 0, tokens.cache_write_tokens or 0
        reasoning = tokens.reasoning_tokens or 0
        usual_write = self.input * (2 if long_cache else 1.25)
        millionths: float = (
            (tokens.input_tokens - cached - written) * self.input
            + cached * (self.input if self.cached_input is None else self.cached_input)
            + written * (usual_write if self.cache_write is None else self.cache_write)
            + (tokens.output_tokens - reasoning) * self.output
            + reasoning * (self.output if self.reasoning is None else self.reasoning)
        )
        return millionths / 1e6


def parse_prices(texts: Sequence[str], models: list[str]) -> dict[str, Price]:
    """Read the values of `--eval-price`, and return the prices by each model's label or name.

    A price that names no model applies to each of `models` that has none of its own.
    """
    general: Price | None = None
    prices: dict[str, Price] = {}
    for text in texts:
        if not (match := re.fullmatch(r"(?:(.+)=)? *(\d*\.?\d+(?:, *\d*\.?\d+){1,3})", text.strip())):
            raise UsageError(
                "--eval-price takes [MODEL=]INPUT,OUTPUT[,CACHED[,CACHE_WRITE]] in dollars per million tokens, "
                f"such as 0.15,0.60, and was given {text!r}."
            )
        price = Price(*map(float, match[2].split(",")))
        if match[1]:
            prices[label_of(match[1])] = price
        else:
            general = price
    rest = [label for label in models if label.partition("[")[0] not in prices]
    return dict.fromkeys(rest, general) | prices if general else prices


def reported_cost(response: Response) -> float | None:
    """Return the cost that OpenRouter reports in a reply, if there is one.

    If the user has given OpenRouter a key of their own, `usage.cost` is only its fee, and the upstream bill is added.
    """
    usage = (response.provider_data or {}).get("usage") or {}
    cost = usage.get("cost")
    if not isinstance(cost, int | float) or not 0 <= cost < math.inf:
        return None
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
    return float(cost + upstream) if isinstance(upstream, int | float) else None


def litellm_cost(response: Response) -> float | None:
    """Return the cost that LiteLLM has put on a reply. It says 0 for a model that it does not know."""
    return float((response.provider_data or {}).get("_hidden_params", {}).get("response_cost") or 0) or None


def fill_in_usage(response: Response) -> Response:
    """Return the response with the token counts that DSPy withholds when a provider's figures do not add up."""
    body, tokens = response.provider_data or {}, response.usage
    if tokens.input_tokens is not None and tokens.output_tokens is not None:
        return response
    counts = {name: count for name, count in (body.get("usage") or {}).items() if isinstance(count, int) and count >= 0}
    found: dict[str, Any] = {}
    if "stop_reason" in body and "input_tokens" in counts:  # Anthropic may give null for a cache count.
        cached = (tokens.cache_read_tokens or 0) + (tokens.cache_write_tokens or 0)
        found = {"input_tokens": counts["input_tokens"] + cached}
    elif "prompt_tokens" in counts and "completion_tokens" in counts:  # Thinking may be counted only in the total.
        thinking = max(0, counts.get("total_tokens", 0) - counts["prompt_tokens"] - counts["completion_tokens"])
        found = {
            "input_tokens": counts["prompt_tokens"],
            "output_tokens": counts["completion_tokens"] + thinking,
            "reasoning_tokens": thinking or tokens.reasoning_tokens,
        }
    try:
        return replace(response, usage=replace(tokens, total_tokens=None, **found))
    except ValueError:  # One of the counts is larger than the total that includes it.
        return response


class PriceList:
    """DSPy's bundled prices for one model. Asking DSPy is slow, so an ordinary reply is priced from cached rates."""

    def __init__(self, provider: str, model: str) -> None:
        self._provider = provider
        self._model = model
        self._rates: dict[str, Price | None] = {}

    def of(self, request: Request, response: Response) -> float | None:
        """Return a reply's cost in dollars, or None if the list does not cover it."""
        if response.model == request.model:  # We made this response, and its model's name may still have a prefix.
            response = replace(response, model=self._model)
        if not _is_ordinary(request, response):
            body = response.provider_data or {}
            if body.get("service_tier") == "on_demand":
                response = replace(response, provider_data=body | {"service_tier": "default"})
            return listed_cost(self._provider, self._model, request, response)
        if response.model not in self._rates:
            self._rates[response.model] = self._find_rates(request, replace(response, provider_data=None))
        price = self._rates[response.model]
        return price.of(response.usage) if price else None

    def _find_rates(self, request: Request, response: Response) -> Price | None:
        """Find the model's rates by asking DSPy what a thousand tokens of each kind cost."""
        request = replace(request, config=replace(request.config, service_tier=None))
        thousands = {
            "input": Tokens(1000, 0),
            "output": Tokens(0, 1000),
            "cached_input": Tokens(1000, 0, cache_read_tokens=1000),
            "reasoning": Tokens(0, 1000, reasoning_tokens=1000),
        }
        rates = {}
        for name, tokens in thousands.items():
            if (cost := listed_cost(self._provider, self._model, request, replace(response, usage=tokens))) is None:
                return None
            rates[name] = 1000 * cost
        return Price(**rates)


def _is_ordinary(request: Request, response: Response) -> bool:
    """Whether nothing is billed but text tokens, at the standard tier and below any long-context rate."""
    usage, body = response.usage, response.provider_data or {}
    gemini = body.get("usageMetadata") or {}
    tiers = {request.config.service_tier, body.get("service_tier"), gemini.get("serviceTier")}
    return (
        (usage.input_tokens or 0) < _SHORTEST_LONG_CONTEXT
        and tiers <= _STANDARD_TIERS
        and not (request.tools or usage.cache_write_tokens or usage.input_audio_tokens or usage.output_audio_tokens)
        and all(part.type in ("text", "thinking") for part in response.message.parts)
    )


def usage_of(response: Response, cost: float | None) -> Usage:
    """Return the usage of one call that gave this response at this cost."""
    usage = response.usage
    return Usage(
        calls=1,
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        reasoning_tokens=usage.reasoning_tokens or 0,
        cached_tokens=usage.cache_read_tokens or 0,
        cost=cost,
    )
