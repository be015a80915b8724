"""Seeded samples and splits, the same on every machine and for any order of the file."""

from collections.abc import Iterable
from dataclasses import dataclass

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.snapshots.seen import Seen
from pytest_connections.task import Sample, Task

Sizes = tuple[int, int, int]

DEFAULT_SIZES = (60, 40, 100)
FEWEST_EXAMPLES = 12


@dataclass(frozen=True)
class Split:
    """A task's examples, divided for a compile.

    Attributes:
        train: The samples that the optimizer makes demos and instructions from.
        validation: The samples on which it compares its candidates.
        held_out: The samples on which the result is measured. None is a near copy of one that the optimizer gets.
        seen: The training and validation examples as hashes, for the snapshot.
    """

    train: list[Sample]
    validation: list[Sample]
    held_out: list[Sample]
    seen: Seen


def shuffled(samples: Iterable[Sample], seed: int) -> list[Sample]:
    """The samples in an order that depends only on the seed and on their keys."""
    return sorted(samples, key=lambda sample: fingerprint(seed, sample.key))


def split(task: Task, seed: int, sizes: Sizes | None) -> Split:
    """Divide a task's examples, other than its required ones. Raises `UsageError` if there are too few.

    Args:
        task: If it marks its examples as train, dev and test, they keep those roles.
        seed: Decides which examples are drawn.
        sizes: How many to train on, validate on and hold out. The default is all of the task's own parts, or else
            `DEFAULT_SIZES`, scaled down for a small task.
    """
    order = shuffled((sample for sample in task.samples if not sample.required), seed)
    divide = _own_parts if any(sample.part for sample in order) else _drawn_parts
    train, validation, rest, held_out_size = divide(task, order, sizes)
    seen = Seen.of(task, train + validation)
    held_out = SavedProgram.of(task.module).unseen(task, seen.unseen(task, rest))
    if not held_out:
        raise UsageError(
            f"--optimize has nothing to hold out: the other examples of {task.name} are near copies of those "
            "that it would train on, or the program has seen them."
        )
    return Split(train, validation, held_out[:held_out_size], seen)


_Parts = tuple[list[Sample], list[Sample], list[Sample], int]  # train, validation, the rest, how many to hold out


def _drawn_parts(task: Task, order: list[Sample], sizes: Sizes | None) -> _Parts:
    """Divide examples that have no roles of their own."""
    _require(task, order, sum(sizes) if sizes else FEWEST_EXAMPLES, "examples", sizes)
    if sizes:
        train, validation, held_out = sizes
    else:  # a small data set is split in the default's proportions
        total = min(len(order), sum(DEFAULT_SIZES))
        train, validation = (round(total * size / sum(DEFAULT_SIZES)) for size in DEFAULT_SIZES[:2])
        held_out = total - train - validation
    return order[:train], order[train : train + validation], order[train + validation :], held_out


def _own_parts(task: Task, order: list[Sample], sizes: Sizes | None) -> _Parts:
    """Divide examples by the roles that the task gave them. With no dev rows, some train rows validate."""
    train, dev, test = ([sample for sample in order if sample.part == part] for part in ("train", "dev", "test"))
    if not dev:
        _require(task, train, sum(sizes[:2]) if sizes else 2, "train rows", sizes)
        share = DEFAULT_SIZES[1] / sum(DEFAULT_SIZES[:2])
        count = sizes[1] if sizes else round(share * len(train))
        train, dev = train[count:], train[:count]
    for part, rows, needed in zip(("train", "dev", "test"), (train, dev, test), sizes or (1, 1, 1), strict=True):
        _require(task, rows, needed, f"{part} row{'' if needed == 1 else 's'}", sizes)
    if sizes:
        return train[: sizes[0]], dev[: sizes[1]], test, sizes[2]
    return train, dev, test, len(test)


def _require(task: Task, rows: list[Sample], needed: int, what: str, sizes: Sizes | None) -> None:
    if len(rows) < needed:
        purpose = " for this --eval-split" if sizes else ""
        raise UsageError(f"--optimize needs at least {needed} {what}{purpose}, and {task.name} has {len(rows)}.")
