"""Measures the corrected rate and the pairwise preference, on real judges' verdicts and in simulation.

    python benchmarks/judges.py FOLDER > benchmarks/judges.md

FOLDER holds nq301.csv (Kamalloo et al. 2023, ehsk/OpenQA-eval) and llmbar.csv (Zeng et al. 2024, princeton-nlp/LLMBar),
whose labels are people's. It takes a few seconds.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from tabulate import tabulate

from pytest_connections.results.stats.agreement import Agreement, corrected_rate

REVIEWS = 50
SEEDS = 2000
JUDGES = ["gpt-4", "text-davinci-003", "bem", "exact_match"]


def show(title, headers, rows):
    print(f"## {title}\n\n{tabulate(rows, headers, tablefmt='github', disable_numparse=True)}\n")


def agreement(data):
    rows = []
    for judge in JUDGES:
        both = data[[judge, "human"]].dropna().astype(bool)
        found = Agreement.of(both.itertuples(index=False, name=None))
        errors = found.false_passes / found.people_failed, found.false_fails / found.people_passed
        rows.append([judge, found.total, f"{found.agreed / found.total:.1%}", f"{found.kappa:.3f}"])
        rows[-1] += [f"{rate:.1%}" for rate in errors]
    show("Agreement on NQ301", ["judge", "answers", "agreement", "kappa", "false passes", "false fails"], rows)


def measure(people, judge, truth, reviews=REVIEWS):
    """Each row of `people` and `judge` is a run in random order, whose first answers are reviewed."""
    found = corrected_rate(people[:, :reviews], judge[:, :reviews], judge.mean(1), judge.shape[1])
    alone = corrected_rate(people[:, :reviews], 0 * judge[:, :reviews], 0, reviews)
    return {
        "covered": np.mean((found.low <= truth) & (truth <= found.high)),
        "judge": np.abs(judge.mean(1) - truth).mean(),
        "alone": np.abs(alone.rate - truth).mean(),
        "corrected": np.abs(found.rate - truth).mean(),
        "width alone": (alone.high - alone.low).mean(),
        "width": (found.high - found.low).mean(),
    }


def on_nq301(data, rng, *, redraw):
    """With `redraw`, each run draws its questions afresh, so the truth is the rate of all that might be asked."""
    results = []
    for judge in JUDGES:
        for _, answers in data.groupby("system"):
            people, scores = answers[["human", judge]].dropna().to_numpy().T
            if len(people) > REVIEWS:
                shape = SEEDS, len(people)
                order = rng.integers(len(people), size=shape) if redraw else rng.random(shape).argsort(1)
                results.append({"name": judge} | measure(people[order], scores[order], people.mean()))
    every = pd.DataFrame(results)
    groups = [*every.groupby("name", sort=False), ("all", every), ("off by 10 or more", every[every.judge >= 0.1])]
    rows = [
        [name, len(group), f"{group.covered.mean():.1%}", f"{group.covered.min():.1%}"]
        + [f"{100 * group[column].mean():.1f}" for column in ("judge", "alone", "corrected", "width alone", "width")]
        + [f"{(group.corrected / group.alone).max():.2f}", f"{(group.corrected / group.judge).max():.2f}"]
        for name, group in groups
    ]
    headers = ["judge", "systems", "covered", "least covered", "judge's error", "reviews' error", "corrected error"]
    headers += ["reviews' width", "corrected width", "worst error / reviews'", "worst error / judge's"]
    questions = "questions drawn afresh" if redraw else "the same questions"
    show(f"{REVIEWS} reviews on NQ301, {SEEDS} seeds, {questions} (mean absolute error, in points)", headers, rows)


def simulated(rng, reviews, examples=300):
    rows = []
    for truth in (0.005, 0.02, 0.05, 0.1, 0.5, 0.9, 0.95, 0.98, 0.995):
        results = []
        # The chances of a false pass and of a false fail: exact, good, lenient, harsh, blind, and a coin.
        for false_pass, false_fail in [(0, 0), (0.03, 0.03), (0.4, 0.02), (0.02, 0.3), (1, 0), (0.5, 0.5)]:
            people = rng.random((SEEDS, examples)) < truth
            judge = rng.random(people.shape) < np.where(people, 1 - false_fail, false_pass)
            results.append(measure(people, judge, truth, reviews))
        every = pd.DataFrame(results)
        errors = [f"{100 * every[column].mean():.2f}" for column in ("alone", "corrected")]
        worst = f"{(every.corrected / every.alone).max():.2f}"
        rows.append([f"{truth:.1%}", f"{every.covered.mean():.1%}", f"{every.covered.min():.1%}", *errors, worst])
    headers = ["true rate", "covered", "least covered", "reviews' error", "corrected error", "worst error / reviews'"]
    show(f"Six simulated judges, {reviews} reviews of {examples} answers", headers, rows)


def both_orders(data):
    rows = []
    for judge in [column.removesuffix(".ab") for column in data if column.endswith(".ab")]:
        people, first, second = data[["human", f"{judge}.ab", f"{judge}.ba"]].dropna().to_numpy().T
        is_decided = first == second
        one_order = (np.mean(first == people) + np.mean(second == people)) / 2
        wrong = np.mean(is_decided & (first != people))
        figures = [one_order, 1 - one_order, 1 - is_decided.mean(), np.mean((first == people)[is_decided]), wrong]
        rows.append([judge, *figures])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    headers = ["judge", "one order: right", "one order: wrong", "both: ties", "both: right, of the rest", "both: wrong"]
    show("Asking in both orders on LLMBar", headers, [[name, *(f"{x:.1%}" for x in row)] for name, *row in rows])


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), np.random.default_rng(0)
    nq301 = pd.read_csv(folder / "nq301.csv")
    print("# Judges\n\nWritten by `benchmarks/judges.py`.\n")
    agreement(nq301)
    on_nq301(nq301, rng, redraw=False)
    on_nq301(nq301, rng, redraw=True)
    simulated(rng, REVIEWS)
    simulated(rng, 10)
    both_orders(pd.read_csv(folder / "llmbar.csv"))
