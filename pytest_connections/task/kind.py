"""How a kind of task, such as a game, adds to what a plain task gets."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import dspy

from pytest_connections.results.run import Words
from pytest_connections.results.run.view import View
from pytest_connections.task.identity import key_of


class Kind:
    """Subclass it for examples and predictions that are more than plain fields, and pass it as `Task(kind=…)`."""

    words = Words()
    rules = ""
    """Names a variant of the task. Each has snapshots and baselines of its own."""
    rules_text = ""
    """A change to it makes a compiled program stale."""
    fixed_inputs: Mapping[str, Any] = {}
    """The predictors' inputs that never vary, for prompt snapshots to show."""
    colors: Mapping[str, str] = {}
    """The tints of scores in plots."""
    skipped: Sequence[tuple[str, str]] = ()
    """The id of each example that cannot be played, and why."""

    def identify(self, example: dspy.Example) -> tuple[str | None, str]:
        """The id that people read, if it has one, and the key that names it whatever its file or number."""
        return str(example["id"]) if "id" in example else None, key_of(example)

    def describe(self, example: dspy.Example, prediction: dspy.Prediction | None) -> dict[str, Any]:
        """What the run file keeps of a case. There is no prediction after a miss."""
        return {"inputs": example.inputs(), "expected": example.labels(), "prediction": prediction}

    def view(self, example: dspy.Example, prediction: dspy.Prediction | None) -> View | None:
        """How reports draw a case."""
        return None

    def compact(self, example: dspy.Example, prediction: dspy.Prediction) -> Any:
        """A small JSON form of a prediction for baselines to store, or None to store all of it.

        Use it to leave out what is long, or differs in every run, such as a duration. `expand` must undo it.
        """
        return None

    def expand(self, example: dspy.Example, compact: Any) -> dspy.Prediction:
        """A prediction that the metric can score, made from what `compact` returned."""
        raise ValueError(f"{type(self).__name__} stores predictions whole.")

    def misses(self, prediction: dspy.Prediction) -> Iterable[str]:
        """The cause of each unusable reply that the program got over by itself."""
        return ()

    def lacks(self, example: dspy.Example) -> Collection[str]:
        """The task's scores that this example cannot have."""
        return ()

    def parts(self, example: dspy.Example) -> Iterable[str]:
        """Pieces of an example, most of which a corrected copy of it shares."""
        return ()

    def answers(self, example: dspy.Example) -> Iterable[frozenset[str]]:
        """Pieces of an example's answer. It is not scored if a demo shows one of them."""
        return ()

    def demo_answers(self, demo: Mapping[str, Any]) -> Iterable[frozenset[str]]:
        """The pieces of answers that a demo shows."""
        return ()

    def keyless_model(self) -> dspy.BaseLM | None:
        """What plays when no model is named."""
        return None
