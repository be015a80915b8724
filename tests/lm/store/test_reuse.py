"""Which stored replies are reused."""

import time

import dspy
import pytest
from dspy import lm15
from dspy.utils import DummyLM

from pytest_connections.lm.stops import StopCause, Stopped
from tests.lm.runs import database


def test_old_replies_are_kept_and_their_age_is_told(start, store, provider):
    with start() as ask:
        ask()
    with database(store) as db:
        db.execute("UPDATE replies SET created = created - 13 * 3600")
    with start() as ask:
        assert (ask().reused, ask.notes) == (True, "The reused replies are 13 h old.")
    with start(since=time.time() - 12 * 3600) as ask:
        assert not ask().reused
        assert "only because they are too old (13 h)" in ask.gateway.warnings()[0]
        assert ask.gateway.warnings() == []
    with start(since=time.time(), fresh=True) as ask:
        assert (ask().reused, ask().reused, ask.notes, provider.received) == (False, True, "", 3)


def test_a_reused_reply_keeps_its_times(start):
    with start() as ask:
        paid = ask()
    with start() as ask:
        reused = ask()
    assert (reused.asked, reused.seconds) == (pytest.approx(paid.asked, abs=1e-5, rel=0), paid.seconds)


def test_a_distrusted_reply_is_asked_again_by_later_runs_alone(start, provider):
    with start() as ask:
        ask.gateway.distrust(ask())
        assert ask().reused
    with start(offline=True) as ask:
        assert ask().reused
    for is_reused in (False, True):
        with start() as ask:
            assert ask().reused == is_reused
    assert provider.received == 2


class Engine:
    def __init__(self, text):
        self.text = text

    def complete(self, request):
        return lm15.Response(None, request.model, lm15.Message.assistant(self.text), "stop", lm15.Usage(1, 1))


class SavableEngine(Engine):
    def dump_state(self):
        return {"text": self.text}


class AsyncEngine(Engine):
    async def complete(self, request):
        return super().complete(request)


@pytest.mark.parametrize(
    ("make", "reused"),
    [
        (lambda text: DummyLM([{"answer": text}]), [False, False, False]),
        (lambda text: dspy.LM("mine", engine=Engine(text)), [False, False, False]),
        (lambda text: dspy.LM("mine", engine=None, async_engine=AsyncEngine(text)), [False, False, False]),
        (lambda text: dspy.LM("mine", engine=SavableEngine(text)), [False, False, True]),
    ],
)
def test_an_engine_gives_its_own_replies(start, make, reused):
    for text, is_reused in zip(("first", "second", "first"), reused, strict=True):
        with start(make(text)) as ask:
            reply = ask()
        assert (text in reply.response.text, reply.reused) == (True, is_reused)


def test_an_unidentified_engines_replies_are_kept_for_a_replay(start):
    with start(dspy.LM("mine", engine=Engine("paid for"))) as ask:
        ask()
    with start(dspy.LM("mine", engine=Engine("not called")), offline=True) as ask:
        assert ask().response.text == "paid for"


def test_a_replay_writes_nothing(start, store):
    with start(offline=True) as ask, pytest.raises(Stopped) as stopped:
        ask()
    assert (stopped.value.cause, list(store.parent.iterdir())) == (StopCause.NOT_STORED, [])
    with start() as ask:
        ask()
    before = {path: path.read_bytes() for path in store.parent.iterdir()}
    store.parent.chmod(0o555)
    with start(offline=True) as ask:
        ask.gateway.distrust(ask())
        assert {path: path.read_bytes() for path in store.parent.iterdir()} == before
    store.parent.chmod(0o755)


def test_a_replay_finds_a_tools_traceback_from_another_checkout(start):
    def failure(folder, error="FileNotFoundError"):
        where = f'Traceback (most recent call last):\n  File "{folder}/my evals/tools.py", line 3, in look'
        return f"{where}\n{error}: '{folder}/data/index.json'"

    with start() as ask:
        ask(failure("/home/me/project"))
    with start(offline=True) as ask:
        assert ask(failure("/build/1")).reused
        with pytest.raises(Stopped):
            ask(failure("/build/1", "PermissionError"))
    with start() as ask:
        assert not ask(failure("/build/1")).reused


def test_each_repeat_has_a_reply_of_its_own(start, provider):
    provider.respond = lambda _: str(provider.received)
    for _ in ("paid", "reused"):
        with start() as ask:
            assert [ask(repeat=repeat).response.text for repeat in (0, 1, 0)] == ["1", "2", "1"]


@pytest.mark.parametrize("fresh", [False, True])
def test_a_caller_may_lift_the_limit_on_age(start, fresh):
    with start() as ask:
        ask()
    with start(since=time.time(), fresh=fresh) as ask:
        assert (ask(any_age=True).reused, ask().reused) == (True, False)


def test_a_run_reuses_its_own_replies_even_if_the_clock_is_set_back(start, provider):
    with start(since=time.time() + 3600) as ask:
        assert (ask().reused, ask().reused, provider.received) == (False, True, 1)
