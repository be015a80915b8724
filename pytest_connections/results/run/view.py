"""How a kind of task draws a case, as data that any report can show. All of it is plain text."""

from typing import Literal

from pydantic import BaseModel


class Row(BaseModel):
    """A line of tiles in a `View`, such as a guess.

    Attributes:
        tiles: The text of each tile.
        colors: A name from the task's colors for each tile, or one name for them all.
        mark: Whether the row was right, wrong or invalid, if that applies.
        label: Text beside the tiles.
        note: Text under them.
    """

    tiles: tuple[str, ...] = ()
    colors: tuple[str, ...] = ()
    mark: Literal["right", "wrong", "invalid", ""] = ""
    label: str = ""
    note: str = ""


class View(BaseModel):
    """A picture of one case.

    Attributes:
        summary: How it went, in a few words.
        answer: The right answer. A row is marked right if the program found it.
        turns: What the program did, in order.
    """

    summary: str
    answer: tuple[Row, ...] = ()
    turns: tuple[Row, ...] = ()
