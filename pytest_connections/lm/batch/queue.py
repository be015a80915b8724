"""One model's batches, one at a time: what goes into the next, and what becomes of the last."""

import math
import re
import time
import uuid
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, replace

from dspy import lm15

from pytest_connections._dspy.batches import BatchClient, Entry, failure_of, stand_in_request
from pytest_connections.lm.caller import Caller
from pytest_connections.lm.providers import faults
from pytest_connections.lm.providers.costs import usage_of, with_whole_usage
from pytest_connections.lm.providers.endings import rejection_in, vetted
from pytest_connections.lm.providers.faults import Fault
from pytest_connections.lm.providers.route import HostedRoute
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.retries import Retries
from pytest_connections.lm.stops import CallFailed, NoReply, StopCause, Stopped
from pytest_connections.lm.store.database import OpenBatch
from pytest_connections.lm.store.reuse import REPLAYED, StoredReplies
from pytest_connections.results.run import Usage
from pytest_connections.results.wording import counted, dollars

# The most requests and bytes that each provider documents for a batch. Gemini's is for one sent inline.
LIMITS = {"openai": (50_000, 200e6), "anthropic": (100_000, 256e6), "gemini": (math.inf, 20e6)}
DISCOUNT = 0.5
MOST_ATTEMPTS = 4
FIRST_POLL = 0.5
LONGEST_POLL = 60.0

_SUBMITTING = "submitting"
_ENTRY_OVERHEAD = 300  # bytes, beyond the request's own
_CHARACTERS_PER_TOKEN = 4
_UNKNOWN_OUTPUT = 8192  # tokens allowed for a reply, before any has been seen
_OVER_QUOTA = re.compile(r"token_limit_exceeded|enqueued token", re.IGNORECASE)


@dataclass
class Waiter:
    request: lm15.Request
    size: int
    reply: Future[Reply] = field(default_factory=Future)
    attempts: int = 0


class BatchQueue:
    """Other threads add to `waiters`. All else happens on the one thread that calls `step`."""

    def __init__(self, route: HostedRoute, caller: Caller, stored: StoredReplies) -> None:
        self.route = route
        self.name = f"{route.name} at {route.endpoint}"
        self.waiters: dict[str, Waiter] = {}
        self.batch: OpenBatch | None = None
        self.state = "resumed"
        self._caller = caller
        self._stored = stored
        self._client = BatchClient(route.backend.adapter, route.backend.provider)
        self._most_requests, self._most_bytes = LIMITS[route.backend.provider]
        self._retries = Retries(route.health, route.key_variable)
        self._reservation = 0
        self._collected: dict[str, Reply] = {}  # from a resumed batch, before they were asked for
        self._outputs: list[int] = []
        self._pause = FIRST_POLL
        self._next_step = 0.0

    def step(self, *, may_submit: bool) -> None:
        self._hand_out()
        if time.monotonic() < self._next_step:
            return
        try:
            if self.batch is None and may_submit and self.waiters:
                self.batch = self._left_by_another_run() or self._submit()
            elif self.batch:
                self._poll(self.batch)
        except lm15.LM15Error as error:
            self.route.annotate(error)
            self._after_error(error)

    def _left_by_another_run(self) -> OpenBatch | None:
        open_batches = self._stored.store.open_batches()
        return next((batch for batch in open_batches if any(key in self.waiters for key in batch.keys)), None)

    def _submit(self) -> OpenBatch | None:
        self._hand_out()
        keys, expected = self._within_the_cap(self._within_the_limits())
        if not keys or (reservation := self._caller.try_to_reserve(self.route, 0, expected)) is None:
            return None
        self._reservation = reservation
        # Saved before it is sent too, so that it can be found by its label if the answer never comes.
        batch = self.batch = OpenBatch(uuid.uuid4().hex, None, self.name, time.time(), self._stored.since, keys)
        self._stored.store.save_batch(batch)
        self._pause, self.state = FIRST_POLL, _SUBMITTING
        requests = [replace(self.waiters[key].request, model=self.route.backend.model) for key in keys]
        batch = batch._replace(id=self._client.submit(batch.label, requests))
        self._stored.store.save_batch(batch)
        self.state = "queued"
        return batch

    def _within_the_limits(self) -> list[str]:
        keys: list[str] = []
        size = 0
        for key, waiter in list(self.waiters.items()):
            size += waiter.size + _ENTRY_OVERHEAD
            if keys and (len(keys) >= self._most_requests or size > 0.9 * self._most_bytes):
                break
            keys.append(key)
        return keys

    def _within_the_cap(self, keys: list[str]) -> tuple[list[str], float]:
        """As many as the budget surely covers, and what they may cost. If that is few, they show what the rest will."""
        left = self._caller.budget.left()
        if left == math.inf:
            return keys, 0.0
        prompts = sum(self._estimate(self.waiters[key], 0) for key in keys)
        if prompts > left:
            message = (
                f"The cost cap (--eval-max-cost) leaves {dollars(left) if left > 0 else 'nothing'}, and the prompts "
                f"alone of the next batch, of {counted(len(keys), 'request')}, would cost about {dollars(prompts)}."
            )
            if self._caller.budget.left(ignoring_reserved=True) > left:
                return [], 0.0  # another model's batch may yet cost less than was allowed for it
            raise self._caller.stop(Stopped(StopCause.COST_CAP, message))
        usual = (1 + 10 / len(self._outputs)) * sum(self._outputs) / len(self._outputs) if self._outputs else None
        total = 0.0
        for count, key in enumerate(keys):
            most = self.waiters[key].request.config.max_tokens
            output = min(usual, most or math.inf) if usual else most or _UNKNOWN_OUTPUT
            cost = 1.1 * self._estimate(self.waiters[key], math.ceil(output))
            if total + cost > left:
                return keys[: max(count, 1)], total or left
            total += cost
        return keys, total

    def _estimate(self, waiter: Waiter, output: int) -> float:
        tokens = lm15.Usage(waiter.size // _CHARACTERS_PER_TOKEN, output)
        response = lm15.Response(None, self.route.backend.model, lm15.Message.assistant("-"), "stop", tokens)
        if (cost := self.route.cost(waiter.request, response)) is None:
            message = f"--eval-max-cost cannot be kept: the price of {self.route.name} is unknown (--eval-price)."
            raise self._caller.stop(Stopped(StopCause.COST_CAP, message))
        return DISCOUNT * cost

    def _poll(self, batch: OpenBatch) -> None:
        if batch.id is None:
            taken = {other.id for other in self._stored.store.open_batches()}
            if not (found := self._client.find(batch.label, len(batch.keys), batch.created, taken)):
                return self._close(batch, {})
            batch = self.batch = batch._replace(id=found)
            self._stored.store.save_batch(batch)
        job = self._client.status(str(batch.id))
        self.state = job.status
        self.route.health.failing_since = None
        if not job.done:
            return self._wait()
        failure = failure_of(job)
        if _OVER_QUOTA.search(str(failure)) and len(batch.keys) > 1:
            self._most_requests = len(batch.keys) // 2
            return self._close(batch, {})
        return self._close(
            batch, dict.fromkeys(range(len(batch.keys)), failure) | self._client.entries(job, batch.label)
        )

    def _close(self, batch: OpenBatch, entries: dict[int, Entry]) -> None:
        """Store and charge a batch's replies, then hand them out. A request without one waits for the next batch."""
        read = {batch.keys[index]: self._read(batch.keys[index], entry) for index, entry in entries.items()}
        kept = [self._stored.row_for(self.route, key, each) for key, each in read.items() if isinstance(each, Reply)]
        is_ours = self._stored.store.close_batch(batch.label, [row for row, _ in kept])
        replies = {row.key: reply if is_ours else replace(reply, usage=REPLAYED, reused=True) for row, reply in kept}
        self._caller.charge(Usage.total(reply.usage for reply in replies.values()), self._reservation)
        self.batch, self._reservation = None, 0
        self.route.health.replies += len(replies)
        self._outputs += [reply.response.usage.output_tokens or 0 for reply in replies.values()]
        self._collected |= replies
        self._hand_out()
        for key, outcome in read.items():
            if isinstance(outcome, Exception) and key in self.waiters:
                self._retry(key, outcome)

    def _hand_out(self) -> None:
        for key in self._collected.keys() & self.waiters.copy():
            self.waiters.pop(key).reply.set_result(self._collected.pop(key))

    def _read(self, key: str, entry: Entry) -> Reply | Exception:
        waiter = self.waiters.get(key)
        request = waiter.request if waiter else stand_in_request(self.route.lm.model)
        rejection = None
        try:
            response = vetted(with_whole_usage(self._client.response(entry, request)))
        except Exception as error:  # one entry, however odd, must not cost the others
            if (fault := faults.classify(error)) not in faults.MISSES:
                return error
            response, rejection = faults.response_for(fault, error, request.model), rejection_in(error)
        # The list has no rate for the tier "batch", and the discount is taken here.
        body = (response.provider_data or {}) | {"service_tier": "default", "usageMetadata": {}}
        full_price = self.route.cost(request, replace(response, provider_data=body))
        cost = full_price and DISCOUNT * full_price
        return Reply(response, usage_of(response, cost), cost, None, time.time(), rejection=rejection)

    def _retry(self, key: str, error: Exception) -> None:
        waiter, problem = self.waiters[key], self._caller.problem(self.route, error)
        waiter.attempts += 1
        try:
            self._retries.refuse_if_lasting(faults.classify(error), problem)
            if waiter.attempts >= MOST_ATTEMPTS:
                raise CallFailed(f"{problem} ({waiter.attempts} batches)")
        except NoReply as failure:
            self.waiters.pop(key).reply.set_exception(failure)

    def _after_error(self, error: Exception) -> None:
        """An error of the batch API itself."""
        batch, status = self.batch, getattr(error, "status", None) or 0
        fault, problem = faults.classify(error), self._caller.problem(self.route, error)
        was_refused = self.state == _SUBMITTING and (400 <= status < 500 or fault is Fault.BAD_SETUP)
        if batch and batch.id and status == 404:  # providers keep results for about a month
            return self._close(batch, {})
        if batch and was_refused:
            self._close(batch, {})
            if (status == 413 or fault is Fault.RATE_LIMIT) and len(batch.keys) > 1:
                self._most_requests, fault = len(batch.keys) // 2, Fault.RATE_LIMIT
        self.state = "unreachable"
        with suppress(Stopped):  # it stays on the route's health, where the waiters look
            self._retries.refuse_if_lasting(Fault.BAD_SETUP if fault in faults.ABOUT_ONE_REQUEST else fault, problem)
            if (outage := self.route.health.outage()) >= self.route.health.patience:
                self.route.health.stop(f"{problem}. The batch API has been down for {outage:.0f} s. Try again later.")
        return self._wait()

    def _wait(self) -> None:
        self._next_step = time.monotonic() + self._pause
        self._pause = min(LONGEST_POLL, 1.5 * self._pause)
