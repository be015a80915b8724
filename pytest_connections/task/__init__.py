"""What an eval is: a DSPy program, examples, a metric and slices.

`Task` is defined here. The modules beside it read its examples from files, and tell one example from another.
"""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import Enum
from functools import cached_property
from numbers import Number
from typing import Any, ClassVar, Literal, Protocol

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.option import Option
from pytest_connections.task.arity import MOST_ARGUMENTS, Arity, arity_of
from pytest_connections.task.cells import CellConverter, is_blank
from pytest_connections.task.equality import LabelEquality
from pytest_connections.task.examples import from_callers_folder, load_examples
from pytest_connections.task.identity import read_fields
from pytest_connections.task.kind import Kind
from pytest_connections.task.migration import former_fingerprints

Part = Literal["train", "dev", "test"]

_PARTS: dict[str, Part] = {"train": "train", "dev": "dev", "val": "dev", "validation": "dev", "test": "test"}
_YES_OR_NO = CellConverter(bool)
_LOWER_IS_BETTER = {"lower is better": True, "higher is better": False}


class TaskSource(Protocol):
    """What `pytest.mark.eval` and `evaluate()` take: a `Task`, or something that makes one from its own options."""

    options: ClassVar[Sequence[Option]]

    def build(self, **given: Any) -> "Task":
        """Return the task. `given` has the value of each of this source's options that was set, by name."""


@dataclass(frozen=True)
class Sample:
    """An example, with what a run needs to know about it.

    Attributes:
        example: The example itself.
        id: What people read: the example's own `id`, or else its position.
        key: A fingerprint of its inputs, by which baselines and snapshots know it.
        labels_id: A fingerprint of its labels.
        slices: Its values in each of the task's slices.
        part: Where the task's own split puts it.
        required: Whether it must succeed.
        former: Its `key` and `labels_id`, under the fingerprints that older files have for them, if those differ.
    """

    example: dspy.Example
    id: str
    key: str
    labels_id: str
    slices: dict[str, list[str]]
    part: Part | None
    former: Mapping[str, str] = field(default_factory=dict)
    required: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """An eval: a program to measure, the examples to run it on, and the metric that scores it.

    Args:
        name: Names the task in reports, gates and snapshots.
        program: A `dspy.Module`, which all cases share. Or its class, or a function of no arguments that makes it:
            each case then gets a new one, and may change it.
        examples: A CSV, JSON or JSON Lines file, or any iterable of dicts or of `dspy.Example`s. A relative path starts
            from the file in which the task is written. An example is known by its inputs, and shown by its `id` field
            or else its position.
        metric: `metric(example, prediction, trace=None)` gives a bool, a number on any scale, or named values.
            With a parameter named `transcript` it also gets the case's `Transcript`, and is called on a miss too.
            Default: whether the prediction's `label` equals the example's.
        slices: The fields to slice by, or a function from an example to `{name: value or values}`.
        scores: The names of the metric's rates, where higher is better.
        counts: The names of its other numbers, or `{name: "lower is better"}` for a baseline to watch them.
        label: The field that holds the right answer, such as a classifier's class, in examples and in predictions.
            If it holds a list or a set, each item is a class of its own.
        split: The field that puts each example in `train`, `dev` or `test`.
        required: The field that is true for each example that must succeed. Those are always played and never trained
            on, and rates leave them out.
        pass_mark: The score at which a case succeeds. Without one, a metric that gives numbers is graded: its mean
            score is reported.
        gates: Thresholds that always apply to this task.
        model: A fixed model, whatever the run's are.
        judge: The model that the metric runs under. Default: the one given to `dspy.configure`.
        reviews: A CSV file of people's verdicts on the program's answers, which `pytest-connections review` writes.
            The report then says how far they agree with the metric, and corrects its rate.
        prefer: Which of two answers is better, such as "The kinder answer." The judge then compares each answer with
            a baseline's, and significantly more losses than wins fail the baseline gate.
        labeled_demos: How many raw examples MIPROv2 may use as demos. With 0, no raw example enters a prompt.
            With any other number, the race finds for itself how many help.
        kind: For a task whose examples and predictions are more than plain fields.
    """

    name: str
    program: dspy.Module | Callable[[], dspy.Module]
    examples: str | os.PathLike[str] | Iterable[dspy.Example | Mapping[str, Any]]
    metric: Callable[..., Any] | None = None
    _: KW_ONLY
    slices: Sequence[str] | Callable[[dspy.Example], Mapping[str, Any]] = ()
    scores: Sequence[str] = ()
    counts: Sequence[str] | Mapping[str, str | None] = ()
    label: str | None = None
    split: str | None = None
    required: str | None = None
    pass_mark: float | None = None
    gates: Sequence[str] = ()
    model: str | dspy.BaseLM | None = None
    judge: str | dspy.BaseLM | None = None
    reviews: str | os.PathLike[str] | None = None
    prefer: str | None = None
    labeled_demos: int = 4
    kind: Kind = field(default_factory=Kind)

    options: ClassVar[Sequence[Option]] = ()

    def __post_init__(self) -> None:
        if isinstance(self.examples, str | os.PathLike):
            object.__setattr__(self, "examples", from_callers_folder(self.examples))
        elif isinstance(self.examples, Iterator):  # it can be read only once, and a copy of the task needs it too
            object.__setattr__(self, "examples", list(self.examples))
        if self.reviews is not None:
            object.__setattr__(self, "reviews", from_callers_folder(self.reviews))
        if self.metric is None or isinstance(self.metric, LabelEquality):  # a copy may have been given another label
            object.__setattr__(self, "metric", LabelEquality(self.label) if self.label else None)

    def build(self, **given: Any) -> "Task":
        """Return this task. That makes it a `TaskSource`, with no options."""
        return self

    def check(self) -> None:
        """Raise `UsageError` if the task could not be played. This reads its examples."""
        if not re.fullmatch(r"[\w-]+", self.name):
            raise UsageError(f"A task's name is letters, digits, - and _, not {self.name!r}.")
        has_own_call = type(self.module).__call__ is not dspy.Module.__call__
        if not has_own_call and not {"forward", "aforward"} & set(dir(self.module)):
            raise UsageError(f"The program of {self.name} needs a forward or an aforward method.")
        if self.metric is None:
            raise UsageError(f'The task {self.name} needs a metric, or the field to compare, as in label="answer".')
        arity = self.metric_arguments if callable(self.metric) else None
        if arity is None or arity.most < 2 or arity.fewest > MOST_ARGUMENTS:
            raise UsageError(f"The metric of {self.name} must take (example, prediction, trace=None).")
        for name in ("slices", "scores", "counts", "gates"):
            if isinstance(value := getattr(self, name), str):
                raise UsageError(f"In the task {self.name}, {name} takes a list: {name}=[{value!r}].")
        if isinstance(self.counts, Mapping) and not {*self.counts.values()} <= {None, *_LOWER_IS_BETTER}:
            raise UsageError(f'In the task {self.name}, a count is "lower is better", "higher is better" or None.')
        if self.prefer is not None and not (isinstance(self.prefer, str) and self.prefer.strip()):
            raise UsageError(f'In the task {self.name}, prefer takes a criterion, as in prefer="The kinder answer."')
        for option, names in (("slices", () if callable(self.slices) else self.slices), ("required", [self.required])):
            for name in filter(None, names):
                if self.samples and not any(name in sample.example for sample in self.samples):
                    raise UsageError(f"No example of {self.name} has the field {name}, which {option}= names.")
        if not self.test_samples and not self.required_samples:
            raise UsageError(f"The task {self.name} has no {'test ' if self.samples else ''}examples.")

    @cached_property
    def module(self) -> dspy.Module:
        """The program as an instance, from which its predictors and their prompts are read."""
        return self.new_module()

    @cached_property
    def is_shared(self) -> bool:
        """Whether all cases play one instance."""
        return self.new_module() is self.module

    def new_module(self) -> dspy.Module:
        """A new instance of the program, or the only one if the task was given that."""
        if isinstance(self.program, dspy.Module):
            return self.program
        expected = f"The program of {self.name} must be a dspy.Module, or a class or function that makes one"
        try:
            inspect.signature(self.program).bind()
            if isinstance(self.program, type):  # DSPy's metaclass hides the arguments of a module's class
                inspect.signature(self.program.__init__).bind(None)  # type: ignore[misc]
        except (TypeError, ValueError) as error:
            raise UsageError(f"{expected} from no arguments ({error}). Write program=lambda: Agent(…).") from None
        if not isinstance(module := self.program(), dspy.Module):
            raise UsageError(f"{expected}, and it made a {type(module).__name__}.")
        return module

    @cached_property
    def metric_arguments(self) -> Arity:
        """Which arguments the metric takes."""
        return arity_of(self.metric)

    @property
    def lower_is_better(self) -> dict[str, bool]:
        """For each count that has a better direction, whether that is down."""
        ways = self.counts if isinstance(self.counts, Mapping) else {}
        return {name: _LOWER_IS_BETTER[way] for name, way in ways.items() if way}

    @cached_property
    def samples(self) -> list[Sample]:
        """The examples in order. One that is given twice counts once."""
        samples: dict[str, Sample] = {}
        fields = [*(() if callable(self.slices) else self.slices), *filter(None, [self.split, self.required])]
        loaded = load_examples(self.examples, self.module, task_name=self.name, label=self.label, other_fields=fields)
        for position, (place, example) in enumerate(loaded, start=1):
            try:
                sample = self._sample(example, position)
            except ValueError as error:
                raise UsageError(f"{place}: {error}") from None
            first = samples.setdefault(sample.key, sample)
            both = f"Examples {first.id} and {sample.id} of {self.name} have the same inputs"
            if first.part != sample.part and not (first.required or sample.required):
                raise UsageError(f"{both}, but one is in {first.part} and one in {sample.part}. Remove one.")
            if first.labels_id != sample.labels_id:
                raise UsageError(f"{both} but different labels. Correct or remove one.")
            if sample.required and not first.required:
                samples[sample.key] = sample
        return list(samples.values())

    @property
    def test_samples(self) -> list[Sample]:
        """The examples that rates may be measured on: not those for training, and not the required ones."""
        return [sample for sample in self.samples if sample.part in (None, "test") and not sample.required]

    @property
    def required_samples(self) -> list[Sample]:
        """The examples that must succeed."""
        return [sample for sample in self.samples if sample.required]

    def class_of(self, fields: Any) -> str | tuple[str, ...] | None:
        """Return the class in the `label` field of an example or a prediction, or None if there is none.

        For a list or a set, it is a tuple of the classes in alphabetical order.
        """
        value: Any = getattr(fields, "get", lambda name: None)(self.label) if self.label else None
        if hasattr(value, "tolist"):  # pandas holds a list as a NumPy array
            value = value.tolist()
        if isinstance(value, list | tuple | set | frozenset):
            return tuple(sorted({_class_name(each) for each in value if each is not None} - {""}))
        return None if value is None else _class_name(value)

    def predicted_class(self, prediction: Any) -> str | tuple[str, ...] | None:
        """Like `class_of`, but a number is spelt as the labels spell it, so that True is the class 1, and 3.0 is 3."""
        name = self.class_of(prediction)
        value = prediction.get(self.label) if isinstance(name, str) else None
        return self._numeric_classes.get(value, name) if isinstance(value, Number) else name

    @cached_property
    def _numeric_classes(self) -> dict[Number, str]:
        labels = [sample.example[self.label] for sample in self.samples]
        return {label: _class_name(label) for label in labels if isinstance(label, Number)}

    def _sample(self, example: dspy.Example, position: int) -> Sample:
        """Describe the example at this position, from 1. Raises `ValueError` for a field that cannot be used."""
        name, key = self.kind.identify(example)
        if self.label and self.class_of(example) in (None, ""):  # an empty list is an answer: none of the classes
            raise ValueError(f"it has no {self.label}, which is the task's label.")
        bookkeeping = ("id", self.split, self.required)
        labels = {field: value for field, value in example.labels().items() if field not in bookkeeping}
        is_required = self._is_required(example)
        labels_id = fingerprint(read_fields(labels)[0])
        former = {key: example.inputs()} if type(self.kind).identify is Kind.identify else {}
        return Sample(
            example,
            name or str(position),
            key,
            labels_id,
            self._slices_of(example),
            None if is_required else self._part_of(example),
            former_fingerprints(former | {labels_id: dspy.Example(labels)}),
            is_required,
        )

    def _is_required(self, example: dspy.Example) -> bool:
        value = example.get(self.required) if self.required else None
        try:
            return not is_blank(value) and bool(_YES_OR_NO.convert(value))
        except ValueError:
            raise ValueError(f"its {self.required} is {value!r}, and must be true, false or empty.") from None

    def _part_of(self, example: dspy.Example) -> Part | None:
        if self.split is None:
            return None
        value = example.get(self.split)
        if (part := _PARTS.get(str(value).strip().lower())) is None:
            raise ValueError(f"its {self.split} is {value!r}, and must be train, dev (val, validation) or test.")
        return part

    def _slices_of(self, example: dspy.Example) -> dict[str, list[str]]:
        given = self.slices(example) if callable(self.slices) else {name: example.get(name) for name in self.slices}
        lists = {name: v if isinstance(v, list | tuple | set) else [v] for name, v in given.items()}
        slices = {
            name: sorted({" ".join(_class_name(v).split()) for v in values if v is not None} - {""})
            for name, values in lists.items()
        }
        return {name: values for name, values in slices.items() if values}


def _class_name(value: object) -> str:
    return str(value.value if isinstance(value, Enum) else value).strip()
