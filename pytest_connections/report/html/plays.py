"""Each case as the page's script draws it, within a size that a browser opens quickly."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from pytest_connections.report.case_text import outline, shown_detail, shown_scores
from pytest_connections.report.html.texts import SHORTEST, Texts
from pytest_connections.report.passages import Passage, TranscriptCollapser, call_facts, call_title
from pytest_connections.results.gist import answer_of, with_data_urls
from pytest_connections.results.run import Case
from pytest_connections.results.wording import counted, dollars, duration

PLAY_BYTES = 19_000_000
FAILURE_WEIGHT = 3  # a case that went wrong is the one that gets read
FOLDED_WEIGHT = 20  # folded text serves many cases

_CASE_BYTES = 400  # of structure, about
_CALL_BYTES = 250 + 2 * SHORTEST


class Plays:
    """`data` follows the order of `cases`."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.texts = Texts()
        self.data: list[dict[str, Any]] = [{} for _ in cases]
        self._folder = TranscriptCollapser(cases)
        self._cut_short = 0
        room, weights = PLAY_BYTES, sum(map(_weight, cases))
        # Smallest first, so that what they do not need goes to the large ones.
        for number in sorted(range(len(cases)), key=lambda number: _size(cases[number]) / _weight(cases[number])):
            case, known = cases[number], len(self.texts.texts)
            self.data[number] = self._play(case, room * _weight(case) / weights)
            room -= len(in_script([self.data[number], self.texts.texts[known:]]))
            weights -= _weight(case)

    @property
    def shortening(self) -> str:
        parts = []
        if self.texts.shortened:
            parts.append(f"the middle of {counted(self.texts.shortened, 'long text')}")
        if self._cut_short:
            parts.append(f"some calls of {counted(self._cut_short, 'case')}")
        if pictures := len(self.texts.pictures_left_out - set(map(hash, self.texts.pictures))):
            parts.append(counted(pictures, "picture"))
        if not parts:
            return ""
        return f"To open quickly, this page leaves out {' and '.join(parts)}. The run file has everything."

    def _play(self, case: Case, allowance: float) -> dict[str, Any]:
        view = case.view and case.view.model_dump(exclude_defaults=True)
        allowance -= _CASE_BYTES + len(to_json(view))
        calls = case.calls[: max(0, int(allowance // _CALL_BYTES))]
        self._cut_short += len(calls) < len(case.calls)
        fields = list(_fields(case))
        requests = list(self._folder.requests(calls))
        replies = [[Passage(*message) for message in call.reply] for call in calls]
        unfolded = [text for passages in requests + replies for _, text, fold in passages if not fold]
        wanted = [case.error or "", *(text for _, _, text in fields), *unfolded]
        limit = self.texts.limit_for(wanted, allowance - 250 * len(calls))

        def add(text: str, is_folded: bool = False) -> int:
            longest = max(limit, int(allowance * FOLDED_WEIGHT)) if is_folded else limit
            return self.texts.add(text, longest, is_wanted=not case.success)

        def passages(found: list[Passage]) -> list[list[object]]:
            return [[role, add(text, True), fold] if fold else [role, add(text)] for role, text, fold in found]

        play = {
            "repeat": case.repeat,
            "outcome": "error" if case.error is not None else "success" if case.success else "failure",
            "answer": answer_of(case),
            "predicted": case.predicted,
            "error": None if case.error is None else add(case.error),
            "fields": [[section, name, add(text)] for section, name, text in fields],
            "view": view,
            "facts": list(_facts(case)),
            "calls": [
                [call_title(call), call_facts(call), passages(request), passages(reply), call.error]
                for call, request, reply in zip(calls, requests, replies, strict=False)
            ],
            "callsLeftOut": len(case.calls) - len(calls) or None,
        }
        return {name: value for name, value in play.items() if value is not None}


def in_script(data: object) -> bytes:
    """JSON that is safe inside a script element: with no `<`, nothing in it can open a comment or close it."""
    return to_json(data, inf_nan_mode="strings").replace(b"<", b"\\u003c")


def _weight(case: Case) -> int:
    return 1 if case.success else FAILURE_WEIGHT


def _size(case: Case) -> int:
    said = sum(len(text) for call in case.calls for _, text in call.request[-1:] + call.reply)
    return said + _CALL_BYTES * len(case.calls) + len(to_json(shown_detail(case)))


def _fields(case: Case) -> Iterator[tuple[str, str, str]]:
    """The section, name and text of each part of the detail."""
    for section, value in shown_detail(case).items():
        if isinstance(value, dict) and value:
            yield from ((section, name, _text(each)) for name, each in value.items())
        else:
            yield section, "", _text(value)


def _text(value: object) -> str:
    if isinstance(value, str):
        return with_data_urls(value)
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        return "\n".join(f"• {with_data_urls(each)}" for each in value)
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(each, dict) for each in value)):
        return "\n".join(outline({"": value}, full=True)).removeprefix(":").lstrip("\n")
    return to_json(value).decode()


def _facts(case: Case) -> Iterator[str]:
    yield from (f"{name} {round(score, 3):g}" for name, score in shown_scores(case).items())
    yield from (f"{cause} × {count}" for cause, count in case.misses.items())
    if raised := sum(call.tool_errors for call in case.calls):
        yield f"tool error × {raised}"
    if case.seconds is not None:  # a baseline keeps neither
        yield from [f"cost {dollars(case.cost)}", duration(case.seconds)]
