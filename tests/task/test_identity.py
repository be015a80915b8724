"""An example is known by its whole content, in every process."""

import datetime
import os
import subprocess
import sys
from dataclasses import dataclass
from fractions import Fraction

import dspy
import numpy as np
import pandas as pd
import pydantic
import pytest

from pytest_connections import Task
from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.snapshots.seen import Seen


class Brief:
    def __init__(self, text):
        self.text = text

    def __repr__(self):
        return "<document>"


class Slotted:
    __slots__ = ("text",)

    def __init__(self, text):
        self.text = text


@dataclass
class Order:
    lines: list


class Place(pydantic.BaseModel):
    city: str
    since: datetime.date


class Hotel(Place):
    stars: int


class Trip(pydantic.BaseModel):
    to: Place


class Account(pydantic.BaseModel):
    balance: int = pydantic.Field(0, exclude=True)
    password: pydantic.SecretStr = pydantic.SecretStr("")


def with_middle(number):
    values = np.zeros(2001)
    values[1000] = number
    return values


def task_of(*inputs, **fields):
    examples = [dspy.Example(question=each, **fields).with_inputs("question") for each in inputs]
    return Task("t", dspy.Predict("question -> answer"), examples, lambda example, prediction: True)


@pytest.mark.parametrize(
    "make",
    [
        lambda n: pd.DataFrame({"x": with_middle(n)}),
        lambda n: pd.Series([1.0], index=[n]),
        with_middle,
        Brief,
        Slotted,
        lambda n: Account(balance=n),
        lambda n: Account(password=str(n)),
        lambda n: Order([{"document": Brief(n)}]),
        lambda n: Fraction(n, 7),
        lambda n: Trip(to=Hotel(city="Oslo", since="2020-01-01", stars=n)),
        lambda n: type(f"Kind{n}", (Brief,), {})("the same text"),
    ],
)
def test_inputs_that_print_alike_are_told_apart_and_equal_ones_count_once(make):
    assert len(task_of(make(1), make(2), make(1)).samples) == 2


@pytest.mark.parametrize("value", [lambda: 1, print, iter([]), {"tool": Brief(len)}, Brief])
def test_an_input_with_no_content_needs_an_id(value):
    with pytest.raises(ValueError, match=r"input question has no content.*dspy.Example\(id="):
        task_of(value).check()
    assert task_of(value, id=1).samples[0].key == task_of(lambda: 2, id=1).samples[0].key
    assert task_of(value, id=1).samples[0].key != task_of(value, id=2).samples[0].key


def test_a_key_is_the_same_in_every_process():
    script = """if True:
        import dspy
        from pytest_connections.task.identity import key_of
        example = dspy.Example(id=1, tool=lambda: 1, tags={"nested": {"a", "b", "c", "d"}})
        print(key_of(example.with_inputs("tool", "tags")))
    """
    environments = (os.environ | {"PYTHONHASHSEED": seed} for seed in "12")
    assert len({subprocess.check_output([sys.executable, "-c", script], env=each) for each in environments}) == 1


@pytest.mark.parametrize(
    "value",
    ["text", {"a": [1, 2.5, None], 3: (4,)}, {"b", "a"}, Order([1]), Place(city="A", since="2020-01-02"), np.ones(3)],
)
def test_plain_data_keeps_the_key_of_released_files(value):
    (sample,) = task_of(value).samples
    assert (sample.key, sample.former) == (fingerprint(plain(sample.example.inputs())), {})


def test_a_released_snapshot_still_knows_an_example_that_it_named_by_repr():
    task = task_of(pd.DataFrame({"x": [1]}), pd.DataFrame({"x": [2]}))
    released = Seen(frozenset({fingerprint(plain(task.examples[0].inputs()))}))
    assert released.unseen(task, task.samples) == task.samples[1:]
