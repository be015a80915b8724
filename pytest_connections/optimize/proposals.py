"""Counts the instructions that an optimizer asked a model for, and how many of the replies were usable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_connections._util.errors import CompileError
from pytest_connections.lm.misses import miss_in, text_of
from pytest_connections.results.run.calls import Asker, Miss
from pytest_connections.results.wording import counted
from pytest_connections.runtime.logged_call import LoggedCall
from pytest_connections.task import Task

_AMPLE_TOKENS = 8000


@dataclass(frozen=True)
class Proposals:
    """What came of an optimizer's requests for new instructions.

    Attributes:
        made: How many it asked for. DSPy's second try at a reply that did not parse is not another one.
        usable: How many came whole, could be parsed, and were not empty.
        fault: What was wrong with the others. A cut-off is named first, since it is the cause of other faults.
        model: The model that gave a reply with that fault.
        max_tokens: The limit on that reply's length, if the request set one.
    """

    made: int
    usable: int
    fault: Miss | None = None
    model: str = ""
    max_tokens: int | None = None

    def check(self) -> None:
        """Raise `CompileError` if none was usable. The optimizer would return the source, as if that had won."""
        if self.usable or not self.made:
            return
        if self.fault is Miss.CUT_OFF:
            cause = f"cut off at max_tokens={self.max_tokens}" if self.max_tokens else "cut off at its default length"
            enough = max(_AMPLE_TOKENS, 2 * (self.max_tokens or 0))
            advice = f"Give it more room, as in --eval-prompt-model 'MODEL[max_tokens={enough}]'."
        else:
            cause, advice = str(self.fault), "Let a stronger model write them, with --eval-prompt-model MODEL."
        raise CompileError(
            f"The optimizer asked for {counted(self.made, 'new instruction')} and got none that is usable: "
            f"the replies of {self.model} were {cause}. {advice}"
        )


def count_proposals(calls: Sequence[LoggedCall], task: Task) -> Proposals:
    """Count the proposed instructions among a compile's `calls`. The `task` tells its own predictors from proposers."""
    from pytest_connections._dspy.optimizers import PROPOSAL_FIELDS  # DSPy's optimizers are slow to import

    # The user's own program or judge may have an output field of the same name.
    own_predictors = {name for name, _ in task.module.named_predictors()}
    proposing = [
        (call, field)
        for call in calls
        if call.reply and call.asker is Asker.PROGRAM and call.predictor not in own_predictors
        for field in PROPOSAL_FIELDS.intersection(call.outputs)
    ]
    # When one call asks for several replies, they share its messages, and DSPy drops all if one does not parse.
    unparsed = {id(call.request.messages) for call, _ in proposing if call.request and call.unparsed}
    faults = [
        (fault, call)
        for call, field in proposing
        if (fault := _fault_in(call, field, is_unparsed=id(call.request and call.request.messages) in unparsed))
    ]
    made, usable = sum(not call.second_try for call, _ in proposing), len(proposing) - len(faults)
    if usable == made:
        return Proposals(made, usable)
    fault, call = min(faults, key=lambda each: each[0] is not Miss.CUT_OFF)
    return Proposals(made, usable, fault, call.model, call.request.config.max_tokens if call.request else None)


def _fault_in(call: LoggedCall, field: str, *, is_unparsed: bool) -> Miss | None:
    """Why the proposal in a call's reply is unusable, or None.

    A reply that was cut off is unusable even if it parsed: DSPy repairs broken JSON, and so gets half an instruction.
    """
    assert call.reply
    if miss := miss_in(call.reply.response):
        return miss
    if is_unparsed:
        return Miss.UNREADABLE
    return Miss.EMPTY if _is_blank(text_of(call.reply.response), call.outputs[call.outputs.index(field) :]) else None


def _is_blank(reply: str, fields: Sequence[str]) -> bool:
    """Whether only markup follows the first field's name, up to its closing tag, a later field or the reply's end."""
    _, name, rest = reply.partition(fields[0])
    markup = r"(?:\\[nrt]|[^\w\\])*"  # punctuation and white space, also where JSON escapes it
    return bool(name and re.match(rf"{markup}(?:{'|'.join(fields)}|completed ## |\Z)", rest))
