"""Slow, silent, broken and dead servers."""

import time

import pytest

from pytest_connections.lm import retries
from pytest_connections.lm.providers.models import make_lm
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import CallFailed, Stopped
from tests.simulated import Provider, Raw
from tests.simulated.dialects import Chat


def test_retry_after_is_honoured(start, provider):
    answers = ["Hello", Raw(429, "Slow down.", {"Retry-After": "0.2"})]
    provider.respond = lambda _: answers.pop()
    with start() as ask:
        ask()
    assert provider.requests[1].at - provider.requests[0].at >= 0.2


def test_a_server_that_queues_its_calls_is_sent_fewer(start, provider, monkeypatch):
    monkeypatch.setattr("tests.simulated.server.DELAY_SIGMA", 0)
    provider.one_at_a_time, provider.delay = True, 0.1
    with start("sim[timeout=0.35]") as ask:
        assert all(isinstance(reply, Reply) for reply in ask.many(12))
        assert ask.gateway.route(ask.lm).limit.limit <= 2


def test_a_silent_server_costs_one_deadline(start, provider):
    provider.fault_rate, provider.faults = 1, ("silence",)
    with start("sim[timeout=0.3]", patience=0.2, slots=4) as ask:
        outcomes = ask.many(8)
    assert provider.received == 4
    assert all("(--eval-lm timeout=SECONDS). The provider has been down" in str(each) for each in outcomes)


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
    provider.respond = lambda _: Raw(503, "Down.") if 4 < provider.received < 150 else "Hello"
    with start() as ask:
        assert all(isinstance(reply, Reply) for reply in ask.many(12))


def test_a_request_that_always_fails_fails_alone(start, provider):
    provider.respond = lambda messages: Raw(500, "Oops.") if messages[0]["content"].endswith(" 0") else "Hello"

    def case(prompt):
        # With no success after its first failure, it could not be told from an outage.
        while not prompt.endswith(" 0") and provider.received < 2:
            time.sleep(0.001)
        return ask(prompt)

    with start() as ask:
        assert [type(outcome) for outcome in ask.many(4, case)] == [CallFailed, Reply, Reply, Reply]
