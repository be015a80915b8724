"""How a program's prompts changed, to read: a sentence per predictor, the instructions, then whole demos."""

import re
import textwrap
from collections.abc import Iterator

from pytest_connections.report.text import fenced, more_backticks_than
from pytest_connections.results import prompts
from pytest_connections.results.prompts import Demo, PredictorDiff, PromptDiff

_MARKS = {"kept": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}  # as `git diff --word-diff` has them


def as_text(diff: PromptDiff) -> str:
    """The diff as plain text. It holds the user's own words, so make it printable before a terminal gets it."""
    lines = [f"{predictor.name}: {predictor.sentence}." for predictor in diff.predictors]
    for predictor in diff.predictors:
        for block in _blocks(predictor):
            lines += ["", block]
    return "\n".join(lines)


def as_markdown(diff: PromptDiff) -> str:
    """The diff as Markdown. The user's text is all inside code, where Markdown leaves it alone."""
    sentences = [f"- {_code(predictor.name)}: {_escaped(predictor.sentence)}." for predictor in diff.predictors]
    detail = "\n\n".join(block for predictor in diff.predictors for block in _blocks(predictor))
    if not detail:
        return "\n".join(sentences)
    return "\n".join([*sentences, "", fenced(detail, "diff")])


def _blocks(predictor: PredictorDiff) -> Iterator[str]:
    if predictor.is_rewritten:
        old, new = predictor.instructions
        yield f"{predictor.name}, old instructions:\n{_prefixed('- ', old.text)}"
        yield f"{predictor.name}, new instructions:\n{_prefixed('+ ', new.text)}"
    elif predictor.instructions:
        words = "".join(_MARKS[span.kind].format(span.text) for span in predictor.instructions)
        yield f"{predictor.name}, instructions:\n{_prefixed('  ', words)}"
    if predictor.shared and (predictor.added or predictor.removed):
        yield f"{predictor.name}, in every demo:\n{_prefixed('  ', _fields(predictor.shared))}"
    for sign, verb, demos in (("- ", "removed", predictor.removed), ("+ ", "added", predictor.added)):
        for number, demo in enumerate(demos, start=1):
            yield f"{predictor.name}, {verb} demo {number} of {len(demos)}:\n{_prefixed(sign, _fields(demo))}"


def _fields(demo: Demo) -> str:
    lines = []
    for name, value in demo.items():
        text = prompts.as_text(value)
        lines.append(f"{name}:\n{textwrap.indent(text, '  ')}" if "\n" in text else f"{name}: {text}")
    return "\n".join(lines)


def _prefixed(prefix: str, text: str) -> str:
    return "\n".join(prefix + line for line in text.splitlines())


def _code(text: str) -> str:
    ticks = more_backticks_than(text)
    text = " ".join(text.split())
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_<>\[\]&@])", r"\\\1", " ".join(text.split()))
