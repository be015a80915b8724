"""Times each feature on a small and a large input, as whole processes, against the simulated provider.

Usage: python benchmarks/features.py
"""

import shutil
import sys
import tempfile
from pathlib import Path

from speed import HERE, MODEL, PYTEST, environment_for, provider, timed, write_puzzles
from tabulate import tabulate

CLI = str(Path(sys.executable).with_name("pytest-connections"))


def commands(url):
    """In order, since later ones read what earlier ones wrote."""
    model = [*PYTEST, "evals", f"--model={MODEL}", f"--eval-api-base={url}", "-n32"]
    yield "`pytest --help`", [*PYTEST, "--help"]
    yield "`--collect-only`, 200 puzzles", [*PYTEST, "evals", "--collect-only"]
    yield "`--collect-only`, 10,000 puzzles", [*PYTEST, "evals", "--collect-only", "--puzzles=10000.json"]
    yield "The embedding player, 200 puzzles", [*PYTEST, "evals"]
    for count in (5, 1000, 10000):
        options = [f"--puzzles={count}.json", f"--eval-json={count}.run", f"--eval-dir={count}"]
        yield f"{count:,} puzzles, `-n 32`, no delay", [*model, *options]
    yield "The same 10,000, replies reused, against a baseline", [*model, *options[::2], "--eval-baseline=10000.run"]
    for count in (1000, 10000):
        yield f"`report --html`, {count:,} games", [CLI, "report", f"{count}.run", "--html=report.html"]
    yield "`report`, 30 runs of 1,000 games", [CLI, "report", *(f"model-{n}.run" for n in range(30))]
    yield "`check`, 10,000 puzzles", [CLI, "check", "10000.json"]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(HERE.parent / "evals", folder / "evals")
        for count in (5, 1000, 10000):  # each is the start of the next
            write_puzzles(folder / f"{count}.json", count)
        with provider(folder / "10000.json", 0) as url:
            for name, command in commands(url):
                if "model-0.run" in command:
                    for n in range(30):
                        (folder / f"model-{n}.run").write_text((folder / "1000.run").read_text().replace(MODEL, str(n)))
                timing = timed(command, folder, environment_for(url, folder), lambda folder: [])
                rows.append([name, f"{timing.seconds:.1f} s", f"{timing.megabytes:,.0f} MB"])
    print(tabulate(rows, ["Work", "Time", "Memory"], tablefmt="github"))


if __name__ == "__main__":
    main()
