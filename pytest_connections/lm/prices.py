"""What a reply cost: the provider's own figure, else a given or known price, else unknown."""

import math
from dataclasses import dataclass, replace

from dspy.clients.costs import estimate_cost
from dspy.lm15 import Request, Response

from pytest_connections.results.run import Usage


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens."""

    input: float
    output: float
    cached_input: float | None = None

    def of(self, response: Response) -> float | None:
        usage = response.usage
        if usage.input_tokens is None or usage.output_tokens is None:
            return None
        cached = usage.cache_read_tokens or 0
        cached_price = self.input if self.cached_input is None else self.cached_input
        millionths = (usage.input_tokens - cached) * self.input + cached * cached_price
        return float(millionths + usage.output_tokens * self.output) / 1e6


def reported_cost(response: Response) -> float | None:
    """OpenRouter's `usage.cost`. With the user's own upstream key, that is only OpenRouter's fee."""
    usage = (response.provider_data or {}).get("usage") or {}
    cost = usage.get("cost")
    if not isinstance(cost, int | float) or not 0 <= cost < math.inf:
        return None
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
    return float(cost + upstream) if isinstance(upstream, int | float) else None


def with_whole_usage(response: Response) -> Response:
    """Anthropic may give null for a cache count, and DSPy then leaves the whole prompt uncounted."""
    body, usage = response.provider_data or {}, response.usage
    uncached = (body.get("usage") or {}).get("input_tokens") if "stop_reason" in body else None
    if usage.input_tokens is not None or uncached is None:
        return response
    prompt = uncached + (usage.cache_read_tokens or 0) + (usage.cache_write_tokens or 0)
    return replace(response, usage=replace(usage, input_tokens=prompt, total_tokens=None))


class PriceList:
    """DSPy's bundled prices for one model."""

    def __init__(self, provider: str | None, model: str) -> None:
        self._provider = provider
        self._model = model
        self._unlisted: set[str] = set()

    def of(self, request: Request, response: Response) -> float | None:
        if response.model in self._unlisted:  # finding that out scans the whole list
            return None
        cost, details = estimate_cost(response, provider=self._provider, requested_model=self._model, request=request)
        if cost is None and "usage" not in details["reason"]:
            self._unlisted.add(response.model)
        return None if cost is None else float(cost)


def usage_of(response: Response, cost: float | None) -> Usage:
    usage = response.usage
    return Usage(
        calls=1,
        prompt_tokens=usage.input_tokens,
        completion_tokens=usage.output_tokens,
        reasoning_tokens=usage.reasoning_tokens or 0,
        cached_tokens=usage.cache_read_tokens or 0,
        cost=cost,
    )
