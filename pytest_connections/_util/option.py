"""An option: one definition for a flag, a config key and a keyword of `evaluate()`."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_connections._util.errors import UsageError


@dataclass(frozen=True)
class Option:
    """An option, defined once for the command line, pytest's config and `evaluate()`.

    `Option("max_cost", …)` is the flag `--eval-max-cost`, the config key `eval_max_cost` and the keyword `max_cost=`.

    Args:
        name: Its name as a keyword.
        metavar: What stands for its value in `--help`, such as "USD". With "", the option is a switch.
        help: Its description in `--help`.
        parse: Turns text into the value. For bad text it raises a `ValueError` whose message completes the sentence
            "--eval-max-cost takes …", such as "a number above 0".
        many: Whether it can be repeated. Its value is then a tuple.
        short: Whether its flag also works without `eval-`, as `--model` does.
        in_config: Whether it has a config key. Without one, it must be given for each run.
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
        """Its key in pytest's config, such as `eval_max_cost`."""
        return f"eval_{self.name}"

    @property
    def flag(self) -> str:
        """Its flag on the command line, such as `--eval-max-cost`."""
        return f"--{self.key.replace('_', '-')}"

    def read(self, given: Any, folder: Path) -> Any:
        """Return the option's value. Raises `UsageError` if it cannot be parsed.

        Args:
            given: What was typed, configured, or passed to `evaluate()`.
            folder: Where a relative path starts from.
        """
        if not self.metavar:
            return str(given).lower() in ("true", "1", "yes", "on")
        if not self.many:
            return self._read_one(given, folder)
        if isinstance(given, dict):
            given = [f"{key}={_as_typed(value)}" for key, value in given.items()]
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


def _as_typed(value: object) -> str:
    """Write a Python value as it would be typed on the command line."""

    if isinstance(value, tuple):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)
