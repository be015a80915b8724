"""Chooses which waiting requests go into a model's next batch: as many as the provider and the cost cap allow."""

import math
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import NamedTuple

from dspy.lm15 import Request

from pytest_connections.lm.caller import Caller
from pytest_connections.lm.providers.route import ASSUMED_MAX_TOKENS, HostedRoute
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.results.wording import counted, dollars

# A batched reply costs this share of the list price.
DISCOUNT = 0.5
# The most requests and bytes that each provider documents for a batch. Gemini's is for one that is sent inline.
LIMITS = {"openai": (50_000, 200e6), "anthropic": (100_000, 256e6), "gemini": (math.inf, 20e6)}

_ENTRY_OVERHEAD = 300  # An entry takes about this many bytes more than its request.
# Sizes and costs are only estimates, so a tenth is held back.
_BYTES_MARGIN = 0.9
_COST_MARGIN = 1.1
# After n replies, the next are expected to be (1 + _CAUTION / n) times as long as their mean.
_CAUTION = 10


@dataclass
class WaitingRequest:
    """A request that waits for a batch.

    Attributes:
        request: What to send.
        size: The request's length in characters.
        reply: Where its case waits for the outcome.
        attempts: In how many batches it has errored or expired.
    """

    request: Request
    size: int
    reply: Future[Reply] = field(default_factory=Future)
    attempts: int = 0


class Selection(NamedTuple):
    """The keys of the requests for the next batch, and what they may cost, or None if the price is unknown."""

    keys: list[str]
    cost: float | None


class BatchSizer:
    """Sizes one model's batches, and learns from how the earlier ones went."""

    def __init__(self, route: HostedRoute, caller: Caller) -> None:
        self._route = route
        self._caller = caller
        self._documented_requests, self._most_bytes = LIMITS[route.backend.provider]
        self._most_requests = self._documented_requests
        self._replies = 0
        self._output_tokens = 0

    def select(self, waiting: dict[str, WaitingRequest]) -> Selection:
        """Choose the next batch. It is empty if it has to wait for the budget, and `Stopped` if that would not help."""
        return self._within_the_cap(self._within_the_limits(waiting))

    def record_too_large(self, requests: int) -> None:
        """Record that a batch of this many requests was over the account's quota, so that the next is half as large."""
        self._most_requests = requests // 2

    def record_replies(self, replies: list[Reply]) -> None:
        """Learn how long replies are. The next batch may be twice as large, since a quota can free up."""
        self._replies += len(replies)
        self._output_tokens += sum(reply.response.usage.output_tokens or 0 for reply in replies)
        if replies:
            self._most_requests = min(2 * self._most_requests, self._documented_requests)

    def _within_the_limits(self, waiting: dict[str, WaitingRequest]) -> dict[str, WaitingRequest]:
        chosen: dict[str, WaitingRequest] = {}
        size = 0
        for key, each in waiting.copy().items():
            size += each.size + _ENTRY_OVERHEAD
            if chosen and (len(chosen) >= self._most_requests or size > _BYTES_MARGIN * self._most_bytes):
                break
            chosen[key] = each
        return chosen

    def _within_the_cap(self, waiting: dict[str, WaitingRequest]) -> Selection:
        """Choose as many as the budget surely covers. If those are few, their replies show what the rest will cost."""
        keys, left = list(waiting), self._caller.budget.left()
        prompt_costs = self._estimate(waiting, with_replies=False)
        if prompt_costs is None:
            if left == math.inf:
                return Selection(keys, None)
            raise self._stop(
                f"--eval-max-cost cannot be kept: the price of {self._route.name} is unknown (--eval-price)."
            )
        if sum(prompt_costs) > left:
            if self._caller.budget.left(ignoring_reserved=True) > left:
                return Selection([], 0.0)  # Another model's batch may yet cost less than was reserved for it.
            raise self._stop(
                f"The cost cap (--eval-max-cost) leaves {dollars(left) if left > 0 else 'nothing'}, and the prompts "
                f"alone of the next batch, of {counted(len(keys), 'request')}, would cost about "
                f"{dollars(sum(prompt_costs))}."
            )
        total = 0.0
        for count, cost in enumerate(self._estimate(waiting, with_replies=True) or prompt_costs):
            if total + _COST_MARGIN * cost > left:
                return Selection(keys[:count], total) if count else Selection(keys[:1], left)
            total += _COST_MARGIN * cost
        return Selection(keys, total)

    def _estimate(self, waiting: dict[str, WaitingRequest], *, with_replies: bool) -> list[float] | None:
        """Return each request's cost at the batch price, or None if the price is unknown."""
        costs = []
        for each in waiting.values():
            output_tokens = self._expected_output(each.request) if with_replies else 0
            if (cost := self._route.estimate_cost(each.request, each.size, output_tokens)) is None:
                return None
            costs.append(DISCOUNT * cost)
        return costs

    def _expected_output(self, request: Request) -> int:
        limit: int | None = request.config.max_tokens
        if not self._output_tokens:
            return limit or ASSUMED_MAX_TOKENS
        expected = math.ceil((1 + _CAUTION / self._replies) * self._output_tokens / self._replies)
        return min(expected, limit or expected)

    def _stop(self, message: str) -> Stopped:
        return self._caller.stop(Stopped(StopCause.COST_CAP, message))
