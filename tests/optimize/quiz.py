"""A small task, a model whose skill follows its instructions, and optimizers that cost nothing."""

import json
import re
import zlib

import dspy

from pytest_connections import Task
from pytest_connections.runtime.prompted import with_own_predictors
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.snapshots.seen import Seen
from pytest_connections.snapshots.source import source_id
from tests.simulated.player import tagged

SKILLS = {"Good.": 100, "Also good.": 100, "Fair.": 55, "Bad.": 0}


def questions(count=40):
    return [dspy.Example(question=f"Question {n}?", answer=str(n)).with_inputs("question") for n in range(count)]


def answerer(instructions="Answer."):
    return dspy.Predict(dspy.Signature("question -> answer", instructions))


def is_right(example, prediction, trace=None):
    return prediction.answer == example.answer


def quiz(program=None, examples=None, metric=is_right, **fields):
    return Task("quiz", program or answerer(), examples or questions(), metric, **fields)


def respond(messages):
    """Right on half of the questions, and on more with demos, unless the instructions are in SKILLS."""
    system, last = messages[0]["content"], messages[-1]["content"]
    wanted = re.findall(r"`(\w+)` \(", system.partition("Your output fields are")[2])
    fields = {name: f"Some {name} {zlib.crc32(repr(messages).encode())}." for name in wanted}
    if "answer" in fields and (found := re.search(r"Question (\d+)", last)):
        skill = next((skill for text, skill in SKILLS.items() if text in system), 50 + 6 * (len(messages) - 2))
        fields["answer"] = found[1] if int(found[1]) * 37 % 100 < skill else "no idea"
    return json.dumps({"new_instruction": "Good."}) if "new_instruction" in fields else tagged(**fields)  # for GEPA


def with_prompt(program, instructions=None, demos=()):
    changed = with_own_predictors(program)
    for predictor in changed.predictors():
        predictor.signature = predictor.signature.with_instructions(instructions or predictor.signature.instructions)
        predictor.demos = list(demos)
    return changed


def accept(folder, task, instructions, seen=5):
    """Write the snapshot of a compile that saw the first examples."""
    facts = {"rules": task.kind.rules, "source": source_id(task.program, task.kind.rules_text)}
    saved = SavedProgram.of(with_prompt(task.program, instructions), **facts)
    path = Snapshots(folder, task).program_file("sim")
    path.write_text(saved.having_seen(Seen.of(task, task.samples[:seen])).dumps())
    return path


class Rewrite:
    """An optimizer that calls no model."""

    def __init__(self, instructions=None, demos=()):
        self._found = (instructions, demos)

    def compile(self, student, *, trainset):
        return with_prompt(student, *self._found)


def finding(instructions=None, demos=()):
    """The options of a compile with this outcome."""
    return {"optimize": True, "optimizer": lambda recipe: Rewrite(instructions, demos)}


def small(**options):
    return {"optimize": True, "split": (8, 8, 6)} | options
