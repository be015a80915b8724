"""One request is paid for once, however many threads or runs make it at the same time."""

import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest

from pytest_connections.lm.store import claims
from pytest_connections.lm.store.claims import Claims
from tests.lm.runs import DEADLINE

OTHER_RUN = """
import pathlib, sys
from pytest_connections.lm.store.claims import Claims
with Claims(pathlib.Path(sys.argv[1])).claim(sys.argv[2], 1):
    print("claimed", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def other_run(start, store):
    """Another process that holds the claim on the request "Hi", which has been answered once."""
    with start() as ask:
        key = ask().key
    command = [sys.executable, "-c", OTHER_RUN, store.with_suffix(".lock"), key]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def test_alike_requests_at_once_are_paid_for_once(start, provider, monkeypatch):
    all_have_missed_the_store, claim = threading.Barrier(8, timeout=DEADLINE), Claims.claim

    def claim_together(*arguments):
        all_have_missed_the_store.wait()
        return claim(*arguments)

    monkeypatch.setattr(Claims, "claim", claim_together)
    with start() as ask:
        replies = ask.many(8, lambda _: ask())
    assert (provider.received, sum(reply.usage.calls + reply.usage.replayed for reply in replies)) == (1, 1)


def test_a_request_that_another_run_is_making_is_waited_for_until_that_run_dies(
    start, provider, other_run, monkeypatch
):
    received_while_waiting = []

    def kill_the_other_run(_):
        received_while_waiting.append(provider.received)
        other_run.kill()
        other_run.wait()

    monkeypatch.setattr(claims, "time", SimpleNamespace(monotonic=time.monotonic, sleep=kill_the_other_run))
    with start(since=time.time()) as ask:
        assert (ask().reused, received_while_waiting, provider.received) == (False, [1], 2)


def test_a_suspended_run_is_waited_for_only_until_the_deadline(start, other_run, monkeypatch):
    waits = []
    clock = SimpleNamespace(monotonic=lambda: 250 * len(waits), sleep=waits.append)
    monkeypatch.setattr(claims, "time", clock)
    with start(since=time.time()) as ask:
        assert (ask().reused, len(waits), other_run.poll()) == (False, 3, None)
