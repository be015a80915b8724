"""What the gateway has to tell the user, now and in the report."""

import threading


class Notices:
    """Collects messages for the user. Each is given once, however often it comes up."""

    def __init__(self) -> None:
        self._texts: dict[object, str] = {}
        self._unshown: list[str] = []
        self._lock = threading.Lock()

    def note(self, text: str, topic: object = None) -> None:
        """Add a message to the report. It replaces any earlier one on the same topic."""
        self._texts[topic or text] = text

    def warn(self, text: str, topic: object = None) -> None:
        """Add a message to the report, and have it shown at once. Only the first on a topic is kept."""
        with self._lock:
            if (topic or text) not in self._texts:
                self._texts[topic or text] = text
                self._unshown.append(text)

    def all(self) -> list[str]:
        """Return every note and warning."""
        return list(self._texts.values())

    def take_unshown(self) -> list[str]:
        """Return the warnings that have been added since the last call."""
        with self._lock:
            unshown, self._unshown = self._unshown, []
        return unshown
