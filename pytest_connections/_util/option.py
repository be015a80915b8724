"""An option: one definition for a flag, a config key and a keyword of `evaluate()`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_connections._util.errors import UsageError


@dataclass(frozen=True)
class Option:
    """`Option("max_cost", …)` is `--eval-max-cost`, the config's `eval_max_cost`, and `max_cost=`.

    `parse` turns text into the value, and raises a `ValueError` that says what it takes. With no `metavar`, the
    option is a switch. `many` options can be repeated. A `short` one also answers to its name without `eval-`.
    One that is not `in_config` has no config key, so it must be given for each run.
    """

    name: str
    metavar: str
    help: str
    parse: Callable[[str], Any] = str
    many: bool = False
    short: bool = False
    in_config: bool = True

    @property
    def key(self) -> str:
        return f"eval_{self.name}"

    @property
    def flag(self) -> str:
        return f"--{self.key.replace('_', '-')}"

    def read(self, given: Any, folder: Path) -> Any:
        """The value of what was typed, configured or passed. A relative path starts from `folder`."""
        if not self.metavar:
            return str(given).lower() in ("true", "1", "yes", "on")
        if not self.many:
            return self._read_one(given, folder)
        if isinstance(given, dict):
            given = [f"{key}={_text(value)}" for key, value in given.items()]
        return tuple(self._read_one(each, folder) for each in (given if isinstance(given, list | tuple) else [given]))

    def _read_one(self, given: Any, folder: Path) -> Any:
        if not isinstance(given, str | int | float | Path | list | tuple):
            return given  # an object, such as a dspy.LM
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given).strip()
        try:
            if not text:
                raise ValueError("a value, and was given an empty one")
            value = self.parse(text)
        except UsageError:
            raise
        except ValueError as error:
            raise UsageError(f"{self.flag} takes {error}.") from None  # without the value, which may hold a key
        return folder / value.expanduser() if isinstance(value, Path) else value


def _text(value: object) -> str:

    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
