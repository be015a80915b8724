"""Inputs, labels and answers as text. A judge and a reviewer read the same text."""

import json
import re
from typing import Any

from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.gist import without_files

_CONTROL = re.compile("[\x00-\x08\x0e-\x1f\x7f]")


def fields_text(fields: dict[str, Any]) -> str:
    """Plain data as `name: value` lines. A value of several lines is indented under its name.

    No line starts with a value. So a value cannot pass for another field, and a spreadsheet never takes the text for a
    formula, a number or a date.
    """
    lines = []
    for name, value in sorted(fields.items()):
        label = name if name.isidentifier() else json.dumps(name)
        text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], _value_text(value))
        own_lines = text.rstrip().splitlines()
        if len(own_lines) > 1:
            lines += [f"{label}:", *(f"  {line}" for line in own_lines)]
        else:
            lines.append(" ".join([f"{label}:", *own_lines]))
    return "\n".join(lines)


def _value_text(value: Any) -> str:
    """A field's value as text. A list of records, such as the turns of a conversation, gets a line for each."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        return "\n".join(map(_value_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def labels_text(labels: dict[str, Any]) -> str:
    """An example's labels. DSPy counts its `id` among them, which says nothing about the answer."""
    return fields_text({name: value for name, value in labels.items() if name != "id"})


def answer_text(prediction: Any) -> str:
    """A prediction, given as plain data. An image or a file in it is replaced by a short note."""
    return without_files(_whole_text(prediction))


def answer_fingerprint(prediction: Any) -> str:
    """Names a prediction, given as plain data. Two that read the same have the same name."""
    return fingerprint(_whole_text(prediction))


def _whole_text(prediction: Any) -> str:
    return fields_text(prediction if isinstance(prediction, dict) else {"answer": prediction})
