"""YAML with every scalar as text, so that `NO` and `007` stay words.

Values are built from the parser's events. PyYAML's own loaders crash the interpreter on deep nesting,
know no limit on aliases, and let a repeated key replace a puzzle.
"""

from collections.abc import Iterator
from typing import Any

import yaml

from pytest_connections._util.reading import FormatError, Record
from pytest_connections.connections.formats.records import MAX_BYTES, MAX_DEPTH, Located

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MAX_ALIASED = MAX_BYTES // 50  # characters that aliases may stand for


def parse_yaml(text: str) -> Iterator[Record]:
    """Yields each document of a YAML text. Raises `FormatError` for invalid YAML."""
    try:
        yield from _Builder(text).documents()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        source = text.split("\n", line)[:line][-1]
        raise FormatError(
            f"line {line}",
            f"not valid YAML near {source[:60]!r}: {error.problem}. "
            "Indent with spaces, and quote text that holds punctuation.",
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise FormatError(f"line {line}", f"not valid YAML: {error.reason}") from None


class _Builder:
    """Builds plain values from the parser's events, within the limits on depth and aliases."""

    def __init__(self, text: str) -> None:
        self.events: Iterator[Any] = yaml.parse(text, _Loader)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.size = 0  # in characters, with aliases written out
        self.aliased = 0

    def documents(self) -> Iterator[Record]:
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, depth=0)):
                yield Record(_place(event), value)

    def value(self, event: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise FormatError(_place(event), "nested too deeply to be puzzles")
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        if event.tag and not event.tag.startswith("tag:yaml.org"):
            raise FormatError(_place(event), f"YAML reads {event.tag!r} as a tag. Put the text in quotes.")
        size_before = self.size
        self.size += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value
            self.size += len(value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.children()]
        else:
            value = self.mapping(event, depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.size - size_before
        return value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, start: Any, depth: int) -> Located:
        mapping = Located()
        mapping.line = start.start_mark.line + 1
        for event in self.children():
            key = self.value(event, depth)
            if not isinstance(key, str):
                raise FormatError(_place(event), "a key must be text. Put it in quotes.")
            if key in mapping:
                raise FormatError(_place(event), f"the key {key!r} is repeated. Is a `-` missing?")
            mapping[key] = self.value(next(self.events), depth)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if isinstance(defaults, dict):
                mapping.update({key: value for key, value in defaults.items() if key not in mapping})
        return mapping

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise FormatError(_place(event), f"YAML reads *{event.anchor} as an alias. Put it in quotes.")
        value, size = self.anchors[event.anchor]
        self.size += size
        self.aliased += size
        if self.aliased > _MAX_ALIASED:
            raise FormatError(
                _place(event), f"aliases stand for over {_MAX_ALIASED:,} characters. Write the values out."
            )
        return value


def _place(event: Any) -> str:
    return f"line {event.start_mark.line + 1}"
