"""The game's commands, `check` and `solve`. Every command line loads this, so it imports nothing slow."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from pytest_connections.report.text import printable

CHECK_HELP = "read a puzzle file or folder and say what it holds"
SOLVE_HELP = "play a board whose answer you do not have: it proposes each group, and you give the feedback"


def add_check_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments of `check`."""
    parser.add_argument("path", type=Path, metavar="PATH")


def check(args: argparse.Namespace) -> int:
    """Prints what a puzzle file holds. The exit status is 1 if none of its puzzles can be played."""
    from pytest_connections.connections.formats import read_puzzles

    found = read_puzzles(args.path)
    print(printable(found.describe()))
    return 0 if found.puzzles else 1


def add_solve_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments of `solve`."""
    parser.add_argument(
        "words",
        nargs="*",
        metavar="WORD",
        help='the 16 words; quote one with a space, "ICE CREAM". Default: paste them',
    )


def solve(arguments: Sequence[str], *, with_model: bool) -> int:
    """Plays a board with the person at the terminal.

    Args:
        arguments: The words from the command line. If there are none, the person is asked for them.
        with_model: Whether to ask DSPy's current model for the groups.
    """
    from pytest_connections.connections.players import minilm
    from pytest_connections.connections.solve import advisers, board, dialogue

    minilm.check_installed("solve")
    words = board.checked_board(board.words_in_arguments(arguments) if arguments else dialogue.ask_for_words())
    minilm.load()  # so that a failed download is found before any reply is paid for
    dialogue.play(words, advisers.ModelAdviser() if with_model else advisers.advise_from_words)
    return 0
