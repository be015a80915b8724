"""The source that a snapshot was compiled from, and what a loaded program remembers of it."""

import re
from typing import Any

import dspy
from pydantic import BaseModel

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.snapshots.predictors import every_predictor, prompt_of, signature_of
from pytest_connections.snapshots.seen import Seen

# A predictor's `_Origin` is kept in this attribute. It holds JSON text, so that a copy is cheap
# and a pickled program does not need this package.
_ATTRIBUTE = "_loaded_from"


class _Origin(BaseModel):
    """What a predictor remembers of the snapshot that was loaded into it.

    Attributes:
        source: The predictor as it was before, in the form that `source_id` fingerprints.
        prompt_id: A fingerprint of the loaded prompt, which tells whether it has been edited since.
        seen: The examples that the snapshot's compile saw.
    """

    source: Any
    prompt_id: str
    seen: Seen


def source_id(program: dspy.Module, rules_text: str) -> str:
    """A fingerprint of the source's instructions, demos, fields and rules. A snapshot is stale once this changes.

    Every stored snapshot holds one, so any change to how it is computed would make them all stale.
    """
    return fingerprint({name: _source_of(predictor) for name, predictor in program.named_predictors()}, rules_text)


def remember_loading(loaded: dspy.Module, source: dspy.Module, seen: Seen) -> None:
    """Note on each predictor of `loaded` its `source` and the examples `seen`.

    An eval of `loaded`, or of any program that contains it, can then leave those examples out.
    """
    for predictor, original in zip(loaded.predictors(), source.predictors(), strict=True):
        origin = _Origin(source=_source_of(original), prompt_id=_prompt_id(predictor), seen=seen)
        setattr(predictor, _ATTRIBUTE, origin.model_dump_json())


def seen_by(program: dspy.Module) -> Seen:
    """The examples behind the snapshots that were loaded into any part of the program."""
    seen = Seen()
    for predictor in every_predictor(program).values():
        if origin := _origin_of(predictor):
            seen |= origin.seen
    return seen


def _origin_of(predictor: dspy.Predict) -> _Origin | None:
    text = getattr(predictor, _ATTRIBUTE, None)
    return _Origin.model_validate_json(text) if text else None


def _prompt_id(predictor: dspy.Predict) -> str:
    return fingerprint(prompt_of(predictor).model_dump(), predictor.signature.dump_state())


def _source_of(predictor: dspy.Predict) -> Any:
    """The predictor as the user's code defines it, even if a snapshot has been loaded into it since."""
    origin = _origin_of(predictor)
    if origin and origin.prompt_id == _prompt_id(predictor):
        return origin.source
    signature = predictor.signature
    demos = [{name: plain(demo[name]) for name in signature.fields if name in demo} for demo in predictor.demos]
    prompt = {"signature": signature_of(predictor), "instructions": signature.instructions, "demos": demos}
    # Without module paths, which differ between Python versions and import modes.
    types = [re.sub(r"\b[\w.]+\.(?=\w)", "", str(field.annotation)) for field in signature.fields.values()]
    return [prompt, signature.dump_state(), types]
