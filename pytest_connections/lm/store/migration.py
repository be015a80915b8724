"""The only module that knows the reply store's older formats. No stored reply is ever rewritten.

Format 1 had only the table `replies`, and a row held the bare response. Format 2 wrapped the response in an object, and
added the tables `distrusted`, `aliases` and `batches`. Format 3 added `probes`, and a row's `unknown_ending`.
"""

import re
import sqlite3
from dataclasses import replace
from typing import Any

from dspy.lm15 import Response

from pytest_connections.lm.providers.endings import is_blank
from pytest_connections.lm.providers.route import HostedRoute, Route
from pytest_connections.lm.secrets import MASK
from pytest_connections.lm.store.serialize import StoredReply

FORMAT = 3

# What each format added to the one before.
_TABLES = {
    1: """
        CREATE TABLE IF NOT EXISTS replies (
            key TEXT NOT NULL, created REAL NOT NULL, response TEXT NOT NULL, cost REAL, seconds REAL NOT NULL
        );
        CREATE INDEX IF NOT EXISTS replies_by_key ON replies (key, created);
    """,
    2: """
        CREATE TABLE IF NOT EXISTS distrusted (key TEXT PRIMARY KEY, until REAL NOT NULL);
        CREATE TABLE IF NOT EXISTS aliases (portable TEXT PRIMARY KEY, key TEXT NOT NULL);
        CREATE TABLE IF NOT EXISTS batches (
            label TEXT PRIMARY KEY, id TEXT, route TEXT NOT NULL, created REAL NOT NULL, since REAL NOT NULL,
            keys TEXT NOT NULL
        );
    """,
    3: """
        CREATE TABLE IF NOT EXISTS probes (
            endpoint TEXT NOT NULL, listing TEXT NOT NULL, reading TEXT NOT NULL, weights TEXT NOT NULL,
            seen REAL NOT NULL, PRIMARY KEY (endpoint, listing, reading)
        );
    """,
}
_UNCLOSED_FIELD = re.compile(r"<(\w+)>(?!.*</\1>)", re.DOTALL)


def add_missing_tables(db: sqlite3.Connection, version: int, *, read_only: bool) -> None:
    """Give a database of format `version` today's tables. A new, empty file has version 0.

    With `read_only`, the tables are temporary and the file stays as it is.
    """
    missing = "".join(tables for added_in, tables in _TABLES.items() if added_in > version)
    if read_only:
        db.executescript(missing.replace("CREATE TABLE", "CREATE TEMP TABLE"))
    elif missing:
        db.executescript(f"BEGIN IMMEDIATE; {missing} PRAGMA user_version = {FORMAT}; COMMIT;")


def read_reply(data: dict[str, Any], route: Route) -> StoredReply:
    """Read the JSON of a row of any format. `route` is the model that gave the reply."""
    if "response" in data:
        return StoredReply.from_data(data)
    stored = StoredReply.from_data({"response": data})
    # Format 1 priced the replies that came through LiteLLM wrongly.
    is_unreliable = MASK in str(data) or _may_be_an_outage(stored.response, route)
    return replace(stored, is_unreliable=is_unreliable, is_mispriced=route.uses_litellm)


def _may_be_an_outage(response: Response, route: Route) -> bool:
    """Format 1 did not keep how a reply really ended, so an outage can be told only by how the reply looks."""
    if response.finish_reason != "stop" or not isinstance(route, HostedRoute):
        return False
    if "deepseek" in route.lm.model:  # DeepSeek breaks a reply off when it is short of capacity.
        return is_blank(response) or bool(_UNCLOSED_FIELD.search(response.text or ""))
    return not response.usage.output_tokens and is_blank(response)
