import pytest

from pytest_connections.lm.batch import batch_sender, queue
from tests.lm.batch.apis import MODELS


@pytest.fixture
def run(start, provider, monkeypatch):
    for name, seconds in (("QUIET", 0.05), ("_TICK", 0.002)):
        monkeypatch.setattr(batch_sender, name, seconds)
    monkeypatch.setattr(queue, "FIRST_POLL", 0.002)
    # U+2028 ends a line for `str.splitlines`, though not in JSON Lines.
    provider.respond = lambda messages: f"On\u2028{messages[-1]['content']}"

    def run(api, **policy):
        return start(f"{api}/{MODELS[api]}api_base={provider.url}]", **{"batch": True} | policy)

    return run
