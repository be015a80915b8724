"""A run of the gateway alone, with no program around it."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pytest_connections._dspy.providers import build_request
from pytest_connections.lm.budget import Budget
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.models import make_lm
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import NoReply

# Seconds after which a test stops waiting for something that should have happened at once.
DEADLINE = 30


class GatewayRun:
    """Call it with a prompt to get the reply."""

    def __init__(self, model, max_cost=None, **policy):
        self.budget = Budget(max_cost)
        self.gateway = Gateway(Policy(**{"slots": 8, "patience": 90} | policy), self.budget, Secrets())
        self.lm = make_lm(model, {}, policy.get("api_base"))

    def __enter__(self):
        self.gateway.check(self.lm)
        return self

    def __exit__(self, *_):
        self.gateway.close(5)

    def __call__(self, prompt="Hi", lm=None, repeat=0, **options):
        lm = lm or self.lm
        request, sample = build_request(lm, prompt), [repeat, None, 0]
        return self.gateway.complete(self.gateway.route(lm), request, sample, CallOptions(**options))

    def many(self, count, case=None):
        """That many cases at once, each giving its reply or why there was none."""

        all_are_open = threading.Barrier(count)

        def play(number):
            try:
                with self.gateway.working():
                    all_are_open.wait()
                    return (case or self)(f"Question {number}")
            except NoReply as failure:
                return failure

        with ThreadPoolExecutor(count) as threads:
            return list(threads.map(play, range(count)))

    @property
    def notes(self):
        return "\n".join(self.gateway.notes())


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.002)


def database(store):
    """A connection to the store's file, for use in `with`."""
    return closing(sqlite3.connect(store, isolation_level=None))
