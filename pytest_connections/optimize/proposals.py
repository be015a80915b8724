"""Counts the instructions that an optimizer asked a model for, and how many of the replies it could use."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_connections._util.errors import CompileError
from pytest_connections.lm.misses import Miss, miss_in
from pytest_connections.results.wording import counted
from pytest_connections.runtime.call_log import LoggedCall


@dataclass(frozen=True)
class Proposals:
    """How many proposals were `made`, how many were `usable`, and the `cause` of the others' failure."""

    made: int
    usable: int
    cause: Miss

    def describe(self, optimizer: str) -> str:
        failed = f" The others were {self.cause}." if self.usable < self.made else ""
        return f"{self.usable} of {optimizer}'s {counted(self.made, 'proposal')} could be used.{failed}"

    def check(self, optimizer: str, prompt_model: str) -> None:
        """Raise `CompileError` if none was usable. The optimizer would return the source, as if that had won."""
        if self.made and not self.usable:
            advice = (
                "Give that model more room, as in --eval-prompt-model 'MODEL[max_tokens=8000]'."
                if self.cause is Miss.CUT_OFF
                else "Let a stronger model write them, with --eval-prompt-model MODEL."
            )
            raise CompileError(
                f"None of {optimizer}'s {counted(self.made, 'proposal')} could be used: the replies of {prompt_model} "
                f"were {self.cause}. {advice}"
            )


def count_proposals(calls: Sequence[LoggedCall]) -> Proposals:
    """Read the proposals from a compile's calls. One that parsed at DSPy's second try is usable."""
    from pytest_connections._dspy.optimizers import PROPOSAL_FIELDS  # DSPy's optimizers are slow to import

    proposing = [call for call in calls if call.reply and not PROPOSAL_FIELDS.isdisjoint(call.outputs)]
    made = sum(not call.second_try for call in proposing)
    causes = [miss_in(call.reply.response) or Miss.UNREADABLE for call in proposing if call.reply and call.unparsed]
    cause = Miss.CUT_OFF if Miss.CUT_OFF in causes else next(iter(causes), Miss.UNREADABLE)
    return Proposals(made, min(made, len(proposing) - len(causes)), cause)
