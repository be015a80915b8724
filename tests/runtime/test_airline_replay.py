"""GPT-4o's recorded airline conversations (tau-bench, Yao et al., 2024), replayed through a loopback server."""

import gzip
import json
import re
from collections import Counter, defaultdict

import dspy

from pytest_connections import Conversation, Task, ToolCallMatch
from pytest_connections.results.measure import estimate
from tests.runtime.agents import NATIVE, asked_of_user, natively, steps_taken
from tests.simulated.player import tagged

CHANGE_STATE = [
    *("book_reservation", "cancel_reservation", "send_certificate"),
    *("update_reservation_baggages", "update_reservation_flights", "update_reservation_passengers"),
]
STOP = "###STOP###"


def said_by(role, record):
    return [message for message in record["traj"] if message["role"] == role]


def asked_in(message):
    return [(call["function"]["name"], json.loads(call["function"]["arguments"])) for call in message["tool_calls"]]


def number_in(text):
    """Trials may begin alike, so each of the user's messages is marked with the number of its record."""
    return int(re.search(r"\[record (\d+)\]", text)[1])


class RecordedModels:
    """Answers as the customer and as the agent did. Each new conversation about a goal gets its next trial."""

    def __init__(self, records):
        self.records = records
        self.unplayed = defaultdict(list)
        for number, record in enumerate(records):
            self.unplayed[record["info"]["task"]["instruction"].strip()].append(number)

    def __call__(self, messages):
        if asked := asked_of_user(messages):
            goal, dialogue = asked
            number = number_in(dialogue[0]["user"]) if dialogue else self.unplayed[goal.strip()].pop(0)
            line = said_by("user", self.records[number])[len(dialogue)]["content"]
            return tagged(message="" if STOP in line else f"[record {number}] {line}", done=STOP in line)
        steps = said_by("assistant", self.records[number_in(messages[1]["content"])])[steps_taken(messages) :]
        if not steps:  # the recording ends with a transfer to a person, or at its limit of steps
            return natively(("submit", {"reply": "", "done": True}))
        if steps[0].get("tool_calls"):
            return natively(*asked_in(steps[0]))
        return natively(("submit", {"reply": steps[0]["content"], "done": False}))


class Airline:
    """One conversation's tools, which give the recorded results in order."""

    record = None
    results_given = 0

    def next_result(self, **args):
        result = said_by("tool", self.record)[self.results_given]["content"]
        self.results_given += 1
        if result.startswith("Error"):
            raise ValueError(result)
        return result


def test_the_replay_gives_the_published_rates_and_the_recorded_tool_calls(real_data, play, provider):
    records = json.loads(gzip.decompress((real_data / "agents" / "gpt-4o-airline.json.gz").read_bytes()))
    tool_names = sorted({message["name"] for record in records for message in said_by("tool", record)})

    class Agent(dspy.Module):
        def __init__(self, airline):
            self.airline = airline
            tools = [dspy.Tool(airline.next_result, name=name, args={}, arg_types={}) for name in tool_names]
            self.agent = dspy.ReAct("message -> reply, done: bool", tools, max_iters=40)

        def forward(self, message, history):
            self.airline.record = records[number_in(message)]
            return self.agent(message=message, history=history)

    check = ToolCallMatch("actions", only=CHANGE_STATE)

    def metric(example, prediction, transcript):
        matches = check(example, prediction, transcript)["success"]
        return {"success": prediction.state.record["reward"] == 1, "matches": matches}

    tasks = {record["task_id"]: record["info"]["task"] for record in records}
    examples = [
        {"goal": task["instruction"], "actions": [{"name": a["name"], "args": a["kwargs"]} for a in task["actions"]]}
        for task in tasks.values()
    ]
    program = Conversation(Agent, user="customer", state=Airline, max_turns=40)
    provider.respond, provider.keep_requests = RecordedModels(records), False
    run = play(Task("airline", program, examples, metric), model=NATIVE, repeats=4)

    assert [case.error for case in run.cases] == [None] * 200
    rates = [round(estimate(run.arms[0], run.cases, f"pass^{k}").mean, 3) for k in (1, 2, 3, 4)]
    assert rates == [0.420, 0.273, 0.220, 0.200]
    for case in run.cases:
        record = records[number_in(case.dialogue[0].user)]
        asked = [call for step in said_by("assistant", record) if step.get("tool_calls") for call in asked_in(step)]
        results = [message["content"] for message in said_by("tool", record)]
        assert [(call.name, call.args) for call in case.tool_calls] == asked
        assert [
            call.error.removeprefix("ValueError: ") if call.error else call.result for call in case.tool_calls
        ] == results
    assert sum(len(case.tool_calls) for case in run.cases) == 1164
    verdicts = Counter((bool(case.scores["matches"]), case.success) for case in run.cases)
    assert verdicts == {(True, True): 83, (False, False): 112, (True, False): 4, (False, True): 1}
