"""A run's options. Each field is a flag, a config key and a keyword of `evaluate()`.

Every pytest run loads this to list the flags, so it imports nothing slow.
"""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any

from pytest_connections._util.errors import UsageError
from pytest_connections._util.option import Option
from pytest_connections.optimize import DEFAULT_OPTIMIZER, OPTIMIZERS

DEFAULT_CONCURRENCY = 8
ONE_PROCESS = ("optimize", "stop_early", "estimate", "batch")  # the options that xdist's workers cannot share

_SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _matching(pattern: str, expected: str, convert: Callable[[str], Any] = str) -> Callable[[str], Any]:
    """Return a parser that converts text which matches `pattern`, and otherwise says what was `expected`."""

    def parse(text: str) -> Any:
        if not re.fullmatch(pattern, text):
            raise ValueError(expected)
        return convert(text)

    return parse


def seconds_in(age: str) -> float | None:
    """The seconds in an age such as 30m, 12h or 7d, or None if the text is not an age."""
    found = re.fullmatch(r"(\d*\.?\d+)([smhd])", age)
    return float(found[1]) * _SECONDS_IN[found[2]] if found else None


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))


def _amount(text: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    raise ValueError("a number above 0")


def _shard(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"\d+[/,]\d+", text) or not 1 <= _numbers(text)[0] <= _numbers(text)[1]:
        raise ValueError("I/N, with I from 1 to N")
    return _numbers(text)


def _url(text: str) -> str:
    from pytest_connections.lm.providers.settings import parse_url

    try:
        return parse_url(text)
    except UsageError:
        raise ValueError("a URL such as http://localhost:8000/v1") from None


def _margin(text: str) -> float:
    from pytest_connections.results.comparison.compare import parse_margin

    return parse_margin(text)


def _program(text: str) -> Path | str:
    return text if text == "baseline" else Path(text)


_count = _matching(r"0*[1-9]\d*", "a whole number from 1", int)
_seed = _matching(r"\d{1,9}", "a whole number from 0, of up to nine digits", int)
_sizes = _matching(r"[1-9]\d*(, *[1-9]\d*){2}", "three sizes, such as 60,40,100", _numbers)
_auto_level = _matching("light|medium|heavy", "light, medium or heavy")
_optimizer = _matching("|".join(OPTIMIZERS), f"one of {', '.join(OPTIMIZERS)}")


def _value(metavar: str, help: str, parse: Callable[[str], Any] = str, default: Any = None) -> Any:
    """A field of `Config` for an option that takes one value."""
    if default:
        help = f"{help}. Default: {default}"
    return field(default=default, metadata={"metavar": metavar, "help": help, "parse": parse})


def _repeatable(metavar: str, help: str, parse: Callable[[str], Any] = str, *, short: bool = False) -> Any:
    """A field of `Config` for an option that can be repeated."""
    return field(default=(), metadata={"metavar": metavar, "help": help, "parse": parse, "many": True, "short": short})


def _switch(help: str, *, short: bool = False, in_config: bool = True) -> Any:
    """A field of `Config` for an option that takes no value."""
    return field(default=False, metadata={"metavar": "", "help": help, "short": short, "in_config": in_config})


@dataclass(frozen=True, kw_only=True)
class Config:
    """The options of a run, parsed. Make one with `read_config`.

    A field that is defined with help text is an `Option`: `max_cost` is the flag `--eval-max-cost`, the config key
    `eval_max_cost` and the keyword `max_cost=` of `evaluate()`. The fields after those are facts about the run.
    """

    model: tuple[Any, ...] = _repeatable(
        "NAME", "A DSPy model, or 'NAME[temperature=0]'. Repeat to compare", short=True
    )
    api_base: str | None = _value("URL", "An OpenAI-compatible chat-completions server", _url)
    lm: tuple[str, ...] = _repeatable("KEY=VALUE", "A setting for every --model: temperature, max_tokens, timeout")
    limit: int | None = _value("N", "Play a seeded sample of N examples", _count)
    seed: int = _value("N", "The seed of samples, splits and the optimizer", _seed, 0)
    repeats: int = _value("K", "Play each example K times", _count, 1)
    shard: tuple[int, int] | None = _value("I/N", "Play the I-th of N parts, for `report` to merge", _shard)
    program: Any = _value("P", "baseline, or a program file. Default: the model's accepted snapshot, if any", _program)

    gate: tuple[str, ...] = _repeatable("EXPR", "A threshold, such as 'success>=50%' or 'p95(seconds)<=2'")
    baseline: tuple[Path, ...] = _repeatable("RUN.json", "Fail on a significant drop from that run", Path)
    margin: float = _value("RATE", "Let a drop from the baseline pass up to this size, such as 2%", _margin, 0.0)
    accept_drop: bool = _switch("Let --snapshot-update save a significant drop as the baseline", in_config=False)
    stop_early: bool = _switch("Stop once the gates and the baseline are decided")

    estimate: bool = _switch("Play a small pilot, and say what the same command would cost")
    batch: bool = _switch("Call through the provider's batch API: half the price, and up to hours a step")
    max_cost: float | None = _value("USD", "Stop when the run has spent this much", _amount)
    price: tuple[str, ...] = _repeatable(
        "[MODEL=]IN,OUT", "Dollars per million tokens, where the provider reports no cost"
    )
    patience: float = _value("SECONDS", "How long a provider may be down before the run stops", _amount, 90)
    replies: str = _value("MODE", "Reuse stored replies up to an age, none (fresh), or any (replay)", str, "12h")

    optimize: bool = _switch("Compile, score on held-out examples, and snapshot", short=True)
    optimizer: tuple[Any, ...] = _repeatable(
        "NAME", f"One of {', '.join(OPTIMIZERS)}. Repeat it to compare. Default: {DEFAULT_OPTIMIZER}", _optimizer
    )
    split: tuple[int, int, int] | None = _value("TRAIN,VAL,HELD", "--optimize's sizes. Default: 60,40,100", _sizes)
    teacher: Any = _value("NAME", "The model that makes demos. Default: the model itself")
    prompt_model: Any = _value("NAME", "The model that proposes instructions. Default: the model itself")
    auto: str = _value("BUDGET", "The optimizer's budget: light, medium or heavy", _auto_level, "light")

    dir: Path = _value("DIR", "Where replies and runs are stored", Path, Path(".evals"))
    folders: tuple[str, ...] = _repeatable("DIR", "A folder of evals only, where -n means threads. Default: evals")
    harmless_fixtures: tuple[str, ...] = _repeatable("NAME", "A fixture that no case depends on, and need not wait for")
    json: Path | None = _value("PATH", "Write the run file", Path)
    html: Path | None = _value("PATH", "Write a self-contained HTML report", Path)
    markdown: Path | None = _value("PATH", "Write a Markdown summary", Path)
    mlflow: str | None = _value("URI", "Log the run to MLflow")

    concurrency: int = DEFAULT_CONCURRENCY
    """How many model calls may be in flight. In pytest it comes from `-n`."""
    snapshot_update: bool = False
    """Whether to accept changed programs and prompts, and rewrite baselines. In pytest it is syrupy's flag."""
    root: Path
    """The project's folder."""
    started: float = field(default_factory=time.time)
    """When the run started, as a Unix time."""
    typed: frozenset[str] = frozenset()
    """The names of the options given for this run, and not by the project's config."""
    for_tasks: Mapping[str, Any] = field(default_factory=dict)
    """The values of the options that kinds of task add."""

    @property
    def replies_since(self) -> float:
        """The Unix time from which on stored replies are reused."""
        if self.replies in ("fresh", "replay"):
            return self.started if self.replies == "fresh" else 0.0
        if (age := seconds_in(self.replies)) is not None:
            return max(0.0, self.started - age)
        try:
            return min(self.started, datetime.fromisoformat(self.replies).timestamp())
        except ValueError:
            raise UsageError("--eval-replies takes fresh, replay, an age (30m, 12h, 7d) or an ISO time.") from None

    @property
    def needs_one_process(self) -> bool:
        """Whether an option is set that xdist's workers cannot share."""
        return any(getattr(self, name) for name in ONE_PROCESS)

    def check(self) -> None:
        """Refuse options that do not go together."""
        updates_baseline = self.snapshot_update and self.baseline
        clashes = {
            "--optimize compiles from the source program, so leave out --eval-program.": (
                self.optimize and isinstance(self.program, Path)
            ),
            "--optimize cannot be sharded: each shard would compile again.": self.optimize and self.shard,
            "--eval-stop-early decides one whole run. Leave it out with --optimize or --eval-shard.": (
                self.stop_early and (self.optimize or self.shard)
            ),
            "A batch is paid for whole, so --eval-stop-early would save nothing.": self.stop_early and self.batch,
            "--snapshot-update rewrites the baseline from a whole run. Leave out --eval-stop-early and --eval-shard.": (
                updates_baseline and (self.stop_early or self.shard)
            ),
            "--eval-accept-drop needs --snapshot-update and an --eval-baseline to save the drop to.": (
                self.accept_drop and not updates_baseline
            ),
            "--eval-margin needs an --eval-baseline to drop from.": "margin" in self.typed and not self.baseline,
            "concurrency takes a whole number from 1.": not isinstance(self.concurrency, int) or self.concurrency < 1,
        }
        for message, applies in clashes.items():
            if applies:
                raise UsageError(message)


OPTIONS = [Option(each.name, **each.metadata) for each in fields(Config) if each.metadata]


def root_without_config(here: Path) -> Path:
    """The project's folder if it has no config file. From inside evals/ it is the parent, to share its replies."""
    return here.parent if here.name == "evals" else here


def remove_old_run_file(path: Path, baselines: Iterable[Path], started: float) -> None:
    """Remove the file at `path`, if it is the run file of an earlier run, which the eval folder still has.

    Args:
        path: Where this run's file was to be written.
        baselines: This run's baselines, which are never removed.
        started: When this run started, as a Unix time.
    """
    if path.is_file() and path.stat().st_mtime < started and path.resolve() not in map(Path.resolve, baselines):
        text = path.read_bytes()
        if b'"verdict"' in text[:200] and b'"checks"' in text:  # a saved baseline has no checks
            path.unlink()


def read_config(
    typed: Mapping[str, Any], configured: Mapping[str, Any], task_options: Iterable[Option], here: Path, **facts: Any
) -> Config:
    """Parse and check a run's options. Raises `UsageError` for a bad value, or for options that clash.

    Args:
        typed: The options given for this run, by name. They win over the configured ones.
        configured: The options in the project's config. Their paths start from the project's root.
        task_options: The options that kinds of task add.
        here: The folder from which typed paths start.
        facts: The fields of `Config` that are not options. `root` is required.
    """

    def values_of(options: Iterable[Option]) -> dict[str, Any]:
        values = {}
        for option in options:
            if typed.get(option.name) is not None:
                values[option.name] = option.read(typed[option.name], here)
            elif option.in_config and configured.get(option.name) not in (None, ""):
                values[option.name] = option.read(configured[option.name], facts["root"])
        return values

    config = Config(
        **{"dir": facts["root"] / ".evals"} | values_of(OPTIONS),
        typed=frozenset(name for name, value in typed.items() if value is not None),
        for_tasks=values_of(task_options),
        **facts,
    )
    config.check()
    return config
