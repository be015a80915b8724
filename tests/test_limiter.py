import random

from pytest_connections.lm.limiter import Lane


def limits(accepts, calls=3000, most=32):
    """The limit after each call of a lane that is always full."""
    lane, history = Lane(most), []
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
