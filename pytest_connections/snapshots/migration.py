"""Reads the snapshots of older releases. No other module knows what those looked like.

Release 0.1.0 wrote format 1. Its program snapshots are turned into today's form. Its prompt snapshots cannot be,
because they hold one example's inputs where there now are placeholders, so they have to be written again.
"""

import re
from collections.abc import Mapping
from typing import Any

from pytest_connections._util.errors import UsageError
from pytest_connections.snapshots.messages import SECTION

FORMAT = 2

_KEY = re.compile(r"[0-9a-f]{16}")
_IMPLAUSIBLE = 1e-6


def migrate_program(data: Mapping[str, Any]) -> dict[str, Any]:
    """The data of a program snapshot in today's form, whichever release wrote it.

    Format 1 cannot say how the program did (`evidence`), nor what near copies of its examples look like
    (`seen_parts`), so these are empty. It has no `checksum` either. In its place comes `seen_looks_whole`, which says
    whether the list of examples seen appears to be all there.

    Raises:
        UsageError: A later release wrote the file.
    """
    if data["format"] == FORMAT:
        return {**data, "seen_looks_whole": None}
    if data["format"] == 1:
        return {
            **data,
            "format": FORMAT,
            "evidence": {},
            "seen_parts": [],
            "seen_looks_whole": _has_all_its_keys(data.get("seen")),
        }
    raise UsageError(f"it has format {data['format']}, and this release reads up to {FORMAT}. Upgrade")


def is_outdated_prompt(text: str) -> bool:
    """Whether a prompt snapshot has a format that cannot be compared with today's. Format 1 has no heading."""
    return text.startswith(SECTION)


def _has_all_its_keys(keys: list[Any] | None) -> bool:
    """Whether a list of example keys appears not to be cut short.

    The keys are sorted hashes, so the last of a whole list is close to the highest possible one.
    """
    if not keys or not _KEY.fullmatch(str(keys[-1])):
        return False
    chance_that_none_is_higher: float = (int(keys[-1], 16) / 16**16) ** len(keys)
    return chance_that_none_is_higher > _IMPLAUSIBLE
