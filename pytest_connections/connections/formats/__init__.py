"""Puzzle files, in the layouts that people publish and type.

A file becomes plain records (`files`), records become drafts (`layouts`) by one table of field names
(`fields`), and drafts become puzzles (`reader`).
"""

from pytest_connections.connections.formats.puzzle_set import PuzzleSet, Skipped
from pytest_connections.connections.formats.reader import read_puzzles

__all__ = ["PuzzleSet", "Skipped", "read_puzzles"]
