"""What goes into a batch, under the provider's limits, the account's quota and the cost cap."""

import pytest

from pytest_connections.lm.batch import sizing
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import StopCause
from pytest_connections.results.run import Usage
from tests.lm.batch.apis import each_api, two_steps


@each_api
def test_a_batch_is_split_to_fit_the_accounts_quota(run, provider, api):
    provider.batch_api.quota = 4
    with run(api, patience=0.05) as ask:
        assert all(isinstance(reply, Reply) for reply in ask.many(8))
    assert len(provider.bills) == 8


@pytest.mark.parametrize("limits", [(3, 1e9), (99, 2000)])
def test_a_batch_is_split_at_the_documented_limits(run, provider, monkeypatch, limits):
    monkeypatch.setitem(sizing.LIMITS, "anthropic", limits)
    with run("anthropic") as ask:
        ask.many(7)
    assert provider.batch_api.sizes == [3, 3, 1]


@each_api
def test_passing_429s_do_not_split_a_batch(run, provider, api):
    provider.batch_api.refusals = 3
    with run(api) as ask:
        ask.many(8, two_steps(ask))
    assert provider.batch_api.sizes == [8, 8]


def test_batches_grow_again_once_the_quota_has_room(run, provider):
    def free_the_quota(_):
        provider.batch_api.quota = None
        return "Hello"

    provider.batch_api.quota, provider.respond = 2, free_the_quota
    with run("openai") as ask:
        ask.many(16)
    assert provider.batch_api.sizes == [16, 8, 4, 2, 4, 8, 2]  # the first three fail, unbilled


def test_a_batch_that_the_cap_cannot_cover_is_not_submitted(run, provider):
    with run("anthropic", max_cost=0.0001) as ask:
        outcomes = ask.many(20)
    assert ({outcome.cause for outcome in outcomes}, provider.batch_api.sizes) == ({StopCause.COST_CAP}, [])


def test_under_a_tight_cap_a_small_batch_shows_what_the_rest_will_cost(run, provider):
    with run("anthropic", max_cost=0.05) as ask:
        assert all(isinstance(reply, Reply) for reply in ask.many(20))
    assert provider.batch_api.sizes == [2, 18]


def test_long_replies_do_not_pass_the_cap(run, provider):
    provider.respond = lambda _: "word" * 4000
    with run("anthropic", max_cost=0.05) as ask:
        ask.many(20)
    assert (0.04 < ask.budget.total.cost < 0.061, ask.gateway.stopped.cause) == (True, StopCause.COST_CAP)


def test_a_batch_waits_for_what_another_model_has_reserved(run, provider, monkeypatch):
    with run("anthropic", max_cost=1) as ask:
        reservation, left = ask.budget.reserve("another model", 1, expected=1), ask.budget.left

        def free_it_once_it_is_in_the_way(ignoring_reserved=False):
            before = left(ignoring_reserved)
            if ignoring_reserved:
                ask.budget.charge(Usage(calls=1, cost=0.1), reservation)
            return before

        monkeypatch.setattr(ask.budget, "left", free_it_once_it_is_in_the_way)
        assert (ask().reused, provider.batch_api.sizes) == (False, [1])
