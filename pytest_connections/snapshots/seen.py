"""Which examples a program has seen, and so must not be scored on."""

import unicodedata
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import dspy

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.data.identity import read_fields
from pytest_connections.results.listing import as_listed, listed_inputs
from pytest_connections.results.prompts import Prompt
from pytest_connections.task import Sample, Task

_SHARE_OF_A_COPY = 3 / 4  # a copy has more than this share of its parts in one seen example
_DIGITS = 4


@dataclass(frozen=True)
class Seen:
    """Examples as hashes, which keep a snapshot small and the data out of it.

    `keys` name them exactly. `sketches` also know a copy that was retyped or corrected.
    """

    keys: frozenset[str] = frozenset()
    sketches: frozenset[str] = frozenset()

    @classmethod
    def of(cls, task: Task, samples: Sequence[Sample]) -> Self:
        return cls(frozenset(each.key for each in samples), frozenset(_sketch(task, each) for each in samples))

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(self.keys | other.keys, self.sketches | other.sketches)

    def rest(self, task: Task, samples: Iterable[Sample]) -> list[Sample]:
        """The samples that are neither one of these examples nor a copy of one."""
        if not self.keys:
            return list(samples)
        holders = defaultdict(list)
        for sketch in self.sketches:
            for start in range(0, len(sketch), _DIGITS):
                holders[sketch[start : start + _DIGITS]].append(sketch)

        def is_a_copy(sample: Sample) -> bool:
            if parts := _part_hashes(task, sample):
                shared = Counter(sketch for part in parts for sketch in holders.get(part, ()))
                return max(shared.values(), default=0) > _SHARE_OF_A_COPY * len(parts)
            inputs, unreadable = read_fields(sample.example.inputs())
            if unreadable:  # it is known by its id
                return False
            # Format 1 has no sketch of such an example, but its key is that of the copy with the padding cut off.
            return _loosely(inputs) in self.sketches or fingerprint(_with_text(str.strip, inputs)) in self.keys

        return [
            sample for sample in samples if self.keys.isdisjoint([sample.key, *sample.former]) and not is_a_copy(sample)
        ]


def not_shown(task: Task, prompts: Sequence[Prompt]) -> Callable[[dspy.Example], bool]:
    """A test that an example is neither listed in these prompts nor answered, whole or in part, by one of their demos.

    It needs no record of what a compile saw.
    """
    demos = [demo for prompt in prompts for demo in prompt.demos]
    answers = {answer for demo in demos for answer in task.kind.demo_answers(demo)}
    instructions = {prompt.instructions for prompt in prompts}
    listed = {_loosely(inputs) for text in instructions for inputs in listed_inputs(text)}

    @cache
    def demo_inputs(names: tuple[str, ...]) -> set[str]:
        whole = [demo for demo in demos if all(name in demo for name in names)]
        return {_loosely({name: demo[name] for name in names}) for demo in whole}

    def is_fair(example: dspy.Example) -> bool:
        inputs = example.inputs()
        in_demos = demo_inputs(tuple(inputs.keys()))
        return not (
            (answers and answers.intersection(task.kind.answers(example)))
            or (in_demos and _loosely(plain(inputs)) in in_demos)
            or (listed and _loosely(as_listed(plain(inputs))) in listed)
        )

    return is_fair


def _sketch(task: Task, sample: Sample) -> str:
    return "".join(sorted(_part_hashes(task, sample))) or _loosely(read_fields(sample.example.inputs())[0])


def _part_hashes(task: Task, sample: Sample) -> set[str]:
    return {f"{zlib.crc32(part.encode()):08x}"[:_DIGITS] for part in task.kind.parts(sample.example)}


def _loosely(inputs: Any) -> str:
    """Names inputs whatever their spacing, letter case and Unicode form."""
    return fingerprint(
        _with_text(lambda text: " ".join(unicodedata.normalize("NFKC", text).casefold().split()), inputs)
    )


def _with_text(change: Callable[[str], str], data: Any) -> Any:
    if isinstance(data, dict):
        return {name: _with_text(change, value) for name, value in data.items()}
    if isinstance(data, list):
        return [_with_text(change, value) for value in data]
    return change(data) if isinstance(data, str) else data
