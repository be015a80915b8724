"""How the gates behave on simulated games: false alarms, power, coverage and early stopping.

No model is called. The tables that it prints are those of docs/statistics.md.
"""

import os
from collections.abc import Callable, Iterable
from functools import cache
from statistics import NormalDist, fmean
from threading import Event
from types import SimpleNamespace

os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")

import numpy as np
from tabulate import tabulate

from pytest_connections.plugin.early import EarlyStop
from pytest_connections.results import stats
from pytest_connections.results.compare import Pairing, compare
from pytest_connections.results.gates import Gate, judge_gates
from pytest_connections.results.measure import estimate, example_means
from pytest_connections.results.run import Against, Arm, Case, Verdict

ARM = {"task": "connections", "model": "simulated", "program": "baseline"}
COLORS = {"yellow": 0.6, "green": 0.45, "blue": 0.3, "purple": 0.1}  # the chance of finding it in a lost game
YEARS = 4
OVERALL_ALPHA = stats.ALPHA / 2  # what `compare` gives overall success when there are other rows
ARCHIVE = 856
LUCK = 1 - np.cos(np.pi / 4)  # the share of the variance that makes two runs at 50% disagree on a quarter

rng = np.random.default_rng(0)


def puzzles(count: int) -> np.ndarray:
    """Their difficulties."""
    return rng.standard_normal(count)


def play(difficulty: np.ndarray, rate: float, repeats: int = 1) -> np.ndarray:
    """Wins by puzzle and repeat."""
    luck = rng.standard_normal((len(difficulty), repeats))
    return np.sqrt(1 - LUCK) * difficulty[:, None] + np.sqrt(LUCK) * luck < NormalDist().inv_cdf(rate)


def weaker(difficulty: np.ndarray, rate: float, drop: float, repeats: int) -> np.ndarray:
    """Every puzzle gets a little harder."""
    return play(difficulty, rate - drop, repeats)


def broken(difficulty: np.ndarray, rate: float, drop: float, repeats: int) -> np.ndarray:
    """Some puzzles, easy or hard, can no longer be won."""
    return play(difficulty, rate, repeats) & (rng.random((len(difficulty), 1)) > drop / rate)


def differences(before: np.ndarray, after: np.ndarray) -> list[float]:
    return (after.mean(axis=1) - before.mean(axis=1)).tolist()


@cache
def case(puzzle: int, repeat: int, won: bool, *found: bool) -> Case:
    scores, slices = dict(zip(COLORS, found, strict=True)), {"year": [str(puzzle % YEARS)]}
    name = str(puzzle)
    return Case(**ARM, id=name, key=name, repeat=repeat, success=won, error=None, scores=scores, slices=slices)


def cases(wins: np.ndarray) -> list[Case]:
    found = wins[..., None] | (rng.random((*wins.shape, len(COLORS))) < list(COLORS.values()))
    games = np.dstack([wins, found]).tolist()
    return [case(puzzle, repeat, *game) for puzzle, plays in enumerate(games) for repeat, game in enumerate(plays)]


def gate_fails(before: np.ndarray, after: np.ndarray) -> bool:
    arm = Arm(**ARM, scores=list(COLORS), collected=after.size, selected=after.size)
    [comparison] = compare([Pairing(arm, cases(after), cases(before), Against.BASELINE_RUN)])
    return bool(comparison.regressions)


def share(trials: int, trial: Callable[..., bool], *args: object) -> str:
    return f"{fmean(trial(*args) for _ in range(trials)):.1%}"


def show(title: str, headers: list[str], rows: Iterable[list[object]]) -> None:
    print(f"### {title}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}\n", flush=True)


def false_alarms(trials: int = 1000) -> None:
    def alarm(count: int, repeats: int, best_of: int) -> bool:
        difficulty = puzzles(count)
        baseline = max((play(difficulty, 0.5, repeats) for _ in range(best_of)), key=np.sum)
        return gate_fails(baseline, play(difficulty, 0.5, repeats))

    settings = [(30, 1, 1), (100, 1, 1), (400, 1, 1), (30, 3, 1), (100, 3, 1), (100, 1, 10)]
    show(
        f"False alarms of the baseline gate ({trials:,} trials a row)",
        ["puzzles", "repeats", "baseline", "fails with no change"],
        (
            [
                count,
                repeats,
                f"best of {runs} runs" if runs > 1 else "one run",
                share(trials, alarm, count, repeats, runs),
            ]
            for count, repeats, runs in settings
        ),
    )


def is_caught(before: np.ndarray, after: np.ndarray, margin: float = 0.0) -> bool:
    """By the overall row alone, which is quick to simulate. The other rows can only add to it."""
    change = differences(before, after)
    return stats.p_of_drop(change) <= OVERALL_ALPHA and round(-fmean(change), 9) > margin


def power(trials: int = 1000) -> None:
    def caught(count: int, repeats: int, drop: float) -> bool:
        difficulty = puzzles(count)
        return is_caught(play(difficulty, 0.5, repeats), weaker(difficulty, 0.5, drop, repeats))

    drops = [0.05, 0.1, 0.15, 0.2]
    show(
        f"Drops from 50% that are caught ({trials:,} trials a cell)",
        ["puzzles", "repeats", *(f"{100 * drop:.0f} points" for drop in drops)],
        (
            [count, repeats, *(share(trials, caught, count, repeats, drop) for drop in drops)]
            for count, repeats in [(50, 1), (100, 1), (100, 3), (200, 1), (ARCHIVE, 1)]
        ),
    )


def smallest_drop(trials: int = 1000) -> None:
    def row(count: int, rate: float, repeats: int, margin: float) -> list[object]:
        stated, caught = [], []
        for _ in range(trials):
            difficulty = puzzles(count)
            first, second, before = (play(difficulty, rate, repeats) for _ in range(3))
            drop = stats.detectable_drop(differences(first, second), OVERALL_ALPHA, margin)
            stated.append(drop)
            caught.append([is_caught(before, way(difficulty, rate, drop, repeats), margin) for way in (weaker, broken)])
        shares = [f"{each:.1%}" for each in np.mean(caught, axis=0)]
        return [count, f"{rate:.0%}", repeats, f"{margin:.0%}", f"{100 * fmean(stated):.1f} points", *shares]

    settings = [(50, 0.5, 1, 0), (200, 0.5, 1, 0), (ARCHIVE, 0.5, 1, 0), (100, 0.9, 1, 0), (100, 0.5, 3, 0)]
    show(
        f"The stated smallest drop, put to the test ({trials:,} trials a row)",
        ["puzzles", "rate", "repeats", "margin", "mean stated", "caught: all harder", "caught: some broken"],
        (row(*setting) for setting in [*settings, (ARCHIVE, 0.5, 1, 0.1)]),
    )


def coverage(trials: int = 4000) -> None:
    def rate_covered(count: int, rate: float, repeats: int) -> bool:
        low, high = stats.wilson(play(puzzles(count), rate, repeats).mean(axis=1).tolist())
        return low <= rate <= high

    def change_covered(count: int, rate: float, repeats: int) -> bool:
        difficulty = puzzles(count)
        before, after = play(difficulty, rate, repeats), weaker(difficulty, rate, 0.1, repeats)
        low, high = stats.paired_interval(differences(before, after))
        return low <= -0.1 <= high

    show(
        f"Coverage of the 95% intervals ({trials:,} trials a cell)",
        ["puzzles", "rate", "repeats", "Wilson", "paired, of a 10-point drop"],
        (
            [count, f"{rate:.0%}", repeats]
            + [share(trials, covered, count, rate, repeats) for covered in (rate_covered, change_covered)]
            for count, rate, repeats in [(20, 0.5, 1), (20, 0.95, 1), (100, 0.5, 1), (100, 0.9, 1), (100, 0.5, 3)]
        ),
    )


def stop_early(rate: float) -> tuple[Arm, list[Case]]:
    """Feed games to the plugin's own stopping rule, and return those that it saw."""
    arm = Arm(**ARM, gates=["success>=50%"], collected=ARCHIVE, selected=ARCHIVE)
    rule = EarlyStop([SimpleNamespace(arm=arm, failure=None, settled=Event())], repeats=1)
    played = []
    for game in cases(play(puzzles(ARCHIVE), rate)):
        played.append(game)
        rule.add(game)
        if arm.stopped_early:
            break
    return arm, played


def early_stopping(trials: int = 300) -> None:
    def row(rate: float) -> list[object]:
        runs = [stop_early(rate) for _ in range(trials)]
        right = Verdict.PASSED if rate >= 0.5 else Verdict.FAILED
        wrong = [arm.stopped_early for arm, played in runs if judge_gates(arm, played)[0].verdict is not right]
        anytime = [stats.anytime_interval(example_means(played)) for _, played in runs]
        reported = [estimate(arm, played).interval for arm, played in runs]
        # At -n 32, 32 games are in play when it stops, and at most 64 are started and not yet counted.
        paid = [fmean(min(ARCHIVE, len(played) + ahead) for _, played in runs) for ahead in (32, 64)]
        return [
            f"{rate:.0%}",
            f"{fmean(arm.stopped_early for arm, _ in runs):.1%}",
            f"{sum(wrong) / trials:.1%}",
            f"{len(wrong) / trials:.1%}",
            *(f"{fmean(low <= rate <= high for low, high in each):.1%}" for each in (anytime, reported)),
            *(f"{games:.0f} ({ARCHIVE / games:.1f}x)" for games in paid),
        ]

    show(
        f"Early stopping on {ARCHIVE} puzzles, with the gate `success>=50%` ({trials:,} trials a row)",
        ["rate", "stops", "wrong stop", "wrong verdict", "anytime covers", "reported covers", "games +32", "games +64"],
        map(row, [0.2, 0.35, 0.49, 0.55, 0.65, 0.8]),
    )


def plain_threshold(trials: int = 10_000) -> None:
    gate = Gate.parse("success>=45%")

    def missed(difficulty: Callable[[], np.ndarray]) -> bool:
        return not gate.holds_at(play(difficulty(), 0.5).mean())

    def row(count: int) -> list[object]:
        fixed = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])  # worth exactly 50%
        return [count, share(trials, missed, lambda: puzzles(count)), share(trials, missed, lambda: fixed)]

    show(
        f"An unchanged 50% solver misses `{gate}` ({trials:,} trials a cell)",
        ["puzzles", "a new sample each run", "the same puzzles"],
        map(row, [50, 100, 200, ARCHIVE]),
    )


def disagreement() -> None:
    first, second = play(puzzles(100_000), 0.5, repeats=2).T
    print(f"Two runs of the simulated 50% solver disagree on {np.mean(first != second):.0%} of the puzzles.\n")


if __name__ == "__main__":
    for table in (disagreement, plain_threshold, false_alarms, power, smallest_drop, coverage, early_stopping):
        rng = np.random.default_rng(0)  # so that a change to one table leaves the others alone
        table()
