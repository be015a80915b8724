"""Runs a task's program, for a case or for an optimizer's trial."""

import copy
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import dspy

from pytest_connections._dspy.modules import predictor_names
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.run.transcript import Transcript
from pytest_connections.runtime.call_log import CallLog, current_log
from pytest_connections.runtime.conversation import Conversation
from pytest_connections.runtime.no_answer import answer_expected, check_for_answer
from pytest_connections.runtime.play import Play
from pytest_connections.runtime.prompted import call_module, rename_steps, with_prompts_of
from pytest_connections.runtime.sharing.caches import CacheCheck, Recording
from pytest_connections.runtime.sharing.state import SharedState
from pytest_connections.task import Task

# An optimizer hands the metric only the prediction, so these two travel as attributes of it.
_INPUT_COPIES = "_input_copies"
_TRANSCRIPT = "_transcript"


class Runner:
    """Runs a task's program for one arm.

    An instance is shared by all cases, as in `dspy.Evaluate`. A class or a function makes a new module for each.

    Args:
        task: The task whose program is run.
        arm: Names the model and the prompts, so that answers cannot pass from one arm to another unnoticed.
        prompts: A module from `with_own_predictors` that holds the instructions and demos to play. Default: the source.
    """

    def __init__(self, task: Task, arm: str, prompts: dspy.Module | None = None) -> None:
        self.task = task
        self._prompts = task.module if prompts is None else prompts
        self._caches = CacheCheck.of(task.program, arm)
        self._source_predictors = {id(each): name for name, each in task.module.named_predictors()}
        self._names = predictor_names(task.module)
        shared = [task.module, *([] if prompts is None else [prompts])] if task.is_shared else []
        self._shared_states = [SharedState(module) for module in shared]

    def predict(self, inputs: Mapping[str, Any], prompts: dspy.Module | None = None, play: Play | None = None) -> Any:
        """Run the program on a copy of the inputs, and return its prediction.

        Args:
            inputs: An example's inputs.
            prompts: Other prompts to play than the arm's. The steps in DSPy's trace then name this module's predictors.
            play: Where to note what happens, however the play ends.

        Raises:
            NoReply: A call failed, even if the program caught the error.
            NoAnswer: The model gave the program nothing to answer with.
        """
        play = play or Play()
        prompts = self._prompts if prompts is None else prompts
        is_source = prompts is self.task.module
        with ExitStack() as running:
            for state in self._shared_states:
                running.enter_context(state.case_running())
            arguments = self._copy_inputs(inputs, play.input_copies)
            before_call = partial(self._check_call, current_log(), is_source=is_source)
            with answer_expected(current_log().playing(Asker.PROGRAM, play, before_call=before_call)) as log:
                module = self._module_for(prompts, log)
                prediction = call_module(module, arguments)
            self._check_state(log)
        check_for_answer(prediction, log)
        rename_steps(module, prompts)
        calls = [call for call in log.calls if call.request]
        self._caches.after_play(Recording(inputs, None if is_source else prompts, calls), self._play_again, log)
        if isinstance(prediction, dspy.Prediction):
            setattr(prediction, _INPUT_COPIES, play.input_copies)
            if self.task.metric_arguments.takes_transcript:
                setattr(prediction, _TRANSCRIPT, play.transcript)
        return prediction

    def _play_again(self, recording: Recording, log: CallLog) -> Any:
        module = self._module_for(self.task.module if recording.prompts is None else recording.prompts, log)
        arguments = self._copy_inputs(recording.inputs, {})
        return call_module(module, arguments)

    def _module_for(self, prompts: dspy.Module, log: CallLog) -> dspy.Module:
        """The module to run for one play with these prompts. The log is told the names of its predictors."""
        if self.task.is_shared:
            log.predictor_names = self._names
            return prompts
        module = self.task.new_module()
        if prompts is not self.task.module:
            module = with_prompts_of(prompts, module)
        log.predictor_names = predictor_names(module)
        return module

    def _copy_inputs(self, inputs: Mapping[str, Any], copies: dict[int, Any]) -> dict[str, Any]:
        """Deep copies of the inputs, so that what the program does to them cannot reach another play."""
        copied = {}
        for name, value in inputs.items():
            try:
                copied[name] = copy.deepcopy(value, copies)
            except Exception as error:
                raise current_log().refuse(
                    f"Each case of {self.task.name} gets a copy of its inputs, and {name} cannot be copied ({error}). "
                    "Keep a client or a connection on the program, or pass what is needed to open it."
                ) from None
        return copied

    def _check_call(self, log: CallLog, predictor: dspy.Module | None, *, is_source: bool) -> None:
        """Fail the run if a call comes from a predictor without the compiled prompts, or shared state changed."""
        if not is_source and (name := self._source_predictors.get(id(predictor))):
            raise log.refuse(
                f"The program of {self.task.name} reaches its predictor {name} through a cache, a global or a "
                "library's object, which compiled prompts cannot be given to. "
                f"Make that in __init__, and {self._how_to_unshare}."
            )
        self._check_state(log)

    def _check_state(self, log: CallLog) -> None:
        for state in self._shared_states:
            if name := state.changed_again():
                raise log.refuse(
                    f"The cases of {self.task.name} share one program, and they change its {name}, so their results "
                    f"would depend on their order. To give each case a new one, {self._how_to_unshare}."
                )

    @property
    def _how_to_unshare(self) -> str:
        kind = type(self.task.module)
        if issubclass(kind, Conversation):
            return "give the Conversation the agent's class, or a function that makes it"
        if kind.__module__.startswith("dspy."):
            return f"pass a function that makes it: program=lambda: dspy.{kind.__name__}(…)"
        return f"write program={kind.__name__}, not {kind.__name__}()"


def input_copies_in(prediction: Any) -> dict[int, Any]:
    """The copies that the program behind a prediction was given, each under the id of its original."""
    copies: dict[int, Any] = getattr(prediction, _INPUT_COPIES, {})
    return copies


def transcript_in(prediction: Any) -> Transcript | None:
    """The transcript of the play that gave a `dspy.Prediction`, if the task's metric takes one."""
    return getattr(prediction, _TRANSCRIPT, None)
