"""A program in which an agent talks with a user, who is either a script or a model with a goal."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections._util.writing import encodable
from pytest_connections.lm.providers.models import make_lm
from pytest_connections.lm.stops import CallFailed
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.run.transcript import DialogueTurn
from pytest_connections.runtime.call_log import CallLog, log_if_any
from pytest_connections.runtime.prompted import call_module, rename_steps, with_prompts_of
from pytest_connections.task.declared import DeclaredFields, declared_fields


class Conversation(dspy.Module):
    """A program that lets an agent talk with a user, until one of them ends it or the turns run out.

    An example's input `script` lists the user's lines. Or its input `goal` tells the `user` model what to want, and
    the agent never sees it. The agent is given the example's other inputs in every turn.

    The agent is called with the user's `message`, and with the `history` so far if it takes one. It returns a `reply`,
    and may end the conversation with `done=True`. `dspy.ReAct("message -> reply", tools)` is such an agent.

    The prediction has `dialogue` (a list of `{"user": …, "agent": …}`), the last `reply`, and `ended_by` ("user",
    "agent" or "max_turns"). Its attribute `state` is the state as the conversation left it.

    Args:
        agent: A `dspy.Module`, which all conversations share. Or its class, or a function that makes it: each
            conversation then gets a new one.
        user: The model that plays a user with a goal. It stays the same whichever model is under test.
        state: Makes what one conversation acts on, such as a database. A class or function that makes the agent is
            given it as its one argument, and a shared agent as its input `state`.
        max_turns: How many of the user's messages the agent answers at most.
    """

    _agents_fields: DeclaredFields | None = None

    def __init__(
        self,
        agent: dspy.Module | Callable[..., dspy.Module],
        *,
        user: str | dspy.BaseLM | None = None,
        state: Callable[[], Any] | None = None,
        max_turns: int = 20,
    ) -> None:
        super().__init__()
        if not isinstance(user, str | dspy.BaseLM | None):
            raise UsageError("A Conversation's user is a model. Put scripted lines in each example's input `script`.")
        if state is not None and not callable(state):
            raise UsageError("Each conversation needs a state of its own, so pass its class or a function to make it.")
        if max_turns < 1:
            raise UsageError(f"A Conversation's max_turns is at least 1, not {max_turns}.")
        self.user = user
        self.max_turns = max_turns
        self._make_state = state
        self._make_agent = None if isinstance(agent, dspy.Module) else agent
        # Optimizers and snapshots read and change this agent's prompts, and each new agent is given them.
        self.agent = agent if isinstance(agent, dspy.Module) else self._new_agent(self._new_state())
        with suppress(UsageError):  # an agent that takes any keywords declares nothing
            self._agents_fields = declared_fields(self.agent)
        if fields := self._agents_fields:
            given = ["message", "state"] if state and not self._make_agent else ["message"]
            if lacking := [name for name in given if name not in (*fields.required, *fields.optional)]:
                raise UsageError(f"A Conversation calls its agent with `{lacking[0]}`, and it has no such input.")

    def declared_fields(self) -> DeclaredFields:
        """Which columns of a file of examples are inputs: `script`, `goal`, and the agent's other inputs."""
        agents = self._agents_fields or DeclaredFields((), (), {})
        given = {"message", "history", *(["state"] if self._make_state else [])}
        required, optional = ([name for name in its if name not in given] for its in (agents.required, agents.optional))
        types = {name: agents.types[name] for name in (*required, *optional) if name in agents.types}
        return DeclaredFields(
            tuple(required), ("script", "goal", *optional), types | {"script": list[str], "goal": str}
        )

    def forward(self, script: Sequence[str] | None = None, goal: str | None = None, **inputs: Any) -> dspy.Prediction:
        """Hold one conversation, with the user's lines in `script` or with the `goal` of a simulated user."""
        log = log_if_any()
        user = self._user_for(script, goal, log)
        state = self._new_state()
        if self._make_agent:
            agent = with_prompts_of(self.agent, self._new_agent(state))
        else:
            agent, inputs = self.agent, inputs | state
        # The play's own list is filled in, so that reports have the dialogue after a miss or an error too.
        recorded = log.play.dialogue if log and log.play else []
        try:
            dialogue, ended_by = self._talk(agent, user, inputs, recorded)
        finally:
            rename_steps(agent, self.agent)
        turns = [turn.model_dump() for turn in dialogue]
        prediction = dspy.Prediction(dialogue=turns, reply=dialogue[-1].agent, ended_by=ended_by)
        # As a field, a whole database would be written into run files and into a judge's prompt.
        vars(prediction).update(state)
        return prediction

    def _talk(
        self, agent: dspy.Module, user: "_User", inputs: dict[str, Any], recorded: list[DialogueTurn]
    ) -> tuple[list[DialogueTurn], str]:
        """Returns the turns, and who or what ended them."""
        first = len(recorded)
        history = inputs.pop("history", None) or dspy.History(messages=[])
        for _ in range(self.max_turns):
            message, is_last = user(recorded[first:])
            if is_last and not message:
                return recorded[first:], "user"
            recorded.append(DialogueTurn(user=encodable(message)))
            arguments = inputs | {"message": message} | ({"history": history} if _takes_history(agent) else {})
            answer = call_module(agent, arguments)
            fields = _fields_of(answer)
            recorded[-1] = DialogueTurn(user=encodable(message), agent=encodable(str(fields["reply"] or "")))
            if is_last or fields.get("done"):
                return recorded[first:], "user" if is_last else "agent"
            # An agent that returns its history, as ReAct does, has put its tool calls in it too.
            history = fields.get("history") or dspy.History(messages=[*history.messages, {"message": message} | fields])
        return recorded[first:], "max_turns"

    def _new_state(self) -> dict[str, Any]:
        """`{"state": …}`, or an empty dict if the conversation has none."""
        return {"state": self._make_state()} if self._make_state else {}

    def _new_agent(self, state: dict[str, Any]) -> dspy.Module:
        make = self._make_agent
        expected = "A Conversation's agent is a dspy.Module, or a class or function that makes one"
        if not callable(make):
            raise UsageError(f"{expected}, and not a {type(make).__name__}.")
        try:
            if isinstance(make, type):  # DSPy's metaclass hides the arguments of a module's class
                inspect.signature(make.__init__).bind(None, *state)  # type: ignore[misc]
            else:
                inspect.signature(make).bind(*state)
        except TypeError as error:
            raise UsageError(f"{expected} from {'the state' if state else 'no arguments'} ({error}).") from None
        if not isinstance(agent := make(*state.values()), dspy.Module):
            raise UsageError(f"{expected}, and it made a {type(agent).__name__}.")
        return agent

    def _user_for(self, script: Sequence[str] | None, goal: str | None, log: CallLog | None) -> "_User":
        if bool(script) == bool(goal):
            raise UsageError("An example for a Conversation has one of the inputs `script` and `goal`.")
        if script:
            if isinstance(script, str) or not all(isinstance(line, str) and line for line in script):
                raise UsageError(f"An example's `script` is a list of the user's lines, not {script!r}.")
            return lambda dialogue: _Line(script[len(dialogue)], is_last=len(dialogue) + 1 == len(script))
        if self.user is None:
            raise UsageError("An example has a `goal`, so a model must play the user: Conversation(agent, user=MODEL).")
        settings, api_base = (log.gateway.policy.helper_settings, log.gateway.policy.api_base) if log else ({}, None)
        return _SimulatedUser(make_lm(self.user, settings, api_base), str(goal), log)


def user_models_of(program: dspy.Module) -> list[str | dspy.BaseLM]:
    """The models that play users in any part of a program."""
    return [each.user for _, each in program.named_sub_modules(Conversation) if each.user]


def _takes_history(agent: dspy.Module) -> bool:
    kind = type(agent)
    parameters = inspect.signature(
        getattr(kind, "forward", None) or getattr(kind, "aforward", kind.__call__)
    ).parameters
    return "history" in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _fields_of(answer: Any) -> dict[str, Any]:
    fields = {"reply": answer} if isinstance(answer, str) else dict(answer.items())
    if "reply" not in fields:
        raise UsageError(f"The agent of a Conversation must return a `reply`, and gave {', '.join(fields)}.")
    if not isinstance(fields.get("done"), bool | None):
        raise UsageError(f"An agent's `done` must be True or False, not {fields['done']!r}. Declare it as done: bool.")
    return fields


class _Line(NamedTuple):
    """What a user says next. A last line is still answered, unless it is empty."""

    message: str
    is_last: bool


_User = Callable[[list[DialogueTurn]], _Line]


class PlayTheUser(dspy.Signature):
    """You are a person who is talking with an assistant in order to reach your goal. Write your next message.

    Write as that person would, briefly, and never as the assistant. Give details only when they are needed or asked
    for. Make up nothing that the goal does not say: if you are asked for such a thing, say that you do not know.
    Once the goal is reached, or clearly cannot be, end the conversation.
    """

    goal: str = dspy.InputField()
    dialogue: list[dict[str, str]] = dspy.InputField(desc="The conversation so far. You are the user.")
    message: str = dspy.OutputField(desc="Your next message. Leave it empty if you have nothing more to say.")
    done: bool = dspy.OutputField(desc="Whether you are ending the conversation.")


class _SimulatedUser:
    """A model that plays a user. No module holds its predictor, so no optimizer or snapshot can find it."""

    def __init__(self, lm: dspy.BaseLM, goal: str, log: CallLog | None) -> None:
        self._lm = lm
        self._goal = goal
        self._log = log
        self._predictor = dspy.Predict(PlayTheUser)

    def __call__(self, dialogue: list[DialogueTurn]) -> _Line:
        """Raises `CallFailed` if the model gives no usable line. That is an error, and never the agent's loss."""
        # With a trace of its own, its steps cannot become an optimizer's demos.
        with self._log.part(asker=Asker.USER) if self._log else nullcontext() as part, dspy.context(trace=[]):
            try:
                said = self._predictor(goal=self._goal, dialogue=[turn.model_dump() for turn in dialogue], lm=self._lm)
            except (dspy.AdapterParseError, dspy.LMError):
                if part is None:
                    raise
                problem = "gave a reply that could not be read"
            else:
                if said.message or (said.done and dialogue):
                    return _Line(said.message or "", said.done)
                problem = "said nothing"
        message = f"The simulated user, {self._lm.model}, {problem}."
        if part is None:
            raise RuntimeError(message)
        for reply in filter(None, (call.reply for call in part.calls)):
            part.gateway.distrust(reply)  # or every later run would meet the same reply
        part.calls[-1].failure = failure = CallFailed(message)
        raise failure
