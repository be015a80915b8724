"""How --optimize divides the examples."""

import shutil

import pytest

from pytest_connections import Connections
from pytest_connections._util.errors import UsageError
from pytest_connections.optimize.split import split
from tests.optimize.quiz import questions, quiz


def parted(**counts):
    parts = [name for name, count in counts.items() for _ in range(count)]
    rows = zip(questions(len(parts)), parts, strict=True)
    return quiz(examples=[each.copy(part=part).with_inputs("question") for each, part in rows], split="part")


def roles(task, sizes=None):
    parts = split(task, 0, sizes)
    keys = [sample.key for sample in parts.train + parts.validation + parts.held_out]
    assert len(set(keys)) == len(keys)
    return [({each.part for each in rows}, len(rows)) for rows in (parts.train, parts.validation, parts.held_out)]


def test_the_default_sizes_shrink_with_the_data_and_ignore_its_order():
    assert [count for _, count in roles(quiz(examples=questions(300)))] == [60, 40, 100]
    assert [count for _, count in roles(quiz())] == [12, 8, 20]
    assert split(quiz(), 0, None).seen == split(quiz(examples=questions()[::-1]), 0, None).seen
    assert split(quiz(), 0, None).seen != split(quiz(), 1, None).seen


def test_own_parts_keep_their_roles():
    task = parted(TRAIN=10, val=5, test=120)
    assert roles(task) == [({"train"}, 10), ({"dev"}, 5), ({"test"}, 120)]
    assert roles(task, (4, 3, 2)) == [({"train"}, 4), ({"dev"}, 3), ({"test"}, 2)]


def test_with_no_dev_rows_validation_comes_out_of_train():
    task = parted(train=10, test=7)
    assert roles(task) == [({"train"}, 6), ({"train"}, 4), ({"test"}, 7)]
    assert roles(task, (3, 2, 7)) == [({"train"}, 3), ({"train"}, 2), ({"test"}, 7)]


@pytest.mark.parametrize(
    ("counts", "sizes", "problem"),
    [
        ({"test": 20}, None, "2 train rows, and quiz has 0"),
        ({"dev": 5, "test": 20}, None, "1 train row, and quiz has 0"),
        ({"train": 9, "dev": 2, "test": 9}, (3, 3, 3), "3 dev rows for this --eval-split, and quiz has 2"),
    ],
)
def test_a_part_that_is_too_small_is_named(counts, sizes, problem):
    with pytest.raises(UsageError, match=problem):
        split(parted(**counts), 0, sizes)


def test_no_copy_from_another_archive_is_held_out(real_data, tmp_path):
    for name in ("kaggle.csv", "eyefyre.json", "hf_tm21cy.json"):
        shutil.copy(real_data / "puzzles" / name, tmp_path)
    task = Connections(puzzles=tmp_path).build()
    for seed in range(3):
        parts = split(task, seed, (300, 300, len(task.samples) - 600))
        seen = {sample.example.puzzle.date for sample in parts.train + parts.validation}
        assert not seen & {sample.example.puzzle.date for sample in parts.held_out}
        assert len(parts.held_out) >= len(task.samples) - 600 - 3
