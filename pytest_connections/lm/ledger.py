"""What the whole run has spent, and whether it may spend more."""

import threading
from typing import Protocol

from pytest_connections.results.run import Usage
from pytest_connections.results.wording import dollars


class Books(Protocol):
    def charge(self, usage: Usage) -> str | None:
        """Record a call. Returns why no more may be paid for, if that is so."""


class Ledger:
    """There is one per run. xdist workers send their charges to the controller's."""

    def __init__(self, max_cost: float | None = None) -> None:
        self.closed_because: str | None = None
        self._max_cost = max_cost
        self._charges: list[Usage] = []
        self._cost = 0.0
        self._lock = threading.Lock()

    @property
    def total(self) -> Usage:
        with self._lock:
            return Usage.total(self._charges)

    def charge(self, usage: Usage) -> str | None:
        with self._lock:
            self._charges.append(usage)
            self._cost += usage.cost or 0.0
        if self._max_cost is not None and usage.cost is None:
            self.close(
                "--eval-max-cost cannot be kept, because the provider reports no cost and the model's price "
                "is unknown. Give it with --eval-price INPUT,OUTPUT (dollars per million tokens)."
            )
        elif self._max_cost is not None and round(self._cost, 12) >= self._max_cost:
            self.close(f"The cost cap of {dollars(self._max_cost)} (--eval-max-cost) was reached.")
        return self.closed_because

    def close(self, reason: str) -> None:
        self.closed_because = self.closed_because or reason
