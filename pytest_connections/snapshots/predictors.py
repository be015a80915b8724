"""Reads a DSPy predictor's prompt as plain data, and sets it from such data."""

import json
from contextlib import suppress
from typing import Any

import dspy
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from pytest_connections._dspy.formatting import format_field_value, serialize_for_json
from pytest_connections._util.writing import encodable
from pytest_connections.results.prompts import Demo, Prompt


def every_predictor(program: dspy.Module) -> dict[str, dspy.Predict]:
    """DSPy's `named_predictors`, and those that it leaves out: the ones in compiled sub-modules and nested lists."""
    predictors = dict(program.named_predictors())
    known = {id(predictor) for predictor in predictors.values()}
    for name, predictor in program.named_sub_modules(dspy.Predict):
        if id(predictor) not in known:
            predictors[name.removeprefix("self.")] = predictor
    return predictors


def signature_of(predictor: dspy.Predict) -> str:
    """The names of a predictor's fields, as in "question -> answer"."""
    return f"{', '.join(predictor.signature.input_fields)} -> {', '.join(predictor.signature.output_fields)}"


def prompt_of(predictor: dspy.Predict) -> Prompt:
    """A predictor's signature, instructions and demos as plain data."""
    return Prompt(
        signature=signature_of(predictor),
        instructions=encodable(predictor.signature.instructions),
        demos=saved_demos(predictor.demos, predictor.signature),
    )


def saved_demos(demos: list[Any], signature: Any) -> list[Demo]:
    """The demos as JSON data, with only what reaches the prompt.

    DSPy sends no field that is outside the signature, and no demo that has no input or no output.
    """
    return [
        {name: _to_json(demo[name], field) for name, field in signature.fields.items() if name in demo}
        for demo in demos
        if any(name in demo for name in signature.input_fields)
        and any(name in demo for name in signature.output_fields)
    ]


def set_prompt(predictor: dspy.Predict, prompt: Prompt) -> None:
    """Give a predictor the prompt's instructions and demos, in place."""
    fields = predictor.signature.fields
    predictor.signature = predictor.signature.with_instructions(prompt.instructions)
    predictor.demos = [
        dspy.Example({name: _from_json(demo[name], field) for name, field in fields.items() if name in demo})
        for demo in prompt.demos
    ]


def _to_json(value: object, field: FieldInfo) -> Any:
    """JSON data that an adapter sends just as it sends `value`."""
    data = serialize_for_json(value)
    if isinstance(data, list) and format_field_value(field, data) != format_field_value(field, value):
        data = format_field_value(field, value)  # a text field numbers the items of a list, but not of a tuple
    return json.loads(encodable(json.dumps(data, ensure_ascii=False)))


def _from_json(data: Any, field: FieldInfo) -> Any:
    """The value of a demo's field. A pydantic model is rebuilt, as some adapters send a dict differently."""
    kind = field.annotation
    if not isinstance(kind, type) or not issubclass(kind, BaseModel):
        return data
    if isinstance(data, str) and issubclass(kind, dspy.Type):
        # The text is what the value was sent as. `Reasoning` is the one DSPy type that sends any text unchanged.
        return dspy.Reasoning(content=data)
    if isinstance(data, dict):
        with suppress(TypeError, ValueError):
            model = kind.model_validate(data, by_name=True)
            if json.dumps(serialize_for_json(model)) == json.dumps(data):
                return model
    return data
