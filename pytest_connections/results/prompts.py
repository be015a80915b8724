"""A program's instructions and demos as YAML, and how two such texts differ."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

import yaml
from pydantic import BaseModel

from pytest_connections.results.listing import LISTED_LINE
from pytest_connections.results.wording import counted

Demo = dict[str, Any]

_SHARED = "in_every_demo"
_CHARACTERS_PER_TOKEN = 4
_TOKENS_AROUND_A_FIELD = 10  # an adapter's markers, and its share of those around a message


class Prompt(BaseModel):
    """One predictor's instructions and demos. `signature` names its fields, so that no other predictor loads them."""

    signature: str
    instructions: str
    demos: list[Demo] = []

    @property
    def input_names(self) -> list[str]:
        """The names of the predictor's inputs."""
        return self.signature.partition(" -> ")[0].split(", ")

    @property
    def tokens(self) -> int:
        """A rough size of the instructions and demos, the same for every model."""
        fields = [f"{name}: {as_text(value)}" for demo in self.demos for name, value in demo.items()]
        characters = sum(map(len, [self.instructions, *fields]))
        return round(characters / _CHARACTERS_PER_TOKEN) + _TOKENS_AROUND_A_FIELD * len(fields)


def as_text(value: object) -> str:
    """A demo's value as text: a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def folded(prompts: Mapping[str, Prompt]) -> dict[str, Any]:
    """The prompts as data to write. A value that all of a predictor's demos share is written only once."""
    data = {}
    for name, prompt in prompts.items():
        data[name] = prompt.model_dump(exclude={"demos"})
        if shared := _shared_values(prompt.demos):
            data[name][_SHARED] = shared
        data[name]["demos"] = [_without(shared, demo) for demo in prompt.demos]
    return data


def unfolded(data: Mapping[str, Any]) -> dict[str, Prompt]:
    """Read prompts from the data that `folded` gives."""
    return {
        name: Prompt.model_validate(part | {"demos": [part.get(_SHARED, {}) | demo for demo in part.get("demos", [])]})
        for name, part in data.items()
    }


def _shared_values(demos: Sequence[Demo]) -> Demo:
    """The fields that have the same value in every demo, if there are at least two demos."""
    if len(demos) < 2:
        return {}
    # By repr, because 1, 1.0 and True are equal but are not sent alike.
    return {
        name: value
        for name, value in demos[0].items()
        if all(name in demo and repr(demo[name]) == repr(value) for demo in demos)
    }


def _without(shared: Demo, demo: Demo) -> Demo:
    return {name: value for name, value in demo.items() if name not in shared}


class _BlockDumper(yaml.SafeDumper):
    """Writes text with line breaks as a block, so that a diff shows the line that changed."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if re.search("[\x85\u2028\u2029]", data):  # YAML would read these back as plain line breaks
            style = '"'
        elif "\n" in data or len(data) > 80:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def analyze_scalar(self, scalar: str) -> Any:
        # PyYAML quotes text with a tab or a trailing space, though a block holds both exactly.
        analysis = super().analyze_scalar(scalar)
        analysis.allow_block = super().analyze_scalar(re.sub("[ \t]", "x", scalar)).allow_block
        return analysis

    def ignore_aliases(self, data: object) -> bool:
        return True


_BlockDumper.add_representer(str, _BlockDumper.represent_str)


def to_yaml(data: Mapping[str, Any]) -> str:
    """The data as YAML that suits a diff: in its own order, with long text as blocks and no line wrapped."""
    return yaml.dump(data, Dumper=_BlockDumper, sort_keys=False, allow_unicode=True, width=10**9)


class Span(NamedTuple):
    """A run of words in a diff, and whether it was kept, removed or added."""

    kind: Literal["kept", "removed", "added"]
    text: str


def word_diff(before: str, after: str) -> list[Span]:
    """Compare two texts word by word. The spans not added join to give `before`, and those not removed `after`."""
    # A listed example counts as one word, so that it is added or removed whole.
    old, new = (re.findall(rf"{LISTED_LINE}|\S+[ \t]*|\s", text, re.MULTILINE) for text in (before, after))
    # A word's trailing space is compared apart, so that adding a last word does not mark the one before it.
    matcher = SequenceMatcher(None, [word.rstrip(" \t") for word in old], [word.rstrip(" \t") for word in new], False)
    spans: list[Span] = []

    def add(kind: Literal["kept", "removed", "added"], text: str) -> None:
        if spans and spans[-1].kind == kind:
            spans[-1] = Span(kind, spans[-1].text + text)
        elif text:
            spans.append(Span(kind, text))

    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            add("removed", "".join(old[old_start:old_end]))
            add("added", "".join(new[new_start:new_end]))
            continue
        for was, now in zip(old[old_start:old_end], new[new_start:new_end], strict=True):
            word = was if was == now else was.rstrip(" \t")
            add("kept", word)
            add("removed", was.removeprefix(word))
            add("added", now.removeprefix(word))
    return spans


def _is_rewrite(before: str, after: str, spans: Sequence[Span]) -> bool:
    """Whether most of the old text is gone and most of the new is new, so that a word diff would be unreadable."""
    kept = sum(len(span.text) for span in spans if span.kind == "kept")
    return 2 * kept < min(len(before), len(after))


@dataclass(frozen=True)
class PredictorDiff:
    """How one predictor changed.

    Attributes:
        name: The predictor's name in its program.
        sentence: The whole change in a sentence.
        changed: Whether anything differs.
        instructions: The word diff of its instructions, or nothing if they are the same.
        is_rewritten: Whether so little was kept that `instructions` is just the whole old text and the whole new one.
        added: The demos that are new.
        removed: The demos that are gone.
        kept: How many demos are on both sides.
        shared: The values that every demo of both sides has, which `added` and `removed` leave out.
    """

    name: str
    sentence: str
    changed: bool
    instructions: list[Span]
    is_rewritten: bool
    added: list[Demo]
    removed: list[Demo]
    kept: int
    shared: Demo


@dataclass(frozen=True)
class PromptDiff:
    """How a program changed, predictor by predictor."""

    predictors: list[PredictorDiff]

    @property
    def changed(self) -> bool:
        """Whether any predictor changed."""
        return any(predictor.changed for predictor in self.predictors)


def diff_prompts(before: str, after: str) -> PromptDiff:
    """Compare two texts in the form of `Arm.prompt`, of any format."""
    old, new = read_prompts(before), read_prompts(after)
    return PromptDiff([_diff(name, old.get(name), new.get(name)) for name in new | old])


def read_prompts(text: str) -> dict[str, Prompt]:
    """Read a text in the form of `Arm.prompt`. One that cannot be parsed is taken as plain instructions."""
    try:
        return unfolded(yaml.safe_load(text) or {})
    except (AttributeError, TypeError, ValueError, yaml.YAMLError):  # a run file can be edited, and is still shown
        return {"program": Prompt(signature="", instructions=text)}


def _diff(name: str, before: Prompt | None, after: Prompt | None) -> PredictorDiff:
    nothing = Prompt(signature="", instructions="")
    old, new = before or nothing, after or nothing
    old_demos, new_demos = ([json.dumps(demo, sort_keys=True) for demo in side.demos] for side in (old, new))
    added, removed = (
        _missing_from_other(new.demos, new_demos, old_demos),
        _missing_from_other(old.demos, old_demos, new_demos),
    )
    kept = len(new.demos) - len(added)
    instructions = [] if old.instructions == new.instructions else word_diff(old.instructions, new.instructions)
    if is_rewritten := bool(instructions) and _is_rewrite(old.instructions, new.instructions, instructions):
        instructions = [Span("removed", old.instructions), Span("added", new.instructions)]
    changed = bool(instructions) or old_demos != new_demos or old.signature != new.signature

    clauses = []
    if before is None or after is None:
        clauses.append("a new predictor" if after else "no longer in the program")
    else:
        if old.signature != new.signature:
            clauses.append(f"fields changed from ({old.signature}) to ({new.signature})")
        clauses.append("instructions changed" if instructions else "instructions unchanged")
    if added or removed:
        clauses.append(f"{counted(len(added), 'demo')} added, {len(removed)} removed, {kept} kept")
    elif kept:
        clauses.append(f"{counted(kept, 'demo')} {'unchanged' if old_demos == new_demos else 'in a new order'}")
    if old.tokens != new.tokens:
        verb = "grew" if new.tokens > old.tokens else "shrank"
        clauses.append(f"instructions and demos {verb} from about {old.tokens:,} to {new.tokens:,} tokens")

    shared = _shared_values([*old.demos, *new.demos])
    added, removed = ([_without(shared, demo) for demo in demos] for demos in (added, removed))
    sentence = "; ".join(clauses) if changed else "unchanged"
    return PredictorDiff(name, sentence, changed, instructions, is_rewritten, added, removed, kept, shared)


def _missing_from_other(demos: list[Demo], keys: list[str], other_keys: list[str]) -> list[Demo]:
    """The demos that the other side lacks. One that is given twice counts twice. A demo's key is its JSON text."""
    return [demo for n, demo in enumerate(demos) if keys[: n + 1].count(keys[n]) > other_keys.count(keys[n])]
