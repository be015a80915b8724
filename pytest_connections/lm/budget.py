"""Counts what the whole run has spent, and keeps it under `--eval-max-cost`."""

import itertools
import json
import math
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.results.run import Usage
from pytest_connections.results.wording import dollars

NO_RESERVATION = 0

# After n replies to requests of its length, a call is expected to cost (1 + _CAUTION / n) times the dearest of them.
_CAUTION = 20
_GIVE_A_PRICE = "Set --eval-price to INPUT,OUTPUT in dollars per million tokens."


class _CostHistory:
    """What one model's calls have cost so far, grouped by the length of their requests in powers of two."""

    def __init__(self) -> None:
        self.dearest = 0.0
        self._replies_and_dearest: dict[int, tuple[int, float]] = {}

    def add(self, cost: float, size: int) -> None:
        replies, dearest = self._replies_and_dearest.get(size.bit_length(), (0, 0.0))
        self._replies_and_dearest[size.bit_length()] = replies + 1, max(dearest, cost)
        self.dearest = max(self.dearest, cost)

    def allowance(self, size: int) -> float:
        """Return how many dollars to set aside for a request of `size` characters."""
        if size.bit_length() in self._replies_and_dearest:
            replies, dearest = self._replies_and_dearest[size.bit_length()]
            return dearest * (1 + _CAUTION / replies)
        times_longer = 2.0 ** max(0, size.bit_length() - max(self._replies_and_dearest))
        return self.dearest * (1 + _CAUTION) * times_longer


@dataclass(frozen=True)
class _Reservation:
    model: str
    size: int
    dollars: float


class Budget:
    """The run's one account. Under a cap, a call starts only if what is left covers it and the calls in flight.

    Args:
        max_cost: The cap in dollars, or None for no cap.
    """

    def __init__(self, max_cost: float | None = None) -> None:
        self._max_cost = max_cost
        self._closed: Stopped | None = None
        self._charges: list[Usage] = []
        self._spent = 0.0  # This includes what may have been billed.
        self._uncountable: str | None = None  # Why the spending is no longer known, once that is so.
        self._histories: dict[str, _CostHistory] = {}
        self._reserved: dict[int, _Reservation] = {}
        self._numbers = itertools.count(NO_RESERVATION + 1)
        self._lock = threading.Lock()

    @property
    def total(self) -> Usage:
        """Everything that has been charged."""
        with self._lock:
            return Usage.total(self._charges)

    def close(self, stopped: Stopped) -> None:
        """Refuse all further calls, in every worker, for the given reason."""
        self._closed = self._closed or stopped

    def reserve(self, model: str, size: int, expected: float | None = None) -> int | None:
        """Ask to start a call.

        Args:
            model: The model's label.
            size: The request's length in characters.
            expected: The call's cost. By default it is judged from the model's calls so far.

        Returns:
            A reservation to pass to `charge`, or None if the call has to wait for those in flight.

        Raises:
            Stopped: If the cap is reached or cannot be kept, or the budget was closed.
        """
        with self._lock:
            self._check_open()
            if self._max_cost is None:
                return NO_RESERVATION
            if expected is None and model in self._histories:
                expected = self._histories[model].allowance(size)
            if expected is None and any(each.model == model for each in self._reserved.values()):
                return None  # A model's first call goes alone, to learn what one costs.
            committed = self._spent + sum(each.dollars for each in self._reserved.values())
            if self._reserved and committed + (expected or 0.0) > self._max_cost:
                return None
            number = next(self._numbers)
            self._reserved[number] = _Reservation(model, size, expected or 0.0)
            return number

    def charge(self, usage: Usage, reservation: int = NO_RESERVATION) -> None:
        """Record what was paid or may have been billed, and free what was reserved for it."""
        with self._lock:
            self._charges.append(usage)
            reserved = self._reserved.pop(reservation, None)
            self._spent += (usage.cost or 0.0) + (usage.possibly_billed or 0.0)
            if usage.cost is None:
                self._uncountable = "the provider reports no cost"
            if usage.possibly_billed is None:
                self._charge_as_dearest(reserved)
            # A request that was turned away without a bill says nothing about the cost of the next.
            if reserved and usage.calls and usage.cost is not None and (usage.cost or usage.prompt_tokens):
                self._histories.setdefault(reserved.model, _CostHistory()).add(usage.cost, reserved.size)

    def left(self, ignoring_reserved: bool = False) -> float:
        """Return the dollars that are neither spent nor reserved, or infinity if there is no cap."""
        with self._lock:
            reserved = 0.0 if ignoring_reserved else sum(each.dollars for each in self._reserved.values())
            return math.inf if self._max_cost is None else self._max_cost - self._spent - reserved

    def forget_reservations(self) -> None:
        """Free every reservation. Call it when a worker dies, since nothing else would free that worker's."""
        with self._lock:
            self._reserved.clear()

    def answer(self, message: str) -> str:
        """Answer a message from a worker's `RemoteBudget`. This never waits."""
        method, *arguments = json.loads(message)
        try:
            if method == "charge":
                self.charge(Usage(**arguments[0]), *arguments[1:])
                return "{}"
            return json.dumps({"value": self.reserve(*arguments) if method == "reserve" else self.left(*arguments)})
        except Stopped as stopped:
            return json.dumps({"stopped": stopped.args})

    def _charge_as_dearest(self, reserved: _Reservation | None) -> None:
        """Count a call that may have been billed at an unknown price as its model's dearest so far."""
        if reserved and reserved.model in self._histories:
            self._spent += self._histories[reserved.model].dearest
        else:
            self._uncountable = "a call that gave no reply may have been billed,"

    def _check_open(self) -> None:
        if self._max_cost is not None and self._uncountable:
            message = f"--eval-max-cost cannot be kept, because {self._uncountable} and the model's price is unknown."
            self.close(Stopped(StopCause.COST_CAP, f"{message} {_GIVE_A_PRICE}"))
        elif self._max_cost is not None and round(self._spent, 12) >= self._max_cost:
            message = f"The cost cap of {dollars(self._max_cost)} (--eval-max-cost) was reached."
            self.close(Stopped(StopCause.COST_CAP, message))
        if self._closed:
            raise self._closed.again()


class RemoteBudget:
    """An xdist worker's view of the run's budget, which the controller holds.

    Args:
        exchange: Takes a message to `Budget.answer`, and returns the answer.
    """

    def __init__(self, exchange: Callable[[str], str]) -> None:
        self._exchange = exchange
        self._lock = threading.Lock()

    def reserve(self, model: str, size: int, expected: float | None = None) -> int | None:
        """See `Budget.reserve`."""
        reservation: int | None = self._ask("reserve", model, size, expected)
        return reservation

    def charge(self, usage: Usage, reservation: int = NO_RESERVATION) -> None:
        """See `Budget.charge`."""
        try:
            self._ask("charge", usage.model_dump(), reservation)
        except Stopped:
            return  # The reply is stored all the same, and the next `reserve` stops the run.

    def left(self, ignoring_reserved: bool = False) -> float:
        """See `Budget.left`."""
        return float(self._ask("left", ignoring_reserved))

    def _ask(self, *message: object) -> Any:
        try:
            with self._lock:
                answer = json.loads(self._exchange(json.dumps(message)))
        except (EOFError, OSError):
            raise Stopped(StopCause.ENDED, "The controller has gone.") from None
        if "stopped" in answer:
            cause, reason = answer["stopped"]
            raise Stopped(StopCause(cause), reason)
        return answer.get("value")
