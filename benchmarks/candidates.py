"""Each kind of candidate that the race might try, alone, on a real model and on the two tasks that it is tuned on.

    python -m benchmarks.candidates play DATA URL OUT [KIND ...] --task tuning20
    python -m benchmarks.candidates report OUT

DATA, URL and OUT are as in benchmarks/real_model.py. A kind is a set of demos, after any text for the instruction.
The race has neither "mistakes", which are examples that the source got wrong, nor "advice" on confused classes.
"""

import random
from collections import Counter
from functools import partial
from statistics import fmean

import dspy
from tabulate import tabulate

from benchmarks.real_model import TRAIN, banking, command_line, gains, optimize, read_arms, with_interval
from pytest_connections.optimize.optimizers import candidates
from pytest_connections.optimize.optimizers.survey import attempt
from pytest_connections.results.case_facts import tokens_per_case
from pytest_connections.results.wording import percent

TASKS = ["tuning8", "tuning20"]
SURVEYED, HELD_OUT = 20, 150
MOST_PAIRS, EXAMPLES_OF_A_CLASS = 6, 4

# Each kind, with the one that it has to beat: a shorter prompt, or one as long that is simpler to make.
KINDS = {
    "few examples": "source",
    "best traces": "few examples",
    "some examples": "few examples",
    "mistakes": "some examples",
    "many examples": "some examples",
    "advice+few examples": "some examples",
    "listing+few examples": "some examples",
    "listing+some examples": "some examples",
    "listing+mistakes": "listing+some examples",
    "advice+listing+few examples": "listing+some examples",
}


class OneKind:
    """An optimizer that makes one candidate as the race would, and returns it untried."""

    def __init__(self, kind, recipe):
        *self._texts, self._demos = kind.split("+")
        self._recipe = recipe

    def compile(self, student, *, trainset):
        (predictor,) = student.predictors()
        attempts = self._in_parallel(partial(attempt, student, metric=self._recipe.metric), trainset)
        traces = candidates.trace_sets(attempts[:SURVEYED], 0, 2, random.Random(0))
        parts = candidates.prompt_parts(predictor, trainset, traces, "category")
        wrong = [each.example for each in attempts[:SURVEYED] if not each.is_won]
        mistakes = candidates.covering(predictor.signature, wrong, candidates.SOME, "category")
        texts = [predictor.signature.instructions]
        if "advice" in self._texts:
            pairs = confused_pairs(attempts)
            texts.append("\n".join(self._in_parallel(partial(self._tell_apart, trainset), pairs)))
        if "listing" in self._texts:
            texts.append(parts.listing)
        predictor.signature = predictor.signature.with_instructions("\n\n".join(texts))
        predictor.demos = mistakes if self._demos == "mistakes" else parts.demo_sets[self._demos]
        return student

    def _tell_apart(self, trainset, pair):
        """Ask the model for a sentence on the difference between two classes."""
        examples = [[each for each in trainset if each.category == name][:EXAMPLES_OF_A_CLASS] for name in pair]
        lines = "\n".join(f"- {each.category}: {each.text}" for of_a_class in examples for each in of_a_class)
        first, second = pair
        (reply,) = self._recipe.prompt_model(
            f"A classifier confuses the classes {first} and {second}. Here are examples:\n{lines}\n\n"
            f"In one sentence, tell it when to choose {first} and when {second}. Quote no example."
        )
        return reply.strip()

    def _in_parallel(self, function, values):
        parallel = dspy.Parallel(num_threads=self._recipe.threads, disable_progress_bar=True, timeout=0)
        return parallel([(function, (value,)) for value in values])


def confused_pairs(attempts):
    """The pairs of classes of which the model most often gave one for the other."""
    classes = {each.example.category for each in attempts}
    answers = [(each.example.category, each.steps[0][0].category) for each in attempts if each.steps]
    pairs = Counter(tuple(sorted(pair)) for pair in answers if len(classes & set(pair)) == 2)
    return [pair for pair, _ in pairs.most_common(MOST_PAIRS)]


def play(arguments):
    for kind in arguments.kinds or KINDS:
        optimize(
            banking(arguments.task, arguments.data),
            arguments.url,
            arguments.out,
            kind,
            max_tokens=30,
            prompt_model="local[temperature=0,max_tokens=400]",
            optimizer=partial(OneKind, kind),
            split=(TRAIN, 1, HELD_OUT),
            concurrency=arguments.concurrency,
        )


def report(arguments):
    tasks = [read_arms(arguments.out, task, KINDS) for task in TASKS]
    rows = []
    for kind, rival in {"source": "", **KINDS}.items():
        if not all(kind in arms for arms in tasks):
            continue
        cases = [list(arms[kind][0].values()) for arms in tasks]
        scores = [percent(fmean(case.scores["score"] for case in each)) for each in cases]
        tokens = tokens_per_case([case for each in cases for case in each])
        gap = with_interval([gain for arms in tasks for gain in gains(arms, rival, kind)]) if rival else ""
        rows.append([kind, *scores, f"{tokens:,.0f}", rival, gap])
    print(tabulate(rows, ["kind", *TASKS, "tokens a case", "against", "gain on both, points"], "github"))


if __name__ == "__main__":
    parser, playing = command_line(__doc__, TASKS, play, report)
    playing.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(KINDS)}; default: all")
    arguments = parser.parse_args()
    arguments.command(arguments)
