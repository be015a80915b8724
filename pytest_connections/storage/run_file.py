"""A run as a file: whole, as a small baseline, or kept in the eval folder."""

import json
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
from pytest_connections.results.calls import PARAGRAPH_BREAK, Message
from pytest_connections.results.gist import answer_of
from pytest_connections.results.run import Case, Run
from pytest_connections.storage.transcript_store import TranscriptStore, store_path

FORMAT = 2
SHORTEST_SHARED = 48  # a shorter paragraph is not worth a reference
LONGEST_BASELINE_PROMPT = 2000

_BASELINE_FIELDS = {"task", "model", "program", "id", "repeat", "success", "error", "key", "scores"}
_BASELINE_FIELDS_IF_SET = ("labels_id", "expected", "predicted")

Json = dict[str, Any]


def kept_path(run: Run, eval_folder: Path) -> Path:
    return eval_folder / "runs" / f"{_stamp(run.started)}-{uuid.uuid4().hex[:6]}.json"


def kept_paths(eval_folder: Path, started: datetime | None = None) -> list[Path]:
    """Oldest first."""
    return sorted((eval_folder / "runs").glob(f"{_stamp(started) if started else ''}*.json"))


def _stamp(started: datetime) -> str:
    return f"{started:%Y%m%dT%H%M%S%f}"


def dump_run(run: Run, *, as_baseline: bool = False) -> str:
    """JSON with a case per line. A baseline keeps little more than a comparison reads, to be fit for review."""
    return "".join(_baseline(run) if as_baseline else _whole(run))


def write_run(run: Run, path: Path) -> None:
    write_whole(path, _whole(run))


def keep_run(run: Run, path: Path) -> None:
    """Write a run to the eval folder, whose runs share one store of transcripts."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with TranscriptStore(store_path(path)) as store:
            lines = [*_document(_head(run, store.put), map(store.put, run.cases)), "}\n"]
    except sqlite3.Error:  # a damaged store must not cost the run its results
        write_run(run, path)
    else:
        write_whole(path, lines)


def _whole(run: Run) -> Iterator[str]:
    numbers: dict[Message, int] = {}

    def numbered(message: Message, is_last: bool) -> int:
        return numbers.setdefault(message, len(numbers))

    def written(case: Case) -> Json:
        view = case.view and case.view.model_dump(exclude_defaults=True)
        return vars(case) | {"view": view, "calls": [call.as_json(numbered) for call in case.calls]}

    yield from _document(_head(run, written), map(written, run.cases))
    paragraphs: dict[str, int] = {}
    yield from _list("messages", _with_shared_paragraphs(list(numbers), paragraphs))
    yield from _list("paragraphs", paragraphs)
    yield "}\n"


def _with_shared_paragraphs(messages: list[Message], numbers: dict[str, int]) -> Iterator[list[str | int]]:
    """Each message as its role and then its text, in which a paragraph that others have too is a number."""
    # Counting hashes holds no second copy of the text, and a collision only shares a paragraph needlessly.
    uses = Counter(
        hash(each) for _, text in messages for each in text.split(PARAGRAPH_BREAK) if len(each) >= SHORTEST_SHARED
    )
    for role, text in messages:
        row: list[str | int] = [role]
        for is_shared, paragraphs in groupby(text.split(PARAGRAPH_BREAK), lambda each: uses.get(hash(each), 0) > 1):
            if is_shared:
                row += [numbers.setdefault(each, len(numbers)) for each in paragraphs]
            else:
                row.append(PARAGRAPH_BREAK.join(paragraphs))
        yield row


def _baseline(run: Run) -> Iterator[str]:
    head = run.model_dump(mode="json", exclude={"cases", "checks", "comparisons", "notes", "resume"})
    for arm in head["arms"]:
        del arm["data_keys"]
        if len(arm["prompt"]) > LONGEST_BASELINE_PROMPT:
            arm["prompt"] = ""
    yield json.dumps(head, indent=1, ensure_ascii=False).removesuffix("\n}")  # a line for each setting, to review
    yield from _list("cases", map(_baseline_case, run.cases))
    yield "}\n"


def _baseline_case(case: Case) -> Json:
    kept = case.model_dump(include=_BASELINE_FIELDS | {name for name in _BASELINE_FIELDS_IF_SET if getattr(case, name)})
    if not case.predicted and (answer := answer_of(case)):
        kept["detail"] = {"prediction": answer}
    return kept


def _head(run: Run, written: Callable[[Case], Json]) -> Json:
    head = run.model_dump(mode="json", exclude={"cases": True, "comparisons": {"__all__": {"earlier_cases"}}})
    for comparison, data in zip(run.comparisons, head["comparisons"], strict=True):
        data["earlier_cases"] = [written(case) for case in comparison.earlier_cases]
    return head


def _document(head: Json, cases: Iterable[Json]) -> Iterator[str]:
    """All but the closing brace: a line for each key, and for each arm, check, case and the like."""
    yield f'{{"format": {FORMAT}'
    for name, value in head.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield from _list(name, value)
        elif name != "format":
            yield f',\n "{name}": {json.dumps(value, ensure_ascii=False)}'
    yield from _list("cases", cases)


def _list(name: str, items: Iterable[object]) -> Iterator[str]:
    yield f',\n "{name}": ['
    for position, item in enumerate(items):
        yield (",\n" if position else "\n") + to_json(item, inf_nan_mode="null").decode()
    yield "\n]"


def read_run(path: Path, *, transcripts_of: Callable[[str], bool] = lambda id: True) -> Run:
    """A run file of any format. For a kept run, `transcripts_of` picks by id the cases to be read whole."""
    try:
        data = from_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        _migrate(data, path)
        cases = [*data["cases"], *(c for each in data.get("comparisons", ()) for c in each.get("earlier_cases", ()))]
        _restore_messages(data, cases)
        _restore_kept(data, [case for case in cases if "transcript" in case and transcripts_of(case["id"])], path)
        return Run.model_validate(data)
    except OSError as error:
        raise UsageError(f"Cannot read the run file {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
    except ValueError as error:
        problem = f"it is not JSON in UTF-8 ({error})"
    except KeyError as error:
        problem = f"it lacks {error}"
    except (IndexError, TypeError, AttributeError):
        problem = "it does not have the shape of one"
    raise UsageError(f"{path} is damaged or is not a run file: {problem}.")


def _migrate(data: Json, path: Path) -> None:
    found = data.pop("format", 1)
    if found not in (1, FORMAT):
        raise UsageError(f"{path} has format {found!r}, and this release reads up to {FORMAT}. Upgrade to read it.")
    if found == 1:
        for arm in data["arms"]:
            if arm.get("rules"):  # only a game has rules
                arm.setdefault("words", ("won", "lost", "solved"))


def _restore_messages(data: Json, cases: list[Json]) -> None:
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


def _restore_kept(data: Json, cases: list[Json], path: Path) -> None:
    """Without its store, a kept run still has its scores, and says what it lacks."""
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
