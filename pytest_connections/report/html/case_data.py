"""Each case as JSON for the page's scripts, shortened if need be to a size that a browser opens quickly."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import fmean
from typing import Any

from pydantic_core import to_json

from pytest_connections.report.case_text import outline, shown_detail, shown_scores
from pytest_connections.report.dialogue import Said, ToolUse, dialogue_of, tool_uses
from pytest_connections.report.passages import Passage, TranscriptCollapser, call_facts, call_mishaps, call_title
from pytest_connections.results.gist import DATA_URL, answer_of, file_note, shortened, with_data_urls
from pytest_connections.results.run import Case
from pytest_connections.results.wording import counted, dollars, duration

CASE_BYTES = 19_000_000  # for all the cases together, without their pictures
PICTURE_BYTES = 6_000_000
SHORTEST_TEXT = 160  # no text is cut to fewer bytes
FAILURE_WEIGHT = 3  # a case that went badly gets this many times the room of another, as it is the one that gets read
FOLDED_WEIGHT = 20  # a folded text may take this many times its case's room, as many cases share it

# Rough sizes of the JSON around the texts.
_CASE_OVERHEAD = 400
_CALL_OVERHEAD = 300
_NOTE_BYTES = 60
_SMALLEST_CALL = _CALL_OVERHEAD + 2 * SHORTEST_TEXT

_PICTURE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}

Piece = str | dict[str, str | int]
"""A part of a text: the user's or the model's own words, `{"picture": index}`, or `{"note": words of ours}`."""


def script_json(data: object) -> bytes:
    """Writes JSON that is safe inside a script element. It has no `<`, so it cannot close the element."""
    return to_json(data, inf_nan_mode="strings").replace(b"<", b"\\u003c")


class CaseData:
    """Turns cases into JSON data, sharing out `CASE_BYTES` among them.

    Args:
        cases: Every case that the page shows.
        graded_tasks: The tasks whose cases have a score and neither succeed nor fail.

    Attributes:
        plays: The data of each case, in the order of `cases`.
        store: The texts and pictures, to which that data refers by index.
    """

    def __init__(self, cases: Sequence[Case], graded_tasks: Collection[str]) -> None:
        self.store = TextStore()
        self.plays: list[dict[str, Any]] = [{} for _ in cases]
        self._graded_tasks = graded_tasks
        self._collapser = TranscriptCollapser(cases)
        self._cases_missing_calls = 0

        went_badly = _went_badly(cases, graded_tasks)
        weights = [FAILURE_WEIGHT if is_bad else 1 for is_bad in went_badly]
        bytes_left, weight_left = CASE_BYTES, sum(weights)
        # The smallest cases go first, so that the room which they do not need passes to the larger ones.
        for index in sorted(range(len(cases)), key=lambda index: _rough_size(cases[index]) / weights[index]):
            texts_before = len(self.store.texts)
            self.plays[index] = self._play(cases[index], bytes_left * weights[index] / weight_left, went_badly[index])
            bytes_left -= len(script_json([self.plays[index], self.store.texts[texts_before:]]))
            weight_left -= weights[index]

    @property
    def left_out(self) -> str:
        """A sentence on what did not fit, or an empty string if everything did."""
        parts = []
        if self.store.texts_cut:
            parts.append(f"the middle of {counted(self.store.texts_cut, 'long text')}")
        if self._cases_missing_calls:
            parts.append(f"some calls of {counted(self._cases_missing_calls, 'case')}")
        if self.store.pictures_left_out:
            parts.append(counted(self.store.pictures_left_out, "picture"))
        if not parts:
            return ""
        return f"To open quickly, this page leaves out {' and '.join(parts)}. The run file has everything."

    def _play(self, case: Case, room: float, went_badly: bool) -> dict[str, Any]:
        """Makes one case's data, of about `room` bytes at most."""
        view = case.view and case.view.model_dump(exclude_defaults=True)
        room -= _CASE_OVERHEAD + len(to_json(view))
        calls = case.calls[: max(0, int(room // _SMALLEST_CALL))]
        self._cases_missing_calls += len(calls) < len(case.calls)

        fields = list(_fields(case))
        requests = list(self._collapser.requests(calls))
        replies = [[Passage(*message) for message in call.reply] for call in calls]
        unfolded = [text for passages in requests + replies for _, text, fold in passages if not fold]
        dialogue = list(dialogue_of(case))
        said = [text for line in dialogue for text in ([line.text] if isinstance(line, Said) else line[:2])]
        in_sight = [case.error or "", *(text for _, _, text in fields), *said, *unfolded]
        limit = self.store.limit_to_fit(in_sight, room - _CALL_OVERHEAD * len(calls))

        def stored(text: str, is_folded: bool = False) -> int:
            longest = max(limit, int(room * FOLDED_WEIGHT)) if is_folded else limit
            return self.store.add(text, longest, has_priority=went_badly)

        def passages(found: list[Passage]) -> list[list[object]]:
            return [[role, stored(text, True), fold] if fold else [role, stored(text)] for role, text, fold in found]

        def dialogue_line(line: Said | ToolUse) -> list[object]:
            if isinstance(line, Said):
                return [line.speaker, stored(line.text)]
            return ["tool", stored(line.call), stored(line.result), line.failed]

        play = {
            **self._summary(case),
            "error": None if case.error is None else stored(case.error),
            "fields": [[section, name, stored(text)] for section, name, text in fields],
            "view": view,
            "dialogue": [dialogue_line(line) for line in dialogue] or None,
            "mishaps": list(_mishaps(case).items()),
            "facts": list(_facts(case)),
            "calls": [
                _without_none(
                    title=call_title(call),
                    facts=call_facts(call),
                    request=passages(request),
                    reply=passages(reply),
                    error=call.error,
                    tools=[[*(stored(shortened(text)) for text in use[:2]), use.failed] for use in uses] or None,
                )
                for call, request, reply, uses in zip(calls, requests, replies, tool_uses(case), strict=False)
            ],
            "callsLeftOut": len(case.calls) - len(calls) or None,
        }
        return _without_none(**play)

    def _summary(self, case: Case) -> dict[str, Any]:
        """How a case went. These fields are short, so they are never cut."""
        is_graded = case.task in self._graded_tasks and case.error is None
        outcome = "error" if case.error is not None else "success" if case.success else "failure"
        return {
            "repeat": case.repeat,
            "outcome": "graded" if is_graded else outcome,
            "score": case.scores["score"] if is_graded else None,
            "answer": answer_of(case),
            "predicted": case.predicted,
        }


def _without_none(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _went_badly(cases: Sequence[Case], graded_tasks: Collection[str]) -> list[bool]:
    """Says of each case whether it failed, ended in an error, or scored below its graded task's mean."""
    scores: dict[str, list[float]] = {}
    for case in cases:
        if case.task in graded_tasks and case.error is None:
            scores.setdefault(case.task, []).append(case.scores["score"])
    means = {task: fmean(its_scores) for task, its_scores in scores.items()}
    return [
        case.scores["score"] < means[case.task] if case.task in means and case.error is None else not case.success
        for case in cases
    ]


def _rough_size(case: Case) -> int:
    said = sum(len(text) for call in case.calls for _, text in call.request[-1:] + call.reply)
    return said + _SMALLEST_CALL * len(case.calls) + len(to_json(shown_detail(case)))


def _fields(case: Case) -> Iterator[tuple[str, str, str]]:
    """Yields the section, the name and the text of each input, label and output, and of the metric's texts."""
    # The metric's texts get a section of their own, so that a judge's reasoning is not taken for the model's.
    detail = shown_detail(case.model_copy(update={"texts": {}})) | {"from the metric": case.texts or None}
    for section, value in detail.items():
        if isinstance(value, dict) and value:
            yield from ((section, name, _as_text(each)) for name, each in value.items())
        elif value is not None:
            yield section, "", _as_text(value)


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return with_data_urls(value)
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        return "\n".join(f"• {with_data_urls(each)}" for each in value)
    if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(each, dict) for each in value)):
        return "\n".join(outline({"": value}, full=True)).removeprefix(":").lstrip("\n")
    return to_json(value).decode()


def _mishaps(case: Case) -> Counter[str]:
    """Counts what went wrong on the way to the answer, by kind. The page has a filter for each kind."""
    of_calls = Counter(mishap for call in case.calls for mishap in call_mishaps(call))
    of_calls["tool error"] = sum(call.tool_errors for call in case.calls)
    # A reply that was cut off can also be a miss. The union counts it once, and drops the counts of zero.
    return Counter(case.misses) | of_calls


def _facts(case: Case) -> Iterator[str]:
    yield from (f"{name} {round(score, 3):g}" for name, score in shown_scores(case).items())
    if case.seconds is not None:  # a baseline's cases have neither a time nor a cost
        yield from [f"cost {dollars(case.cost)}", duration(case.seconds)]


class TextStore:
    """Holds each of the page's texts and pictures once, and cuts the middle out of a text that is too long.

    Attributes:
        texts: Each text, as a string or as a list of pieces.
        pictures: The index of each picture, by its `data:` URL.
        texts_cut: How many texts lost their middle.
    """

    def __init__(self) -> None:
        self.texts: list[str | list[Piece]] = []
        self.pictures: dict[str, int] = {}
        self.texts_cut = 0
        # These two hold hashes, so that what the page leaves out need not stay in memory.
        self._indexes: dict[int, int] = {}
        self._refused_pictures: set[int] = set()
        self._picture_bytes = 0

    @property
    def pictures_left_out(self) -> int:
        """How many pictures found no room."""
        return len(self._refused_pictures - set(map(hash, self.pictures)))

    def limit_to_fit(self, texts: Iterable[str], room: float) -> int:
        """Finds the size to cut these texts to, so that those not yet stored fit into `room` bytes together."""
        sizes = sorted(_size_in_page(text) for text in set(texts) if hash(text) not in self._indexes)
        for done, size in enumerate(sizes):
            equal_share = room / (len(sizes) - done)
            if size > equal_share:
                return max(SHORTEST_TEXT, int(equal_share))
            room -= size
        return max([SHORTEST_TEXT, *sizes])

    def add(self, text: str, limit: int, *, has_priority: bool) -> int:
        """Stores a text, unless it is stored already, and returns its index.

        Args:
            text: The text, with any pictures in it as `data:` URLs.
            limit: The bytes to cut it to.
            has_priority: Whether its pictures may use the half of `PICTURE_BYTES` that is kept for failed cases.
        """
        if hash(text) not in self._indexes:
            self._indexes[hash(text)] = len(self.texts)
            pieces: list[Piece] = []
            start = 0
            for file in DATA_URL.finditer(text) if ";base64," in text else ():
                pieces += [*self._cut(text[start : file.start()], limit), self._picture(file, has_priority)]
                start = file.end()
            pieces += self._cut(text[start:], limit)
            self.texts.append(text if len(pieces) == 1 else pieces)
        return self._indexes[hash(text)]

    def _cut(self, text: str, limit: int) -> list[Piece]:
        """Keeps the start and the end of a text that is over the limit, with a note between them."""
        size = _size_in_page(text)
        if size <= limit + _NOTE_BYTES:  # the note would take as much room as the cut saves
            return [text]
        self.texts_cut += 1
        third = len(text) * limit // size // 3
        start, end = text[: 2 * third], text[-third:]
        return [start, {"note": f"\n[… {len(text) - len(start) - len(end):,} characters left out …]\n"}, end]

    def _picture(self, file: re.Match[str], has_priority: bool) -> Piece:
        """Stores a picture. A file that is no picture, or that finds no room, gets a note in its place."""
        if file["type"] not in _PICTURE_TYPES:
            return {"note": file_note(file)}
        url = f"data:{file['type']};base64,{file['data']}"
        if url not in self.pictures:
            if self._picture_bytes + len(url) > (PICTURE_BYTES if has_priority else PICTURE_BYTES // 2):
                self._refused_pictures.add(hash(url))
                return {"note": file_note(file)}
            self._picture_bytes += len(url)
            self.pictures[url] = len(self.pictures)
        return {"picture": self.pictures[url]}


def _size_in_page(text: str) -> int:
    """Estimates a text's bytes in the page, where each `<` is written as six characters."""
    return len(text.encode()) + 5 * text.count("<")
