"""`SavedProgram`, which is a compiled program as data, and how to read one from a snapshot or from DSPy's JSON.

"The source" is the program as the user's code defines it, before any compile.
"""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

import dspy
import yaml
from pydantic import BaseModel

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.prompts import Prompt
from pytest_connections.runtime.prompted import with_own_predictors
from pytest_connections.snapshots.file_format import dump_snapshot, parse_snapshot, prompts_text
from pytest_connections.snapshots.predictors import every_predictor, prompt_of, saved_demos, set_prompt, signature_of
from pytest_connections.snapshots.seen import Seen, leak_test
from pytest_connections.snapshots.source import remember_loading, seen_by, source_id
from pytest_connections.task import Sample, Task

M = TypeVar("M", bound=dspy.Module)


class SavedProgram(BaseModel):
    """The instructions and demos of a program's predictors, with a record of how they were compiled.

    Attributes:
        task: The name of the task that it was compiled for.
        rules: The name of the rules that it was compiled under, if the task is a game that has several.
        model: The model that it was compiled for.
        evidence: How the compile went, for reviewers. It never makes two programs differ.
        predictors: Each predictor's prompt, by the predictor's name.
        source: A fingerprint (`source_id`) of the source at the time of the compile, if that is known.
        seen: The keys of the examples that it must not be scored on, or None if they are not known.
        seen_parts: Hashes that also match near copies of those examples. They are `Seen.sketches`.
    """

    task: str = ""
    rules: str = ""
    model: str = ""
    evidence: dict[str, Any] = {}
    predictors: dict[str, Prompt]
    source: str | None = None
    seen: list[str] | None = None
    seen_parts: list[str] = []

    @classmethod
    def of(cls, program: dspy.Module, **facts: Any) -> Self:
        """The prompts that a program has now. `facts` are values for the other attributes."""
        prompts = {name: prompt_of(predictor) for name, predictor in program.named_predictors()}
        return cls(predictors=prompts, **facts)

    @property
    def id(self) -> str:
        """A fingerprint of the prompts. Two programs with the same one are the same program."""
        return fingerprint({name: prompt.model_dump() for name, prompt in self.predictors.items()})

    @property
    def tokens(self) -> int:
        """A rough size of all the instructions and demos, the same for every model."""
        return sum(prompt.tokens for prompt in self.predictors.values())

    @property
    def examples_seen(self) -> Seen:
        """The examples that its compile saw."""
        return Seen(frozenset(self.seen or ()), frozenset(self.seen_parts))

    def having_seen(self, more: Seen) -> Self:
        """A copy that also records the examples in `more` as seen."""
        seen = self.examples_seen | more
        return self.model_copy(update={"seen": sorted(seen.keys) or None, "seen_parts": sorted(seen.sketches)})

    def prompt_text(self) -> str:
        """The instructions and demos as YAML, for reports."""
        return prompts_text(self.predictors)

    def dumps(self) -> str:
        """The text of its snapshot file."""
        return dump_snapshot(self.model_dump(exclude={"predictors"}), self.predictors)

    def unseen(self, task: Task, samples: list[Sample]) -> list[Sample]:
        """The samples that the task's program may be scored on when it has these prompts.

        That leaves out those that a compile saw, and those that a prompt gives away.
        """
        # A sub-module that was compiled earlier keeps its own prompts, which can give an example away too.
        frozen = {name: each for name, each in every_predictor(task.module).items() if name not in self.predictors}
        prompts = [*self.predictors.values(), *map(prompt_of, frozen.values())]
        unseen = (self.examples_seen | seen_by(task.module)).unseen(task, samples)
        is_leaked = leak_test(task, prompts)
        return [sample for sample in unseen if not is_leaked(sample.example)]

    def is_stale(self, program: dspy.Module, rules_text: str) -> bool:
        """Whether loading this would hide an edit that was made to the source since the compile.

        Args:
            program: The source as it is now.
            rules_text: The wording of the game's rules as it is now, or "" for a task without any.
        """
        if self.source in (None, source_id(program, rules_text)):
            return False
        # After DSPy's own load(), the program is this one already, and its source cannot be known.
        return self.id != SavedProgram.of(program).id

    def check_fits(self, program: dspy.Module) -> None:
        """Raise `UsageError` unless the program has the same predictors, with the same fields."""
        ours = {name: prompt.signature for name, prompt in self.predictors.items()}
        theirs = {name: signature_of(predictor) for name, predictor in program.named_predictors()}
        if ours != theirs:
            raise UsageError(f"The program was made for a different signature: {ours}, not {theirs}.")

    def applied_to(self, program: M) -> M:
        """A program with these instructions and demos, which shares all else with `program`."""
        return self.load_into(with_own_predictors(program))

    def load_into(self, program: M) -> M:
        """Give `program` itself these instructions and demos, and return it."""
        self.check_fits(program)
        for name, predictor in program.named_predictors():
            set_prompt(predictor, self.predictors[name])
        return program


def not_given_away(
    task: Task, programs: Iterable[SavedProgram], examples: Iterable[dspy.Example]
) -> list[dspy.Example]:
    """The examples on which these programs can be compared, since no prompt of any of them gives the answer away."""
    is_leaked = leak_test(task, [prompt for program in programs for prompt in program.predictors.values()])
    return [example for example in examples if not is_leaked(example)]


def load_program(path: Path | str, program: M | Callable[[], M]) -> M:
    """Return the program with the instructions and demos of a snapshot, or of DSPy's JSON.

    Args:
        path: The snapshot or the JSON file.
        program: The source, as a `Task` takes it. An instance is left as it is: the result has predictors of its own,
            and shares all else with it.

    Raises:
        ValueError: The file is damaged, or the source has changed since it was compiled.
    """
    source: M = instance_of(program)
    saved = read_unless_stale(Path(path), source)
    # `source` must stay as it is, for `remember_loading`. So an instance is copied, and a class is called once more.
    loaded: M = saved.applied_to(source) if source is program else saved.load_into(instance_of(program))
    remember_loading(loaded, source, saved.examples_seen)
    return loaded


def instance_of(program: M | Callable[[], M]) -> M:
    """The program itself, or a new one if a class or function that makes one is given."""
    instance: M = program if isinstance(program, dspy.Module) else program()
    return instance


def read_unless_stale(path: Path, program: dspy.Module) -> SavedProgram:
    """Read a file as `read_program` does, and raise `UsageError` if the source has changed since its compile."""
    saved = read_program(path, program)
    # There is no task here to give the rules' text, so it comes from the program's own `rules` attribute.
    rules_text = getattr(getattr(program, "rules", None), "text", "") if saved.rules else ""
    if saved.is_stale(program, rules_text):
        raise UsageError(f"{why_stale(path)} Run --optimize again.")
    return saved


def why_stale(path: Path) -> str:
    """The sentence that tells the user that a snapshot is stale."""
    return f"{path.name} is stale: the source's instructions, demos, fields or rules have changed since its compile."


def read_program(path: Path, program: dspy.Module) -> SavedProgram:
    """Read a snapshot, or a JSON file from DSPy's `save()`. Raises `UsageError` if it is missing or damaged.

    Args:
        path: The file. It is read as DSPy's JSON if its name ends in `.json`.
        program: The source program, whose signatures say which fields of the demos are sent.
    """
    try:
        text = path.read_text(encoding="utf-8-sig")
        facts, prompts = _parse_dspy_json(text, program) if path.suffix == ".json" else parse_snapshot(text)
        for name, predictor in program.named_predictors():
            # Demos and fields that are never sent, which DSPy's JSON holds, must not make two programs differ.
            if name in prompts and prompts[name].signature == signature_of(predictor):
                prompts[name].demos = saved_demos(prompts[name].demos, predictor.signature)
        return SavedProgram.model_validate(facts | {"predictors": prompts})
    except OSError as error:
        raise UsageError(f"Cannot read the program {path}: {error.strerror}.") from None
    except UsageError as error:
        raise UsageError(f"Cannot use the program {path}: {error}.") from None
    except (AttributeError, KeyError, TypeError, ValueError, yaml.YAMLError) as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise UsageError(
            f"{path} is damaged, or is neither a snapshot nor a JSON file from DSPy's save() ({cause})."
        ) from None


def _parse_dspy_json(text: str, program: dspy.Module) -> tuple[dict[str, Any], dict[str, Prompt]]:
    data = json.loads(text)
    facts = data.pop("metadata", {}).get("pytest_connections", {})
    states = {"self": data} if "signature" in data else data
    predictors = dict(program.named_predictors())
    # DSPy saves no field names and loads by position. The prefixes, made from the names, stand in for them.
    saved = {name: _prefixes(state["signature"]) for name, state in states.items()}
    wanted = {name: _prefixes(predictor.signature.dump_state()) for name, predictor in predictors.items()}
    if saved != wanted:
        raise UsageError(f"it was made for a different signature, {saved}, not {wanted}")
    return facts, {
        name: Prompt(
            signature=signature_of(predictor),
            instructions=states[name]["signature"]["instructions"],
            demos=states[name]["demos"],
        )
        for name, predictor in predictors.items()
    }


def _prefixes(signature_state: dict[str, Any]) -> str:
    return " ".join(field["prefix"] for field in signature_state["fields"])
