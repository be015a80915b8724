"""Compiled prompts, and diffs as lines to colour."""

import difflib
import re
from dataclasses import dataclass

from pytest_connections.results.run import Arm, Program, Run

_KINDS = {"+": "added", "-": "removed", "@": "skipped"}
_TERMINAL_COLOR = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class Prompt:
    """`diff` is from the baseline program: empty if they are the same, None if the run did not play it."""

    arm: Arm
    diff: str | None


def compiled(run: Run) -> list[Prompt]:
    texts = {arm.id: arm.prompt for arm in run.arms}
    return [
        Prompt(arm, _diff(texts.get(arm.id._replace(program=Program.BASELINE)), arm.prompt))
        for arm in run.arms
        if arm.program is Program.COMPILED and arm.prompt
    ]


def _diff(before: str | None, after: str) -> str | None:
    if not before:
        return None
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))
    return "\n".join(lines[2:])  # the first two would name files


def marked(diff: str) -> list[tuple[str, str]]:
    """Each line with its kind. A snapshot's diff may have been coloured for a terminal."""
    return [(_KINDS.get(line[:1], "kept"), line) for line in _TERMINAL_COLOR.sub("", diff).splitlines()]
