"""Submits and collects one model's batches, one at a time.

A request goes into a second batch only if the provider says that it errored or expired in the first, or that the first
was never accepted. Anything else stops the model, since a second batch is a second bill.
"""

import time
import uuid
from dataclasses import replace

from dspy import lm15

from pytest_connections._dspy.batches import EXPIRED, BatchClient, Entry, failure_of, is_over_quota, stand_in_request
from pytest_connections.lm.batch.sizing import DISCOUNT, BatchSizer, WaitingRequest
from pytest_connections.lm.budget import NO_RESERVATION
from pytest_connections.lm.caller import Caller
from pytest_connections.lm.providers import faults
from pytest_connections.lm.providers.endings import check_finish_reason
from pytest_connections.lm.providers.faults import Failure, Fault
from pytest_connections.lm.providers.prices import fill_in_usage, usage_of
from pytest_connections.lm.providers.route import HostedRoute
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.retries import Retries
from pytest_connections.lm.stops import CallFailed, NoReply, Stopped
from pytest_connections.lm.store.database import OpenBatch
from pytest_connections.lm.store.reuse import REPLAYED, StoredReplies
from pytest_connections.results.run import Usage
from pytest_connections.results.wording import counted

# The most batches that one request goes into, and the most submissions in a row that may vanish.
MOST_ATTEMPTS = 4
# The first and longest waits between two requests to the batch API, in seconds.
FIRST_POLL = 0.5
LONGEST_POLL = 60.0


class BatchQueue:
    """One model's waiting requests and its open batch.

    Cases add to `waiting` from their own threads. Everything else happens on the one thread that calls `step`.

    Args:
        route: The model.
        caller: Keeps the account with the budget.
        stored: The reply store, from which any batch that an earlier run left open is taken up.
        fresh: Whether the user has asked to pay again, so that an earlier run's lost batch may be given up.

    Attributes:
        waiting: The requests that have no reply yet, by key.
        batch: The open batch.
        status: A word on the open batch, for the progress line.
    """

    def __init__(self, route: HostedRoute, caller: Caller, stored: StoredReplies, *, fresh: bool) -> None:
        self.route = route
        self.waiting: dict[str, WaitingRequest] = {}
        self._name = f"{route.name} at {route.endpoint}"
        self.batch = next((batch for batch in stored.store.open_batches() if batch.route == self._name), None)
        self.status = "resumed"
        if self.batch:  # The steps that led up to it are reused too, however long ago they were.
            stored.since = min(stored.since, self.batch.since)
        self._caller = caller
        self._stored = stored
        self._fresh = fresh
        self._client = BatchClient(route.backend.adapter, route.backend.provider)
        self._sizer = BatchSizer(route, caller)
        self._retries = Retries(route.health, route.key_variable)
        self._collected: dict[str, Reply] = {}  # A resumed batch can bring replies before they are asked for.
        self._own_label: str | None = None  # That of the last batch which this run submitted.
        self._reservation = NO_RESERVATION
        self._expected_cost: float | None = 0.0
        self._other_peoples_ids: set[str | None] = set()
        self._vanished_submissions = 0
        self._failing_since: float | None = None
        self._pause = FIRST_POLL
        self._next_step = 0.0

    def step(self, *, may_submit: bool) -> None:
        """Do whatever is due: hand out replies, look at the open batch, or, if `may_submit`, submit the next."""
        self._hand_out()
        if time.monotonic() < self._next_step:
            return
        try:
            if self.batch:
                self._poll(self.batch)
            elif may_submit and self.waiting:
                self.batch = self._submitted_by_another_run()
                if self.batch is None:
                    self._submit()
        except lm15.LM15Error as error:
            self.route.annotate(error)
            self._handle_api_error(self._caller.diagnose(self.route, error), getattr(error, "status", None))

    def stop(self, problem: str) -> Stopped:
        """Stop the model, and return the error to raise. An open batch stays on record, and the message names it."""
        if self.batch and self.batch.id:
            problem += f" The batch {self.batch.id} stays on record, and the next run tries to collect it."
        return self.route.health.stop(problem)

    def give_up(self, stopped: Stopped) -> None:
        """Fail every waiting request. A batch of this run's that is still open counts as possibly billed."""
        if self._expected_cost != 0 or self._reservation != NO_RESERVATION:
            self._settle(Usage(possibly_billed=self._expected_cost))
        for key in list(self.waiting):
            self.waiting.pop(key).reply.set_exception(stopped.again())

    def _submitted_by_another_run(self) -> OpenBatch | None:
        open_batches = self._stored.store.open_batches()
        return next((batch for batch in open_batches if any(key in self.waiting for key in batch.keys)), None)

    def _submit(self) -> None:
        self._hand_out()
        keys, cost = self._sizer.select(self.waiting)
        if not keys or (reservation := self._caller.try_to_reserve(self.route, 0, cost or 0.0)) is None:
            return None
        self._reservation, self._own_label = reservation, uuid.uuid4().hex
        # It is recorded before it is sent, so that it can be found by its label if the answer never comes.
        batch = self._save(OpenBatch(self._own_label, None, self._name, time.time(), self._stored.since, keys))
        self._expected_cost, self.status = cost, "submitting"
        requests = [replace(self.waiting[key].request, model=self.route.backend.model) for key in keys]
        try:
            batch_id = self._client.submit(batch.label, requests)
        except lm15.LM15Error as error:
            self.route.annotate(error)
            return self._handle_failed_submission(batch, error)
        self._save(batch._replace(id=batch_id))
        self.status, self._failing_since, self._pause = "queued", None, FIRST_POLL
        return None

    def _handle_failed_submission(self, batch: OpenBatch, error: Exception) -> None:
        failure, status = self._caller.diagnose(self.route, error), getattr(error, "status", None) or 0
        if 400 <= status < 500 or failure.fault is Fault.BAD_SETUP:  # After any other error, it may have been accepted.
            self._close(batch, {})
        # A 429 can mean a passing rate limit, or a batch over the account's quota. Only the second one lasts.
        is_too_large = status == 413 or (failure.fault is Fault.RATE_LIMIT and self._is_out_of_patience())
        if self.batch is None and is_too_large and len(batch.keys) > 1:
            self._sizer.record_too_large(len(batch.keys))
            self._failing_since, self._pause = None, FIRST_POLL
        elif failure.fault is Fault.RATE_LIMIT and not is_too_large:
            self._wait(failure.retry_after)
        else:
            self._handle_api_error(failure, status)

    def _poll(self, batch: OpenBatch) -> None:
        if batch.id is None:
            return self._look_for(batch)
        job = self._client.status(batch.id)
        self.status = job.status
        if job.done:
            self._collect(batch, job)
        else:
            self._wait()
        # This is not reached if the download fails, so a good status alone does not renew the patience.
        self._failing_since = None
        return None

    def _look_for(self, batch: OpenBatch) -> None:
        """Find the id of a batch whose submission went unanswered. If the provider does not list it, it was lost."""
        taken = {other.id for other in self._stored.store.open_batches()} | self._other_peoples_ids
        if batch_id := self._client.find(batch.label, len(batch.keys), batch.created, taken):
            self._save(batch._replace(id=batch_id))
            return
        self._close(batch, {})
        self._vanished_submissions += 1
        if self._vanished_submissions >= MOST_ATTEMPTS:
            raise self.stop(
                f"{self._name}: {MOST_ATTEMPTS} batches in a row got no answer, and are not in the provider's list. "
                "Check that list, and try again later."
            )

    def _collect(self, batch: OpenBatch, job: lm15.BatchJobInfo) -> None:
        """Deal with a batch that has ended."""
        results = self._client.results(job, batch.label)
        if results.belong_to_another_batch:
            self._other_peoples_ids.add(batch.id)
            self._save(batch._replace(id=None))
            return
        self._vanished_submissions = 0
        entries, size = results.entries, len(batch.keys)
        if results.was_cancelled:
            self._close(batch, entries)
            raise self.stop(f"{self._name}: the batch {batch.id} was cancelled. The replies that it finished are kept.")
        if job.status == "failed":
            self._close(batch, entries)
            if not (is_over_quota(job) and size > 1):
                problem = self._caller.diagnose(self.route, failure_of(job)).description
                raise self.stop(f"{problem}. The batch {batch.id} failed, and is not sent again.")
            self._sizer.record_too_large(size)
        elif job.status == "expired":
            self._close(batch, dict.fromkeys(range(size), EXPIRED) | entries)
        elif len(entries) < size:
            missing = counted(size - len(entries), "request")
            self._handle_lost_results(batch, f"{self._name}: the batch's results lack {missing}", entries)
        else:
            self._close(batch, entries)

    def _handle_lost_results(self, batch: OpenBatch, problem: str, entries: dict[int, Entry]) -> None:
        """Results can be missing because of a wrong key or a passing fault, so only the user may give them up."""
        if not (self._fresh and batch.label != self._own_label):
            raise self.stop(
                f"{problem}. Check that the key is of the account that sent the batch. If its results are gone for "
                "good, as they are after about a month, pay again with --eval-replies fresh."
            )
        self._close(batch, entries)

    def _close(self, batch: OpenBatch, entries: dict[int, Entry]) -> None:
        """Replace a batch's record with its replies, charge them and hand them out. Other requests go on waiting."""
        outcomes = {batch.keys[index]: self._read(batch.keys[index], entry) for index, entry in entries.items()}
        errors = {key: outcome for key, outcome in outcomes.items() if isinstance(outcome, Exception)}
        kept = [
            self._stored.row_for(self.route, key, each) for key, each in outcomes.items() if isinstance(each, Reply)
        ]
        replies = {row.key: reply for row, reply in kept}
        bills = [self._bill_in(key, error) for key, error in errors.items()]
        if not self._stored.store.close_batch(batch.label, [row for row, _ in kept]):  # Another run has counted them.
            replies, bills = {key: replace(each, usage=REPLAYED, reused=True) for key, each in replies.items()}, []
        self._settle(Usage.total([*bills, *(reply.usage for reply in replies.values())]))
        self.batch = None
        self.route.health.replies += len(replies)
        self._sizer.record_replies(list(replies.values()))
        self._collected |= replies
        self._hand_out()
        for key, error in errors.items():
            if key in self.waiting:
                self._retry_or_fail(key, self._caller.diagnose(self.route, error))

    def _read(self, key: str, entry: Entry) -> Reply | Exception:
        """Return an entry's reply, or the provider's fault that it holds."""
        request = self._request(key)
        outcome: lm15.Response | Exception
        try:
            outcome = check_finish_reason(fill_in_usage(self._client.response(entry, request)))
        except Exception as error:  # One entry, however odd, must not cost us the others.
            if faults.classify(error) not in faults.MODEL_FAILURES:
                return error
            outcome = error
        reply = self.route.make_reply(request, outcome, asked=time.time(), seconds=None)
        usage = self._usage_at_batch_price(request, reply.response)
        return replace(reply, usage=usage, cost=usage.cost)

    def _bill_in(self, key: str, error: Exception) -> Usage:
        """Return what an entry that failed was billed all the same."""
        request = self._request(key)
        if (billed := faults.billed_response(error, request.model)) is None:
            return Usage()
        usage = self._usage_at_batch_price(request, billed)
        return usage.model_copy(update={"calls": 0}) if usage.cost else Usage()

    def _usage_at_batch_price(self, request: lm15.Request, response: lm15.Response) -> Usage:
        # DSPy's price list has no rate for the tier "batch", so ask for the standard price and halve it.
        body = (response.provider_data or {}) | {"service_tier": "default", "usageMetadata": {}}
        full_price = self.route.cost(request, replace(response, provider_data=body))
        return usage_of(response, full_price and DISCOUNT * full_price)

    def _request(self, key: str) -> lm15.Request:
        waiting = self.waiting.get(key)
        return waiting.request if waiting else stand_in_request(self.route.lm.model)

    def _retry_or_fail(self, key: str, failure: Failure) -> None:
        """Leave a request that errored or expired for the next batch, unless it would fail again or has too often."""
        waiting = self.waiting[key]
        waiting.attempts += 1
        try:
            self._retries.raise_if_permanent(failure)
            if waiting.attempts >= MOST_ATTEMPTS:
                raise CallFailed(f"{failure.description} ({waiting.attempts} batches)")
        except NoReply as no_reply:
            self.waiting.pop(key).reply.set_exception(no_reply)

    def _handle_api_error(self, failure: Failure, status: int | None) -> None:
        """Deal with an error of the batch API itself, as opposed to one of an entry."""
        if self.batch and self.batch.id and status == 404:
            return self._handle_lost_results(self.batch, failure.description, {})
        self.status = "unreachable"
        if failure.fault in faults.REQUEST_FAULTS:  # Here the request is the whole batch.
            failure = replace(failure, fault=Fault.BAD_SETUP)
        self._retries.raise_if_permanent(failure)
        if self._is_out_of_patience():
            patience = self.route.health.patience
            raise self.stop(f"{failure.description}. The batch API has failed for {patience:g} s. Try again later.")
        return self._wait(failure.retry_after)

    def _is_out_of_patience(self) -> bool:
        """Record that the batch API has failed, and return whether it has done so for longer than the patience."""
        self._failing_since = self._failing_since or time.monotonic()
        return time.monotonic() - self._failing_since >= self.route.health.patience

    def _hand_out(self) -> None:
        for key in self._collected.keys() & self.waiting.copy():
            self.waiting.pop(key).reply.set_result(self._collected.pop(key))

    def _save(self, batch: OpenBatch) -> OpenBatch:
        self.batch = batch
        self._stored.store.save_batch(batch)
        return batch

    def _settle(self, usage: Usage) -> None:
        self._caller.charge(usage, self._reservation)
        self._reservation, self._expected_cost = NO_RESERVATION, 0.0

    def _wait(self, at_least: float | None = None) -> None:
        self._next_step = time.monotonic() + max(self._pause, min(at_least or 0.0, self.route.health.patience))
        self._pause = min(LONGEST_POLL, 1.5 * self._pause)
