"""`Kind`: what a kind of task, such as a game, can change about how its examples are known, stored and shown."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import dspy

from pytest_connections.results.run import Words
from pytest_connections.results.run.view import View
from pytest_connections.task.identity import key_of


class Kind:
    """How a task's examples and predictions are identified, stored and shown.

    This class suits those that are plain fields. For others, such as the moves of a game, subclass it, override what
    differs, and pass an instance as `Task(kind=…)`.
    """

    words = Words()
    """What reports call a success and a failure, such as "won" and "lost"."""
    rules = ""
    """The name of the rules in force, if the task has several sets. Each has snapshots and baselines of its own."""
    rules_text = ""
    """The rules as the model is told them. When they change, a compiled program is stale."""
    fixed_inputs: Mapping[str, Any] = {}
    """The predictors' inputs that never vary, for prompt snapshots to show."""
    colors: Mapping[str, str] = {}
    """The colour of each score in plots, by the score's name."""
    skipped: Sequence[tuple[str, str]] = ()
    """The id of each example that cannot be played, and why."""

    def identify(self, example: dspy.Example) -> tuple[str | None, str]:
        """Return the example's id, or None if it has none, and its key.

        The id is for people to read. The key is how baselines and snapshots know the example, so it must stay the same
        when the example is renumbered or moved to another file.
        """
        return str(example["id"]) if "id" in example else None, key_of(example)

    def describe(self, example: dspy.Example, prediction: dspy.Prediction | None) -> dict[str, Any]:
        """Return what the run file keeps of a case, by name. `prediction` is None if the model gave no answer."""
        return {"inputs": example.inputs(), "expected": example.labels(), "prediction": prediction}

    def view(self, example: dspy.Example, prediction: dspy.Prediction | None) -> View | None:
        """Return how reports draw a case, or None for no drawing. `prediction` is as in `describe`."""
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
        """Return the cause of each unusable reply that the program recovered from, for reports to count."""
        return ()

    def lacks(self, example: dspy.Example) -> Collection[str]:
        """Return the names of the task's scores that this example cannot have."""
        return ()

    def parts(self, example: dspy.Example) -> Iterable[str]:
        """Return the pieces that an example is made of, such as a puzzle's words.

        An example that shares most of them with one that a compile has seen counts as a copy, and is not scored.
        """
        return ()

    def answers(self, example: dspy.Example) -> Iterable[frozenset[str]]:
        """Return the pieces of an example's answer. The example is not scored if a demo shows one of them."""
        return ()

    def demo_answers(self, demo: Mapping[str, Any]) -> Iterable[frozenset[str]]:
        """Return the pieces of answers that a demo shows, in the form that `answers` gives them."""
        return ()

    def keyless_model(self) -> dspy.BaseLM | None:
        """Return a free model to play when the user names none, or None if the task needs one to be named."""
        return None
