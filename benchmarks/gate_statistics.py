"""How the gates behave on simulated games: false alarms, power, coverage and early stopping.

No model is called. It prints gate_statistics.md, which stands beside it.
"""

from collections.abc import Callable, Iterable
from functools import cache
from statistics import NormalDist, fmean

import numpy as np
from early_stopping import stopping_points
from tabulate import tabulate

from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.comparison.early import EarlyStop
from pytest_connections.results.gates import Gate, judge_gates
from pytest_connections.results.measure import estimate, example_means
from pytest_connections.results.run import Against, Arm, Case, Verdict
from pytest_connections.results.stats import classes, fixed, permutation, sequential

ARM = {"task": "connections", "model": "simulated", "program": "baseline"}
COLORS = {"yellow": 0.6, "green": 0.45, "blue": 0.3, "purple": 0.1}  # the chance of finding it in a lost game
YEARS = 4
SHARES = [0.5, 0.3, 0.15, 0.05]  # of a classifier's classes
CLASSIFIER_RATE = 0.7
OVERALL_ALPHA = fixed.ALPHA / 2  # what `compare` gives overall success when there are other rows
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


def show(title: str, note: str, headers: list[str], rows: Iterable[list[object]]) -> None:
    print(f"\n## {title}\n\n{note}\n\n{tabulate(rows, headers, 'github', disable_numparse=True)}", flush=True)


def false_alarms(trials: int = 1000) -> None:
    def alarm(count: int, repeats: int, best_of: int) -> bool:
        difficulty = puzzles(count)
        baseline = max((play(difficulty, 0.5, repeats) for _ in range(best_of)), key=np.sum)
        return gate_fails(baseline, play(difficulty, 0.5, repeats))

    settings = [(30, 1, 1), (100, 1, 1), (400, 1, 1), (30, 3, 1), (100, 3, 1), (100, 1, 10)]
    show(
        f"False alarms of the baseline gate ({trials:,} trials a row)",
        "The solver wins 50%. There are nine rows: overall success, four colours and four years.",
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


def answers(truth: np.ndarray, right: np.ndarray) -> list[str | None]:
    """A wrong answer is one of the other classes, or a miss."""
    wrong = (truth + rng.integers(1, len(SHARES) + 1, len(truth))) % (len(SHARES) + 1)
    return [str(said) if said < len(SHARES) else None for said in np.where(right, truth, wrong).tolist()]


def classified(truth: np.ndarray, difficulty: np.ndarray) -> list[Case]:
    """With two skewed counts: one of a few steps, and one of tokens with a long tail."""
    right = play(difficulty, CLASSIFIER_RATE)[:, 0]
    steps = rng.poisson(np.exp(difficulty / 2)).tolist()
    tokens = np.exp(5 + difficulty + rng.standard_normal(len(truth))).tolist()
    return [
        Case(
            **ARM,
            id=str(n),
            key=str(n),
            repeat=0,
            success=said == str(true),
            error=None,
            expected=str(true),
            predicted=said,
            scores={"steps": steps[n], "tokens": tokens[n]},
            slices={"year": [str(n % YEARS)]},
        )
        for n, (true, said) in enumerate(zip(truth.tolist(), answers(truth, right), strict=True))
    ]


def false_alarms_of_a_classifier(trials: int = 2000) -> None:
    def row(count: int, may_stop: bool) -> list[object]:
        counts = {"steps": True, "tokens": True}
        arm = Arm(**ARM, label="class", counts=list(counts), lower_is_better=counts, collected=count, selected=count)
        arm.could_stop_early = may_stop
        alarms = []
        for _ in range(trials):
            truth, difficulty = rng.choice(len(SHARES), count, p=SHARES), puzzles(count)
            before, after = classified(truth, difficulty), classified(truth, difficulty)
            [comparison] = compare([Pairing(arm, after, before, Against.BASELINE_RUN)])
            alarms.append({change.label for change in comparison.regressions})
            changes = [new.success - old.success for old, new in zip(before, after, strict=True)]
            if may_stop and stopping_points(np.array([changes]))[0][0] < count:
                alarms[-1].add("success")
        shares = [fmean(bool(alarm & rows) for alarm in alarms) for rows in ({"success"}, {"macro_f1"}, set(counts))]
        return [count, "yes" if may_stop else "no", *(f"{each:.1%}" for each in [*shares, fmean(map(bool, alarms))])]

    show(
        f"False alarms with macro F1 and counts among the rows ({trials:,} trials a row)",
        f"A classifier is right on {CLASSIFIER_RATE:.0%}, with classes of {', '.join(f'{s:.0%}' for s in SHARES)}. "
        "There are eight rows: overall success, macro F1, two skewed counts and four years.",
        ["examples", "may stop early", "success", "macro_f1", "a count", "any row"],
        (row(*setting) for setting in [(30, False), (100, False), (400, False), (400, True)]),
    )


def coverage_of_macro_f1(trials: int = 1000) -> None:
    def answered(count: int, rate: float) -> list[classes.Answered]:
        truth, difficulty = rng.choice(len(SHARES), count, p=SHARES), puzzles(count)
        sides = [answers(truth, play(difficulty, each)[:, 0]) for each in (rate, rate - 0.1)]
        return [(str(true), (old,), (new,)) for true, old, new in zip(truth.tolist(), *sides, strict=True)]

    def row(count: int, rate: float) -> list[object]:
        before, after = classes.macro_f1s(answered(400_000, rate))
        samples = [answered(count, rate) for _ in range(trials)]
        shares = [
            fmean(low <= true <= high for low, high in map(method, samples))
            for method, true in ((classes.interval, after), (classes.paired_interval, after - before))
        ]
        return [count, f"{rate:.0%} to {rate - 0.1:.0%}", *(f"{each:.1%}" for each in shares)]

    show(
        f"Coverage of the 95% intervals of macro F1 ({trials:,} trials a row)",
        "With the same classes. Among 30 examples, the rarest is absent one time in five.",
        ["examples", "success", "macro F1 after", "paired change"],
        (row(count, rate) for count in (30, 100, 400) for rate in (0.7, 0.95)),
    )


def is_caught(before: np.ndarray, after: np.ndarray, margin: float = 0.0) -> bool:
    """By the overall row alone, which is quick to simulate. The other rows can only add to it."""
    change = differences(before, after)
    return permutation.p_of_drop(change, OVERALL_ALPHA) <= OVERALL_ALPHA and round(-fmean(change), 9) > margin


def power(trials: int = 1000) -> None:
    def caught(count: int, repeats: int, drop: float) -> bool:
        difficulty = puzzles(count)
        return is_caught(play(difficulty, 0.5, repeats), weaker(difficulty, 0.5, drop, repeats))

    drops = [0.05, 0.1, 0.15, 0.2]
    show(
        f"Drops from 50% that are caught ({trials:,} trials a cell)",
        "By the overall row alone, at its 2.5%. Every puzzle gets a little harder.",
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
            drop = fixed.detectable_drop(differences(first, second), OVERALL_ALPHA, margin)
            stated.append(drop)
            caught.append([is_caught(before, way(difficulty, rate, drop, repeats), margin) for way in (weaker, broken)])
        shares = [f"{each:.1%}" for each in np.mean(caught, axis=0)]
        return [count, f"{rate:.0%}", repeats, f"{margin:.0%}", f"{100 * fmean(stated):.1f} points", *shares]

    settings = [(50, 0.5, 1, 0), (200, 0.5, 1, 0), (ARCHIVE, 0.5, 1, 0), (100, 0.9, 1, 0), (100, 0.5, 3, 0)]
    show(
        f"The stated smallest drop, put to the test ({trials:,} trials a row)",
        "Each trial takes the figure from two unchanged runs, then makes a drop of that size in two ways: every "
        "puzzle gets harder, or some puzzles can no longer be won.",
        ["puzzles", "rate", "repeats", "margin", "mean stated", "caught: all harder", "caught: some broken"],
        (row(*setting) for setting in [*settings, (ARCHIVE, 0.5, 1, 0.1)]),
    )


def coverage(trials: int = 4000) -> None:
    def rate_covered(count: int, rate: float, repeats: int) -> bool:
        low, high = fixed.wilson(play(puzzles(count), rate, repeats).mean(axis=1).tolist())
        return low <= rate <= high

    def change_covered(count: int, rate: float, repeats: int) -> bool:
        difficulty = puzzles(count)
        before, after = play(difficulty, rate, repeats), weaker(difficulty, rate, 0.1, repeats)
        low, high = fixed.paired_interval(differences(before, after))
        return low <= -0.1 <= high

    show(
        f"Coverage of the 95% intervals ({trials:,} trials a cell)",
        "How often the interval holds the true value.",
        ["puzzles", "rate", "repeats", "Wilson", "paired, of a 10-point drop"],
        (
            [count, f"{rate:.0%}", repeats]
            + [share(trials, covered, count, rate, repeats) for covered in (rate_covered, change_covered)]
            for count, rate, repeats in [(20, 0.5, 1), (20, 0.95, 1), (100, 0.5, 1), (100, 0.9, 1), (100, 0.5, 3)]
        ),
    )


def stop_early(rate: float) -> tuple[Arm, list[Case]]:
    """Feed games to the package's own stopping rule, and return those that it saw."""
    arm = Arm(**ARM, gates=["success>=50%"], collected=ARCHIVE, selected=ARCHIVE)
    games, played = cases(play(puzzles(ARCHIVE), rate)), []
    rule = EarlyStop([arm], games, baselines=[], margin=0.0, repeats=1)
    for game in games:
        played.append(game)
        if rule.add(game):
            break
    return arm, played


def early_stopping(trials: int = 300) -> None:
    def row(rate: float) -> list[object]:
        runs = [stop_early(rate) for _ in range(trials)]
        right = Verdict.PASSED if rate >= 0.5 else Verdict.FAILED
        wrong = [arm.stopped_early for arm, played in runs if judge_gates(arm, played)[0].verdict is not right]
        anytime = [sequential.interval(example_means(played)) for _, played in runs]
        reported = [estimate(arm, played).interval for arm, played in runs]
        games = fmean(len(played) for _, played in runs)
        return [
            f"{rate:.0%}",
            f"{fmean(arm.stopped_early for arm, _ in runs):.1%}",
            f"{sum(wrong) / trials:.1%}",
            f"{len(wrong) / trials:.1%}",
            *(f"{fmean(low <= rate <= high for low, high in each):.1%}" for each in (anytime, reported)),
            f"{games:.0f} ({ARCHIVE / games:.1f}x fewer)",
        ]

    show(
        f"Early stopping on {ARCHIVE} puzzles, with the gate `success>=50%` ({trials:,} trials a row)",
        '"Wrong verdict" includes runs that play to the end. "Anytime covers" is the confidence sequence where the run '
        'ends. "Games" is the mean number judged, without those still in play at the stop.',
        ["rate", "stops", "wrong stop", "wrong verdict", "anytime covers", "reported covers", "games"],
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
        "This is why a threshold suits a floor well below the usual rate, and a baseline suits regressions.",
        ["puzzles", "a new sample each run", "the same puzzles"],
        map(row, [50, 100, 200, ARCHIVE]),
    )


def introduction() -> None:
    first, second = play(puzzles(100_000), 0.5, repeats=2).T
    print(
        "# The gates, simulated\n\n"
        "    python benchmarks/gate_statistics.py > benchmarks/gate_statistics.md\n\n"
        "A seeded simulation through the package's own functions. These are no model's scores. A game is won when the "
        "solver's skill exceeds the puzzle's difficulty plus luck, both normally distributed. Two runs of the 50% "
        f"solver disagree on {np.mean(first != second):.0%} of the puzzles. A figure near 5% from 1,000 trials is good "
        "to about 1.4 points either way, and one from 300 trials to about 2.5."
    )


if __name__ == "__main__":
    for table in (
        introduction,
        plain_threshold,
        false_alarms,
        false_alarms_of_a_classifier,
        power,
        smallest_drop,
        coverage,
        coverage_of_macro_f1,
        early_stopping,
    ):
        rng = np.random.default_rng(0)  # so that a change to one table leaves the others alone
        table()
