"""Keeps syrupy from taking accepted programs and prompts for unused snapshots of its own, which it would delete.

It is a plugin by itself, so that it holds under `-p no:connections` too.
"""

from collections.abc import Generator, Iterator
from typing import Any

import pytest
from syrupy.extensions import base

from pytest_connections._util.patches import replaced
from pytest_connections.snapshots import PROGRAM_SUFFIX, PROMPT_SUFFIX


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish() -> Generator[None]:
    """Hide our files from syrupy while it looks for unused snapshots."""
    walk = vars(base)["walk_snapshot_dir"]

    def walk_past_ours(*args: Any, **options: Any) -> Iterator[str]:
        return (path for path in walk(*args, **options) if not path.endswith((PROGRAM_SUFFIX, PROMPT_SUFFIX)))

    # syrupy can ignore only whole extensions, which would hide the user's own .yaml and .txt snapshots.
    with replaced(base, walk_snapshot_dir=walk_past_ours):
        return (yield)
