"""Explains a comparison as text: how the prompt changed, then each flipped case, before beside after."""

import shlex
import textwrap
import unicodedata
from collections.abc import Iterator
from itertools import zip_longest

from pytest_connections.report.case_text import readable, row_line
from pytest_connections.report.passages import TranscriptCollapser, call_title
from pytest_connections.report.prompt_diff import as_text
from pytest_connections.report.text import one_line, printable
from pytest_connections.results.comparison.flips import Flip, flips, prompts_of
from pytest_connections.results.gist import answer_of, expected_of, question_of
from pytest_connections.results.prompts import diff_prompts
from pytest_connections.results.run import Arm, Case, Comparison, Run
from pytest_connections.results.wording import counted

COLUMN = 47  # characters, so that two columns fit in a line of 100


def hint(comparison: Comparison) -> str:
    """A sentence on how to see why cases were lost. Empty if none was."""
    if not comparison.lost:
        return ""
    return "To see why, run with -v or --eval-html, or run: pytest-connections diff " + shlex.quote(
        comparison.earlier_name
    )


def flips_text(run: Run, comparison: Comparison, most: int | None = None) -> str:
    """Renders the prompt's diff and the cases that flipped, or only the first `most` of them."""
    arm = next((arm for arm in run.arms if arm.id == comparison.arm), None)
    if arm is None:
        return ""
    blocks = []
    if prompts := prompts_of(run, comparison):
        blocks.append(printable(as_text(diff_prompts(*prompts))))
    found = flips(run, comparison)
    blocks += [printable("\n".join(_flip(flip, arm))) for flip in found[:most]]
    if most is not None and len(found) > most:
        blocks.append(f"{counted(len(found) - most, 'more example')} flipped. `pytest-connections diff` shows all.")
    return "\n\n".join(blocks)


def _flip(flip: Flip, arm: Arm) -> Iterator[str]:
    before, after = flip.before, flip.after
    yield one_line(
        f"{after.task} {after.id}, {'now' if arm.is_graded else 'newly'} {arm.outcome(after)}: {question_of(after)}"
    )
    if expected := expected_of(after):
        yield one_line(f"Expected: {expected}")
    if flip.parting:
        yield flip.parting
    sides = [("before", before), ("after", after)]
    yield from _beside(
        *([f"{name}: {arm.outcome(case)}, {answer_of(case)}".rstrip(", ")] if case else [] for name, case in sides)
    )
    if before and flip.turn is not None:
        yield from _beside(_turns(before, flip.turn), _turns(after, flip.turn))
    if before and flip.call is not None:
        asked = [case.calls[flip.call].request[-1:] for case in (before, after) if flip.call < len(case.calls)]
        yield from _beside(*(_call(case, flip.call, len(set(asked)) > 1) for case in (before, after)))


def _turns(case: Case, start: int) -> list[str]:
    turns = case.view.turns if case.view else ()
    return [f"{number}. {row_line(row)}" for number, row in enumerate(turns[start:], start + 1)]


def _call(case: Case, index: int, with_request: bool) -> list[str]:
    """One side of the first call at which the two cases differ. Its request is shown only if that differs too."""
    if index >= len(case.calls):
        return ["", "No more calls."]
    call = case.calls[index]
    lines = ["", f"Call {index + 1}: {call_title(call)}"]
    if with_request:
        request = list(TranscriptCollapser().requests(case.calls))[index]
        lines += ["sent:", *(f"[{fold}]" if fold else readable(text) for _, text, fold in request), "reply:"]
    return lines + [readable(text) for _, text in call.reply] + ([call.error] if call.error else [])


def _beside(left: list[str], right: list[str]) -> Iterator[str]:
    """Lays two texts out in columns."""
    for one, other in zip_longest(_wrapped(left), _wrapped(right), fillvalue=""):
        width = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in one)
        yield f"  {one}{' ' * (COLUMN - width)} │ {other}".rstrip()


def _wrapped(texts: list[str]) -> list[str]:
    lines = [line for text in texts for line in printable(text).splitlines() or [""]]
    return [part for line in lines for part in textwrap.wrap(line, COLUMN, subsequent_indent="   ") or [""]]
