"""Finds the inputs that a program takes, and the types that it declares for its inputs and outputs."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, get_type_hints

import dspy

from pytest_connections._util.errors import UsageError


@dataclass(frozen=True)
class DeclaredFields:
    """What a program says of its fields.

    Attributes:
        required: The inputs that every example must have.
        optional: The inputs that have a default.
        types: The type of each input and output that has one.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...]
    types: Mapping[str, Any]


def declared_fields(program: dspy.Module) -> DeclaredFields:
    """Reads the parameters of the program's `forward`, or its signature if `forward` takes any keywords.

    A field that `forward` gives no type has the type that the program's signatures give to that name, if they agree.

    Raises:
        UsageError: Nothing says which inputs the program takes.
    """
    kind = type(program)
    if hasattr(kind, "declared_fields"):  # as a Conversation has, whose inputs depend on its agent's
        own: DeclaredFields = program.declared_fields()
        return own
    forward = getattr(kind, "forward", None) or getattr(kind, "aforward", kind.__call__)
    _, *parameters = inspect.signature(forward).parameters.values()
    named = [each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)]
    is_required = {each.name: each.default is each.empty for each in named}
    types = _types_in_signatures(program)
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        if isinstance(program, dspy.BestOfN | dspy.Refine):
            return declared_fields(program.module)
        if signature := _own_signature(program):
            is_required |= {name: field.is_required() for name, field in signature.input_fields.items()}
            types |= {name: field.annotation for name, field in signature.fields.items()}
    if not is_required:
        raise UsageError(
            f"{kind.__name__}.{forward.__name__} does not name its inputs, so they cannot be told from the "
            "other columns. Name them, as in `def forward(self, question)`, or give the task a list of "
            '`dspy.Example(**row).with_inputs("question")`.'
        )
    return DeclaredFields(
        required=tuple(name for name in is_required if is_required[name]),
        optional=tuple(name for name in is_required if not is_required[name]),
        types=types | _annotations(forward, named),
    )


def _own_signature(program: dspy.Module) -> Any:
    """The signature of the program as a whole, which `Predict`, `ChainOfThought` and `ReAct` have."""
    signature = getattr(program.predict if isinstance(program, dspy.ChainOfThought) else program, "signature", None)
    return signature if isinstance(signature, type) and issubclass(signature, dspy.Signature) else None


def _types_in_signatures(program: dspy.Module) -> dict[str, Any]:
    found = defaultdict(list)
    for predictor in program.predictors():
        for name, field in predictor.signature.fields.items():
            found[name].append(field.annotation)
    return {name: first for name, (first, *others) in found.items() if all(other == first for other in others)}


def _annotations(function: Callable[..., Any], parameters: list[inspect.Parameter]) -> dict[str, Any]:
    """Resolves each annotation by itself, because one may name a class that only a type checker imports."""
    types: dict[str, Any] = {}
    for parameter in parameters:
        if parameter.annotation is not parameter.empty:
            holder = type("Holder", (), {"__annotations__": {parameter.name: parameter.annotation}})
            with suppress(NameError):
                types |= get_type_hints(holder, getattr(inspect.unwrap(function), "__globals__", {}))
    return types
