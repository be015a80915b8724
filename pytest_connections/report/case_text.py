"""A case as text for a terminal: how it went, then its calls."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pytest_connections.report.dialogue import Said, ToolUse, dialogue_of, tool_uses
from pytest_connections.report.passages import Passage, TranscriptCollapser, call_facts, call_title
from pytest_connections.report.text import one_line, printable
from pytest_connections.results.gist import labels_of, shortened, without_files
from pytest_connections.results.run import Arm, Case
from pytest_connections.results.run.calls import Call
from pytest_connections.results.run.view import Row, View

LONGEST_TEXT = 2000
LONGEST_TOOL_TEXT = 400
SIGNS = {"right": "✓", "wrong": "✕", "invalid": "!", "": " "}


def render_case(
    case: Case, arm: Arm | None = None, collapser: TranscriptCollapser | None = None, *, full: bool = False
) -> str:
    """Renders a case's outcome, scores, fields, dialogue and calls.

    Args:
        case: The case to show.
        arm: Its arm, which has the task's words for the outcome, such as "won".
        collapser: Knows which text the run's other cases share, so that it can be folded.
        full: Fold and shorten nothing.
    """
    repeat = f", repeat {case.repeat}" if case.repeat else ""
    arm = arm or Arm(**case.arm._asdict(), collected=1, selected=1)
    title = f"{case.task} {case.id} on {case.model} ({case.program}{repeat}): {arm.outcome(case)}"
    scores = [f"{name} {value:g}" for name, value in shown_scores(case).items()]
    lines = [one_line(title), *indented(outline({"error": case.error, "scores": scores, **shown_detail(case)}, full))]
    if case.view:
        lines += indented(_view(case.view))
    if case.dialogue:
        said = [line for each in dialogue_of(case) for line in _dialogue_lines(each, full)]
        lines += indented(["", "dialogue:", *indented(said)])
    requests = (collapser or TranscriptCollapser()).requests(case.calls)
    for number, (call, request, uses) in enumerate(zip(case.calls, requests, tool_uses(case), strict=True), start=1):
        lines += ["", *indented(call_lines(number, call, request, full=full))]
        lines += indented((line for use in uses for line in _dialogue_lines(use, full)), "    ")
    return printable("\n".join(lines))


def shown_scores(case: Case) -> dict[str, float]:
    """The case's scores, without those that only repeat its outcome."""
    implied = {"success", "score"} if case.is_graded or case.scores.get("score") == case.success else {"success"}
    return {name: value for name, value in case.scores.items() if name not in implied}


def shown_detail(case: Case) -> dict[str, Any]:
    """The parts of a case's detail that are worth showing.

    A case with a view shows only the parts that are plain text, such as feedback, since the view draws the rest.
    ReAct's history is left out where the calls show it.
    """
    detail = case.detail | {(f"metric's {name}" if name in case.detail else name): v for name, v in case.texts.items()}
    if case.view:
        return {name: value for name, value in detail.items() if isinstance(value, str)}
    if (labels := labels_of(case)) not in (None, {}):
        detail["expected"] = labels
    else:
        detail.pop("expected", None)
    prediction = detail.get("prediction")
    if case.calls and isinstance(prediction, dict) and "termination_reason" in prediction:
        detail["prediction"] = {name: value for name, value in prediction.items() if name != "history"}
    if case.dialogue and isinstance(prediction, dict):  # it is drawn by itself
        detail["prediction"] = {name: value for name, value in prediction.items() if name not in ("dialogue", "reply")}
    return detail


def indented(lines: Iterable[str], indent: str = "  ") -> list[str]:
    """Indents each line that is not empty."""
    return [indent + line if line else "" for line in lines]


def call_lines(number: int, call: Call, request: Sequence[Passage], *, full: bool = False) -> list[str]:
    """The lines for one call: a heading, then its request and reply. `request` holds the passages to show."""
    lines = [one_line(f"Call {number}: {call_title(call)}. {call_facts(call)}")]
    reply = [Passage("reply" if role == "assistant" else role, text) for role, text in call.reply]
    if call.error is not None:
        reply.append(Passage("error", call.error))
    for role, text, fold in [*request, *reply]:
        if role:
            lines.append(f"  {role}:")
        if fold and not full:
            lines.append(f"{'  | ' if len(lines) > 1 else '  '}[{fold}]")
        else:
            lines += [f"  | {line}".rstrip() for line in readable(text, full).splitlines()]
    return lines


def _dialogue_lines(line: Said | ToolUse, full: bool) -> list[str]:
    """A message after its speaker, or a tool call with its result under it. A text's later lines start with a bar."""

    def labelled(label: str, text: str) -> list[str]:
        first, *rest = text.splitlines() or [""]
        return [f"{label:<7}{first}".rstrip(), *(f"     | {each}".rstrip() for each in rest)]

    if isinstance(line, Said):
        return labelled(f"{line.speaker}:", readable(line.text, full))
    call, result = (readable(text, full) if full else shortened(text, LONGEST_TOOL_TEXT) for text in line[:2])
    return labelled("tool:", call) + (labelled("", f"{'raised' if line.failed else '→'} {result}") if result else [])


def row_line(row: Row) -> str:
    """One row of a view, such as a guess, as a line of text."""
    color = f" ({row.colors[0]})" if len(row.colors) == 1 else ""
    return one_line(f"{SIGNS[row.mark]} {', '.join(row.tiles) or row.note}{color}" + (row.label and f": {row.label}"))


def _view(view: View) -> Iterator[str]:
    yield one_line(view.summary)
    if view.answer:
        yield "answer:"
        yield from indented(map(row_line, view.answer), "    ")
    if view.turns:
        yield "turns:"
    for number, row in enumerate(view.turns, start=1):
        yield f"{number:>2}. {row_line(row)}"
        if row.tiles and row.note:
            yield f"      {one_line(row.note)}"


def readable(text: str, full: bool = False) -> str:
    """The text with a note in place of each encoded file. Unless `full`, a long text loses its middle."""
    text = without_files(text)
    if full or len(text) <= LONGEST_TEXT:
        return text
    half = LONGEST_TEXT // 2
    return f"{text[:half]}\n[{len(text) - LONGEST_TEXT:,} more characters, which `show --full` prints]\n{text[-half:]}"


def outline(data: dict[str, Any], full: bool) -> Iterator[str]:
    """Yields nested data as indented `name: value` lines. Empty values are left out."""
    for name, value in data.items():
        if isinstance(value, dict):
            yield one_line(f"{name}:")
            yield from indented(outline(value, full))
        elif _is_records(value):
            yield one_line(f"{name}:")
            for number, record in enumerate(value, start=1):
                yield from _record(number, record, full)
        elif text := readable(_text(value), full):
            first, *rest = text.splitlines()
            yield from [f"{one_line(name)}: {first}", *(f"  | {line}" for line in rest)]


def _record(number: int, record: dict[str, Any], full: bool) -> Iterator[str]:
    """The lines for one dict of a list: a single line, unless it holds nested data."""
    if any(isinstance(value, dict) or _is_records(value) for value in record.values()):
        first, *rest = list(outline(record, full)) or [""]
        yield from [f"{number:>2}. {first}", *indented(rest, "    ")]
    else:
        yield "  - " + one_line(readable(" | ".join(filter(None, map(_text, record.values()))), full))


def _is_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def _text(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)
