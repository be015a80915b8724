"""A gate as a value, and its syntax."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_connections._util.errors import UsageError
from pytest_connections.results.measure import RELIABILITY, Slice
from pytest_connections.results.run import Arm, Case, PlannedCase
from pytest_connections.results.wording import read_number

_COMPARE = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_SYNTAX = re.compile(
    rf"""
    (?: p (?P<percentile> 100 | [1-9]\d?(?:\.\d+)? ) \( \s* )?    # p95(
    (?P<score> {RELIABILITY} | [\w.-]+ )
    (?(percentile) \s* \) ) \s*
    (?: \[ (?P<where> .+ ) \] )? \s*                              # [year=2025, model=m]
    (?P<sign> [<>]=? ) \s*
    (?P<number> -?\d*\.?\d+(?:e-?\d+)? ) \s* (?P<percent> %? )
    """,
    re.VERBOSE,
)
_SCOPES = ("task", "model")  # conditions that choose arms. Any other chooses a slice of an arm's cases


@dataclass(frozen=True)
class Gate:
    """A threshold that a run must meet, such as `success[year=2025]>=40%`, `pass^3>=50%` or `p95(seconds)<=2`.

    Args:
        score: The name of what is measured.
        sign: One of `>=`, `<=`, `>` and `<`.
        threshold: The number as it was typed, such as "40%" or "0.4".
        slices: Only cases that are in all of these are measured. The value `*` stands for a gate on each value.
        task: The one task that it is for, or None for all.
        model: The one model that it is for, or None for all.
        percentile: Measures this percentile of the cases, in place of the mean.
    """

    score: str
    sign: str
    threshold: str
    slices: tuple[Slice, ...] = ()
    task: str | None = None
    model: str | None = None
    percentile: float | None = None

    @classmethod
    def parse(cls, text: str) -> "Gate":
        """Read a gate as a user writes it. Raises UsageError if it cannot be read."""
        match = _SYNTAX.fullmatch(text.strip())
        if not match or (match["where"] and "=" not in match["where"]):
            raise UsageError(
                f"Cannot read the gate {text!r}. Write it as 'success>=50%', 'success[year=2025]>=0.4', 'pass^3>=50%', "
                "'mistakes<=2.5' or 'p95(seconds)<=2', in quotes, so that the shell leaves the > alone."
            )
        where = _read_conditions(match["where"]) if match["where"] else []
        return cls(
            score=match["score"],
            sign=match["sign"],
            threshold=match["number"] + match["percent"],
            slices=tuple(pair for pair in where if pair[0] not in _SCOPES),
            task=dict(where).get("task"),
            model=dict(where).get("model"),
            percentile=float(match["percentile"]) if match["percentile"] else None,
        )

    def __str__(self) -> str:
        score = self.score if self.percentile is None else f"p{self.percentile:g}({self.score})"
        scope = [(name, value) for name, value in (("task", self.task), ("model", self.model)) if value]
        return f"{score}{_write_conditions([*scope, *self.slices])}{self.sign}{self.threshold}"

    @property
    def bound(self) -> float:
        """The threshold as a number: 0.4 for "40%"."""
        return read_number(self.threshold)

    @property
    def is_percentage(self) -> bool:
        """Whether the threshold was written with a percent sign."""
        return self.threshold.endswith("%")

    def holds_at(self, value: float) -> bool:
        """Whether a measured value meets the threshold."""
        # Rounded, so that 7 of 10 meets 70% whatever the last bit of either says.
        return bool(_COMPARE[self.sign](round(value, 12), round(self.bound, 12)))

    def for_task(self, task: str) -> "Gate":
        """The same gate, for one task only."""
        return replace(self, task=task)

    def is_for(self, arm: Arm) -> bool:
        """Whether it applies to an arm's task and model."""
        return self.task in (None, arm.task) and self.model in (None, arm.model)

    def covers(self, case: Case | PlannedCase) -> bool:
        """Whether a case is in every slice that it names."""
        return all(value in case.slices.get(name, ()) for name, value in self.slices)


def _read_conditions(text: str) -> list[Slice]:
    """Split at each comma before `name=`, unless it is within a value's brackets or quotes."""
    pieces = re.split(r",(?=\s*[\w-]+\s*=)", text)
    conditions = []
    while pieces:
        length = next((n for n in range(1, len(pieces) + 1) if _is_complete(",".join(pieces[:n]))), 1)
        name, _, value = ",".join(pieces[:length]).partition("=")
        conditions.append((name.strip(), _unquoted(value.strip())))
        del pieces[:length]
    return conditions


def _is_complete(condition: str) -> bool:
    """Whether its value closes the quote or the brackets that it opens."""
    value = condition.partition("=")[2].strip()
    if value.startswith(("'", '"')):
        return _unquoted(value) != value
    return value.count("[") <= value.count("]")


def _unquoted(value: str) -> str:
    return value[1:-1] if re.fullmatch(r"'.*'|\".*\"", value) else value


def _write_conditions(conditions: Sequence[Slice]) -> str:
    """The conditions in brackets. Their values are quoted only if they would otherwise be read back differently."""
    if not conditions:
        return ""
    bare = ",".join(f"{name}={value}" for name, value in conditions)
    if _read_conditions(bare) == list(conditions):
        return f"[{bare}]"
    return "[" + ",".join(f'{name}="{value}"' for name, value in conditions) + "]"
