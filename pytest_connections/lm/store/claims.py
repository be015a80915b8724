"""Lets one asker at a time pay for a request, among all the threads and runs that share a store."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL = 0.02
# File locks belong to a process, so its threads need locks of their own.
_in_this_process: dict[tuple[Path, str], threading.Lock] = {}


class Claims:
    """A claim is a lock on one byte of an empty file, which the system frees however its holder ends."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: int | None = None
        with suppress(OSError):  # without it, the worst is to pay twice
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)

    @contextmanager
    def claim(self, key: str, patience: float, check_running: Callable[[], None]) -> Iterator[None]:
        """Another run is waited for only for `patience` seconds, since it may be suspended."""
        name, byte = (self._path, key), int(key[:15], 16)
        while True:
            with (lock := _in_this_process.setdefault(name, threading.Lock())):
                if _in_this_process.get(name) is not lock:  # its last holder has retired it
                    continue
                try:
                    ends = time.monotonic() + patience
                    while not self._lock(byte) and time.monotonic() < ends:
                        check_running()
                        time.sleep(_POLL)
                    yield
                    return
                finally:
                    self._lock(byte, release=True)
                    del _in_this_process[name]

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _lock(self, byte: int, *, release: bool = False) -> bool:
        """Returns False only if another run holds the byte."""
        if sys.platform == "win32" or (file := self._file) is None:
            return True
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_UN if release else fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except OSError as error:
            return not isinstance(error, BlockingIOError | PermissionError)
        return True
