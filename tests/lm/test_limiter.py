import random
import threading

from pytest_connections.lm.limiter import AdaptiveLimit, Limiter, QueuePlace
from tests.lm.runs import wait_until


def limits(accepts, calls=3000, most=32):
    """The limit after each call of a lane that is always full."""
    lane, history = AdaptiveLimit(most), []
    for _ in range(calls):
        lane.in_flight = lane.limit
        lane.succeeded() if accepts(lane.in_flight, len(history)) else lane.refused()
        history.append(lane.limit)
    return history


def test_it_settles_at_the_providers_limit():
    assert set(limits(lambda in_flight, _: in_flight <= 8)[50:]) == {8, 9}


def test_refusals_by_chance_do_not_throttle_it():
    rng = random.Random(0)
    assert min(limits(lambda *_: rng.random() > 0.1)) >= 28


def test_it_recovers_after_a_spell_of_refusals():
    history = limits(lambda _, call: call >= 100)
    assert (history[99], history[120]) == (1, 32)


def call(limiter, place, then=lambda: None):
    with limiter.slot(AdaptiveLimit(1), place):
        then()


def served(limiter, **places):
    """The order in which calls get the one slot, when all wait for it in the order given."""
    order, threads = [], []
    with limiter.slot(AdaptiveLimit(1), QueuePlace()):
        for name, place in places.items():
            threads.append(threading.Thread(target=call, args=(limiter, place, lambda name=name: order.append(name))))
            threads[-1].start()
            wait_until(lambda: len(limiter._waiting) == len(threads))
    for thread in threads:
        thread.join()
    return order


def test_priority_goes_first_and_then_the_case_that_lags():
    limiter, ahead, lagging = Limiter(1), QueuePlace(), QueuePlace()
    for place in (ahead, lagging, ahead):
        call(limiter, place)
    assert served(limiter, ahead=ahead, lagging=lagging, urgent=QueuePlace(-1)) == ["urgent", "lagging", "ahead"]


def test_new_cases_cannot_starve_a_long_one():
    limiter, long = Limiter(1), QueuePlace()
    for place in [long] * 3 + [QueuePlace() for _ in range(30)]:
        call(limiter, place)
    assert served(limiter, new=QueuePlace(), long=long) == ["long", "new"]
