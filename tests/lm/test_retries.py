"""Slow, silent, broken and dead servers."""

import threading
from types import SimpleNamespace

import dspy
import pytest
from dspy import lm15

from pytest_connections.lm import retries
from pytest_connections.lm.providers.faults import Fault
from pytest_connections.lm.providers.models import make_lm
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import CallFailed, Stopped
from tests.lm.runs import DEADLINE, wait_until
from tests.simulated import Provider, Raw
from tests.simulated.dialects import Chat


def scripted_model(answer):
    """A model whose every attempt runs `answer`, in the calling thread, so that a test can order the attempts."""

    class Engine:
        def complete(self, request):
            return lm15.Response(None, "m", lm15.Message.assistant(answer()), "stop", lm15.Usage(1, 1))

    return dspy.LM("scripted", engine=Engine())


def timeout():
    error = lm15.TransportError("no reply")
    error.fault = Fault.TIMEOUT
    return error


def test_retry_after_is_honoured(start, provider, monkeypatch):
    answers, waits = ["Hello", Raw(429, "Slow down.", {"Retry-After": "60"})], []
    provider.respond = lambda _: answers.pop()
    with start() as ask:
        monkeypatch.setattr(ask.gateway._caller._stopping, "wait", waits.append)
        ask()
    assert waits == [pytest.approx(60, abs=0.01)]


def test_a_server_that_queues_its_calls_is_sent_fewer(start):
    """Of eight calls at once, it answers four within the deadline."""
    arrivals, first_wave = iter(range(99)), threading.Barrier(8, timeout=DEADLINE)

    def answer():
        if (arrival := next(arrivals)) < 8:
            first_wave.wait()
        if 4 <= arrival < 8:
            wait_until(lambda: route.health.replies >= 4)
            raise timeout()
        return "Hello"

    with start(scripted_model(answer)) as ask:
        route = ask.gateway.route(ask.lm)
        assert all(isinstance(reply, Reply) for reply in ask.many(8))
    assert route.limit.limit == 2


def test_a_silent_server_costs_one_deadline(start, monkeypatch):
    clock, attempts = SimpleNamespace(monotonic=lambda: 1), []
    monkeypatch.setattr(retries, "time", clock)
    deadline_passes = threading.Barrier(4, lambda: setattr(clock, "monotonic", lambda: 601), DEADLINE)

    def answer():
        attempts.append(deadline_passes.wait())
        raise timeout()

    with start(scripted_model(answer), slots=4) as ask:
        outcomes = ask.many(8)
    assert len(attempts) == 4
    assert all("The provider has been down for 600 s" in str(each) for each in outcomes)


@pytest.mark.parametrize("fault", ["silence", "trickle"])
def test_a_reply_that_never_ends_is_given_up_at_the_deadline(start, provider, fault):
    provider.fault_rate, provider.faults = 1, (fault,)
    with start("sim[timeout=0.1]", patience=0.05) as ask, pytest.raises(Stopped, match="timeout=SECONDS"):
        ask()


def test_a_reply_that_keeps_breaking_off_is_counted_and_given_up(start, provider):
    with start(max_cost=0.0095) as ask:
        ask()
        provider.fault_rate, provider.faults = 1, ("broken off",)
        with pytest.raises(CallFailed, match="4 attempts"):
            ask("Another")
        assert (ask.budget.total.calls, "4 calls timed out or broke off" in ask.notes) == (5, True)
        ask.many(8)
        assert (provider.received, "cost cap" in str(ask.gateway.stopped)) == (10, True)


def test_a_model_whose_replies_all_break_off_is_given_up(start, provider):
    provider.fault_rate, provider.faults = 1, ("broken off",)
    with start() as ask:
        for prompt, failure in (("1", CallFailed), ("2", CallFailed), ("3", Stopped), ("4", Stopped)):
            with pytest.raises(failure):
                ask(prompt)
    assert provider.received == 12


def test_an_error_that_comes_with_a_bill_counts_toward_the_cap(start, provider):
    usage = {"prompt_tokens": 5, "completion_tokens": 5, "cost": 0.5}
    provider.respond = lambda _: Raw(200, Chat().error_inside_200("sim") | {"usage": usage})
    with start(max_cost=1) as ask, pytest.raises(Stopped, match="cost cap"):
        ask()
    assert (ask.budget.total.cost, provider.received) == (1, 2)


@pytest.mark.parametrize(("status", "message"), [(401, "Check the key"), (503, "has been down for")])
def test_a_dead_model_leaves_a_live_one_playing(start, status, message):
    with Provider(lambda _: Raw(status, "No.")) as dead, start(patience=0.05) as ask:
        for prompt in ("1", "2"):
            with pytest.raises(Stopped, match=message):
                ask(prompt, make_lm("dead", {}, dead.url))
        assert (ask().response.text, ask.gateway.stopped) == ("Hello", None)


def test_an_outage_shorter_than_the_patience_costs_no_call(start, provider, monkeypatch):
    monkeypatch.setattr(retries, "LONGEST_WAIT", 0.002)
    provider.respond = lambda _: Raw(503, "Down.") if 1 < provider.received < 150 else "Hello"
    with start() as ask:
        ask()
        assert all(isinstance(reply, Reply) for reply in ask.many(12))


def test_a_request_that_always_fails_fails_alone(start, provider):
    was_retried = threading.Event()

    def respond(messages):
        if provider.received == 2:
            was_retried.set()
        return Raw(500, "Oops.") if messages[0]["content"].endswith(" 0") else "Hello"

    def case(prompt):
        # Until another call succeeds after its first failure, it cannot be told from an outage.
        assert prompt.endswith(" 0") or was_retried.wait(DEADLINE)
        return ask(prompt)

    provider.respond = respond
    with start() as ask:
        assert [type(outcome) for outcome in ask.many(4, case)] == [CallFailed, Reply, Reply, Reply]


def test_429s_in_a_row_cut_the_calls_in_flight(start, provider):
    provider.capacity = 4
    with start(slots=16) as ask:
        limit = ask.gateway.route(ask.lm).limit
        provider.hold_until = lambda: limit.limit <= 4 or provider.bills or provider.refused > 200
        assert all(isinstance(reply, Reply) for reply in ask.many(16))
    assert (provider.peak, provider.refused <= 200) == (4, True)
