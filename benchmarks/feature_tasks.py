"""The tasks that features.py times: one function for each, on the support tickets in tickets.csv.

Most send the same requests, so they share their stored replies, and differ only by the feature that they use.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import dspy

from pytest_connections import Conversation, ExtractionF1, Judge, Ratio, Task, ToolCallMatch

JUDGE = "openai/gpt-6-luna"
SIGNATURE = dspy.Signature("message -> queue")
TYPED_SIGNATURE = dspy.Signature("message -> tags: list[str], slots: dict[str, str]")


class Triage(dspy.Module):
    def __init__(self):
        self.predict = dspy.Predict(SIGNATURE)

    def forward(self, message):
        return self.predict(message=message)


class WithIndex(Triage):
    def __init__(self):
        super().__init__()
        self.documents = [{"title": f"Article {n}", "text": f"How to do thing {n}."} for n in range(5000)]


class WithDeadline(Triage):
    def forward(self, message):
        deadline = time.monotonic() + 30
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(self.predict, message=message).result(timeout=deadline - time.monotonic())


class WithTool(Triage):
    def __init__(self):
        super().__init__()
        self.route = dspy.Tool(lambda queue: f"Sent to {queue}.", name="route")

    def forward(self, message):
        prediction = self.predict(message=message)
        self.route(queue=prediction.queue)
        return prediction


class Edited(Triage):
    """Triage after a change that alters about a tenth of its answers."""

    def forward(self, message):
        prediction = self.predict(message=message)
        if message.endswith("0."):
            prediction.note = "A round number."
        return prediction


class Chat(Triage):
    def forward(self, message):
        return dspy.Prediction(reply=self.predict(message=message).queue)


def classifier():
    return Task("tickets", Triage(), "tickets.csv", label="queue")


def program_class():
    return replace(classifier(), program=Triage)


def large_index():
    return replace(classifier(), program=WithIndex())


def deadline():
    return replace(classifier(), program=WithDeadline())


def required():
    return replace(classifier(), required="incident")


def edited():
    return replace(classifier(), program=Edited())


def several_labels():
    return Task("tickets", dspy.Predict(TYPED_SIGNATURE), "tickets.csv", label="tags")


def graded():
    def mark(example, prediction):
        return 3.7 * (prediction.queue == example.queue) + len(example.message) / 100

    return Task("tickets", Triage(), "tickets.csv", mark)


def ratio():
    def recall(example, prediction):
        return {"recall": Ratio(len(set(prediction.tags) & set(example.tags)), len(example.tags))}

    return Task("tickets", dspy.Predict(TYPED_SIGNATURE), "tickets.csv", recall, scores=["recall"])


def extraction():
    program = dspy.Predict(TYPED_SIGNATURE)
    return Task("tickets", program, "tickets.csv", ExtractionF1("slots"), scores=["precision", "recall", "f1"])


def tool_calls():
    examples = [
        sample.example.copy(calls=[{"name": "route", "args": {"queue": sample.example.queue}}]).with_inputs("message")
        for sample in classifier().samples
    ]
    return Task("tickets", WithTool(), examples, ToolCallMatch("calls"))


def conversation():
    examples = [
        {"script": [sample.example.message] * 2, "queue": sample.example.queue} for sample in classifier().samples
    ]
    return Task("tickets", Conversation(Chat), examples, lambda example, prediction: prediction.reply == example.queue)


def judged():
    return Task("tickets", Triage(), "tickets.csv", Judge("The queue fits."), judge=JUDGE, reviews="reviews.csv")


def preferred():
    return replace(edited(), judge=JUDGE, prefer="The more useful answer.")
