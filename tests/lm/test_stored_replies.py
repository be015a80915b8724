"""Which stored replies are reused. The files in tests/stored come from the simulated provider, and are never remade."""

import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import dspy
import pytest
from dspy import lm15
from dspy.utils import DummyLM

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.stops import StopCause, Stopped
from tests.project import ROOT


def database(store):
    return closing(sqlite3.connect(store, isolation_level=None))


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize("version", ["1", "2"])
def test_a_reply_of_each_format_is_still_found(start, provider, store, version, offline):
    with database(store) as db:
        db.executescript((ROOT / "tests" / "stored" / version / "replies.sql").read_text())
    run = start(dspy.LM("openai/simulated", "chat", temperature=0.5, api_base="http://127.0.0.1:8013/v1"), offline=True)
    if not offline:  # a run that may write brings the file up to date
        with start() as migrating:
            migrating()
    with run as ask:
        reply = ask("Hello?")
    assert (reply.response.text, reply.cost, reply.reused) == ("Hello.", 0.001, True)


def as_format_1(store, text, output_tokens):
    tokens = {"input_tokens": 5, "output_tokens": output_tokens}
    message = {"role": "assistant", "parts": [{"type": "text", "text": text}]}
    response = {"model": "m", "message": message, "finish_reason": "stop", "usage": tokens}
    with database(store) as db:
        db.execute("UPDATE replies SET response = ?", (json.dumps(response),))


@pytest.mark.parametrize(
    ("model", "text", "output_tokens", "is_reused"),
    [
        ("sim", "<answer>\nYes", 3, True),
        ("sim", "", 3, True),
        ("sim", "", 0, False),
        ("sim", "The key is ***", 3, False),
        ("deepseek/chat", "<answer>\nYes\n</answer>", 3, True),
        ("deepseek/chat", "<answer>\nYe", 3, False),
    ],
)
def test_a_row_of_format_1_that_may_be_untrue_is_asked_again(start, store, model, text, output_tokens, is_reused):
    with start(model) as ask:
        ask()
    as_format_1(store, text, output_tokens)
    with start(model) as ask:
        assert ask().response.text == (text if is_reused else "Hello")
        assert ("an earlier release" in ask.notes) != is_reused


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


def ollama(modified):
    return [
        {"id": "other:latest", "owned_by": "library"},
        {"id": "sim:latest", "owned_by": "library", "created": modified},
    ]


def llama_cpp(size):
    return [
        {"id": "a.gguf", "owned_by": "llamacpp", "created": time.time(), "meta": {"size": size, "n_ctx": time.time()}}
    ]


def vllm(root):
    return [{"id": "sim", "owned_by": "vllm", "created": time.time(), "root": f"/models/{root}"}]


@pytest.mark.parametrize("listing", [ollama, llama_cpp, vllm])
def test_other_weights_behind_one_name_give_other_replies(start, provider, listing):
    reused = []
    for weights in (1, 1, 2, 1):
        provider.models, provider.respond = listing(weights), lambda _, weights=weights: str(weights)
        provider.logprobs = lambda: [-1.0]
        with start() as ask:
            reused.append(ask().reused)
            assert (ask().response.text, "has changed" in ask.notes) == (str(weights), weights == 2)
    assert reused == [False, True, False, True]
    with start(offline=True) as ask:
        assert ask().response.text == "2"


def test_an_unknown_servers_changing_listing_costs_nothing(start, provider):
    for created in (1, 2):
        provider.models = [{"id": "sim", "owned_by": "someone", "created": created}]
        with start() as ask:
            ask()
    assert provider.received == 1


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


def test_alike_requests_at_once_are_paid_for_once(start, provider):
    provider.delay = 0.02
    with start() as ask:
        replies = ask.many(8, lambda _: ask())
    assert (provider.received, sum(reply.usage.calls + reply.usage.replayed for reply in replies)) == (1, 1)


OTHER_RUN = """
import pathlib, sys
from pytest_connections.lm.store.claims import Claims
with Claims(pathlib.Path(sys.argv[1])).claim(sys.argv[2], 1, print):
    print("claimed", flush=True)
    sys.stdin.read()
"""


def test_a_request_that_another_run_is_making_is_waited_for_until_that_run_dies(start, provider, store):
    with start() as ask:
        key = ask().key
    command = [sys.executable, "-c", OTHER_RUN, store.with_suffix(".lock"), key]
    with (
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other,
        start(since=time.time()) as ask,
    ):
        other.stdout.readline()

        def case(prompt):
            if prompt.endswith("0"):
                return ask()
            time.sleep(0.1)
            received = provider.received
            other.kill()
            return received

        reply, received_meanwhile = ask.many(2, case)
    assert (received_meanwhile, reply.reused, provider.received) == (1, False, 2)


@pytest.mark.parametrize(("damage", "message"), [("junk", "is damaged"), ("newer", "has format 9")])
def test_a_store_that_cannot_be_read_is_refused_and_left_alone(start, store, damage, message):
    store.write_text("not a database" * 100 if damage == "junk" else "")
    if damage == "newer":
        with database(store) as db:
            db.execute("PRAGMA user_version = 9")
    before = store.read_bytes()
    with pytest.raises(UsageError, match=message), start():
        pass
    assert store.read_bytes() == before
