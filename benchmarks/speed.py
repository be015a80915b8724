"""Times the plugin beside what a user would write instead, as whole processes, against the simulated provider.

Usage: python benchmarks/speed.py [--rounds N] [ROW ...]
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import psutil
from tabulate import tabulate

from pytest_connections import read_puzzles
from pytest_connections.connections.task import BUNDLED

HERE = Path(__file__).resolve().parent
MODEL = "openai/gpt-6-luna"  # in DSPy's price list, where looking a model up is fastest
SLOTS = 32
# The development tools' own pytest plugins would slow both sides, and users do not have them.
PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest"]


@dataclass(frozen=True)
class Row:
    work: str
    puzzles: int
    delay: float
    alternative: str
    reuse: bool = False
    threads: int = SLOTS
    interface: str = "pytest"


ROWS = {
    "slow": Row("100 puzzles, 500 ms a call", 100, 0.5, "dspy.Evaluate"),
    "xdist": Row("100 puzzles, 500 ms a call", 100, 0.5, "plain xdist"),
    "fast": Row("856 puzzles, no delay", 856, 0, "dspy.Evaluate"),
    "reused": Row("856 puzzles, all replies reused", 856, 0, "dspy.Evaluate", reuse=True),
    "optimize": Row("baseline, compile and holdout, 300 ms a call", 200, 0.3, "stock MIPROv2"),
}
ROWS["script-fast"] = replace(ROWS["fast"], interface="evaluate()")
ROWS["script-reused"] = replace(ROWS["reused"], interface="evaluate()", alternative="the same, one thread", threads=1)
SCRIPT = f"""
import json, os, pathlib
from pytest_connections import Connections
from pytest_connections import evaluate

settings = {{name: os.environ[f"BENCH_{{name.upper()}}"] for name in ("model", "url", "puzzles")}}
run = evaluate(Connections(), api_base=settings.pop("url"), concurrency={SLOTS}, **settings)
pathlib.Path("wins.json").write_text(json.dumps([case.id for case in run.cases if case.success]))
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    calls: int
    wins: list
    cpu_seconds: float


def write_puzzles(path, count, deal=0):
    """The bundled groups, dealt into as many different boards as are needed."""
    groups = [group for puzzle in read_puzzles(BUNDLED).puzzles for group in puzzle.groups]
    rng, boards = random.Random(deal), []
    while len(boards) < count:
        board = [rng.choice(groups[level::4]) for level in range(4)]
        if len({word for group in board for word in group.words}) == 16:
            answers = [{"level": n, "group": group.name, "members": group.words} for n, group in enumerate(board)]
            boards.append({"id": len(boards) + 1, "answers": answers})
    path.write_text(json.dumps(boards))


@contextmanager
def provider(puzzles, delay):
    options = ["--port=0", f"--puzzles={puzzles}", f"--delay={delay}", "--demo-bonus=0.03", "--no-cost"]
    command = [sys.executable, "-m", "tests.simulated", *options]
    with subprocess.Popen(command, cwd=HERE.parent, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


def environment_for(url, folder):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    ours = {"BENCH_MODEL": MODEL, "BENCH_URL": url, "DSPY_CACHEDIR": str(folder / "cache")}
    return inherited | ours | {"LITELLM_LOCAL_MODEL_COST_MAP": "true"}


def timed(command, folder, environment, read_wins, expected_status=0):
    """Memory is the peak of the whole process tree's resident size."""
    started, cpu_before, peak = time.perf_counter(), cpu_of_ended_processes(), 0
    with (folder / "output.txt").open("w") as output, ThreadPoolExecutor(1) as waiter:
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
        status = waiter.submit(process.wait)  # with a timeout, it would poll and see the end late
        while wait([status], 0.1).not_done:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(recursive=True)]))
    seconds = time.perf_counter() - started
    if status.result() != expected_status:
        sys.exit((folder / "output.txt").read_text())
    with urllib.request.urlopen(environment["BENCH_URL"].removesuffix("/v1") + "/stats") as answer:
        stats = json.load(answer)
    if stats["peak"] > SLOTS:
        sys.exit(f"{command} had {stats['peak']} calls in flight.")
    return Timing(seconds, peak / 1e6, stats["calls"], sorted(read_wins(folder)), cpu_of_ended_processes() - cpu_before)


def cpu_of_ended_processes():
    times = os.times()
    return times.children_user + times.children_system


def wins_of_script(folder):
    return json.loads((folder / "wins.json").read_text())


def ours(row, folder, environment):
    if row.interface == "evaluate()":
        return timed([sys.executable, "-c", SCRIPT], folder, environment, wins_of_script)
    shutil.copytree(HERE.parent / "evals", folder / "evals", dirs_exist_ok=True)
    options = [f"--model={MODEL}", f"--eval-api-base={environment['BENCH_URL']}", f"-n{SLOTS}", "--eval-json=run.json"]
    options.append(f"--puzzles={environment['BENCH_PUZZLES']}")
    if row.alternative == "stock MIPROv2":
        options += ["--optimize", f"--eval-seed={environment['BENCH_SEED']}"]

    def read_wins(folder):
        return [case["id"] for case in json.loads((folder / "run.json").read_text())["cases"] if case["success"]]

    return timed([*PYTEST, "evals", *options], folder, environment, read_wins)


def theirs(row, folder, environment):
    for name in ("plain.py", "plain_tests.py"):
        shutil.copy(HERE / name, folder)
    if row.alternative == "plain xdist":
        command = [*PYTEST, "plain_tests.py", f"-n{SLOTS}", "-p", "no:connections"]
        return timed(command, folder, environment, lambda folder: [path.stem for path in folder.glob("*.won")])
    command = [sys.executable, "plain.py", "optimize" if row.alternative == "stock MIPROv2" else "evaluate"]
    return timed(command, folder, environment, wins_of_script)


def play_round(row, deal, scratch):
    """Both sides on the same boards. A call's delay follows from its prompt, so each round has other boards."""
    if row.alternative == "stock MIPROv2":
        puzzles = BUNDLED  # dealt boards share groups, and the plugin would skip those that a demo gives away
    else:
        write_puzzles(puzzles := scratch / "puzzles.json", row.puzzles, deal)
    timings = []
    with provider(puzzles, row.delay) as url:
        for side in (ours, theirs):
            folder = Path(tempfile.mkdtemp(dir=scratch))
            environment = environment_for(url, folder)
            environment |= {"BENCH_PUZZLES": str(puzzles), "BENCH_THREADS": str(row.threads), "BENCH_SEED": str(deal)}
            timings.append([side(row, folder, environment) for _ in range(1 + row.reuse)][-1])
    if timings[0].wins != timings[1].wins:
        sys.exit(f"{row.work}: the two sides won different puzzles.")
    return timings


def summary(timings):
    seconds, megabytes, calls = map(statistics.median, zip(*(astuple(timing)[:3] for timing in timings), strict=True))
    return f"{seconds:.1f} s, {megabytes:,.0f} MB, {calls:,.0f} calls"


def measure(row, rounds, scratch):
    pairs = [play_round(row, deal, scratch) for deal in range(rounds)]
    our, their = zip(*pairs, strict=True)
    ratios = [alternative.seconds / plugin.seconds for plugin, alternative in pairs]
    return [
        f"{row.work}, {row.interface}",
        row.alternative,
        summary(their),
        summary(our),
        f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{statistics.median(timing.calls for timing in our) * row.delay / SLOTS:.1f} s" if row.delay else "-",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; default: all")
    parser.add_argument("--rounds", type=int, default=5, help="how many times to run each side")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        table = [measure(ROWS[name], args.rounds, Path(scratch)) for name in args.rows or ROWS]
    headers = ["Work", "Alternative", "It takes", "We take", "Speed-up", "Provider's time alone"]
    print(tabulate(table, headers, tablefmt="github"))


if __name__ == "__main__":
    main()
