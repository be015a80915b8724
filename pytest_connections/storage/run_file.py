"""Writes and reads run files.

A run file is JSON with a line for each case. A standalone one, which the user asks for, holds everything. A kept one,
which each run leaves in the eval folder, refers to the store that all kept runs share for its transcripts and answers.
"""

import codecs
import json
import re
import sqlite3
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from pytest_connections._util.errors import UsageError
from pytest_connections._util.writing import write_whole
from pytest_connections.results.run import FORMAT, Case, Run
from pytest_connections.results.run.calls import PARAGRAPH_BREAK, Message
from pytest_connections.storage.baseline_file import expand_baseline, is_baseline_file
from pytest_connections.storage.migrations import READABLE_FORMATS, format_of, migrate
from pytest_connections.storage.transcript_store import TranscriptStore, store_path

_SHORTEST_SHARED = 48  # a shorter paragraph is not worth a reference

_CONFLICT_MARKER = re.compile(rb"^<<<<<<< ", re.MULTILINE)

Json = dict[str, Any]


def kept_path(run: Run, eval_folder: Path) -> Path:
    """A new path in the eval folder for this run. The names sort by when the runs started."""
    return eval_folder / "runs" / f"{_stamp(run.started)}-{uuid.uuid4().hex[:6]}.json"


def kept_paths(eval_folder: Path, started: datetime | None = None) -> list[Path]:
    """The runs in the eval folder, oldest first. With `started`, only those that started at that moment."""
    return sorted((eval_folder / "runs").glob(f"{_stamp(started) if started else ''}*.json"))


def _stamp(started: datetime) -> str:
    return f"{started:%Y%m%dT%H%M%S%f}"


def dump_run(run: Run) -> str:
    """The text of a run file that holds everything."""
    return "".join(_standalone_text(run))


def write_run(run: Run, path: Path) -> None:
    """Write a run file that holds everything."""
    write_whole(path, _standalone_text(run))


def keep_run(run: Run, path: Path) -> None:
    """Write a run to the eval folder, whose runs share one store of transcripts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with TranscriptStore(store_path(path)) as store:
            lines = [*_unclosed_document(_without_cases(run, store.put), map(store.put, run.cases)), "}\n"]
    except sqlite3.Error:  # a damaged store must not cost the run its results
        write_run(run, path)
    else:
        write_whole(path, lines)


def _standalone_text(run: Run) -> Iterator[str]:
    """The text of a run file in pieces. Each message is written once, and the calls refer to it by number."""
    numbers: dict[Message, int] = {}

    def number_of(message: Message, is_last: bool) -> int:
        return numbers.setdefault(message, len(numbers))

    def case_as_json(case: Case) -> Json:
        view = case.view and case.view.model_dump(exclude_defaults=True)
        return vars(case) | {"view": view, "calls": [call.as_json(number_of) for call in case.calls]}

    yield from _unclosed_document(_without_cases(run, case_as_json), map(case_as_json, run.cases))
    paragraphs: dict[str, int] = {}
    yield from _json_list("messages", _with_shared_paragraphs(list(numbers), paragraphs))
    yield from _json_list("paragraphs", paragraphs)
    yield "}\n"


def _with_shared_paragraphs(messages: list[Message], numbers: dict[str, int]) -> Iterator[list[str | int]]:
    """Each message as a list of its role and the pieces of its text.

    A paragraph that occurs more than once is replaced by its number, which is entered in `numbers`.
    """
    # Counting hashes holds no second copy of the text, and a collision only shares a paragraph needlessly.
    uses = Counter(
        hash(each) for _, text in messages for each in text.split(PARAGRAPH_BREAK) if len(each) >= _SHORTEST_SHARED
    )
    for role, text in messages:
        row: list[str | int] = [role]
        for is_shared, paragraphs in groupby(text.split(PARAGRAPH_BREAK), lambda each: uses.get(hash(each), 0) > 1):
            if is_shared:
                row += [numbers.setdefault(each, len(numbers)) for each in paragraphs]
            else:
                row.append(PARAGRAPH_BREAK.join(paragraphs))
        yield row


def _without_cases(run: Run, case_as_json: Callable[[Case], Json]) -> Json:
    """The run as JSON data, without its own cases. `case_as_json` converts the earlier cases in its comparisons."""
    head = run.model_dump(mode="json", exclude={"cases": True, "comparisons": {"__all__": {"earlier_cases"}}})
    for comparison, data in zip(run.comparisons, head["comparisons"], strict=True):
        data["earlier_cases"] = [case_as_json(case) for case in comparison.earlier_cases]
    return head


def _unclosed_document(head: Json, cases: Iterable[Json]) -> Iterator[str]:
    """The file's text up to its closing brace, with a line for each key and for each arm, check and case."""
    yield f'{{"format": {FORMAT}'
    for name, value in head.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield from _json_list(name, value)
        elif name != "format":
            yield f',\n "{name}": {json.dumps(value, ensure_ascii=False)}'
    yield from _json_list("cases", cases)


def _json_list(name: str, items: Iterable[object]) -> Iterator[str]:
    yield f',\n "{name}": ['
    for position, item in enumerate(items):
        yield (",\n" if position else "\n") + to_json(item, inf_nan_mode="null").decode()
    yield "\n]"


def read_run(path: Path, *, transcripts_of: Callable[[str, str], bool] = lambda id, key: True) -> Run:
    """Read a run file or a baseline of any released format. Raises `UsageError` if it cannot.

    Args:
        path: The file.
        transcripts_of: For a kept run, says by an example's id and key whether to fetch its transcript and answer.
    """
    try:
        data = _parse(path)
        cases = [*data["cases"], *(c for each in data.get("comparisons", ()) for c in each.get("earlier_cases", ()))]
        _restore_messages(data, cases)
        _restore_transcripts(data, [c for c in cases if "transcript" in c and transcripts_of(c["id"], c["key"])], path)
        return Run.model_validate(data)
    except UsageError:
        raise
    except OSError as error:
        raise UsageError(f"Cannot read the run file {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    except KeyError as error:
        problem = f"it lacks {error}"
    except (IndexError, TypeError, AttributeError, ValueError):
        problem = "it does not have the shape of one"
    raise UsageError(f"{path} is damaged or is not a run file: {problem}.")


def _parse(path: Path) -> Json:
    """The file's data in today's format, with the layout of a whole run."""
    text = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        data: Json = from_json(text)
    except ValueError as error:
        if _CONFLICT_MARKER.search(text):
            advice = "Where both branches added cases, keep the lines of both, and delete git's markers"
            raise UsageError(f"{path} has an unresolved merge conflict. {advice}.") from None
        raise UsageError(f"{path} is damaged or is not a run file: it is not JSON in UTF-8 ({error}).") from None
    if (found := format_of(data)) not in READABLE_FORMATS:
        raise UsageError(f"{path} has format {found!r}, and this release reads up to {FORMAT}. Upgrade to read it.")
    migrate(data)
    return expand_baseline(data) if is_baseline_file(data) else data


def _restore_messages(data: Json, cases: list[Json]) -> None:
    """Put each message in place of its number."""
    paragraphs = data.pop("paragraphs", [])
    messages = [
        (role, PARAGRAPH_BREAK.join(paragraphs[each] if isinstance(each, int) else each for each in pieces))
        for role, *pieces in data.pop("messages", [])
    ]
    if not messages:  # pydantic's own dump of a run has them in place
        return
    for case in cases:
        for call in case.get("calls", ()):
            for side in ("request", "reply"):
                call[side] = [messages[number] for number in call.get(side, ())]


def _restore_transcripts(data: Json, cases: list[Json], path: Path) -> None:
    """Fetch these cases' transcripts from the store. If it is gone, the run keeps its scores and gains a note."""
    if not cases:
        return
    try:
        with TranscriptStore(store_path(path), read_only=True) as store:
            missing = sum(not store.restore(case) for case in cases)
    except sqlite3.Error:
        missing = len(cases)
    if missing:
        note = f"{path.name} lacks its answers and transcripts, which were in its eval folder's transcripts.sqlite."
        data.setdefault("notes", []).append(note)
