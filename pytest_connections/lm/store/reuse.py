"""Which stored replies a run may reuse, and how a new one is kept."""

import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from pytest_connections._util.writing import encodable
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.endings import is_blank
from pytest_connections.lm.providers.route import HostedRoute, Route
from pytest_connections.lm.reply import Rejection, Reply
from pytest_connections.lm.secrets import MASK, Secrets, UnknownSecret
from pytest_connections.lm.store.claims import Claims
from pytest_connections.lm.store.database import ReplyStore, Row
from pytest_connections.lm.store.serialize import RequestKey, response_from, to_data
from pytest_connections.results.run import Usage

REPLAYED = Usage(replayed=1)
_NOTHING = Usage()
_UNCLOSED_FIELD = re.compile(r"<(\w+)>(?!.*</\1>)", re.DOTALL)


class StoredReplies:
    """A row holds `response` and any of `weights`, `rejection` and `batch`. In format 1 it was the bare response."""

    def __init__(self, policy: Policy, secrets: Secrets, notices: Notices) -> None:
        self.store = ReplyStore(policy.store, read_only=policy.offline)
        self.claims = None if policy.offline else Claims(policy.store.with_suffix(".lock"))
        self.since = policy.since
        self._policy = policy
        self._secrets = secrets
        self._notices = notices
        self._used: set[tuple[str, str | None]] = set()  # by key and weights; a reply counts once in a run
        self._reused_between = (time.time(), 0.0)
        self._lock = threading.Lock()

    def find(self, route: Route, key: RequestKey, *, any_age: bool) -> Reply | None:
        """The newest reply that this run may reuse. Its usage counts it only the first time."""
        offline = self._policy.offline
        if not route.is_identified and not offline:
            return None
        weights = route.weights()
        name = (key.exact, weights)
        obstacle = None
        for row in self._rows(key, trusted_only=not offline and name not in self._used):
            if self._policy.fresh and row.created < self.since and not any_age:
                return None  # each fresh run adds a row, and none of them need be read
            try:
                reply, data = self._read(route, row)
            except UnknownSecret as secret:
                obstacle = obstacle or f"they quote {secret}, which is now unset or has another value"
                continue
            if data.get("weights") != weights and not (offline and weights is None):
                obstacle = obstacle or "the model behind that name has changed, or cannot be shown to be the same"
            elif "response" not in data and _may_be_untrue(route, reply, row):
                obstacle = obstacle or "an earlier release may have masked them, or taken an outage for them"
            elif row.created >= self.since or any_age:
                return self._count(route, name, reply, row)
            else:
                self._notices.warn(
                    f"Paying again for stored replies of {route.name}, only because they are too old "
                    f"({_age(time.time() - row.created)}). To reuse them, pass a longer age to --eval-replies.",
                    topic=(route.name, "too old"),
                )
                return None
        if obstacle and not self._policy.fresh:
            self._notices.warn(f"Some stored replies of {route.name} are not reused: {obstacle}.")
        return None

    def row_for(self, route: Route, key: str, reply: Reply) -> tuple[Row, Reply]:
        """A new reply's row, and the reply as it will read when reused."""
        weights = route.weights()
        extras = {"weights": weights, "rejection": reply.rejection, "batch": reply.seconds is None}
        data = {"response": to_data(reply.response)} | {name: value for name, value in extras.items() if value}
        written = json.dumps(data, ensure_ascii=False)
        text = encodable(written)
        response = reply.response if text == written else response_from(from_json(text)["response"])
        self._used.add((key, weights))
        created = max(reply.asked + (reply.seconds or 0.0), self._policy.since)
        row = Row(key, self._secrets.conceal(text), reply.cost, reply.seconds or 0.0, created)
        return row, replace(reply, response=response, key=key)

    def note_ages(self) -> None:
        oldest, newest = self._reused_between
        if newest:
            ages = dict.fromkeys(_age(time.time() - created) for created in (newest, oldest))
            self._notices.note(f"The reused replies are {' to '.join(ages)} old.", "ages")

    def close(self) -> None:
        self.store.close()
        if self.claims:
            self.claims.close()

    def _rows(self, key: RequestKey, *, trusted_only: bool) -> Iterator[Row]:
        yield from self.store.rows(key.exact, trusted_only=trusted_only)
        if key.portable and self._policy.offline and (elsewhere := self.store.alias(key.portable)):
            yield from self.store.rows(elsewhere, trusted_only=False)

    def _read(self, route: Route, row: Row) -> tuple[Reply, dict[str, Any]]:
        text = self._secrets.reveal(row.response)
        try:
            data = from_json(text)
            response = response_from(data.get("response", data))
            rejection = Rejection(*data["rejection"]) if "rejection" in data else None
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise self.store.damaged("a reply in it cannot be read") from error
        cost = None if route.uses_litellm and "response" not in data else row.cost  # format 1 mispriced those
        if cost is None and route.price:
            cost = route.price.of(response.usage)
        seconds = None if data.get("batch") else row.seconds
        return Reply(response, REPLAYED, cost, seconds, row.created - row.seconds, True, rejection, row.key), data

    def _count(self, route: Route, name: tuple[str, str | None], reply: Reply, row: Row) -> Reply:
        route.health.has_stored_reply = True
        with self._lock:
            if name in self._used:
                return replace(reply, usage=_NOTHING)
            self._used.add(name)
            oldest, newest = self._reused_between
            self._reused_between = min(oldest, row.created), max(newest, row.created)
        return reply


def _may_be_untrue(route: Route, reply: Reply, row: Row) -> bool:
    """Format 1 kept neither what it masked nor how a reply really ended, so these are told by their looks."""
    response = reply.response
    if MASK in row.response:
        return True
    if response.finish_reason != "stop" or not isinstance(route, HostedRoute):
        return False
    if "deepseek" in route.lm.model:
        return is_blank(response) or bool(_UNCLOSED_FIELD.search(response.text or ""))
    return not response.usage.output_tokens and is_blank(response)


def _age(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"
