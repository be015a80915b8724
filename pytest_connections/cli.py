"""The `pytest-connections` command. Each command imports only what it needs, so that it starts quickly."""

import argparse
import gc
import io
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import NoReturn

from pytest_connections._util.errors import UsageError
from pytest_connections.connections import commands as game_commands
from pytest_connections.report.text import printable

USAGE_ERROR = 4
INTERRUPTED = 130

_RECENT_RUNS = 50  # how many `history` reads, and so how many `clean` keeps
_RUN_HELP = "a run file, or a kept run's name in `history`"


class _Parser(argparse.ArgumentParser):
    """Raises `UsageError` for bad arguments, because argparse's own exit status, 2, means an incomplete run here."""

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().rstrip()}")


def run_as_script() -> int:
    """The entry point of the installed command."""
    gc.disable()  # a run file is millions of small objects, and none is garbage before the end
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit status. `argv` is the arguments, by default those of the process."""
    try:
        args = _parser().parse_args(argv)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a console may not have every letter
        return int(args.command(args)) if args.is_interactive else _run_with_output_held(args)
    except UsageError as error:
        print(printable(f"ERROR: {error}"), file=sys.stderr)
        return USAGE_ERROR
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return INTERRUPTED


def _run_with_output_held(args: argparse.Namespace) -> int:
    """Prints only once the command has finished, so that a closed pipe, as with `| head`, cannot change its status."""
    output = io.StringIO()
    try:
        with redirect_stdout(output):
            return int(args.command(args))
    finally:
        _show(output.getvalue())


def _show(text: str) -> None:
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:  # Python flushes once more as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="pytest-connections", description="Work with saved runs, programs and data files.")
    parser.set_defaults(is_interactive=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, help_text: str, command: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=help_text, description=help_text)
        subparser.set_defaults(command=command)
        return subparser

    def add_about_runs(name: str, help_text: str) -> argparse.ArgumentParser:
        subparser = add(name, help_text, lambda args: _about_runs(name, args))
        _add_folder_argument(subparser)
        return subparser

    _report_arguments(add_about_runs("report", "merge saved runs, apply gates and render them"))

    show = add_about_runs("show", "list a run's failed cases, or print one case with every call that it made")
    show.add_argument("id", nargs="?", metavar="ID", help="the example's id. Default: list the failed cases")
    show.add_argument("run", nargs="?", type=Path, metavar="RUN", help=f"{_RUN_HELP}. Default: the last run")
    show.add_argument("--full", action="store_true", help="fold nothing in a case, and list every failure")

    diff = add_about_runs("diff", "say what differs between two runs, and show each case that flipped")
    diff.add_argument("old", type=Path, metavar="OLD", help=_RUN_HELP)
    diff.add_argument("new", nargs="?", type=Path, metavar="NEW", help="default: the last run")

    history = add_about_runs("history", "list runs by task and model, with significant steps and unstable cases")
    history.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="default: the eval folder's runs")
    history.add_argument(
        "--last", type=int, default=_RECENT_RUNS, metavar="N", help="how many of those to read. Default: %(default)s"
    )
    history.add_argument("--html", type=Path, metavar="PATH", help="plot the trends in a self-contained page")

    review = add_about_runs("review", "give your own verdicts on a random sample of a run's answers")
    review.set_defaults(is_interactive=True)
    review.add_argument("run", nargs="?", type=Path, metavar="RUN", help=f"{_RUN_HELP}. Default: the last run")
    review.add_argument("--sample", type=int, default=50, metavar="N", help="how many examples to draw. Default: 50")
    review.add_argument("--sheet", action="store_true", help="add blank rows to the reviews file, for a spreadsheet")
    review.add_argument("--task", metavar="NAME", help="default: each task that has a judge or a reviews file")
    review.add_argument("--model", metavar="NAME", help="default: every model of the run")

    _clean_arguments(add("clean", "free the space of old runs, and of stored replies if asked to", _clean))

    export = add("export", "write an accepted program as JSON for DSPy's own load()", _export)
    export.add_argument("snapshot", type=Path, metavar="SNAPSHOT")
    export.add_argument("output", type=Path, metavar="OUTPUT.json")
    export.add_argument("--program", required=True, metavar="MODULE:NAME", help="a dspy.Module, or what makes one")

    game_commands.add_check_arguments(add("check", game_commands.CHECK_HELP, game_commands.check))
    solve = add("solve", game_commands.SOLVE_HELP, _solve)
    solve.set_defaults(is_interactive=True)
    game_commands.add_solve_arguments(solve)
    solve.add_argument("--model", "--eval-model", metavar="NAME", help="a language model to ask. Default: none")
    solve.add_argument("--api-base", "--eval-api-base", metavar="URL", help="an OpenAI-compatible server that has it")
    solve.add_argument("--dir", "--eval-dir", type=Path, help="the eval folder, where its replies are stored")
    return parser


def _report_arguments(report: argparse.ArgumentParser) -> None:
    report.add_argument("runs", nargs="*", type=Path, metavar="RUN", help=f"{_RUN_HELP}. Default: the last run")
    report.add_argument(
        "--baseline",
        "--eval-baseline",
        action="append",
        default=[],
        type=Path,
        metavar="RUN",
        help="fail on a significant drop from that run. May be repeated",
    )
    for name, help_text in [
        ("json", "write the merged run"),
        ("html", "write a self-contained HTML report"),
        ("markdown", "write a Markdown summary"),
    ]:
        report.add_argument(f"--{name}", f"--eval-{name}", type=Path, metavar="PATH", help=help_text)
    report.add_argument("--gate", "--eval-gate", action="append", default=[], metavar="EXPR", help="add a threshold")
    report.add_argument("--margin", "--eval-margin", default="0", metavar="RATE", help="the drop to let pass")
    report.add_argument("--mlflow", "--eval-mlflow", metavar="URI", help="log the run to MLflow")
    report.add_argument("--save-baseline", type=Path, metavar="PATH", help="write a small run file to commit")
    report.add_argument(
        "--accept-drop", "--eval-accept-drop", action="store_true", help="let --save-baseline save a significant drop"
    )
    report.add_argument("-v", "--verbose", action="store_true", help="print every table")


def _clean_arguments(clean: argparse.ArgumentParser) -> None:
    _add_folder_argument(clean)
    clean.add_argument(
        "--keep", type=int, default=_RECENT_RUNS, metavar="N", help="how many runs to keep. Default: %(default)s"
    )
    clean.add_argument(
        "--replies-older-than", metavar="AGE", help="also remove these paid replies, such as 30d. Default: keep all"
    )


def _add_folder_argument(parser: argparse.ArgumentParser) -> None:
    help_text = "the eval folder. Default: the project's eval_dir, or the nearest .evals"
    parser.add_argument("--dir", "--eval-dir", type=Path, help=help_text)


def _eval_folder(given: Path | None) -> Path:
    """The given folder, or the one in the project's config, or the nearest `.evals` with runs. It may not exist."""
    from pytest_connections.engine.planning.project import find_project
    from pytest_connections.storage.run_file import kept_paths

    if given:
        return given
    root, configured = find_project(Path.cwd())
    if configured.get("dir"):
        return root / Path(configured["dir"]).expanduser()
    nearest = (folder / ".evals" for folder in (Path.cwd(), *Path.cwd().parents))
    return next(filter(kept_paths, nearest), root / ".evals")


def _about_runs(name: str, args: argparse.Namespace) -> int:
    """Runs the function of that name in report/commands.py."""
    from pytest_connections.engine.planning.project import find_project
    from pytest_connections.report import commands

    args.dir = _eval_folder(args.dir)
    args.root, _ = find_project(Path.cwd())
    return int(getattr(commands, name)(args))


def _clean(args: argparse.Namespace) -> int:
    from pytest_connections.engine.cleaning import clean
    from pytest_connections.engine.planning.config import seconds_in

    if args.keep < 0:
        raise UsageError("--keep takes a count of 0 or more.")
    cutoff = None
    if args.replies_older_than is not None:
        if (age := seconds_in(args.replies_older_than)) is None:
            raise UsageError("--replies-older-than takes an age with its unit, such as 12h or 30d.")
        cutoff = time.time() - age
    print(printable("\n".join(clean(_eval_folder(args.dir), keep_runs=args.keep, replies_before=cutoff))))
    return 0


def _solve(args: argparse.Namespace) -> int:
    if args.model is None:
        if args.api_base:
            raise UsageError("--api-base needs a --model to ask the server for.")
        return game_commands.solve(args.words, with_model=False)
    from pytest_connections.engine.process import keep_dspy_offline

    keep_dspy_offline()  # before DSPy is imported
    from pytest_connections.engine.gateways import calling
    from pytest_connections.results.wording import counted, dollars

    with calling(args.model, api_base=args.api_base, eval_folder=args.dir) as log:
        status = game_commands.solve(args.words, with_model=True)
    usage = log.usage
    print(f"{counted(usage.calls, 'call')}, {usage.replayed} reused from the store. Cost: {dollars(usage.cost)}.")
    return status


def _export(args: argparse.Namespace) -> int:
    from pytest_connections.snapshots.export import export_command

    export_command(args.snapshot, args.output, args.program)
    print(printable(f"Wrote {args.output}."))
    return 0
