"""The game's commands, `check` and `solve`. Every command line loads this, so it imports nothing slow."""

import argparse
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


def solve(args: argparse.Namespace) -> int:
    """Plays the given board with the person at the terminal."""
    from pytest_connections.connections import minilm
    from pytest_connections.connections.solve import advisers, board, dialogue

    minilm.check_installed("solve")
    words = board.checked_board(board.words_in_arguments(args.words) if args.words else dialogue.ask_for_words())
    dialogue.play(words, advisers.advise_from_words)
    return 0
