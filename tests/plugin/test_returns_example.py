"""The example of a conversing agent, run as a user would run it."""

import re
import shutil

import pytest

from tests.project import ROOT
from tests.runtime.agents import asked_of_user, in_fields
from tests.simulated.player import field, tagged


def shop_models(*, refunds_twice):
    """A customer who names the order and leaves, and an agent that follows the shop's rules or nearly so."""

    def respond(messages):
        if asked := asked_of_user(messages):
            goal, dialogue = asked
            return tagged(
                message="" if dialogue else f"Please refund {re.search(r'A[0-9]', goal)[0]}.", done=bool(dialogue)
            )
        said = [text for message in messages[1:] if (text := field("message", message["content"]))]
        order = {"order_id": re.search(r"A[0-9]", said[-1])[0]}
        if field("message", messages[-1]["content"]):
            return in_fields(("look_up", order))
        told = messages[-2]["content"]
        days = re.search(r'"days_since_delivery": (\d+)', told)
        if days and int(days[1]) <= 30 and (refunds_twice or '"refunded": false' in told):
            return in_fields(("refund", order))
        return in_fields(("submit", {"reply": "It is refunded." if "is refunded" in told else "I cannot refund that."}))

    return respond


@pytest.mark.parametrize("refunds_twice", [False, True])
def test_the_returns_example_judges_what_the_agent_did(project, provider, refunds_twice):
    shutil.copytree(ROOT / "examples" / "returns", project.path / "returns")
    provider.respond = shop_models(refunds_twice=refunds_twice)
    result = project.eval("-n", 2, folder="returns")
    assert result.ret == int(refunds_twice), result.text
    assert [case["id"] for case in result.run["cases"] if not case["success"]] == ["asks-twice"] * refunds_twice
    assert ("assert 2 == 1" in result.text) == refunds_twice
    assert {seen.body["model"] for seen in provider.requests} == {"sim", "gpt-6-luna"}
    assert re.search(r"cost of the user +\$0.006", result.text)
