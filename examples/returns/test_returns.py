"""A shop's returns agent, in conversation with simulated and scripted customers.

The metric looks at what the agent did to the shop's orders, and not at what it said. The customers are model-written.
"""

from dataclasses import dataclass, field

import dspy
import pytest

from pytest_connections import Conversation, Task, ToolCallMatch

ORDERS = {
    "A1": {"item": "kettle", "days_since_delivery": 5},
    "A2": {"item": "lamp", "days_since_delivery": 45},
    "A3": {"item": "rug", "days_since_delivery": 12},
    "A4": {"item": "clock", "days_since_delivery": 29},
}


@dataclass
class Shop:
    """What one conversation acts on. Each case gets a new one."""

    refunded: list[str] = field(default_factory=list)

    def look_up(self, order_id: str) -> dict:
        """Find an order by its id."""
        return ORDERS[order_id] | {"refunded": order_id in self.refunded}

    def refund(self, order_id: str) -> str:
        """Refund an order. This cannot be undone."""
        item = ORDERS[order_id]["item"]
        self.refunded.append(order_id)
        return f"The {item} is refunded."


class HandleReturns(dspy.Signature):
    """Help a shop's customer. Look an order up before you refund it, and refund only within 30 days of delivery."""

    message: str = dspy.InputField()
    reply: str = dspy.OutputField()


def make_agent(shop):
    return dspy.ReAct(HandleReturns, tools=[shop.look_up, shop.refund], max_iters=5)


looked_first = ToolCallMatch("expected_calls", allow_extra=True)


def handled(example, prediction, transcript):
    counts = {"tool_calls": len(transcript.tool_calls)}
    if prediction is None:  # the agent gave no answer, so the case fails, and its calls still count
        return counts | {"success": False}
    if prediction.state.refunded != example.refunds:
        return counts | {"success": False, "feedback": f"Refunded {prediction.state.refunded}, not {example.refunds}."}
    return counts | looked_first(example, prediction, transcript)


returns = Task(
    "returns",
    Conversation(make_agent, user="openai/gpt-6-luna", state=Shop, max_turns=6),
    "customers.jsonl",
    handled,
    counts={"tool_calls": "lower is better"},
    gates=["success>=80%", "p100(tool_calls)<=6"],
)


@pytest.mark.eval(returns)
def test_customer(case):
    """The gates judge the whole. This must hold in every case: no order is refunded twice."""
    refunds = [call.args["order_id"] for call in case.transcript.tool_calls if call.name == "refund" and not call.error]
    assert len(refunds) == len(set(refunds))
