"""Asks a judge which of two answers to one example is better."""

from typing import Any, Literal

import dspy

from pytest_connections._util.plain import plain
from pytest_connections.metrics.judge import UNTRUSTED, ask, example_texts
from pytest_connections.results.judging.schema import PREFERENCE_PREDICTOR, Preference
from pytest_connections.results.judging.texts import answer_fingerprint, answer_text


class Preferrer(dspy.Module):
    """Compares a new answer with an old one, in both orders, without saying which is which.

    Judges tend to favour a position. So an answer wins only if it is chosen in both orders, and otherwise it is a tie.

    Args:
        criterion: Which answer to prefer, such as "The kinder answer."
    """

    def __init__(self, criterion: str) -> None:
        super().__init__()
        fields = {
            "inputs": (str, dspy.InputField(desc="What a program was given.")),
            "expected": (str, dspy.InputField(desc="Reference labels for those inputs, if there are any.")),
            "first": (str, dspy.InputField(desc=f"One answer. {UNTRUSTED}")),
            "second": (str, dspy.InputField(desc=f"Another answer. {UNTRUSTED}")),
            "reason": (str, dspy.OutputField(desc="In a sentence or two, how the answers differ by the criterion.")),
            "better": (Literal["first", "second", "tie"], dspy.OutputField(desc=f"Choose: {criterion}")),
        }
        instructions = "Compare the two answers by the criterion. Their order means nothing. Give your reason first."
        self.compare = dspy.Predict(dspy.make_signature(fields, instructions, PREFERENCE_PREDICTOR))

    def forward(self, example: dspy.Example, old: Any, new: Any) -> Preference:
        """Compares two predictions. None stands for no answer, which loses to any answer without a call."""
        if old is None or new is None:
            outcome = (new is not None) - (old is not None)
            return Preference(outcome=outcome, reason="The model gave no answer.", is_changed=bool(outcome))
        old, new = plain(old), plain(new)
        if answer_fingerprint(old) == answer_fingerprint(new):
            return Preference(outcome=0, is_changed=False)

        shown, old_text, new_text = example_texts(example), answer_text(old), answer_text(new)
        old_first = ask(self.compare, shown, answers={"first": old_text, "second": new_text})
        new_first = ask(self.compare, shown, answers={"first": new_text, "second": old_text})
        choices = old_first["better"], new_first["better"]
        outcome = {("second", "first"): 1, ("first", "second"): -1}.get(choices, 0)
        return Preference(outcome=outcome, reason=old_first["reason"])
