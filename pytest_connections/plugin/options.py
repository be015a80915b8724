"""The options. Each `--eval-some-name` is also the config key `eval_some_name`."""

from typing import Literal, NamedTuple

import pytest


class Option(NamedTuple):
    name: str
    metavar: str
    help: str
    kind: Literal["one", "many", "flag"] = "one"

    @property
    def flag(self) -> str:
        return f"--eval-{self.name.replace('_', '-')}"

    @property
    def key(self) -> str:
        return f"eval_{self.name}"


OPTIONS = [
    Option(
        "model",
        "NAME",
        "Also --model. A DSPy model; repeat to compare. Default: the embedding player",
        "many",
    ),
    Option("puzzles", "PATH", "Also --puzzles. A puzzle file or folder. Default: the bundled set"),
    Option("rules", "NAME", "classic (default), nyt or oneshot"),
    Option("api_base", "URL", "An OpenAI-compatible chat-completions server"),
    Option("lm", "KEY=VALUE", "A model setting: temperature, max_tokens, reasoning_effort, timeout", "many"),
    Option("limit", "N", "Play a seeded sample of N examples"),
    Option("seed", "N", "The seed of samples, splits and the optimizer. Default: 0"),
    Option("repeats", "K", "Play each example K times"),
    Option("shard", "I/N", "Play the I-th of N parts, for `pytest-connections report` to merge"),
    Option("gate", "EXPR", "A threshold, such as 'success>=50%%' or 'success[year=2025]>=0.4'", "many"),
    Option("baseline", "RUN.json", "Fail on a significant drop from that run"),
    Option("margin", "RATE", "Let a drop from the baseline pass up to this size, such as 2%%"),
    Option("stop_early", "", "Stop once the gates are decided", "flag"),
    Option("max_cost", "USD", "Stop when the run has spent this much"),
    Option("price", "[MODEL=]IN,OUT", "Dollars per million tokens, where the provider reports no cost", "many"),
    Option("patience", "SECONDS", "How long a provider may be down before the run stops. Default: 90"),
    Option("replies", "MODE", "Reuse stored replies up to an age (default 12h), none (fresh), or any (replay)"),
    Option("optimize", "", "Also --optimize. Compile, score on held-out examples, and snapshot", "flag"),
    Option("split", "TRAIN,VAL,HELD", "The sizes of --optimize's split. Default: 60,40,100"),
    Option("teacher", "NAME", "The model that makes demos. Default: the model itself"),
    Option("prompt_model", "NAME", "The model that proposes instructions. Default: the model itself"),
    Option("auto", "BUDGET", "MIPROv2's budget: light (default), medium or heavy"),
    Option("program", "P", "baseline, or a program file. Default: the model's accepted snapshot, if any"),
    Option("dir", "DIR", "Where replies and runs are stored. Default: .evals"),
    Option("folders", "DIR", "Folders of evals only, where -n means threads. Default: evals", "many"),
    Option("json", "PATH", "Write the run file"),
    Option("html", "PATH", "Write a self-contained HTML report"),
    Option("markdown", "PATH", "Write a Markdown summary"),
    Option("mlflow", "URI", "Log the run to MLflow"),
]


def register(parser: pytest.Parser) -> None:
    group = parser.getgroup("evals", "evals (pytest-connections)")
    for option in OPTIONS:
        if option.kind == "flag":
            group.addoption(option.flag, action="store_true", default=None, help=option.help)
            parser.addini(option.key, f"As {option.flag}", type="bool", default=None)
        else:
            action = "append" if option.kind == "many" else "store"
            group.addoption(option.flag, action=action, metavar=option.metavar, help=option.help)
            kind = "linelist" if option.kind == "many" else str | int | float
            parser.addini(option.key, f"As {option.flag}", type=kind, default=None)  # type: ignore[arg-type]
