"""`--eval-batch`: holds requests until every case is waiting, and then sends them as one batch for each model."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import wait
from contextlib import AbstractContextManager, contextmanager

from dspy.lm15 import Request

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.batch.queue import LIMITS, BatchQueue, Waiter
from pytest_connections.lm.caller import Caller
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.providers.route import HostedRoute, Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.lm.store.database import StoreError
from pytest_connections.lm.store.reuse import StoredReplies
from pytest_connections.lm.store.serialize import RequestKey
from pytest_connections.results.wording import counted

# Seconds without any change before a batch goes: when all cases wait, and when some seem stuck on something else.
QUIET = 0.5
STUCK = 30.0
_TICK = 0.02


def is_batchable(route: Route) -> bool:
    return isinstance(route, HostedRoute) and route.backend.is_native and route.backend.provider in LIMITS


def check_batchable(route: Route) -> None:
    if not is_batchable(route):
        raise UsageError(
            f"--eval-batch cannot be used with {route.name} at {route.endpoint}. It needs the batch API of "
            "anthropic/, gemini/ or openai/ (with model_type=responses, if you name a server)."
        )


class Batches:
    def __init__(self, caller: Caller, stored: Callable[[], StoredReplies], notices: Notices) -> None:
        self._caller = caller
        self._stored = stored
        self._notices = notices
        self._queues: dict[Route, BatchQueue] = {}
        self._counts = {"working": 0, "waiting": 0, "in a queue": 0}
        self._last_change = time.monotonic()
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._run, name="eval-batches", daemon=True)

    def working(self) -> AbstractContextManager[None]:
        return self._counted("working")

    def waiting(self) -> AbstractContextManager[None]:
        return self._counted("waiting")

    def resume(self, route: Route) -> None:
        """Take up the batch that an earlier run left, and with it that run's replies, however long ago it was."""
        if route in self._queues or not isinstance(route, HostedRoute) or not is_batchable(route):
            return
        try:
            route.check_ready()
        except UsageError as error:
            raise route.health.stop(str(error)) from None
        stored = self._stored()
        with self._lock:
            if route in self._queues:
                return
            queue = BatchQueue(route, self._caller, stored)
            queue.batch = next((batch for batch in stored.store.open_batches() if batch.route == queue.name), None)
            if queue.batch:
                stored.since = min(stored.since, queue.batch.since)
            if not self._queues:
                self._thread.start()
            self._queues = self._queues | {route: queue}

    def call(self, route: Route, request: Request, key: RequestKey) -> Reply:
        self._caller.check_running(route)
        self._notices.warn("Calls go by batch, at half price. Each step can take hours; the same command resumes it.")
        with self._counted("in a queue"):
            waiter = self._queues[route].waiters[key.exact] = Waiter(request, key.size)
            while not wait([waiter.reply], timeout=1).done:
                if not self._thread.is_alive() and not waiter.reply.done():
                    self._caller.check_running(route)
        return waiter.reply.result()

    def status(self) -> str:
        states = []
        for queue in self._queues.values():
            if batch := queue.batch:
                minutes = (time.time() - batch.created) // 60
                states.append(f"batch of {counted(len(batch.keys), 'request')} {queue.state} ({minutes:.0f} min)")
        return "; ".join(states)

    def close(self, grace: float) -> bool:
        """Wait for a submission under way, whose id has to be stored. Returns whether none is left."""
        if self._thread.is_alive():
            self._thread.join(max(grace, 10 * _TICK))
        for queue in self._queues.values():
            if queue.batch:
                self._notices.note(f"A paid batch of {queue.route.name} is still open. The same command collects it.")
        return not self._thread.is_alive()

    @contextmanager
    def _counted(self, name: str) -> Iterator[None]:
        self._count(name, +1)
        try:
            yield
        finally:
            self._count(name, -1)

    def _count(self, name: str, change: int) -> None:
        with self._lock:
            self._counts[name] += change
            self._last_change = time.monotonic()

    def _all_are_waiting(self) -> bool:
        if self._counts["in a queue"] > sum(len(queue.waiters) for queue in self._queues.values()):
            return False  # some have their replies, and have yet to wake
        enough = QUIET if self._counts["waiting"] >= self._counts["working"] else STUCK
        return time.monotonic() - self._last_change >= enough

    def _run(self) -> None:
        while not self._caller.stopped:
            for queue in self._queues.values():
                self._step(queue)
            time.sleep(_TICK)
        for queue in self._queues.values():
            _fail_all(queue, self._caller.stopped)

    def _step(self, queue: BatchQueue) -> None:
        if stopped := queue.route.health.stopped:
            return _fail_all(queue, stopped)
        try:
            queue.step(may_submit=self._all_are_waiting())
        except StoreError as error:
            self._caller.stop(Stopped(StopCause.STORE, str(error)))
        except Stopped:
            pass  # it is kept on the caller or the route
        except Exception as error:  # an answer of a shape that we do not know; the batch stays in the store
            queue.route.health.stop(f"{self._caller.problem(queue.route, error)}. The batch cannot be read.")
        return None


def _fail_all(queue: BatchQueue, stopped: Stopped) -> None:
    for key in list(queue.waiters):
        queue.waiters.pop(key).reply.set_exception(stopped.again())
