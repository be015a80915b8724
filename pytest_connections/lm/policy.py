"""The run's options that bear on calls."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pytest_connections.lm.providers.prices import Price


@dataclass(frozen=True)
class Policy:
    """Stored replies from `since` on, in epoch seconds, are reused. `fresh` says that the user wants no others."""

    store: Path
    slots: int
    patience: float
    since: float = 0.0
    offline: bool = False
    api_base: str | None = None
    prices: Mapping[str, Price] = field(default_factory=dict)
    batch: bool = False
    fresh: bool = False
