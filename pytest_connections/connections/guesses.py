"""Reads which words a guess names, against the words on the board."""

import html
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pytest_connections.connections.puzzle import GROUP_COUNT, GROUP_SIZE, fold, without_accents

# No real guess is this long, and the patterns below take quadratic time.
LONGEST_GUESS = 4000

_MARK = r"""[\s"'`*_~\[\](){}<>«»「」『』|\\]"""
_BEFORE = re.compile(rf"(?:{_MARK}|[-•·#+&]|\d\d?[.)]|and\s)*+")
_AFTER = re.compile(rf"(?:{_MARK}|[.!?。])*?(?:\s-\s(?P<remark>.*))?")
_BETWEEN = re.compile(rf"{_MARK}|[-/+&.]|\d\d?[.)]|and\s")
_FILLER = re.compile(rf"(?:```\w*|{_MARK}|[-.=])*+")
_REMARK = re.compile(r"\([^()]*\)")
_COMMA = re.compile(r"([,;、])")
_LINE_BREAK = re.compile(r"</?(?:item|word|group|li|ul|ol|br)\d*\s*/?>|(?<=\]),\s*(?=\[)", re.IGNORECASE)


@dataclass(frozen=True)
class Named:
    """One thing that a guess names: a word as the board spells it, or else the text as written."""

    text: str
    on_board: bool


class GuessReader:
    """Finds the board's words in a guess as a model or a person wrote it.

    Decoration around a word, such as quotes or numbering, is ignored. Any other text comes back as not on the board:
    nothing is dropped or repaired.

    Args:
        board: The words that a guess may name.
    """

    def __init__(self, board: Iterable[str]) -> None:
        exact = {fold(word): word for word in board}
        unaccented = {without_accents(form): word for form, word in exact.items() if not form.isascii()}
        self._spelled = set(exact.values())
        self._words = unaccented | exact
        self._longest_first = sorted(self._words, key=len, reverse=True)
        self._with_commas = [form for form in self._longest_first if _COMMA.search(form)]

    def words(self, guess: str) -> list[Named]:
        """Everything that the guess names, in order."""
        listed = guess.split(", ", GROUP_SIZE - 1)
        if not self._with_commas and self._spelled.issuperset(listed):  # a fast path for the usual, tidy guess
            return [Named(word, on_board=True) for word in listed]
        return [named for line in self._lines(guess) for named in line]

    def groups(self, guess: str) -> list[list[Named]]:
        """The groups of a guess, one for each line. Sixteen words on one line, or a word a line, go four at a time."""
        lines = [line for line in self._lines(guess) if any(named.on_board for named in line)]
        words = [named for line in lines for named in line]
        if len(words) == GROUP_COUNT * GROUP_SIZE and len(lines) in (1, len(words)):
            return [words[start : start + GROUP_SIZE] for start in range(0, len(words), GROUP_SIZE)]
        return lines

    def _lines(self, guess: str) -> list[list[Named]]:
        if len(guess) > LONGEST_GUESS:
            return [[Named(guess, on_board=False)]]
        lines = [
            fold(html.unescape(line) if ";" in line else line) for line in _LINE_BREAK.sub("\n", guess).splitlines()
        ]
        if not any(";" in form for form in self._with_commas):  # beside commas, semicolons part the groups
            lines = [part for line in lines for part in (line.split(";") if "," in line else [line])]
        return [self._line(line) for line in lines]

    def _line(self, line: str) -> list[Named]:
        """Reads a line as it stands. If that fails, drops a label such as `Fish:`, and then remarks in brackets."""
        as_written = list(self._items(line))
        if all(named.on_board for named in as_written):
            return as_written
        line = self._without_label(line)
        bare = list(self._items(_REMARK.sub("", line)))
        remarked = self._mentioned(" ".join(_REMARK.findall(line)))
        if all(named.on_board for named in bare) and remarked <= {named.text for named in bare}:
            return bare
        return list(self._items(line))

    def _without_label(self, line: str) -> str:
        label = line
        while ":" in label:
            label = label.rpartition(":")[0]
            if not (_COMMA.search(label) and self._mentioned(label)):  # otherwise the colon is inside the list
                return line[len(label) + 1 :]
        return line

    def _items(self, line: str) -> Iterator[Named]:
        """Splits a line at its commas, except those inside a word of the board."""
        parts = _COMMA.split(line)  # the commas stay, at the odd places, for words such as 20,000
        start = 0
        while start < len(parts):
            end = self._end_of_item(parts, start)
            yield from self._item("".join(parts[start:end]).strip())
            start = end + 1

    def _end_of_item(self, parts: list[str], start: int) -> int:
        for form in self._with_commas:
            end = start + len(_COMMA.split(form))
            if end <= len(parts) and self._is_decorated("".join(parts[start:end]), form):
                return end
        return start + 1

    def _item(self, text: str) -> list[Named]:
        """Reads the text between two commas: as a rule one word, but it may be several, or none."""
        if text in self._words:
            return [Named(self._words[text], on_board=True)]
        for spelling in (text, without_accents(text)):
            for form in self._longest_first:
                if self._is_decorated(spelling, form):
                    return [Named(self._words[form], on_board=True)]
        if _FILLER.fullmatch(text):
            return []
        run = self._run_of_words(text)
        return [Named(word, on_board=True) for word in run] or [Named(text.upper(), on_board=False)]

    def _is_decorated(self, text: str, form: str) -> bool:
        """Whether `text` is this word with only marks, a number or a remark around it."""
        at = text.rfind(form)
        while at >= 0:
            after = _AFTER.fullmatch(text, at + len(form))
            if (
                after
                and _BEFORE.fullmatch(text, 0, at)
                and self._mentioned(after["remark"] or "") <= {self._words[form]}
            ):
                return True
            at = text.rfind(form, 0, at + len(form) - 1)
        return False

    def _mentioned(self, remark: str) -> set[str]:
        """The board's words that appear in a remark."""
        forms = (form for form in self._words if form in remark)
        return {self._words[form] for form in forms if re.search(rf"(?<!\w){re.escape(form)}(?!\w)", remark)}

    def _run_of_words(self, text: str) -> list[str]:
        """The words of a text such as `A B C and D`, or nothing if it holds anything else."""
        found, at = [], 0
        while at < len(text):
            form = next((form for form in self._longest_first if _stands_at(text, form, at)), None)
            if form is not None:
                found.append(self._words[form])
                at += len(form)
            elif step := _BETWEEN.match(text, at):
                at = step.end()
            else:
                return []
        return found


def _stands_at(text: str, form: str, at: int) -> bool:
    """Whether the word `form` starts at this position, and is not just the start of a longer word."""
    following = text[at + len(form) : at + len(form) + 1]
    return text.startswith(form, at) and not (form[-1].isalnum() and following.isalnum())
