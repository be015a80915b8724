"""Explains a comparison as text: how the prompt changed, and then each example whose score fell or rose (a "flip").

A flip is shown in two columns, with the earlier case on the left.
"""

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


def how_to_see_why(comparison: Comparison) -> str:
    """A sentence that tells the user how to see why examples got worse. Empty if none did."""
    if not comparison.lost:
        return ""
    return f"To see why, run: pytest-connections diff {shlex.quote(comparison.earlier_name)}"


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
    """The lines for one flip: the example, its two outcomes, and the turns and the call at which they first differ."""
    before, after = flip.before, flip.after
    adverb = "now" if arm.is_graded else "newly"  # "now score 0.4", but "newly wrong"
    yield one_line(f"{after.task} {after.id}, {adverb} {arm.outcome(after)}: {question_of(after)}")
    if expected := expected_of(after):
        yield one_line(f"Expected: {expected}")
    if flip.where_they_differ:
        yield flip.where_they_differ
    yield from _beside(_outcome("before", before, arm), _outcome("after", after, arm))
    if before and (turn := flip.first_different_turn) is not None:
        yield from _beside(_turns(before, turn), _turns(after, turn))
    if before and (call := flip.first_different_call) is not None:
        last_messages = {case.calls[call].request[-1:] for case in (before, after) if call < len(case.calls)}
        requests_differ = len(last_messages) > 1
        yield from _beside(_call(before, call, requests_differ), _call(after, call, requests_differ))


def _outcome(side: str, case: Case | None, arm: Arm) -> list[str]:
    """The head of one column, such as "before: right, Paris". It is empty if the run file lacks that side."""
    return [f"{side}: {arm.outcome(case)}, {answer_of(case)}".rstrip(", ")] if case else []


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
        # Text that is not new, such as the instructions, is replaced by a label.
        sent = [f"[{passage.fold}]" if passage.fold else readable(passage.text) for passage in request]
        lines += ["sent:", *sent, "reply:"]
    return lines + [readable(text) for _, text in call.reply] + ([call.error] if call.error else [])


def _beside(left: list[str], right: list[str]) -> Iterator[str]:
    """Lays two texts out in columns."""
    for one, other in zip_longest(_wrapped(left), _wrapped(right), fillvalue=""):
        width = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in one)
        yield f"  {one}{' ' * (COLUMN - width)} │ {other}".rstrip()


def _wrapped(texts: list[str]) -> list[str]:
    lines = [line for text in texts for line in printable(text).splitlines() or [""]]
    return [part for line in lines for part in textwrap.wrap(line, COLUMN, subsequent_indent="   ") or [""]]
