"""How the gateway gets a reply that is not in the store. `Sender` makes single calls; `BatchSender` extends it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial

from dspy.lm15 import Request

from pytest_connections.lm.caller import Caller
from pytest_connections.lm.limiter import QueuePlace
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.lm.store.database import StoreError
from pytest_connections.lm.store.reuse import StoredReplies
from pytest_connections.lm.store.serialize import RequestKey


class Sender:
    """Gets each reply by a single call, and stores it.

    Args:
        policy: The run's options.
        caller: Makes the calls.
        stored: Returns the reply store, which is opened only when a model needs it.
        notices: Where to leave messages for the user.
    """

    def __init__(self, policy: Policy, caller: Caller, stored: Callable[[], StoredReplies], notices: Notices) -> None:
        self._policy = policy
        self._caller = caller
        self._stored = stored
        self._notices = notices

    def check(self, route: Route) -> None:
        """Raise `UsageError`, before the run starts, if the model's replies cannot be had in this way."""
        if self._keys_in_open_batches:
            self._notices.warn("A paid batch awaits collection, which takes --eval-batch.")

    def resume(self, route: Route) -> None:
        """Take up what an earlier run left unfinished. The gateway calls this before it looks in the store."""

    def working(self) -> AbstractContextManager[None]:
        """Mark a case that may yet make a request."""
        return nullcontext()

    def waiting(self, route: Route) -> AbstractContextManager[None]:
        """Mark a request that is waiting for its reply."""
        return nullcontext()

    def send(self, route: Route, request: Request, key: RequestKey, place: QueuePlace) -> Reply:
        """Pay for a reply, store it and return it. Raises `NoReply` if there is none to be had."""
        if key.exact in self._keys_in_open_batches and not self._policy.fresh:
            message = (
                f"This request to {route.name} is in a batch that is already paid for. Collect it with --eval-batch "
                "(and no --eval-estimate), or pay again with --eval-replies fresh."
            )
            raise self._caller.stop(Stopped(StopCause.STORE, message))
        return self._caller.call(route, request, key.size, place, partial(self._keep, route, key))

    def status(self) -> str | None:
        """Describe what is under way, if there is more to say than how many calls are in flight."""
        return None

    def close(self, grace: float) -> bool:
        """Wait up to `grace` seconds for the calls in flight. Returns whether nothing is left to store."""
        return self._caller.drain(grace)

    @cached_property
    def _keys_in_open_batches(self) -> set[str]:
        return {key for batch in self._stored().store.open_batches() for key in batch.keys}

    def _keep(self, route: Route, key: RequestKey, reply: Reply) -> Reply:
        """Store a reply. If that fails the run stops, but the reply is paid for, so its case still gets it."""
        try:
            row, reply = self._stored().row_for(route, key.exact, reply)
            self._stored().store.add(row)
        except StoreError as error:
            self._caller.stop(Stopped(StopCause.STORE, str(error)))
        return reply
