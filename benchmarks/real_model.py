"""The held-out lift of `mipro` and `race` on a real model, on two tasks that neither was tuned on.

    python -m benchmarks.real_model play DATA URL OUT --task banking20 --optimizer mipro
    python -m benchmarks.real_model report OUT

DATA holds banking77.csv, the test set of Banking77 (Casanueva et al. 2020, PolyAI, CC BY 4.0), and snips_music.jsonl,
requests to play music from the Snips benchmark (sonos/nlu-benchmark, CC0). URL is an OpenAI-compatible server.
OUT gets a run file for each task and optimizer, and the stored replies, from which the same command resumes.
"""

import argparse
import contextlib
import csv
import json
import random
import re
import tempfile
from pathlib import Path

import dspy

from pytest_connections import Task, evaluate

TRAIN, HELD_OUT = 60, 200

# The intents of examples/banking, on which the race was tuned.
TUNING_INTENTS = {
    "card_arrival",
    "card_delivery_estimate",
    "declined_transfer",
    "failed_transfer",
    "pending_top_up",
    "pending_transfer",
    "top_up_failed",
    "top_up_reverted",
}
SLOTS = ["album", "artist", "genre", "music_item", "playlist", "service", "sort", "track", "year"]


def same_intent(example, prediction, trace=None):
    return prediction.category == example.category


def banking20(folder):
    """Twenty of the other intents, drawn at random."""
    with (folder / "banking77.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    intents = sorted(random.Random(0).sample(sorted({row["category"] for row in rows} - TUNING_INTENTS), 20))

    # DSPy repeats a Literal's values after every message, where a server cannot cache them. It sends a desc once.
    class Classify(dspy.Signature):
        """Name the intent of a bank customer's message."""

        text: str = dspy.InputField()
        category: str = dspy.OutputField(desc=f"Exactly one of: {', '.join(intents)}")

    messages = [dspy.Example(**row).with_inputs("text") for row in rows if row["category"] in intents]
    return Task("banking20", dspy.Predict(Classify), messages, same_intent, label="category")


class FillSlots(dspy.Signature):
    """Extract the slots that a request to play music mentions. Copy each value from the request."""

    text: str = dspy.InputField()
    # One line of text takes half the tokens that a dict does in DSPy's XML.
    slots: str = dspy.OutputField(desc=f"As name=value; name=value. The names are among: {', '.join(SLOTS)}")


def slot_pairs(slots):
    pairs = (part.partition("=") for part in re.split("[;\n]", slots))
    return {(name.strip(), value.strip().casefold()) for name, _, value in pairs if value.strip()}


def slot_f1(example, prediction, trace=None):
    """The F1 of the (slot, value) pairs. As is usual in DSPy, only a perfect answer may become a demo."""
    expected, found = slot_pairs(example.slots), slot_pairs(prediction.slots)
    f1 = 2 * len(expected & found) / (len(expected) + len(found))
    return f1 if trace is None else f1 == 1


def snips(folder):
    lines = (folder / "snips_music.jsonl").read_text(encoding="utf-8").splitlines()
    requests = []
    for row in map(json.loads, lines):
        slots = "; ".join(f"{name}={value}" for name, value in row["slots"].items())
        requests.append(dspy.Example(text=row["text"], slots=slots).with_inputs("text"))
    return Task("snips", dspy.Predict(FillSlots), requests, slot_f1)


TASKS = {"banking20": (banking20, 30), "snips": (snips, 60)}  # each with the most tokens of a reply


def play(arguments):
    make_task, max_tokens = TASKS[arguments.task]
    task, out = make_task(arguments.data.resolve()), arguments.out.resolve()
    # In an empty folder, no earlier snapshot is played beside the new program.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run = evaluate(
            task,
            model=f"local[temperature=0,max_tokens={max_tokens},name=local]",
            prompt_model="local[max_tokens=300]",
            lm="timeout=3600",
            api_base=arguments.url,
            concurrency=arguments.concurrency,
            optimize=True,
            optimizer=arguments.optimizer,
            split=(TRAIN, arguments.validation, HELD_OUT),
            replies="7d",
            dir=out / "store",
            json=out / f"{arguments.task}.{arguments.optimizer}.json",
        )
    print(run)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    playing = commands.add_parser("play")
    playing.add_argument("data", type=Path)
    playing.add_argument("url")
    playing.add_argument("out", type=Path)
    playing.add_argument("--task", choices=TASKS, required=True)
    playing.add_argument("--optimizer", choices=["mipro", "race"], required=True)
    playing.add_argument("--validation", type=int, default=40)
    playing.add_argument("--concurrency", type=int, default=1)
    playing.set_defaults(command=play)
    arguments = parser.parse_args()
    arguments.command(arguments)
