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
from functools import partial
from pathlib import Path
from statistics import fmean

import dspy
import numpy as np
from tabulate import tabulate

from pytest_connections import Task, evaluate
from pytest_connections.results.case_facts import tokens_per_case
from pytest_connections.results.stats.fixed import paired_interval
from pytest_connections.results.wording import percent, points
from pytest_connections.storage.run_file import read_run

TRAIN, HELD_OUT = 60, 200
OPTIMIZERS = ["mipro", "race"]

# The intents of examples/banking.
EXAMPLE_INTENTS = [
    "card_arrival",
    "card_delivery_estimate",
    "declined_transfer",
    "failed_transfer",
    "pending_top_up",
    "pending_transfer",
    "top_up_failed",
    "top_up_reverted",
]
SLOTS = ["album", "artist", "genre", "music_item", "playlist", "service", "sort", "track", "year"]


def same_intent(example, prediction, trace=None):
    return prediction.category == example.category


def banking(name, folder):
    """A classifier of some intents. The race is tuned on "tuning8" and "tuning20", and measured on "banking20".

    The sets of twenty are drawn at random, and no two sets share an intent.
    """
    with (folder / "banking77.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    others = {row["category"] for row in rows} - set(EXAMPLE_INTENTS)
    measured = random.Random(0).sample(sorted(others), 20)
    tuned = random.Random(1).sample(sorted(others - set(measured)), 20)
    intents = sorted({"tuning8": EXAMPLE_INTENTS, "tuning20": tuned, "banking20": measured}[name])

    # DSPy repeats a Literal's values after every message, where a server cannot cache them. It sends a desc once.
    class Classify(dspy.Signature):
        """Name the intent of a bank customer's message."""

        text: str = dspy.InputField()
        category: str = dspy.OutputField(desc=f"Exactly one of: {', '.join(intents)}")

    messages = [dspy.Example(**row).with_inputs("text") for row in rows if row["category"] in intents]
    return Task(name, dspy.Predict(Classify), messages, same_intent, label="category")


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


TASKS = {"banking20": (partial(banking, "banking20"), 30), "snips": (snips, 60)}  # each with the most tokens of a reply


def optimize(task, url, out, name, *, max_tokens, **options):
    """Compile the task at the server, play both programs, and write the run to OUT/TASK.NAME.json."""
    out = out.resolve()
    # In an empty folder, no earlier snapshot is played beside the new program.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run = evaluate(
            task,
            model=f"local[temperature=0,max_tokens={max_tokens},name=local]",
            lm="timeout=3600",
            api_base=url,
            optimize=True,
            replies="7d",
            dir=out / f"store.{task.name}",
            json=out / f"{task.name}.{name}.json",
            **options,
        )
    print(run, flush=True)


def play(arguments):
    make_task, max_tokens = TASKS[arguments.task]
    optimize(
        make_task(arguments.data),
        arguments.url,
        arguments.out,
        arguments.optimizer,
        max_tokens=max_tokens,
        prompt_model="local[max_tokens=300]",
        optimizer=arguments.optimizer,
        split=(TRAIN, arguments.validation, HELD_OUT),
        concurrency=arguments.concurrency,
    )


def read_arms(out, task, names):
    """The held-out cases, by example, of the source and of each named run that finished, each with its compile."""
    arms = {}
    for name in names:
        path = out / f"{task}.{name}.json"
        run = read_run(path) if path.exists() else None
        if run and run.compiles and run.verdict != "incomplete":
            source, compiled = ({case.key: case for case in cases} for cases in run.cases_by_arm().values())
            arms.setdefault("source", (source, None))
            arms[name] = (compiled, run.compiles[0])
    return arms


def gains(arms, before, after):
    (old, _), (new, _) = arms[before], arms[after]
    return [new[key].scores["score"] - old[key].scores["score"] for key in old if key in new]


def with_interval(differences):
    low, high = paired_interval(differences)
    return f"{points(fmean(differences))} ({points(low)} to {points(high)})"


def ratio_of_lifts(group):
    """The race's lift over MIPROv2's, with a 95% interval from resampling each task's examples."""
    rng = np.random.default_rng(0)
    tasks = [np.array([gains(arms, "source", name) for name in OPTIMIZERS]) for arms in group]

    def ratio(samples):
        mipro, race = np.hstack(samples).mean(axis=1)
        return race / mipro

    draws = [ratio([rng.choice(task, task.shape[1], axis=1) for task in tasks]) for _ in range(10_000)]
    low, high = np.percentile(draws, [2.5, 97.5])
    return f"{ratio(tasks):.2f} ({low:.2f} to {high:.2f})"


def micro_scores(cases):
    """Precision, recall and F1 over all the slots of all the requests."""
    right = found = expected = 0
    for case in cases:
        wanted = slot_pairs(case.detail["expected"]["slots"])
        said = slot_pairs((case.detail["prediction"] or {}).get("slots", ""))
        right, found, expected = right + len(wanted & said), found + len(said), expected + len(wanted)
    return [percent(right / found), percent(right / expected), percent(2 * right / (found + expected))]


def report(arguments):
    tasks = {task: read_arms(arguments.out, task, OPTIMIZERS) for task in TASKS}
    rows = []
    for task, arms in tasks.items():
        for name in ["source", *OPTIMIZERS]:
            if name not in arms:
                rows.append([task, name, "not measured"])
                continue
            cases, compile = list(arms[name][0].values()), arms[name][1]
            row = [task, name, percent(fmean(case.scores["score"] for case in cases)), len(cases)]
            row.append(f"{tokens_per_case(cases):,.0f}")
            if compile:
                row += [with_interval(gains(arms, "source", name)), compile.usage.calls + compile.usage.replayed]
            rows.append(row)
    headers = ["task", "prompt", "score", "examples", "tokens a case", "lift, points", "compile calls"]
    print(tabulate(rows, headers, "github"), end="\n\n")

    whole = {task: arms for task, arms in tasks.items() if arms.keys() >= set(OPTIMIZERS)}
    groups = {task: [arms] for task, arms in whole.items()} | ({"pooled": [*whole.values()]} if len(whole) > 1 else {})
    pairs = [("source", "mipro"), ("source", "race"), ("mipro", "race")]
    rows = []
    for name, group in groups.items():
        lifts = [with_interval([gain for arms in group for gain in gains(arms, *pair)]) for pair in pairs]
        rows.append([name, *lifts, ratio_of_lifts(group)])
    headers = ["task", *(f"{after} against {before}" for before, after in pairs), "ratio of the lifts"]
    print(tabulate(rows, headers, "github"), end="\n\n")

    rows = [[name, *micro_scores(cases.values())] for name, (cases, _) in tasks["snips"].items()]
    print(tabulate(rows, ["snips", "micro precision", "micro recall", "micro F1"], "github"))


def command_line(description, tasks, play, report):
    """The parser of a benchmark with a `play` and a `report` command, and that of `play`, for its own arguments."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    playing = commands.add_parser("play")
    playing.add_argument("data", type=Path)
    playing.add_argument("url")
    playing.add_argument("out", type=Path)
    playing.add_argument("--task", choices=tasks, required=True)
    playing.add_argument("--concurrency", type=int, default=1)
    playing.set_defaults(command=play)
    reporting = commands.add_parser("report")
    reporting.add_argument("out", type=Path)
    reporting.set_defaults(command=report)
    return parser, playing


if __name__ == "__main__":
    parser, playing = command_line(__doc__, TASKS, play, report)
    playing.add_argument("--optimizer", choices=OPTIMIZERS, required=True)
    playing.add_argument("--validation", type=int, default=40)
    arguments = parser.parse_args()
    arguments.command(arguments)
