"""Escapes text from models and data files, so that a terminal or Markdown shows it and does not act on it."""

import re

# Control characters but tab and newline, line separators, marks that reverse the text's direction, and lone surrogates.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub Actions obeys a line of a log that starts with "::", or that holds "##[".
_WORKFLOW_COMMAND = re.compile(r"^(\s*:)(?=:)|(##)(?=\[)", re.MULTILINE)
# Markdown's own signs, and what GitHub would turn into a mention, an emoji or a link.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#@$!]|:(?=\w+:|//)|(?<=www)\.")


def printable(text: str) -> str:
    """Escapes control characters and GitHub workflow commands, for a terminal or a CI log."""
    text = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    return _WORKFLOW_COMMAND.sub(lambda found: found[0] + "\\", text)


def one_line(text: str) -> str:
    """The text as one printable line."""
    return printable(" ".join(text.split()))


def more_backticks_than(text: str) -> str:
    """A run of backticks that is longer than any in the text."""
    return "`" + max(re.findall("`+", text), key=len, default="")


def fenced(text: str, language: str) -> str:
    """A Markdown code block that nothing in the text can close."""
    fence = "``" + more_backticks_than(text)
    return f"{fence}{language}\n{text}\n{fence}"


def markdown(text: str) -> str:
    """Escapes the text for one line or table cell of GitHub's Markdown."""
    return _MARKDOWN.sub(lambda found: "\\" + found[0], one_line(text))
