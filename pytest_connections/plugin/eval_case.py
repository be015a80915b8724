"""The `case` fixture's value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.cases import CaseResult
from pytest_connections.engine.planning.variants import Job
from pytest_connections.results.run.transcript import Transcript


@dataclass(frozen=True, repr=False)
class EvalCase:
    """What a test is given as `case`: one example, played once by one model and program.

    Args:
        job: What is played.
        play: Returns the job's result, playing it first if need be. It is None until the test is set up.
    """

    job: Job
    play: Callable[[Job], CaseResult] | None = None

    @property
    def example(self) -> dspy.Example:
        """The example that was played, with its inputs and labels."""
        return self.job.sample.example

    @property
    def id(self) -> str:
        """The example's own `id`, or else its position among the task's examples."""
        return self.job.planned.id

    @property
    def model(self) -> str:
        """The name of the model that played, as reports show it."""
        return self.job.planned.model

    @property
    def prediction(self) -> Any:
        """What the program returned, or None if the model gave no answer."""
        return self._result().prediction

    @property
    def success(self) -> bool:
        """Whether the case succeeded. Raises UsageError if its metric is graded and its task has no pass mark."""
        case = self._result().case
        if case.is_graded:
            raise UsageError(
                f"The metric of {case.task} gives a graded score, so a case neither succeeds nor fails. Add the score "
                'that is enough to the task, as in pass_mark=1.0, or test case.scores["score"].'
            )
        return bool(case.success)

    @property
    def scores(self) -> dict[str, float]:
        """The metric's numbers by name. The main one is `score`."""
        return self._result().case.scores

    @property
    def transcript(self) -> Transcript:
        """What the program did: its tool calls, and its model calls with their tokens and cost."""
        return self._result().transcript

    def _result(self) -> CaseResult:
        if self.play is None:
            raise RuntimeError("A case has no result until its test runs.")
        return self.play(self.job)

    def __repr__(self) -> str:
        return f"<case {self.id} of {self.job.planned.task} on {self.model}>"
