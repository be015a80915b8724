"""Storing a prediction as JSON data, and rebuilding it."""

import json
import sys
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum, StrEnum
from typing import NamedTuple

import dspy
import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.runtime.answers import CannotRebuild, rebuild_prediction, store_prediction

CALLED = []


class Size(Enum):
    SMALL = 1


class Mood(StrEnum):
    GLAD = "glad"


@dataclass(frozen=True, slots=True)
class Span:
    start: int
    tags: frozenset = frozenset()


@dataclass
class Noisy:
    text: str

    def __post_init__(self):
        CALLED.append(self.text)


class Person(pydantic.BaseModel):
    name: str = pydantic.Field(alias="Name")
    born: date | None = None
    spans: list[Span] = []

    @pydantic.field_validator("name")
    @classmethod
    def exclaim(cls, name):
        CALLED.append(name)
        return name + "!"


class Secretive(pydantic.BaseModel):
    _hidden: int = 1


@dataclass
class Closing:
    path: str = field(default="")

    def __del__(self):
        CALLED.append("closed")


class Point(NamedTuple):
    x: int


def through_json(value):
    return rebuild_prediction(json.loads(json.dumps(store_prediction(value))))


@pytest.mark.parametrize(
    "value",
    [
        [1, 1.0, True, None, "é"],
        (Size.SMALL, Mood.GLAD),
        {"$": "date", "value": "2020-01-01"},
        {(1, 2): {3}, Mood.GLAD: Decimal("0.10")},
        [date(2020, 1, 2), datetime(2020, 1, 2, 3, tzinfo=UTC), timedelta(days=2, microseconds=5)],
        Person(Name="Ada", spans=[Span(1, frozenset("a"))]),
        dspy.Prediction(inner=dspy.Prediction(answer="a")),
        dspy.History(messages=[{"question": "q"}]),
        dspy.Reasoning(content="Because."),
    ],
)
def test_a_value_comes_back_with_its_types(value):
    rebuilt = through_json(dspy.Prediction(field=value))
    assert (type(rebuilt), rebuilt.field, repr(rebuilt.field)) == (dspy.Prediction, value, repr(value))
    assert through_json(value) == value


@given(
    st.recursive(
        st.text() | st.integers() | st.dates(),
        lambda inner: st.tuples(inner) | st.dictionaries(st.sampled_from(["$", "value", 1]), inner),
    )
)
def test_any_nesting_comes_back(value):
    assert through_json(value) == value


def test_plain_fields_are_stored_as_they_read():
    assert store_prediction(dspy.Prediction(answer="a", cited=[1])) == {"prediction": {"answer": "a", "cited": [1]}}


def test_a_model_remembers_which_fields_were_set():
    assert through_json(Person(Name="Ada")).model_dump(exclude_unset=True) == {"name": "Ada!"}


def test_a_class_defined_in_a_function_is_found():
    class Local(pydantic.BaseModel):
        count: int

    assert through_json(Local(count=2)) == Local(count=2)


def with_attribute():
    noisy = Noisy("a")
    noisy.more = 1
    return noisy


def cycle():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    "make",
    [
        object,
        with_attribute,
        cycle,
        Secretive,
        lambda: Point(1),
        lambda: float("nan"),
        lambda: np.zeros(2),
        lambda: "\ud800",
        lambda: "x" * 200_000,
        lambda: dspy.Prediction.from_completions({"answer": ["a", "b"]}),
    ],
)
def test_what_would_not_come_back_the_same_is_not_stored(make):
    assert store_prediction(dspy.Prediction(field=make())) is None


def test_rebuilding_runs_no_constructor_or_validator():
    answer = store_prediction([Noisy("a"), Person(Name="Ada")])
    CALLED.clear()
    assert rebuild_prediction(answer)[1].name == "Ada!"
    assert CALLED == []


@pytest.mark.parametrize(
    "stored",
    [
        {"$": "this:s", "value": {}},
        {"$": "pathlib:Path", "value": {}},
        {"$": "builtins:print", "value": ["a"]},
        {"$": f"{__name__}:Closing", "value": {"path": "a"}},
        {"$": f"{__name__}:Span", "value": {"start": 1}},
        {"$": f"{__name__}:Size", "value": "LARGE"},
        {"$": "Decimal", "value": "one"},
        {"$": 3, "value": 3},
        {"$": "tuple"},
    ],
)
def test_anything_but_a_loaded_class_with_its_own_fields_is_refused(stored):
    CALLED.clear()
    with pytest.raises(CannotRebuild):
        rebuild_prediction({"returned": stored})
    assert ("this" in sys.modules, CALLED) == (False, [])
