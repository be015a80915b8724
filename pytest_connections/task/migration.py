"""The fingerprints by which files of formats 1 and 2 know an example.

They can be worked out only from the examples themselves. So a run passes them on to the code that reads those files.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

import dspy

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.plain import plain
from pytest_connections.task.identity import SCALARS


def former_fingerprints(fields_by_fingerprint: Mapping[str, dspy.Example]) -> dict[str, str]:
    """Today's fingerprints under those of formats 1 and 2, where the two differ.

    Those formats named an object by its `repr`, which may leave out some of its content or hold a memory address.
    """
    former = {}
    for current, fields in fields_by_fingerprint.items():
        if not all(type(value) in SCALARS or isinstance(value, Iterator) for value in fields.values()):
            with suppress(TypeError, ValueError):  # then no older file can have held it
                former[fingerprint(plain(fields))] = current
    return {old: current for old, current in former.items() if old != current}


def unambiguous(formers: Iterable[Mapping[str, str]]) -> dict[str, str]:
    """Merge results of `former_fingerprints`, leaving out any old fingerprint that stood for several of today's."""
    todays: dict[str, set[str]] = defaultdict(set)
    for former in formers:
        for old, new in former.items():
            todays[old].add(new)
    return {old: new.pop() for old, new in todays.items() if len(new) == 1}
