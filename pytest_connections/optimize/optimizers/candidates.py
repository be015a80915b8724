"""The demos and listings that the race chooses among. Making them takes no call."""

import json
import random
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

import dspy

from pytest_connections._util.plain import plain
from pytest_connections.optimize.optimizers.survey import Attempt, Demos
from pytest_connections.results.listing import listing
from pytest_connections.results.prompts import as_text

MOST_TRACES = 4  # in one set, as in MIPROv2
FEW, SOME, MANY = 2, 8, 24  # the sizes of the sets of labelled demos

# In characters, of which a token has about four.
_LONGEST_LISTED_INPUT, _LONGEST_LISTED_OUTPUT = 500, 200
_LONGEST_LISTING = 12_000
_LONGEST_DEMO_SET = 24_000

_MOST_LISTED = 300
_MOST_CONSIDERED = 2_000  # of a large training set, which is in a random order


@dataclass(frozen=True)
class PromptParts:
    """What one predictor's prompt can be made of, besides its instruction.

    Attributes:
        demo_sets: The sets of demos, by name. A set may be empty, or the same as another.
        listing: The text that lists examples, or nothing if they cannot be listed.
    """

    demo_sets: dict[str, Demos]
    listing: str


def prompt_parts(predictor: dspy.Predict, labelled: Demos, traces: Sequence[Demos], label: str | None) -> PromptParts:
    """The demo sets and the listing of one predictor.

    Args:
        predictor: The source program's predictor.
        labelled: The training examples that it may be shown.
        traces: The sets of its own calls, from `trace_sets`.
        label: The field that holds the class, if the task is a classifier.
    """
    signature = predictor.signature
    best_trace, best_traces, *drawn = traces
    cover = within_length(signature, covering(signature, labelled, MANY, label))
    demo_sets = {
        "own": list(predictor.demos),
        "none": [],
        "best trace": best_trace,
        "best traces": best_traces,
        "few examples": cover[:FEW],
        "some examples": cover[:SOME],
        "many examples": cover,
    }
    demo_sets |= {f"drawn traces {number}": demos for number, demos in enumerate(drawn, start=1)}
    listed = listable(signature, labelled, label)
    return PromptParts(demo_sets, listing_of(signature, listed) if listed else "")


def trace_sets(attempts: Sequence[Attempt], predictor: int, count: int, rng: random.Random) -> list[Demos]:
    """`count` sets of the predictor's own calls: the best one, the best four, then random draws.

    All come from wins that scored no less than the mean win, since under a graded metric even a poor play is a win.
    """
    wins = [attempt for attempt in attempts if attempt.is_won and attempt.steps[predictor]]
    wins.sort(key=lambda attempt: -attempt.score)
    mean_win = mean(attempt.score for attempt in wins) if wins else 0.0
    good = [attempt for attempt in wins if attempt.score >= mean_win]
    sets = [good[:1], good[:MOST_TRACES]]
    sets += [rng.sample(good, min(len(good), rng.randint(2, MOST_TRACES))) for _ in range(count - len(sets))]
    return [[rng.choice(attempt.steps[predictor]) for attempt in chosen] for chosen in sets]


def labelled_for(signature: Any, examples: Sequence[dspy.Example]) -> Demos:
    """The examples that can be demos of this signature: those with one of its inputs and one of its outputs."""
    return [
        example
        for example in examples
        if any(name in example for name in signature.input_fields)
        and any(name in example for name in signature.output_fields)
    ]


def covering(signature: Any, examples: Sequence[dspy.Example], count: int, label: str | None) -> Demos:
    """Up to `count` examples, in an order whose every beginning shows as many different answers as it can.

    A classifier's examples go round its classes, commonest first. Other examples go round the words that recur in
    their outputs, such as the names of the fields that they fill.
    """
    examples = examples[:_MOST_CONSIDERED]
    topics = [_topics(signature, example, label) for example in examples]
    frequency = Counter(topic for its in topics for topic in its)
    if label not in signature.output_fields:
        topics = [{topic for topic in its if frequency[topic] > 1} for its in topics]
    shown: Counter[str] = Counter()

    def novelty(position: int) -> float:
        # Each showing of a topic makes it worth less than any topic that has been shown less often.
        return sum(frequency[topic] * (len(examples) + 1.0) ** -shown[topic] for topic in sorted(topics[position]))

    left = list(range(len(examples)))
    chosen: Demos = []
    while left and len(chosen) < count:
        left.remove(best := max(left, key=novelty))
        shown.update(topics[best])
        chosen.append(examples[best])
    return chosen


def within_length(signature: Any, demos: Demos) -> Demos:
    """The first demos, as far as they are of a moderate length together. Two are allowed whatever their length."""
    total = 0
    for position, demo in enumerate(demos):
        total += _length(_fields(demo, signature.fields))
        if total > _LONGEST_DEMO_SET and position >= FEW:
            return demos[:position]
    return demos


def listable(signature: Any, examples: Sequence[dspy.Example], label: str | None) -> Demos:
    """The examples to list in an instruction: the short ones, as many as fit, covering the answers."""
    short = [example for example in examples if _is_listable(signature, example)]
    chosen, total = [], 0
    for example in covering(signature, short, _MOST_LISTED, label):
        total += _length(_fields(example, signature.fields))
        if total > _LONGEST_LISTING:
            break
        chosen.append(example)
    return chosen if len(chosen) > FEW else []


def listing_of(signature: Any, examples: Sequence[dspy.Example]) -> str:
    """The text that lists the examples, to follow an instruction."""
    return listing([(plain(dict(each.inputs().items())), _fields(each, signature.output_fields)) for each in examples])


def _is_listable(signature: Any, example: dspy.Example) -> bool:
    """Whether the example fits on a line, which an image or an answer of several lines does not.

    A line shows all of an example's inputs, so the predictor must take them all.
    """
    inputs, outputs = dict(example.inputs().items()), _fields(example, signature.output_fields)
    return (
        inputs.keys() <= signature.input_fields.keys()
        and all(isinstance(value, str | int | float) for value in inputs.values())
        and _length(inputs) <= _LONGEST_LISTED_INPUT
        and _length(outputs) <= _LONGEST_LISTED_OUTPUT
        and not any("\n" in value for value in outputs.values() if isinstance(value, str))
    )


def _topics(signature: Any, example: dspy.Example, label: str | None) -> set[str]:
    outputs = _fields(example, signature.output_fields)
    if label in outputs:
        return {as_text(outputs[label])}
    filled = {name: as_text(value) for name, value in outputs.items() if value not in (None, "", [], {})}
    return {f"{name} {word}" for name, text in filled.items() for word in ["", *re.findall(r"\w+", text)]}


def _fields(example: dspy.Example, names: Any) -> dict[str, Any]:
    return {name: plain(example[name]) for name in names if name in example}


def _length(fields: dict[str, Any]) -> int:
    return len(json.dumps(fields, ensure_ascii=False))
