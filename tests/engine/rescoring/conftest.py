import re

import pytest

from tests.simulated.player import tagged


@pytest.fixture
def model(provider):
    """Makes the model right up to a question, and the judge strict."""

    def right_up_to(last, wrong="no idea"):
        def respond(messages):
            asked = messages[-1]["content"]
            if "verdict" in messages[0]["content"]:
                return tagged(verdict=str(bool(re.search(r"\ba\d+", asked))))
            number = int(re.search(r"q(\d+)", asked)[1])
            return tagged(answer=f"a{number}" if number <= last else wrong)

        provider.respond = respond

    right_up_to(36)
    return right_up_to


@pytest.fixture
def save(play, model):
    def save(task):
        assert play(task, baseline="b.json", snapshot_update=True).verdict == "passed"

    return save


@pytest.fixture
def check(play):
    return lambda task, **options: play(task, baseline="b.json", **{"replies": "fresh"} | options)
