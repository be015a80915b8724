"""When a batch goes, and which models and requests can have one."""

import time

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.providers.models import make_lm
from pytest_connections.lm.stops import Stopped
from tests.lm.batch.apis import each_api, two_steps


@each_api
def test_a_two_step_program_is_two_batches_at_half_price(run, provider, api):
    with run(api) as ask:
        replies = ask.many(12, two_steps(ask))
    assert [reply.response.text for reply in replies] == [f"On\u2028On\u2028Question {n}" for n in range(12)]
    assert (provider.batch_api.sizes, provider.received, ask.budget.total.calls) == ([12, 12], 0, 24)
    with run(api, batch=False) as later:
        assert {(reply.reused, reply.seconds) for reply in [*later.many(12)]} == {(True, None)}
    with run(api, batch=False, since=time.time()) as direct:
        direct.many(12, two_steps(direct))
    assert ask.budget.total.cost == pytest.approx(direct.budget.total.cost / 2)


def test_alike_requests_are_one_entry(run, provider):
    with run("openai") as ask:
        ask.many(6, lambda prompt: ask(str(int(prompt[-1]) % 2)))
    assert provider.batch_api.sizes == [2]


def test_stop_is_refused_for_openai_before_anything_is_sent(run, start, provider):
    model = f"openai/gpt-4o-mini[model_type=responses,stop=END,api_base={provider.url}]"
    with pytest.raises(UsageError, match="cannot take the setting `stop`"), start(model, batch=True):
        pass
    with run("openai") as ask, pytest.raises(Stopped, match="cannot take the setting `stop`"):
        ask(lm=ask.lm.copy(stop=["END"]))
    assert provider.batch_api.sizes == []


def test_a_model_with_no_batch_api_is_refused_but_a_programs_own_is_called(run, start, provider):
    with pytest.raises(UsageError, match="--eval-batch cannot be used with sim"), start(batch=True):
        pass
    with run("openai") as ask:
        assert ask(lm=make_lm("sim", {}, provider.url)).seconds > 0
        assert "at its full price" in ask.notes
