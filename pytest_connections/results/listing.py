"""Labelled examples listed in an instruction, a line each: how they are written, and how they are found again.

An optimizer can put labelled examples into a predictor's instructions. They must be found there again, so that the
program is never scored on them.

A line holds an example's inputs as JSON, so that no text can break out of it, and so that it can be read back.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

Fields = Mapping[str, Any]

LISTED_LINE = r'^- ["{].*'
"""Matches the line of one listed example, under `re.MULTILINE`."""


def listing(examples: Sequence[tuple[Fields, Fields]]) -> str:
    """The text that lists these (inputs, outputs), which are JSON data.

    Where most outputs recur, as classes do, each output is a heading above all the inputs that have it. Otherwise each
    line is `- inputs -> output`.
    """
    groups: dict[str, list[str]] = defaultdict(list)
    for inputs, outputs in examples:
        groups[_as_answer(outputs)].append(f"- {_as_json(as_listed(inputs))}")
    names = ", ".join(dict.fromkeys(name for _, outputs in examples for name in outputs))
    if sum(len(lines) for lines in groups.values() if len(lines) > 1) > len(examples) / 2:
        blocks = ["\n".join([f"{output}:", *lines]) for output, lines in sorted(groups.items())]
        return "\n\n".join([f"Examples, listed under their right {names}:", *blocks])
    lines = [f"- {_as_json(as_listed(inputs))} -> {_as_answer(outputs)}" for inputs, outputs in examples]
    return "\n".join([f"Examples, each followed by its right {names}:", *lines])


def listed_inputs(instructions: str) -> list[Any]:
    """The inputs of each example that the instructions list: a dict of fields, or the text of the only field."""
    found = []
    for line in re.findall(LISTED_LINE, instructions, re.MULTILINE):
        with suppress(ValueError):  # a line of the user's own that only looks like ours
            found.append(json.JSONDecoder().raw_decode(line.removeprefix("- "))[0])
    return found


def as_listed(fields: Fields) -> Any:
    """An example's inputs as a line holds them. A text that is the only field needs no name."""
    first, *others = fields.values() or [None]
    return first if isinstance(first, str) and not others else dict(fields)


def _as_answer(outputs: Fields) -> str:
    """The outputs as they are listed. A model copies what it sees, so a lone output has no name, and text no quotes."""
    value = next(iter(outputs.values())) if len(outputs) == 1 else dict(outputs)
    return value if isinstance(value, str) and value and value.isprintable() else _as_json(value)


def _as_json(data: Any) -> str:
    text = json.dumps(data, ensure_ascii=False)
    # JSON leaves these as they are, but DSPy and YAML take them for line breaks.
    return re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", text)
