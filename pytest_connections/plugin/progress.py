"""Shows that the run is alive while pytest waits for a case."""

import re
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import Any

import pytest

from pytest_connections.report.text import one_line

_TICK = 0.1
_LOG_INTERVAL = 10.0


class Progress:
    """A line that is rewritten in place on a terminal. In a log, a line per phase, and after ten silent seconds."""

    def __init__(self, config: pytest.Config, status: Callable[[], tuple[str, str]]) -> None:
        silent = hasattr(config, "workerinput") or config.get_verbosity() < -1
        self._terminal: Any = None if silent else config.pluginmanager.get_plugin("terminalreporter")
        self._status = status
        self._logged_at = time.monotonic()
        self._logged_phase = ""
        self._drawn = False

    def wait_for(self, futures: Iterable[Future[Any]], meanwhile: Callable[[], None] = lambda: None) -> None:
        pending = [future for future in futures if not future.done()]
        self._logged_at = time.monotonic()
        try:
            while pending and wait(pending, _TICK).not_done:
                meanwhile()
                self._show()
        finally:
            if self._drawn:
                self._draw("\x1b[J")
                self._drawn = False

    def _show(self) -> None:
        if self._terminal is None:
            return
        phase, figures = self._status()
        line = one_line(", ".join(filter(None, [phase, figures])))
        if self._terminal.isatty():
            # Make room for a line below pytest's own, write there, and go back.
            self._draw(f"\x1bD\x1bM\x1b7\x1bE{line[: self._terminal._tw.fullwidth - 1]}\x1b[K\x1b8")
            self._drawn = True
        elif (phase and _stage(phase) != self._logged_phase) or time.monotonic() - self._logged_at > _LOG_INTERVAL:
            self._logged_at, self._logged_phase = time.monotonic(), _stage(phase)
            if self._terminal._tw.width_of_current_line:
                self._terminal._tw.line()
                self._terminal.currentfspath = None
            self._terminal.write_line(line)
            self._terminal.flush()

    def _draw(self, codes: str) -> None:
        # Past the terminal writer, which would count the codes as the width of pytest's line.
        self._terminal._tw._file.write(codes)
        self._terminal.flush()


def _stage(phase: str) -> str:
    return re.sub(r"\d+", "", phase)
