"""Runs real pytest, as a user would, in a scratch folder and against the simulated provider."""

import json
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import yaml

ROOT = Path(__file__).parent.parent
# Plugins of the development tools, which would only slow each run down.
UNRELATED_PLUGINS = ["-p", "no:hypothesispytest", "-p", "no:anyio", "-p", "no:huggingface_hub"]
FEW_SHOT = """
    import dspy

    def pytest_eval_optimizer(recipe):
        return dspy.BootstrapFewShot(recipe.metric, max_labeled_demos=0)
"""


class Project:
    def __init__(self, pytester, provider):
        self.pytester = pytester
        self.provider = provider
        self.path = pytester.path
        self.snapshots = self.path / "evals" / "__snapshots__"
        shutil.copytree(ROOT / "evals", self.path / "evals", ignore=shutil.ignore_patterns("__pycache__", "*.json"))

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def write_puzzles(self, name, puzzles, **dates):
        """`dates` maps `first` and `rest` to the dates of the first half and the second."""
        rows = [
            {
                "id": puzzle.id,
                **({"date": dates["first" if n < len(puzzles) / 2 else "rest"]} if dates else {}),
                "groups": [{"name": g.name, "color": str(g.color), "words": list(g.words)} for g in puzzle.groups],
            }
            for n, puzzle in enumerate(puzzles)
        ]
        return self.write(name, yaml.safe_dump({"puzzles": rows}))

    def pytest(self, *args):
        self.provider.reset()
        (self.path / "run.json").unlink(missing_ok=True)
        result = self.pytester.runpytest_subprocess(*UNRELATED_PLUGINS, *map(str, args), timeout=120)
        result.text = "\n".join(result.outlines + result.errlines)
        result.run = self.read_run()
        return result

    def arguments(self, *args, model="sim", folder="evals"):
        return [
            str(folder),
            "--model",
            model,
            "--eval-api-base",
            self.provider.url,
            "--eval-json=run.json",
            *map(str, args),
        ]

    def eval(self, *args, **where):
        return self.pytest(*self.arguments(*args, **where))

    def start(self, *args, after_calls):
        """A run in the background, once the provider has billed this many calls."""
        command = [sys.executable, "-m", "pytest", *UNRELATED_PLUGINS, *self.arguments(*args)]
        # A shell starts background jobs with SIGINT ignored, and a child would inherit that.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        signal.signal(signal.SIGINT, previous)
        deadline = time.monotonic() + 120
        while len(self.provider.bills) < after_calls and process.poll() is None:
            assert time.monotonic() < deadline, f"The provider has billed only {len(self.provider.bills)} calls."
            time.sleep(0.005)
        return process

    def read_run(self, name="run.json"):
        path = self.path / name
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def keep(self, name):
        shutil.copy(self.path / "run.json", self.path / name)


def outcomes(run):
    """What must not depend on how a run was played."""
    return [(c["model"], c["program"], c["id"], c["repeat"], c["scores"], c["detail"]) for c in run["cases"]]
