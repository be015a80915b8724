"""The run's options that bear on calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_connections.lm.providers.prices import Price


@dataclass(frozen=True)
class Policy:
    """How the gateway makes calls and reuses replies.

    Attributes:
        store: The reply store's file.
        slots: How many calls may be in flight.
        patience: How many seconds an outage may last before its model is stopped.
        since: Stored replies from this time on, in epoch seconds, are reused.
        offline: Whether this is a replay, which makes no calls and writes nothing.
        api_base: The server for every model that names none of its own.
        helper_settings: The `--eval-lm` settings that apply to other models too, such as a simulated user.
        prices: The prices that the user gave, by model's label or name.
        batch: Whether calls go through the providers' batch APIs.
        fresh: Whether the user asked for new replies, and so needs no warning about paying again.
    """

    store: Path
    slots: int
    patience: float
    since: float = 0.0
    offline: bool = False
    api_base: str | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    batch: bool = False
    fresh: bool = False
    helper_settings: Mapping[str, Any] = field(default_factory=dict)
