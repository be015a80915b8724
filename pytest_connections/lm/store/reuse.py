"""Decides which stored replies a run may reuse, and turns new replies into rows."""

import json
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from pydantic_core import from_json

from pytest_connections._util.writing import encodable
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.secrets import Secrets, UnknownSecret
from pytest_connections.lm.store import migration
from pytest_connections.lm.store.claims import Claims
from pytest_connections.lm.store.database import ReplyRow, ReplyStore
from pytest_connections.lm.store.serialize import RequestKey, StoredReply
from pytest_connections.lm.store.weights import WeightsTracker
from pytest_connections.results.run import Usage

REPLAYED = Usage(replayed=1)
_NOTHING = Usage()


class StoredReplies:
    """One run's view of the reply store. Making one opens the file, and may raise `StoreError`.

    Attributes:
        store: The database.
        claims: Keeps two threads or runs from paying for one request at once.
        since: Replies from this time on are reused. Resuming a batch can move it back.
    """

    def __init__(self, policy: Policy, secrets: Secrets, notices: Notices) -> None:
        self.store = ReplyStore(policy.store, read_only=policy.offline)
        self.claims = Claims(None if policy.offline else policy.store.with_suffix(".lock"))
        self.since = policy.since
        self._policy = policy
        self._secrets = secrets
        self._notices = notices
        self._weights = WeightsTracker(self.store, self.claims, notices)
        # The key and weights of each reply that this run has bought or reused, so that none is counted twice.
        self._used: set[tuple[str, str | None]] = set()
        self._oldest_reused = time.time()
        self._newest_reused = 0.0
        self._lock = threading.Lock()

    def weights_of(self, route: Route) -> str | None:
        """Return a fingerprint of the weights behind a model, if its provider shows anything of them."""
        return self._weights.weights_of(route)

    def find(self, route: Route, key: RequestKey, *, any_age: bool) -> Reply | None:
        """Return the newest reply that this run may reuse. Its usage counts it as reused only the first time.

        If there are replies and none may be reused, the user is told why. `any_age` lifts the limit on age.
        """
        offline = self._policy.offline
        if not route.is_identified and not offline:
            return None
        weights = self.weights_of(route)
        is_first_use = (key.exact, weights) not in self._used
        obstacle = None
        for row in self._rows(key, trusted_only=is_first_use and not offline):
            is_too_old = row.created < self.since and not any_age
            if is_too_old and self._policy.fresh:
                return None  # The user asked for new replies, so there is nothing to explain.
            try:
                stored = self._read(route, row)
            except UnknownSecret as secret:
                obstacle = obstacle or f"they quote {secret}, which is now unset or has another value"
                continue
            # A replay cannot ask a server for its weights, and takes the newest reply.
            if stored.weights != weights and not (offline and weights is None):
                obstacle = obstacle or "the model behind that name has changed, or cannot be shown to be the same"
            elif stored.is_unreliable:
                obstacle = obstacle or "an earlier release may have masked them, or taken an outage for them"
            elif is_too_old:
                self._notices.warn(
                    f"Paying again for stored replies of {route.name}, only because they are too old "
                    f"({_age(row.created)}). To reuse them, pass a longer age to --eval-replies.",
                    topic=(route.name, "too old"),
                )
                return None
            else:
                route.health.has_stored_reply = True
                return _as_reply(route, row, stored, self._count_reuse(key.exact, weights, row.created))
        if obstacle and not self._policy.fresh:
            self._notices.warn(f"Some stored replies of {route.name} are not reused: {obstacle}.")
        return None

    def row_for(self, route: Route, key: str, reply: Reply) -> tuple[ReplyRow, Reply]:
        """Return the row to store for a new reply, and the reply exactly as it will read when it is reused."""
        weights = self.weights_of(route)
        stored = StoredReply(reply.response, weights, reply.rejection, reply.unknown_ending, reply.seconds is None)
        original = json.dumps(stored.to_data(), ensure_ascii=False)
        text = encodable(original)
        if text != original:  # The reply held half of a surrogate pair, which UTF-8 cannot carry.
            stored = StoredReply.from_data(from_json(text))
        self._used.add((key, weights))
        created = max(reply.asked + (reply.seconds or 0.0), self._policy.since)
        row = ReplyRow(key, self._secrets.conceal(text), reply.cost, reply.seconds or 0.0, created)
        return row, replace(reply, response=stored.response, key=key)

    def note_ages(self) -> None:
        """Leave a note for the report on how old the reused replies are."""
        if self._newest_reused:
            ages = dict.fromkeys(map(_age, (self._newest_reused, self._oldest_reused)))
            self._notices.note(f"The reused replies are {' to '.join(ages)} old.", topic="ages")

    def close(self) -> None:
        """Close the store's files."""
        self.store.close()
        self.claims.close()

    def _rows(self, key: RequestKey, *, trusted_only: bool) -> Iterator[ReplyRow]:
        """Yield a request's rows, newest first. A replay also gets those of the same request from another checkout."""
        yield from self.store.rows(key.exact, trusted_only=trusted_only)
        if key.portable and self._policy.offline and (other_key := self.store.alias(key.portable)):
            yield from self.store.rows(other_key, trusted_only=False)

    def _read(self, route: Route, row: ReplyRow) -> StoredReply:
        text = self._secrets.reveal(row.response)
        try:
            return migration.read_reply(from_json(text), route)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise self.store.damaged("a reply in it cannot be read") from error

    def _count_reuse(self, key: str, weights: str | None, created: float) -> Usage:
        with self._lock:
            if (key, weights) in self._used:
                return _NOTHING
            self._used.add((key, weights))
            self._oldest_reused = min(self._oldest_reused, created)
            self._newest_reused = max(self._newest_reused, created)
        return REPLAYED


def _as_reply(route: Route, row: ReplyRow, stored: StoredReply, usage: Usage) -> Reply:
    cost = None if stored.is_mispriced else row.cost
    if cost is None and route.price:
        cost = route.price.of(stored.response.usage)
    return Reply(
        stored.response,
        usage,
        cost,
        seconds=None if stored.is_from_batch else row.seconds,
        asked=row.created - row.seconds,
        reused=True,
        rejection=stored.rejection,
        key=row.key,
        unknown_ending=stored.unknown_ending,
    )


def _age(created: float) -> str:
    seconds = time.time() - created
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
