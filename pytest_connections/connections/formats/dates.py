"""Reads dates as people and spreadsheets write them. One that could mean two days is refused, never guessed."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

from pytest_connections._util.reading import FormatError
from pytest_connections.connections.puzzle import fold

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:end]: n for n, name in enumerate(_MONTH_NAMES.split(), 1) for end in (3, 4, None)}
_NOISE = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*"  # a weekday
    r"|(?<=\d)(st|nd|rd|th)\b( of\b)?"  # an ordinal's ending
    r"|[t ]\d\d?:\d\d.*"  # a time of day
)
_IN_FILE_NAME = re.compile(r"(?<!\d)(20\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d)")
_SPREADSHEET_EPOCH = datetime.date(1899, 12, 30)
_FIRST_SHORT_YEAR = 20  # the game dates from 2023, so the 13 of 13/06/24 is no year


class Dates:
    """Reads one file's dates. A `13/02/2024` among them settles how to read `01/02/2024`.

    Args:
        written: Every date in the file, as it is written.
    """

    def __init__(self, written: Iterable[str]) -> None:
        self._readings = {date: _readings(date) for date in set(written)}
        # For each pattern of spelling, the orders (such as "dmy") that fit all its dates which have only one meaning.
        self._orders: dict[str, set[str]] = {}
        for date, readings in self._readings.items():
            if len(set(readings.values())) == 1:
                self._orders.setdefault(_shape(date), set(readings)).intersection_update(readings)

    def read(self, written: str, place: str) -> datetime.date:
        """Reads one of the file's dates. Raises `FormatError` at `place` if it is no date, or is ambiguous."""
        readings = self._readings[written]
        dates = set(readings.values())
        if not dates:
            raise FormatError(place, f"{written[:60]!r} is not a date. Write it as YYYY-MM-DD.")
        if len(dates) == 1:
            return dates.pop()
        settled = {readings[order] for order in self._orders.get(_shape(written), ()) if order in readings}
        if len(settled) == 1:
            return settled.pop()
        raise FormatError(
            place,
            f"the date {written!r} could be {' or '.join(map(str, sorted(dates)))}, "
            "and the file's other dates do not settle it. Write dates as YYYY-MM-DD.",
        )


def looks_like_date(key: str) -> bool:
    """Whether a key is a date. A key may also be an id, so a bare number is not read as a spreadsheet's day."""
    return len(_parts(key)) == 3 and bool(_readings(key))


def date_in_name(stem: str) -> datetime.date | None:
    """The date in a file's name, such as `nyt_20240603`, if there is one."""
    if match := _IN_FILE_NAME.search(stem):
        with suppress(ValueError):
            return datetime.date(int(match[1]), int(match[3]), int(match[4]))
    return None


def _readings(written: str) -> dict[str, datetime.date]:
    """Each date that the text could mean, under the order of its parts: "ymd", "dmy" or "mdy"."""
    with suppress(ValueError):
        return {"ymd": datetime.date.fromisoformat(written)}
    if re.fullmatch(r"[4-6]\d{4}(\.\d+)?", written):  # a spreadsheet's count of days, such as 45446
        return {"ymd": _SPREADSHEET_EPOCH + datetime.timedelta(int(written[:5]))}
    parts = _parts(written)
    readings = {}
    for order in ("ymd", "dmy", "mdy"):
        with suppress(ValueError, OverflowError):
            part = dict(zip(order, parts, strict=True))
            month = _MONTHS.get(part["m"]) or int(part["m"])
            readings[order] = datetime.date(_year(part["y"]), month, int(part["d"]))
    return readings


def _year(part: str) -> int:
    if len(part) == 4:
        return int(part)
    if len(part) == 2 and int(part) >= _FIRST_SHORT_YEAR:
        return 2000 + int(part)
    raise ValueError(part)


def _parts(written: str) -> list[str]:
    return re.findall(r"\d+|[a-z]+", _NOISE.sub("", fold(written)))


def _shape(written: str) -> str:
    """The pattern of a date's spelling, such as "9/9/99". Only dates with one pattern settle each other's order."""
    return re.sub(r"[a-z]+", "M", re.sub(r"\d\d?", "9", _NOISE.sub("", fold(written))))
