"""Lets only one thread at a time pay for a request, among all the runs that share a store."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_POLL = 0.02
# A file lock belongs to a whole process, so the threads of this one need locks of their own.
_thread_locks: dict[tuple[Path | None, str], threading.Lock] = {}


class Claims:
    """A claim is a lock on one byte of an empty file, so the system frees it even if its holder is killed.

    Args:
        path: That file. With None, or if it cannot be made, claims hold only within this process.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: int | None = None
        if path:
            with suppress(OSError):  # Without the file, the worst that can happen is that two runs pay.
                self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)

    @contextmanager
    def claim(self, key: str, patience: float, while_waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Hold the claim on a key, after waiting for whoever holds it now.

        Args:
            key: A hash, in hexadecimal.
            patience: How many seconds to wait for another process, which may have been suspended.
            while_waiting: Called during that wait. It may raise to end it.
        """
        name, byte = (self._path, key), int(key[:15], 16)
        while True:
            with (lock := _thread_locks.setdefault(name, threading.Lock())):
                if _thread_locks.get(name) is not lock:  # Its last holder has removed it, so take a new one.
                    continue
                try:
                    deadline = time.monotonic() + patience
                    while not self._lock_byte(byte) and time.monotonic() < deadline:
                        while_waiting()
                        time.sleep(_POLL)
                    yield
                    return
                finally:
                    self._lock_byte(byte, release=True)
                    del _thread_locks[name]

    def close(self) -> None:
        """Close the file, which frees this process's claims."""
        file, self._file = self._file, None
        if file is not None:
            os.close(file)

    def _lock_byte(self, byte: int, *, release: bool = False) -> bool:
        """Lock or release one byte of the file. Returns False only if another process holds it."""
        if sys.platform == "win32" or (file := self._file) is None:
            return True
        import fcntl

        try:
            fcntl.lockf(file, fcntl.LOCK_UN if release else fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
        except OSError as error:
            return not isinstance(error, BlockingIOError | PermissionError)
        return True
