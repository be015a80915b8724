"""The source that a snapshot was compiled from, and what a loaded program remembers of it."""

import re
from typing import Any

import dspy
from pydantic import BaseModel

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.snapshots.predictors import every_predictor, prompt_of, signature_of
from pytest_connections.snapshots.seen import Seen

# It holds JSON text, so that a copy is cheap and a pickled program does not need this package.
_ATTRIBUTE = "_loaded_from"


class _Loading(BaseModel):
    """What a predictor was before a snapshot was loaded into it, what it became, and what that has seen."""

    source: Any
    prompt_id: str
    seen: Seen


def source_id(program: dspy.Module, rules_text: str) -> str:
    """Names what a loaded program would hide or depend on: the source's instructions, demos, fields and rules.

    Every stored snapshot holds this, so a change to how it is made turns them all stale.
    """
    return fingerprint({name: _source_of(predictor) for name, predictor in program.named_predictors()}, rules_text)


def remember_loading(loaded: dspy.Module, source: dspy.Module, seen: Seen) -> None:
    """Let an eval of `loaded`, or of any program that holds it, know its source and leave out what it has seen."""
    for predictor, original in zip(loaded.predictors(), source.predictors(), strict=True):
        loading = _Loading(source=_source_of(original), prompt_id=_prompt_id(predictor), seen=seen)
        setattr(predictor, _ATTRIBUTE, loading.model_dump_json())


def seen_by(program: dspy.Module) -> Seen:
    """The examples behind the snapshots that were loaded into any part of the program."""
    seen = Seen()
    for predictor in every_predictor(program).values():
        if loading := _loading_of(predictor):
            seen |= loading.seen
    return seen


def _loading_of(predictor: dspy.Predict) -> _Loading | None:
    text = getattr(predictor, _ATTRIBUTE, None)
    return _Loading.model_validate_json(text) if text else None


def _prompt_id(predictor: dspy.Predict) -> str:
    return fingerprint(prompt_of(predictor).model_dump(), predictor.signature.dump_state())


def _source_of(predictor: dspy.Predict) -> Any:
    loading = _loading_of(predictor)
    if loading and loading.prompt_id == _prompt_id(predictor):
        return loading.source
    signature = predictor.signature
    demos = [{name: plain(demo[name]) for name in signature.fields if name in demo} for demo in predictor.demos]
    prompt = {"signature": signature_of(predictor), "instructions": signature.instructions, "demos": demos}
    # Without module paths, which differ between Python versions and import modes.
    types = [re.sub(r"\b[\w.]+\.(?=\w)", "", str(field.annotation)) for field in signature.fields.values()]
    return [prompt, signature.dump_state(), types]
