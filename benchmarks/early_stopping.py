"""What `--eval-stop-early` saves against a baseline, and what it costs, on real models' recorded results.

No model is called. The last table pays a simulated provider that replays them.
It reads scores/ in $CONNECTIONS_DATA, and prints early_stopping.md, which stands beside it.
"""

import math
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from tabulate import tabulate

from pytest_connections.results.comparison.baseline import Baseline
from pytest_connections.results.comparison.early import GROWTH_BETWEEN_LOOKS, EarlyStop
from pytest_connections.results.run import Arm, Case, Run
from pytest_connections.results.stats import fixed, permutation, sequential
from pytest_connections.results.stats.inference import EARLY_SHARE

DATA_SETS = ("gsm", "med_qa", "legalbench")
ALPHA = fixed.ALPHA / 2  # of overall success, where there are other rows
LOOK_ALPHA = fixed.ALPHA * EARLY_SHARE
PRICE = 0.002  # dollars a call
TRIALS = 1000
CHECKED = 5  # trials a row that also go through the package's own rule

rng = np.random.default_rng(0)


def recorded(name: str) -> np.ndarray:
    """By model and example, 1 where it was right."""
    lines = (Path(os.environ["CONNECTIONS_DATA"]) / "scores" / f"{name}.txt").read_text().split()
    return np.array([list(map(int, line)) for line in lines], dtype=np.int8)


def changes(drop: float, examples: int) -> np.ndarray:
    """By trial and example, between two models whose rates are that far apart, give or take a point."""
    drawn = []
    for scores in map(recorded, DATA_SETS):
        rates = scores.mean(axis=1)
        before, after = np.nonzero((abs(rates[:, None] - rates - drop) < 0.01) & ~np.eye(len(rates), dtype=bool))
        if not len(before):  # no two models are so far apart on this data set
            continue
        pairs = rng.integers(len(before), size=(TRIALS, 1))
        columns = rng.integers(scores.shape[1], size=(len(pairs), examples))
        drawn.append(scores[after[pairs], columns] - scores[before[pairs], columns])
    found = np.vstack(drawn)
    return found if drop else found * rng.choice([-1, 1], found.shape)


def stopping_points(differences: np.ndarray, margin: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """The package's rule for single plays, on all trials at once: how many examples each sees, and if it fails."""

    def shows(gains: np.ndarray, mean: float) -> np.ndarray:
        """Whether the bets have shown the mean gain to be below that."""
        stakes = [np.cumsum(np.log1p(bet * (mean - gains) / (1 - mean)), axis=1) for bet in sequential.BETS]
        return np.logaddexp.reduce(stakes) >= math.log(len(stakes) / LOOK_ALPHA)

    trials, examples = differences.shape
    failed = shows(differences, -margin)
    settled = failed | shows(-differences, margin) if margin else failed
    looks = [1]
    while looks[-1] < examples:
        looks.append(math.ceil(looks[-1] * GROWTH_BETWEEN_LOOKS))
    settled = settled & np.isin(np.arange(1, examples + 1), [look for look in looks if look < examples])
    seen = np.where(settled.any(axis=1), settled.argmax(axis=1) + 1, examples)
    return seen, (seen < examples) & failed[np.arange(trials), seen - 1]


def seen_by_the_package(differences: np.ndarray, margin: float) -> int:
    def run(successes: np.ndarray) -> Run:
        who = {"task": "t", "model": "m", "program": "baseline"}
        cases = [
            Case(**who, id=str(n), key=str(n), repeat=0, success=success, error=None)
            for n, success in enumerate(successes.tolist())
        ]
        return Run(started=datetime.now(UTC), arms=[Arm(**who, collected=len(cases), selected=len(cases))], cases=cases)

    before, after = run(differences < 0), run(differences > 0)
    rule = EarlyStop(after.arms, after.cases, [Baseline(Path(), before)], margin, repeats=1)
    return next((n for n, case in enumerate(after.cases, start=1) if rule.add(case)), len(after.cases))


def row(examples: int, drop: float, margin: float = 0.0) -> list[str]:
    differences = changes(drop, examples)
    seen, failed_early = stopping_points(differences, margin)
    assert [seen_by_the_package(trial, margin) for trial in differences[:CHECKED]] == seen[:CHECKED].tolist()
    without, failed = np.zeros(len(seen), dtype=bool), failed_early.copy()
    for trial in np.nonzero(np.round(-differences.mean(axis=1), 9) > margin)[0]:
        changed = differences[trial][differences[trial] != 0].tolist()
        without[trial] = permutation.p_of_drop(changed, ALPHA) <= ALPHA
        if without[trial] and seen[trial] == examples:
            failed[trial] = sequential.p_of_drop_after_looks(changed, LOOK_ALPHA, ALPHA) <= ALPHA
    return [
        *(str(examples), f"{100 * drop:.0f} points", f"{margin:.0%}"),
        *(f"{each.mean():.1%}" for each in (without, failed, seen < examples)),
        *saving(seen.mean(), examples),
    ]


def paid_through_evaluate(trials: int = 20, examples: int = 250) -> None:
    sys.path.insert(0, str(Path(__file__).parent.parent))
    import dspy

    from pytest_connections import Task, evaluate
    from tests.simulated import Provider
    from tests.simulated.player import tagged

    questions = [dspy.Example(question=f"#{n}#").with_inputs("question") for n in range(examples)]
    task = Task("replay", dspy.Predict("question -> answer"), questions, lambda _, said: said.answer == "right")

    def bill(right: np.ndarray, **options: object) -> tuple[int, int]:
        def respond(messages: list[dict[str, str]]) -> str:
            [number] = re.findall(r"#(\d+)#", messages[-1]["content"])
            return tagged(answer="right" if right[int(number)] else "wrong")

        with Provider(respond, delay=0.1 if "stop_early" in options else 0, cost_per_call=PRICE) as provider:
            run = evaluate(task, model="replayed", api_base=provider.url, baseline="b.json", replies="fresh", **options)
            return len(run.cases), len(provider.bills)

    rows = []
    for drop in (0.3, 0.49):
        bills: dict[int, list[tuple[int, int]]] = {8: [], 32: []}
        for differences in rng.permutation(changes(drop, examples))[:trials]:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                bill(differences < 0, snapshot_update=True)
                for concurrency, found in bills.items():
                    found.append(bill(differences > 0, stop_early=True, concurrency=concurrency))
        for concurrency, found in bills.items():
            judged, calls = np.mean(found, axis=0)
            rows.append([f"{100 * drop:.0f} points", concurrency, f"{judged:.0f}", *saving(calls, examples)])
    table = tabulate(rows, ["drop", "-n", "judged", "calls", "dollars"], "github", disable_numparse=True)
    print(
        f"\n## What is billed\n\nThrough `evaluate()` on {examples} examples, {trials} trials a row, against a "
        "simulated provider that replays the results after about 0.1 s. It counts the calls in flight at the stop."
        f"\n\n{table}"
    )


def saving(calls: float, examples: int) -> list[str]:
    return [f"{calls:.0f} ({examples / calls:.1f}x fewer)", f"${PRICE * calls:.3f} for ${PRICE * examples:.2f}"]


def show(title: str, note: str, settings: Iterable[tuple[float, ...]]) -> None:
    headers = ["examples", "drop", "margin", "fails, no stopping", "fails, stopping", "stops", "calls", "dollars"]
    table = tabulate([row(*setting) for setting in settings], headers, "github", disable_numparse=True)
    print(f"\n## {title}\n\n{note}\n\n{table}", flush=True)


if __name__ == "__main__":
    print(
        "# Stopping early against a baseline\n\n"
        "    python benchmarks/early_stopping.py > benchmarks/early_stopping.md\n\n"
        "Real models' results on GSM8K, MedQA and LegalBench, from socialfoundations/benchmark-prediction (MIT). Two "
        "models stand in for a baseline and a later run, and examples are drawn with replacement. The sizes of the "
        f"test's bets were chosen on the same data. Each row has {TRIALS:,} trials for each data set that has such "
        "a pair, and tests overall success at its 2.5%. "
        f"A case is taken to be one call at ${PRICE}. Only the last table counts the calls in flight at the stop."
    )
    show(
        "False alarms",
        "Two models of equal skill, with each example's two sides swapped at random, so that nothing has changed.",
        [(100, 0), (250, 0), (1000, 0)],
    )
    show(
        "Drops",
        "The difference between the two columns of failures is the power that stopping costs.",
        [(250, drop) for drop in (0.05, 0.1, 0.2, 0.3, 0.49)] + [(1000, drop) for drop in (0.03, 0.05, 0.1, 0.3)],
    )
    show(
        "With a margin",
        "A run also stops, and passes, once a drop as large as the margin is ruled out.",
        [(1000, 0, 0.05), (1000, 0, 0.1), (1000, 0.05, 0.1), (1000, 0.15, 0.1), (1000, 0.3, 0.1)],
    )
    paid_through_evaluate()
