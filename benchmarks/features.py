"""Times each feature through pytest, `evaluate()` and the command line, as whole processes.

    python -m benchmarks.features [EXAMPLES ...]    default: 1000 10000

The simulated provider answers at once, so the times are our own work and DSPy's. The tasks are in feature_tasks.py.
"""

import csv
import json
import random
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from benchmarks.speed import HERE, MODEL, PYTEST, SLOTS, environment_for, timed, write_puzzles
from tests.simulated import Player, Provider
from tests.simulated.player import field, tagged

CLI = str(Path(sys.executable).with_name("pytest-connections"))
INCOMPLETE = 2  # the exit status of an estimate

# Each row is a name, a function of feature_tasks.py, and options. Later rows use the replies and files of earlier ones.
RUNS = [
    ("An estimate", "classifier", {"estimate": True}),
    ("A classifier from a CSV file", "classifier", {"json": "old.json"}),
    ("The same on stored replies", "classifier", {}),
    ("A class as the program", "program_class", {}),
    ("5,000 documents on a shared program", "large_index", {}),
    ("A program with a thread and a deadline", "deadline", {}),
    ("Required examples", "required", {}),
    ("Several labels", "several_labels", {}),
    ("Graded scores", "graded", {}),
    ("`Ratio`", "ratio", {}),
    ("`ExtractionF1`", "extraction", {}),
    ("A transcript and `ToolCallMatch`", "tool_calls", {}),
    ("A `Conversation` of two turns", "conversation", {}),
    ("A baseline, scored again", "edited", {"baseline": "old.json", "json": "new.json"}),
    ("The same, stopping early", "edited", {"baseline": "old.json", "stop_early": True, "margin": "5%"}),
    ("The same, with `prefer`", "preferred", {"baseline": "old.json"}),
    ("pass^2, from two repeats", "classifier", {"repeats": 2, "gate": "pass^2>=50%"}),
    ("A `Judge` with 50 reviews", "judged", {"gate": "corrected>=50%", "json": "judged.json"}),
    ("Optimizing with `race`", "classifier", {"optimize": True, "optimizer": "race"}),
]
COMMANDS = [
    "show new.json",
    "show 7 new.json",
    "report new.json --baseline old.json",
    "report new.json --html report.html",
    "report new.json --save-baseline baseline.json",
    "review judged.json --sample 100 --sheet",
    "diff old.json new.json",
    "history --html history.html",
    "clean --keep 5",
    "check puzzles.json",
]

TEST_FILE = """
import pytest, feature_tasks

@pytest.mark.eval(feature_tasks.{task}())
def test_case(case): ...
"""
SCRIPT = """
import feature_tasks
from pytest_connections import evaluate

run = evaluate(feature_tasks.{task}(), concurrency={slots}, **{options})
print(run)
assert run.verdict == "passed" or run.estimate
"""


def labels_of(number):
    """The right answers to one ticket."""
    rng = random.Random(number)
    return {
        "queue": f"queue {rng.randrange(12)}",
        "tags": json.dumps([f"tag {n}" for n in rng.sample(range(20), 3)]),
        "slots": json.dumps({"order": f"A{number}", "item": f"item {rng.randrange(50)}"}),
    }


def is_answered_rightly(number):
    return number % 7 != 0


def write_tickets(path, count):
    rows = [
        {
            "message": f"Hello, {'I am still waiting and ' * (n % 9)}I need help with ticket {n}.",
            "incident": n % 20 == 0 and is_answered_rightly(n),
            **labels_of(n),
        }
        for n in range(count)
    ]
    write_csv(path, rows)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def respond(messages):
    """The simulated provider's reply to the program, to a judge, or to an optimizer."""
    outputs, prompt = messages[0]["content"].partition("Your output fields are")[2], messages[-1]["content"]
    if "`passes` (" in outputs:
        return tagged(reason="It was compared.", passes=len(prompt) % 5 > 0)
    if "`better` (" in outputs:
        return tagged(reason="They were compared.", better="tie")
    if ticket := re.search(r"ticket (\d+)", field("message", prompt)):
        number = int(ticket[1])
        labels = labels_of(number if is_answered_rightly(number) else number + 1)
        return tagged(**{name: value for name, value in labels.items() if f"`{name}` (" in outputs})
    return Player([])(messages)


class Project:
    """A user's project in a new folder, with `count` examples."""

    def __init__(self, folder, count, url):
        self.folder, self.url = folder, url
        (folder / "evals").mkdir(parents=True)
        shutil.copy(HERE / "feature_tasks.py", folder)
        (folder / "pytest.ini").write_text("[pytest]\n")
        write_tickets(folder / "tickets.csv", count)
        write_puzzles(folder / "puzzles.json", count)

    def pytest(self, task, options):
        (self.folder / "evals" / "test_feature.py").write_text(TEST_FILE.format(task=task))
        flags = [
            f"--eval-{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in self._with_model(options).items()
        ]
        return self._time([*PYTEST, "evals", f"-n{SLOTS}", *flags], INCOMPLETE * ("estimate" in options))

    def evaluate(self, task, options):
        script = SCRIPT.format(task=task, slots=SLOTS, options=self._with_model(options))
        return self._time([sys.executable, "-c", script])

    def command(self, arguments):
        return self._time([CLI, *arguments.split()])

    def write_reviews(self):
        """Has the judged task's first 50 answers reviewed, with made-up verdicts."""
        self.evaluate("judged", {"limit": 50})
        self.command("review --sheet")
        path = self.folder / "reviews.csv"
        with path.open(newline="", encoding="utf-8-sig") as file:
            rows = list(csv.DictReader(file))
        write_csv(path, [row | {"pass": "yes" if n % 5 else "no"} for n, row in enumerate(rows)])

    def _with_model(self, options):
        return {"model": MODEL, "api_base": self.url, **options}

    def _time(self, command, expected_status=0):
        return timed(command, self.folder, environment_for(self.url, self.folder), lambda folder: [], expected_status)


def cell(name, timing):
    """A timing as the tables show it. It is also printed at once, since the whole takes minutes."""
    text = f"{timing.cpu_seconds:.1f} s, {timing.megabytes:,.0f} MB"
    print(f"{name}: {text}, {timing.calls:,} calls", file=sys.stderr)
    return text


def main(counts):
    runs, commands = defaultdict(list), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch, Provider(respond, cost_per_call=None) as provider:
        for count in counts:
            for interface in (Project.pytest, Project.evaluate):
                project = Project(Path(scratch, f"{interface.__name__}-{count}"), count, provider.url)
                project.write_reviews()
                for name, task, options in RUNS:
                    runs[name].append(cell(name, interface(project, task, options)))
            for arguments in COMMANDS:
                commands[f"`{arguments}`"].append(cell(arguments, project.command(arguments)))
    run_headers = [f"{interface}, {count:,}" for count in counts for interface in ("pytest", "`evaluate()`")]
    for rows, headers in (runs, ["Run", *run_headers]), (commands, ["Command", *(f"{count:,}" for count in counts)]):
        print(tabulate([[name, *cells] for name, cells in rows.items()], headers, tablefmt="github"), end="\n\n")


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [1000, 10000])
