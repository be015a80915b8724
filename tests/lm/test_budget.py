import random

import pytest

from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.providers.prices import Price
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.results.run import Usage


def spend(budget, calls, slots=512):
    """Keep as many calls in flight as the budget allows, until it stops. Returns the most that were."""
    in_flight, most, started = [], 0, 0
    while True:
        try:
            while len(in_flight) < slots:
                size, cost = calls[started]
                if (reservation := budget.reserve("m", size)) is None:
                    break
                in_flight.append((cost, reservation))
                started += 1
        except Stopped:
            if not in_flight:
                return most
        most = max(most, len(in_flight))
        cost, reservation = in_flight.pop(0)
        budget.charge(Usage(calls=1, cost=cost), reservation)


@pytest.mark.parametrize("is_remote", [False, True])
@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["varied", "growing"])
def test_a_cap_is_passed_by_at_most_a_tenth_or_one_call(kind, seed, is_remote):
    rng, budget = random.Random(seed), Budget(1.0)
    sizes = [1] * 40 + [30 if kind == "growing" else 1] * 999  # as when a compile adds demos
    calls = [(size, 0.002 * size * rng.lognormvariate(0, 0.7)) for size in sizes]
    most_in_flight = spend(RemoteBudget(budget.answer) if is_remote else budget, calls)
    assert 1 <= budget.total.cost <= 1 + max(0.1, *(cost for _, cost in calls[: budget.total.calls]))
    assert most_in_flight > 8


def test_a_generous_cap_opens_every_slot_after_one_reply():
    budget = Budget(100.0)
    first = budget.reserve("m", 1)
    assert (budget.reserve("m", 1), budget.reserve("other", 1) is None) == (None, False)
    budget.charge(Usage(calls=1, cost=0.001), first)
    assert all(budget.reserve("m", 1) for _ in range(512))


def test_a_dead_workers_reservation_does_not_hold_the_run():
    budget = Budget(1.0)
    RemoteBudget(budget.answer).reserve("m", 1)
    budget.forget_reservations()
    assert budget.reserve("m", 1)


def test_a_worker_learns_why_the_run_has_stopped():
    budget = Budget()
    budget.close(Stopped(StopCause.TESTS_FAILED, "Enough."))
    with pytest.raises(Stopped, match="Enough") as stopped:
        RemoteBudget(budget.answer).reserve("m", 1)
    assert stopped.value.cause is StopCause.TESTS_FAILED


def test_many_slots_do_not_pass_the_cap(start, provider):
    provider.delay, provider.cost_per_call = 0.005, 0.02
    with start(max_cost=1, slots=128) as ask:
        ask.many(128)
    assert (len(provider.bills), ask.gateway.stopped.cause) == (50, StopCause.COST_CAP)


def test_a_cap_that_is_just_enough_stops_nothing(start):
    with start(max_cost=0.005) as ask:
        assert [reply.cost for reply in ask.many(5)] == [0.001] * 5
        assert ask.gateway.stopped is None


def test_a_timeout_is_charged_its_prompt_and_max_tokens(start, provider):
    provider.fault_rate, provider.faults = 1, ("silence",)
    with start("sim[timeout=0.05,max_tokens=1000]", prices={"sim": Price(0, 100)}, max_cost=0.15) as ask:
        ask.many(8)
    total = ask.budget.total
    assert (total.calls, total.cost, total.possibly_billed) == (2, 0, pytest.approx(0.2))
    assert ask.gateway.stopped.cause is StopCause.COST_CAP


def test_a_long_prompt_that_breaks_off_is_charged_by_its_length(start, provider):
    provider.fault_rate, provider.faults = 1, ("broken off",)
    with start(prices={"sim": Price(100, 0)}, max_cost=1) as ask, pytest.raises(Stopped, match="cost cap"):
        ask("word" * 10_000)
    assert (provider.received, ask.budget.total.possibly_billed) == (1, pytest.approx(1, rel=0.01))


def test_a_timeout_at_an_unknown_price_stops_a_capped_run_before_its_first_reply(start, provider):
    provider.fault_rate, provider.faults = 1, ("silence",)
    with start("sim[timeout=0.05]", max_cost=5) as ask:
        ask.many(8)
    assert (ask.budget.total.calls, ask.budget.total.possibly_billed) == (1, None)
    assert "may have been billed, and the model's price is unknown" in str(ask.gateway.stopped)


def test_a_cap_stops_at_the_first_reply_of_unknown_cost(start, provider):
    provider.cost_per_call = None
    with start(max_cost=5) as ask:
        ask.many(8)
    assert (provider.received, "--eval-price" in str(ask.gateway.stopped)) == (1, True)


def test_a_far_longer_request_is_allowed_far_more_than_any_so_far():
    budget = Budget(1.0)
    budget.charge(Usage(calls=1, cost=0.001), budget.reserve("m", 1000))
    assert budget.reserve("m", 1000)
    assert (budget.reserve("m", 64_000), budget.reserve("m", 2000) is None) == (None, False)


def test_what_is_reserved_is_not_left():
    budget = Budget(1.0)
    budget.charge(Usage(calls=1, cost=0.25))
    budget.reserve("m", 1, expected=0.5)
    for view in (budget, RemoteBudget(budget.answer)):
        assert (view.left(), view.left(ignoring_reserved=True)) == (0.25, 0.75)
