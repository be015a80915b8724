"""Shows a run's progress, and its warnings, while it is going."""

import shutil
import time
from contextlib import suppress
from typing import TextIO

from pytest_connections.report.text import one_line

_REDRAW_INTERVAL = 0.1
_LOG_INTERVAL = 30.0


class Progress:
    """Reports progress: on a terminal as one line that is redrawn, and in a log as a new line every half minute.

    Args:
        stream: Where to write. With None, nothing is shown.
        in_place: Whether the stream is a terminal.
    """

    def __init__(self, stream: TextIO | None, *, in_place: bool) -> None:
        self._stream = stream
        self._in_place = in_place
        self._shown_at = time.monotonic()
        self._shown = ""

    def show(self, phase: str, figures: str) -> None:
        """Shows the run's state, unless the last line is still recent. So it may be called at any rate.

        Args:
            phase: What the compiles are doing, or "" if none is running.
            figures: The counts of cases, calls and cost.
        """
        if time.monotonic() - self._shown_at < (_REDRAW_INTERVAL if self._in_place else _LOG_INTERVAL):
            return
        line = one_line(", ".join(filter(None, [phase, figures])))
        with suppress(OSError):  # the terminal may have gone
            if not self._in_place:
                self._write_line(line)  # even if it has not changed, because CI systems end a job that stays silent
            elif line != self._shown:
                self._draw(line[: shutil.get_terminal_size().columns - 1])
        self._shown, self._shown_at = line, time.monotonic()

    def say(self, line: str) -> None:
        """Writes a line that stays, such as a warning."""
        self.clear()
        with suppress(OSError):
            self._write_line(line)

    def clear(self) -> None:
        """Erases the progress line from a terminal, so that other output can take its place."""
        if self._in_place and self._shown:
            with suppress(OSError):
                self._draw("")
            self._shown = ""
        self._shown_at = time.monotonic()

    def _draw(self, line: str) -> None:
        self._write(f"\r{line:{len(self._shown)}}" + ("" if line else "\r"))

    def _write_line(self, line: str) -> None:
        self._write(f"{line}\n")

    def _write(self, text: str) -> None:
        if self._stream:
            self._stream.write(text)
            self._stream.flush()
