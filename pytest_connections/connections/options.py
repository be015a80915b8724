"""The options that Connections adds. Every pytest run loads this, so it imports nothing slow."""

from pathlib import Path

from pytest_connections._util.option import Option

OPTIONS = (
    Option("puzzles", "PATH", "A puzzle file or folder. Default: the bundled set", Path, short=True),
    Option("rules", "NAME", "classic (default), nyt or oneshot"),
)
