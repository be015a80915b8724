"""What the whole run has spent, and whether it may spend more."""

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

# After n replies to requests of its length, a call is allowed for at (1 + _CAUTION / n) times the dearest of them.
_CAUTION = 20
_NO_CAP = 0  # the reservation of a run that needs none


class _Costs:
    """What one model's calls have cost so far, by the length of their requests, to the nearest power of two."""

    def __init__(self) -> None:
        self.dearest = 0.0
        self._by_length: dict[int, tuple[int, float]] = {}

    def add(self, cost: float, size: int) -> None:
        replies, dearest = self._by_length.get(size.bit_length(), (0, 0.0))
        self._by_length[size.bit_length()] = replies + 1, max(dearest, cost)
        self.dearest = max(self.dearest, cost)

    def allowance(self, size: int) -> float:
        if size.bit_length() in self._by_length:
            replies, dearest = self._by_length[size.bit_length()]
            return dearest * (1 + _CAUTION / replies)
        times_longer = 2.0 ** max(0, size.bit_length() - max(self._by_length))
        return self.dearest * (1 + _CAUTION) * times_longer


@dataclass(frozen=True)
class _Reservation:
    model: str
    size: int
    dollars: float


class Budget:
    """There is one per run. Under a cap, a call starts only if what is left covers it and the calls in flight."""

    def __init__(self, max_cost: float | None = None) -> None:
        self._max_cost = max_cost
        self._closed: Stopped | None = None
        self._charges: list[Usage] = []
        self._spent = 0.0
        self._has_unknown_cost = False
        self._costs: dict[str, _Costs] = {}
        self._reserved: dict[int, _Reservation] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()

    @property
    def total(self) -> Usage:
        with self._lock:
            return Usage.total(self._charges)

    def close(self, stopped: Stopped) -> None:
        self._closed = self._closed or stopped

    def reserve(self, model: str, size: int, expected: float | None = None) -> int | None:
        """Ask to start a call. Returns a number for `charge`, or None to ask again later, or raises `Stopped`.

        `expected` is its cost, where the caller knows better than the calls so far.
        """
        with self._lock:
            self._check_open()
            if self._max_cost is None:
                return _NO_CAP
            if expected is None and model in self._costs:
                expected = self._costs[model].allowance(size)
            if expected is None and any(each.model == model for each in self._reserved.values()):
                return None  # the first call goes alone, to learn what one costs
            committed = self._spent + sum(each.dollars for each in self._reserved.values())
            if self._reserved and committed + (expected or 0.0) > self._max_cost:
                return None
            number = next(self._numbers)
            self._reserved[number] = _Reservation(model, size, expected or 0.0)
            return number

    def charge(self, usage: Usage, reservation: int = _NO_CAP, bill_unseen: bool = False) -> None:
        """Record what was paid, and free what was reserved. A bill unseen counts toward the cap as the dearest."""
        with self._lock:
            self._charges.append(usage)
            self._spent += usage.cost or 0.0
            self._has_unknown_cost |= usage.cost is None
            reserved = self._reserved.pop(reservation, None)
            if reserved and bill_unseen and reserved.model in self._costs:
                self._spent += self._costs[reserved.model].dearest
            # A reply that was turned away unbilled says nothing about the next one's cost.
            if reserved and usage.calls and usage.cost is not None and (usage.cost or usage.prompt_tokens):
                self._costs.setdefault(reserved.model, _Costs()).add(usage.cost, reserved.size)

    def left(self, ignoring_reserved: bool = False) -> float:
        """Dollars that are neither spent nor reserved."""
        with self._lock:
            reserved = 0.0 if ignoring_reserved else sum(each.dollars for each in self._reserved.values())
            return math.inf if self._max_cost is None else self._max_cost - self._spent - reserved

    def forget_reservations(self) -> None:
        """For when a worker dies, since nothing would ever free its reservations."""
        with self._lock:
            self._reserved.clear()

    def answer(self, message: str) -> str:
        """The answer to a message from a `RemoteBudget`. It never waits."""
        method, *arguments = json.loads(message)
        try:
            if method == "charge":
                self.charge(Usage(**arguments[0]), *arguments[1:])
                return "{}"
            return json.dumps({"value": self.reserve(*arguments) if method == "reserve" else self.left(*arguments)})
        except Stopped as stopped:
            return json.dumps({"stopped": stopped.args})

    def _check_open(self) -> None:
        if self._max_cost is not None and self._has_unknown_cost:
            message = (
                "--eval-max-cost cannot be kept, because the provider reports no cost and the model's price "
                "is unknown. Give it with --eval-price INPUT,OUTPUT (dollars per million tokens)."
            )
            self.close(Stopped(StopCause.COST_CAP, message))
        elif self._max_cost is not None and round(self._spent, 12) >= self._max_cost:
            message = f"The cost cap of {dollars(self._max_cost)} (--eval-max-cost) was reached."
            self.close(Stopped(StopCause.COST_CAP, message))
        if self._closed:
            raise self._closed.again()


class RemoteBudget:
    """An xdist worker's view of the run's budget. `exchange` takes a message to `Budget.answer` and back."""

    def __init__(self, exchange: Callable[[str], str]) -> None:
        self._exchange = exchange
        self._lock = threading.Lock()

    def reserve(self, model: str, size: int, expected: float | None = None) -> int | None:
        reservation: int | None = self._ask("reserve", model, size, expected)
        return reservation

    def charge(self, usage: Usage, reservation: int = _NO_CAP, bill_unseen: bool = False) -> None:
        try:
            self._ask("charge", usage.model_dump(), reservation, bill_unseen)
        except Stopped:
            return  # the reply is stored all the same, and the next `reserve` stops the run

    def left(self, ignoring_reserved: bool = False) -> float:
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
