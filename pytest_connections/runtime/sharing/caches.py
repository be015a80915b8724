"""Finds a program that remembers answers between cases, where that would credit one model with another's.

A cache, such as `functools.cache` around a predictor, is part of what ships, and is fine while one arm plays the
program. Once a second arm does, a few plays are repeated on their own replies, which costs nothing. A program that
remembers nothing makes the same calls again. The plays to repeat are those that may have filled a cache: each made more
calls than another play of its example, or was the first to make so many.
"""

import threading
import weakref
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import dspy

from pytest_connections._util.hashing import fingerprint
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import CallFailed, NoReply
from pytest_connections.results.run.calls import Asker
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.logged_call import LoggedCall
from pytest_connections.task.identity import read_fields

# A program that leaves a call to chance makes it sooner or later. One that has it in a cache never does.
_MOST_REPEATS = 30
_MOST_EXAMPLES_KEPT = 200  # so that memory does not grow with the run


@dataclass(frozen=True)
class Recording:
    """One play of a program: its inputs, its prompts (None for the source's), and the model calls that it made."""

    inputs: Mapping[str, Any]
    prompts: dspy.Module | None
    calls: list[LoggedCall]

    @property
    def counts(self) -> Counter[str]:
        """How many calls each predictor made."""
        return Counter(call.predictor for call in self.calls)


Repeat = Callable[[Recording, CallLog], object]
"""Runs the program on a recording's inputs and prompts."""


def _skipped_predictor(recording: Recording, repeat: Repeat, log: CallLog) -> str | None:
    """Repeat a play on its recorded replies, and name a predictor whose call it skips every time, if there is one."""
    made = recording.counts
    missing = made.copy()
    for _ in range(_MOST_REPEATS):
        detached: dict[str, Any] = {
            "parent": None,
            "before_call": None,
            "recorded_reply": partial(_take_reply, list(recording.calls)),
        }
        try:
            with log.playing(Asker.PROGRAM, **detached) as again, dspy.context(trace=[]):
                repeat(recording, again)
        except (Exception, NoReply):
            return None  # a repeat that fails is no evidence of a cache
        missing &= made - Counter(call.predictor for call in again.calls)
        if not missing:
            return None
    return next(iter(missing))


def _take_reply(unused: list[LoggedCall], call: LoggedCall) -> Reply:
    """The recorded reply to this request, or to this predictor's next one, since a request may hold a new id."""
    candidates = [each for each in unused if each.predictor == call.predictor]
    recorded = next((each for each in candidates if each.request == call.request), next(iter(candidates), None))
    if recorded is None or recorded.reply is None:
        raise CallFailed("The first play made no such call.")
    unused.remove(recorded)
    return replace(recorded.reply, reused=True)


class CacheCheck:
    """Watches one program for answers that it remembers between cases.

    It outlasts a run, since a script may evaluate one model after another in the same process.
    """

    _by_program_id: ClassVar[dict[int, Any]] = {}

    def __init__(self) -> None:
        self._arms: set[str] = set()
        self._fullest: dict[str, Recording] = {}  # for each example, the play with the most calls
        self._differences_seen: set[tuple[str, int, int | None]] = set()
        self._unchecked: list[Recording] = []
        self._problem = ""
        self._lock = threading.Lock()

    @classmethod
    def of(cls, program: object, arm: str) -> Self:
        """The check for a task's `program`, which is about to be played by this arm."""
        if id(program) not in cls._by_program_id:
            cls._by_program_id[id(program)] = cls()
            weakref.finalize(program, cls._by_program_id.pop, id(program))
        check: Self = cls._by_program_id[id(program)]
        check._arms.add(arm)
        return check

    def after_play(self, recording: Recording, repeat: Repeat, log: CallLog) -> None:
        """Note a play, and once several arms play the program, repeat the plays that may have filled a cache.

        Args:
            recording: The play that has just ended.
            repeat: Runs the program again.
            log: The play's log, through which the run is failed if a cache is found.
        """
        example = fingerprint(read_fields(recording.inputs)[0])
        with self._lock:
            earlier = self._fullest.get(example)
            self._keep_if_it_called_more(recording, than=earlier)
            if earlier:
                self._keep_if_it_called_more(earlier, than=recording)
                self._fullest[example] = max(earlier, recording, key=lambda each: len(each.calls))
            elif len(self._fullest) < _MOST_EXAMPLES_KEPT:
                self._fullest[example] = recording
            if len(self._arms) == 1:
                return
            due, self._unchecked = self._unchecked, []
        for each in due:
            if predictor := _skipped_predictor(each, repeat, log):
                self._problem = (
                    f"Given an example again, the program skipped its call of {predictor}. So it has a cache, or a "
                    "worker that serves many cases, and one model or prompt would be scored on another's answers. "
                    "Make the cache in __init__ and pass the class as program=, or run each model in a process of "
                    "its own and join the run files with `pytest-connections report`."
                )
        if self._problem:
            raise log.refuse(self._problem)

    def _keep_if_it_called_more(self, recording: Recording, than: Recording | None) -> None:
        """Queue a play to be repeated if some predictor made more calls in it than in the other play.

        Models differ in their calls on many examples, so only the first play with each pair of counts is queued.
        """
        differences = {
            (predictor, count, than.counts[predictor] if than else None)
            for predictor, count in recording.counts.items()
            if than is None or count > than.counts[predictor]
        }
        if differences - self._differences_seen:
            self._differences_seen |= differences
            self._unchecked.append(recording)
