"""How the gates behave on simulated games: false alarms, power, coverage and early stopping.

No model is called. It prints gate_statistics.md, which stands beside it.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial
from statistics import NormalDist, fmean
from types import SimpleNamespace

import numpy as np
from early_stopping import stopping_points
from scipy import stats
from tabulate import tabulate

from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.comparison.early import EarlyStop
from pytest_connections.results.gates import Gate, judge_gates
from pytest_connections.results.measure import estimate
from pytest_connections.results.run import Against, Arm, Case, EvalVerdict
from pytest_connections.results.stats import fixed, permutation, ratios, sequential
from pytest_connections.results.stats.measures import MacroF1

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


def false_alarms_of_a_classifier(trials: int = 1000) -> None:
    def row(count: int, may_stop: bool) -> list[object]:
        counts = {"steps": True, "tokens": True}
        declared = {"label": "class", "counts": list(counts), "lower_is_better": counts}
        arm = Arm(**ARM, **declared, collected=count, selected=count, could_stop_early=may_stop)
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
    def tallied(count: int, rate: float) -> list[ratios.PairedTally]:
        truth, difficulty = rng.choice(len(SHARES), count, p=SHARES), puzzles(count)
        sides = [answers(truth, play(difficulty, each)[:, 0]) for each in (rate, rate - 0.1)]
        played = [
            [answered(n, *each) for n, each in enumerate(zip(truth.tolist(), side, strict=True))] for side in sides
        ]
        return list(zip(*map(MacroF1("macro_f1").tallies, played), strict=True))

    def answered(number: int, true: int, said: str | None) -> SimpleNamespace:
        return SimpleNamespace(key=number, expected=str(true), predicted=said)

    def interval_after(examples: list[ratios.PairedTally]) -> fixed.Interval:
        return ratios.interval([after for _, after in examples], (0, 1))

    def row(count: int, rate: float) -> list[object]:
        before, after = map(ratios.value, zip(*tallied(100_000, rate), strict=True))
        samples = [tallied(count, rate) for _ in range(trials)]
        shares = [
            fmean(low <= true <= high for low, high in map(method, samples))
            for method, true in (
                (interval_after, after),
                (partial(ratios.paired_interval, bounds=(0, 1)), after - before),
            )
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


def word_counts(count: int, factor: float) -> np.ndarray:
    """The gain in brevity when lengths with a very long tail grow by a factor."""
    usual = rng.standard_normal(count)
    before, after = (np.round(scale * np.exp(3 + usual + 0.7 * rng.standard_normal(count))) for scale in (1, factor))
    return before - after


def steady_counts_with_an_outlier(count: int, words: float) -> np.ndarray:
    """Most lengths move by a few words, and one by 700 either way. With a change, that one grows too."""
    gains = rng.integers(-3, 4, count) - words
    gains[0] = -700 if words else rng.choice([-700, 700])
    return gains


def marks(difficulty: np.ndarray, skill: float) -> np.ndarray:
    """Graded scores from 0 to 1, most of them high."""
    return 1 / (1 + np.exp(difficulty + rng.standard_normal(len(difficulty)) - skill))


def changes_in_marks(count: int, loss: float) -> np.ndarray:
    difficulty = puzzles(count)
    return marks(difficulty, 1.5 - loss) - marks(difficulty, 1.5)


def sign_flips_against_scipy(trials: int = 1000) -> None:
    def row(name: str, gains_of: Callable[[int, float], np.ndarray], count: int, size: float) -> list[object]:
        options = {"permutation_type": "samples", "alternative": "less", "n_resamples": 1999, "rng": rng}
        samples = [gains_of(count, size) for _ in range(trials)]
        tests = [
            lambda gains: permutation.p_of_drop(gains.tolist(), OVERALL_ALPHA),
            lambda gains: stats.permutation_test((gains,), np.sum, vectorized=True, **options).pvalue,
            lambda gains: stats.ttest_1samp(gains, 0, alternative="less").pvalue,
        ]
        return [name, count, *(f"{fmean(test(gains) <= OVERALL_ALPHA for gains in samples):.1%}" for test in tests)]

    settings = [
        ("long-tailed counts, no change", word_counts, 1),
        ("long-tailed counts, 50% longer", word_counts, 1.5),
        ("one outlier, no change", steady_counts_with_an_outlier, 0),
        ("one outlier, the rest 2 longer", steady_counts_with_an_outlier, 2),
        ("graded scores, no change", changes_in_marks, 0),
        ("graded scores, 7 points lower", changes_in_marks, 0.45),
    ]
    show(
        f"The test of a drop in counts and graded scores, beside SciPy's ({trials:,} trials a row)",
        "How often each finds a drop at 2.5%, on the same samples. With no change that is a false alarm, and otherwise "
        "it is the power. Ours is the sign-flip test of the sum of the changes: summed exactly where they are whole "
        "steps, and otherwise sampled until the p-value is four standard errors from alpha or good to 5% of itself. "
        "SciPy's `permutation_test` is the same test with 1,999 draws.",
        ["data", "examples", "ours", "SciPy's permutation test", "SciPy's t-test"],
        (row(name, gains_of, count, size) for name, gains_of, size in settings for count in (20, 60)),
    )


def coverage_of_graded_scores(trials: int = 2000) -> None:
    kinds = {
        "0 to 1, most high": lambda count: marks(puzzles(count), 1.5),
        "0.9, or 0.1 one time in ten": lambda count: np.where(rng.random(count) < 0.1, 0.1, 0.9),
        "1 to 5, most 4 or 5": lambda count: rng.choice([1.0, 2, 3, 4, 5], count, p=[0.03, 0.05, 0.12, 0.4, 0.4]),
    }

    def ours(sample: np.ndarray) -> fixed.Interval:
        bounds = (0, 1) if sample.max() <= 1 else (sample.min(), sample.max())
        return fixed.graded_interval(sample.tolist(), *bounds) if bounds[0] < bounds[1] else bounds

    def students(sample: np.ndarray) -> fixed.Interval:
        half = stats.t.ppf(0.975, len(sample) - 1) * sample.std(ddof=1) / np.sqrt(len(sample))
        return sample.mean() - half, sample.mean() + half

    def row(name: str, count: int) -> list[object]:
        true, cells = kinds[name](10**6).mean(), []
        samples = [kinds[name](count) for _ in range(trials)]
        for method in (ours, students):
            low, high = np.array([method(sample) for sample in samples]).T
            cells.append(f"{np.mean((low <= true) & (true <= high)):.1%} ({np.mean(high - low):.2f})")
        changes = [fixed.paired_graded_interval((kinds[name](count) - sample).tolist()) for sample in samples]
        return [name, count, *cells, f"{fmean(low <= 0 <= high for low, high in changes):.1%}"]

    show(
        f"Coverage of the 95% intervals of a graded score ({trials:,} trials a row)",
        "How often the interval holds the true mean, with its mean width. The last column is the paired interval "
        "between two unchanged runs.",
        ["scores", "examples", "ours", "Student's t", "paired"],
        (row(name, count) for name in kinds for count in (20, 100)),
    )


def ratios_of_sums(trials: int = 1000) -> None:
    def tallies(sizes: np.ndarray, difficulty: np.ndarray, skill: float) -> list[ratios.Tally]:
        found = rng.binomial(sizes, marks(difficulty, skill))
        return [(ratios.Part("", *each),) for each in zip(found.tolist(), sizes.tolist(), strict=True)]

    def row(count: int) -> list[object]:
        before, after = (marks(puzzles(10**6), skill).mean() for skill in (1.5, 1.05))
        outcomes = []
        for _ in range(trials):
            sizes, difficulty = rng.geometric(0.25, count) - 1, puzzles(count)
            first, second, worse = (tallies(sizes, difficulty, skill) for skill in (1.5, 1.5, 1.05))
            same, changed = list(zip(first, second, strict=True)), list(zip(first, worse, strict=True))
            low, high = ratios.interval(first, (0, 1))
            least, most = ratios.paired_interval(changed, (0, 1))
            alarms = [ratios.p_of_drop(examples, OVERALL_ALPHA) <= OVERALL_ALPHA for examples in (same, changed)]
            outcomes.append([low <= before <= high, least <= after - before <= most, *alarms])
        return [count, *(f"{each:.1%}" for each in np.mean(outcomes, axis=0))]

    show(
        f"A ratio of sums ({trials:,} trials a row)",
        "The recall of a corpus whose examples have three items on average, and none one time in four. The test is at "
        "2.5%.",
        ["examples", "interval covers", "paired interval covers", "false alarms", "a 7-point drop is caught"],
        map(row, [20, 100, 300]),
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
    return rule.recorded(arm), played


def early_stopping(trials: int = 300) -> None:
    def row(rate: float) -> list[object]:
        runs = [stop_early(rate) for _ in range(trials)]
        right = EvalVerdict.PASSED if rate >= 0.5 else EvalVerdict.FAILED
        wrong = [arm.stopped_early for arm, played in runs if judge_gates(arm, played)[0].verdict is not right]
        anytime = [sequential.interval([case.success for case in played]) for _, played in runs]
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
        sign_flips_against_scipy,
        coverage_of_graded_scores,
        ratios_of_sums,
        early_stopping,
    ):
        rng = np.random.default_rng(0)  # so that a change to one table leaves the others alone
        table()
