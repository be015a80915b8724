"""Which examples a program has seen, and so must not be scored on."""

import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import dspy

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.results.listing import as_listed, listed_inputs
from pytest_connections.results.prompts import Prompt
from pytest_connections.task import Sample, Task
from pytest_connections.task.identity import read_fields

_COPY_SHARE = 3 / 4  # a copy has more than this share of its parts in one seen example
_DIGITS = 4  # of the hash of one part


@dataclass(frozen=True)
class Seen:
    """A set of examples, held as hashes so that a snapshot is small and does not contain the data.

    Attributes:
        keys: The key of each example, which matches only the exact example.
        sketches: Hashes that also match a copy that was retyped or corrected. A sketch joins the hashes of an example's
            parts, if its kind of task has parts. Otherwise it is a fingerprint that ignores spacing and letter case.
    """

    keys: frozenset[str] = frozenset()
    sketches: frozenset[str] = frozenset()

    @classmethod
    def of(cls, task: Task, samples: Sequence[Sample]) -> Self:
        """The set that holds these samples of the task."""
        return cls(frozenset(each.key for each in samples), frozenset(_sketch(task, each) for each in samples))

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(self.keys | other.keys, self.sketches | other.sketches)

    def unseen(self, task: Task, samples: Iterable[Sample]) -> list[Sample]:
        """The samples that are neither one of these examples nor a near copy of one."""
        if not self.keys:
            return list(samples)
        return [
            sample
            for sample in samples
            if self.keys.isdisjoint([sample.key, *sample.former]) and not self._has_near_copy_of(task, sample)
        ]

    def _has_near_copy_of(self, task: Task, sample: Sample) -> bool:
        if parts := _part_hashes(task, sample):
            shared = Counter(sketch for part in parts for sketch in self._sketches_by_part.get(part, ()))
            return max(shared.values(), default=0) > _COPY_SHARE * len(parts)
        inputs, unreadable = read_fields(sample.example.inputs())
        if unreadable:  # only its id identifies it, and that is in its key
            return False
        # An example that has a key but no sketch can still be matched by a copy that only adds white space around it.
        return _loose_fingerprint(inputs) in self.sketches or fingerprint(_map_text(str.strip, inputs)) in self.keys

    @cached_property
    def _sketches_by_part(self) -> dict[str, list[str]]:
        """For the hash of each part, the sketches that contain it."""
        by_part = defaultdict(list)
        for sketch in self.sketches:
            for start in range(0, len(sketch), _DIGITS):
                by_part[sketch[start : start + _DIGITS]].append(sketch)
        return by_part


def leak_test(task: Task, prompts: Sequence[Prompt]) -> Callable[[dspy.Example], bool]:
    """A function that says whether these prompts give away an example's answer, whole or in part.

    They do if a demo shows the example or a piece of its answer, or if an instruction lists it. The test reads only the
    prompts, so it also serves for a program with no record of what its compile saw.
    """
    demos = [demo for prompt in prompts for demo in prompt.demos]
    answers = {answer for demo in demos for answer in task.kind.demo_answers(demo)}
    instructions = {prompt.instructions for prompt in prompts}
    listed = {_loose_fingerprint(inputs) for text in instructions for inputs in listed_inputs(text)}
    sent = {name for prompt in prompts for name in prompt.input_names}

    @cache
    def demo_inputs(names: tuple[str, ...]) -> set[str]:
        whole = [demo for demo in demos if all(name in demo for name in names)]
        return {_loose_fingerprint({name: demo[name] for name in names}) for demo in whole}

    def is_leaked(example: dspy.Example) -> bool:
        inputs = example.inputs()
        # If the model is sent nothing but some of the example's inputs, the others cannot tell it apart from a demo.
        names = tuple(sorted(sent) if sent <= set(inputs.keys()) else inputs.keys())
        in_demos = demo_inputs(names)
        return bool(
            (answers and answers.intersection(task.kind.answers(example)))
            or (in_demos and _loose_fingerprint(plain({name: inputs[name] for name in names})) in in_demos)
            or (listed and _loose_fingerprint(as_listed(plain(inputs))) in listed)
        )

    return is_leaked


def _sketch(task: Task, sample: Sample) -> str:
    return "".join(sorted(_part_hashes(task, sample))) or _loose_fingerprint(read_fields(sample.example.inputs())[0])


def _part_hashes(task: Task, sample: Sample) -> set[str]:
    return {f"{zlib.crc32(part.encode()):08x}"[:_DIGITS] for part in task.kind.parts(sample.example)}


def _loose_fingerprint(inputs: Any) -> str:
    """A fingerprint of the inputs that ignores spacing, letter case and Unicode form."""
    return fingerprint(_map_text(lambda text: " ".join(unicodedata.normalize("NFKC", text).casefold().split()), inputs))


def _map_text(change: Callable[[str], str], data: Any) -> Any:
    """The JSON data with `change` applied to each text in it."""
    if isinstance(data, dict):
        return {name: _map_text(change, value) for name, value in data.items()}
    if isinstance(data, list):
        return [_map_text(change, value) for value in data]
    return change(data) if isinstance(data, str) else data
