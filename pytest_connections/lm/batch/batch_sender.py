"""Holds requests until every case is waiting, and then has them sent as one batch for each model."""

import contextvars
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager
from enum import Enum, auto
from typing import TypeGuard

from dspy.lm15 import Request

from pytest_connections._dspy.providers import build_request
from pytest_connections._util.errors import UsageError
from pytest_connections.lm.batch.queue import BatchQueue
from pytest_connections.lm.batch.sizing import LIMITS, WaitingRequest
from pytest_connections.lm.caller import Caller
from pytest_connections.lm.limiter import QueuePlace
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.route import HostedRoute, Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.sender import Sender
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.lm.store.database import StoreError
from pytest_connections.lm.store.reuse import StoredReplies
from pytest_connections.lm.store.serialize import RequestKey
from pytest_connections.results.wording import counted

# A batch goes once nothing has changed for this many seconds: QUIET if every case is waiting for a reply, and STUCK
# if some seem to be waiting for something else.
QUIET = 0.5
STUCK = 30.0
_TICK = 0.02


class _Activity(Enum):
    WORKING = auto()  # A case is open.
    WAITING = auto()  # A request waits for its reply, or for that of an alike request.
    QUEUED = auto()  # A request is in a queue, or has yet to wake up and take its reply.


class BatchSender(Sender):
    """Gets replies in batches, which a background thread submits and collects.

    A model that has no batch API gets single calls.
    """

    def __init__(self, policy: Policy, caller: Caller, stored: Callable[[], StoredReplies], notices: Notices) -> None:
        super().__init__(policy, caller, stored, notices)
        self._queues: dict[Route, BatchQueue] = {}  # This is replaced whole, since the background thread reads it.
        self._counts: Counter[_Activity] = Counter()
        self._last_change = time.monotonic()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="eval-batches", daemon=True)

    def check(self, route: Route) -> None:
        if not _has_batch_api(route):
            raise UsageError(
                f"--eval-batch cannot be used with {route.name} at {route.endpoint}. It needs the batch API of "
                "anthropic/, gemini/ or openai/ (with model_type=responses, if you name a server)."
            )
        if problem := _why_not_batchable(route, build_request(route.lm, ".")):
            raise UsageError(problem)

    def resume(self, route: Route) -> None:
        """Start the model's queue, with any batch that an earlier run left open."""
        if route in self._queues or not _has_batch_api(route):
            return
        try:
            route.check_ready()
        except UsageError as error:
            raise route.health.stop(str(error)) from None
        stored = self._stored()
        with self._lock:
            if route in self._queues:
                return
            queue = BatchQueue(route, self._caller, stored, fresh=self._policy.fresh)
            if not self._queues:
                # The thread serves every case, so it must not inherit this one's context, whose clock is stopped.
                contextvars.Context().run(self._thread.start)
            self._queues = self._queues | {route: queue}

    def working(self) -> AbstractContextManager[None]:
        return self._counting(_Activity.WORKING)

    def waiting(self, route: Route) -> AbstractContextManager[None]:
        return self._counting(_Activity.WAITING) if _has_batch_api(route) else super().waiting(route)

    def send(self, route: Route, request: Request, key: RequestKey, place: QueuePlace) -> Reply:
        if not _has_batch_api(route):
            self._notices.warn(f"{route.name} has no batch API, and is called at its full price.")
            return super().send(route, request, key, place)
        self._caller.check_running(route)
        if problem := _why_not_batchable(route, request):
            raise route.health.stop(problem)
        self._notices.warn("Calls go by batch, at half price. Each step can take hours; the same command resumes it.")
        with self._counting(_Activity.QUEUED):
            waiting = self._queues[route].waiting[key.exact] = WaitingRequest(request, key.size)
            while not wait([waiting.reply], timeout=1).done:
                if not self._thread.is_alive() and not waiting.reply.done():  # The run stopped just before it joined.
                    self._caller.check_running(route)
        return waiting.reply.result()

    def status(self) -> str | None:
        states = []
        for queue in self._queues.values():
            if batch := queue.batch:
                minutes = (time.time() - batch.created) // 60
                states.append(f"batch of {counted(len(batch.keys), 'request')} {queue.status} ({minutes:.0f} min)")
        return "; ".join(states) or None

    def close(self, grace: float) -> bool:
        """Also wait for a submission that is under way, since its id has to be stored."""
        if self._thread.is_alive():
            self._thread.join(max(grace, 10 * _TICK))
        for queue in self._queues.values():
            if queue.batch:
                self._notices.note(f"A paid batch of {queue.route.name} is still open. The same command collects it.")
        return super().close(grace) and not self._thread.is_alive()

    @contextmanager
    def _counting(self, activity: _Activity) -> Iterator[None]:
        self._count(activity, +1)
        try:
            yield
        finally:
            self._count(activity, -1)

    def _count(self, activity: _Activity, change: int) -> None:
        with self._lock:
            self._counts[activity] += change
            self._last_change = time.monotonic()

    def _all_are_waiting(self) -> bool:
        if self._counts[_Activity.QUEUED] > sum(len(queue.waiting) for queue in self._queues.values()):
            return False  # Some cases have their replies, and are about to make their next requests.
        pause = QUIET if self._counts[_Activity.WAITING] >= self._counts[_Activity.WORKING] else STUCK
        return time.monotonic() - self._last_change >= pause

    def _run(self) -> None:
        while not self._caller.stopped:
            for queue in self._queues.values():
                if stopped := queue.route.health.stopped:
                    queue.give_up(stopped)
                else:
                    self._step(queue)
            time.sleep(_TICK)
        for queue in self._queues.values():
            queue.give_up(self._caller.stopped)

    def _step(self, queue: BatchQueue) -> None:
        try:
            queue.step(may_submit=self._all_are_waiting())
        except StoreError as error:
            self._caller.stop(Stopped(StopCause.STORE, str(error)))
        except Stopped:
            pass  # It is recorded on the caller or the route, where the next round finds it.
        except Exception as error:  # The provider's answer has a shape that we do not know.
            problem = self._caller.diagnose(queue.route, error).description
            queue.stop(f"{problem}. The batch cannot be read.")


def _has_batch_api(route: Route) -> TypeGuard[HostedRoute]:
    return isinstance(route, HostedRoute) and route.backend.is_native and route.backend.provider in LIMITS


def _why_not_batchable(route: HostedRoute, request: Request) -> str | None:
    """OpenAI's Responses API has no `stop`. In a single call DSPy cuts the stream short, which a batch cannot do."""
    if route.backend.provider == "openai" and request.config.stop:
        return (
            f"OpenAI's batches cannot take the setting `stop`, which {route.name} is given. Drop it, or --eval-batch."
        )
    return None
