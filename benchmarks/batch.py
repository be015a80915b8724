"""Counts the calls, batches and dollars of a two-step program, with and without `batch`.

It runs against mocks of the providers' batch APIs, so it shows what is sent and how it is priced, and no real bill.

    python -m benchmarks.batch [EXAMPLES]
"""

import os
import sys
import tempfile

import dspy
from tabulate import tabulate

from pytest_connections import Task, evaluate
from tests.simulated import Player, Provider

MODELS = ("openai/gpt-6-luna", "anthropic/claude-haiku-4-5", "gemini/gemini-3.5-flash-lite")


class TwoSteps(dspy.Module):
    def __init__(self):
        self.plan = dspy.Predict("question -> plan")
        self.answer = dspy.Predict("question, plan -> answer")

    def forward(self, question):
        return self.answer(question=question, plan=self.plan(question=question).plan)


def measure(task, model, batch):
    with Provider(Player([]), cost_per_call=None) as provider, tempfile.TemporaryDirectory() as folder:
        lm = dspy.LM(model, api_base=provider.url, api_key="made-up")
        run = evaluate(task, model=lm, batch=batch, dir=folder)
    return model, batch, run.usage.calls, provider.received, len(provider.batch_api.batches), run.usage.cost


def main(count):
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "true"
    examples = [dspy.Example(question=f"Question {n}").with_inputs("question") for n in range(count)]
    task = Task("steps", TwoSteps(), examples, lambda example, prediction, trace=None: bool(prediction.answer))
    rows = [measure(task, model, batch) for model in MODELS for batch in (False, True)]
    print(tabulate(rows, ("model", "batch", "replies", "single calls", "batches", "dollars"), floatfmt=".4f"))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300)
