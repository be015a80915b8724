"""One-line summaries of a case's question, label and answer, for lists and baselines."""

import re
from collections.abc import Iterator

from pytest_connections.results.run import Case, Labels

LONGEST = 120

DATA_URL = re.compile(r"data:(?P<type>[\w.+-]+/[\w.+-]+);base64,(?P<data>[\w+/=]+)", re.ASCII)
# DSPy writes an image or a file among a case's inputs as JSON between two markers.
_MARKER = re.compile("<<CUSTOM-TYPE-(?:START|END)-IDENTIFIER>>")
_DSPY_FILE = re.compile(r'\[\{"type": "\w+", "media_type": "([^"]+)", "data": "([^"]+)"[^{}]*\}\]')
# Fields that DSPy adds to a prediction to show how it was reached. They are not part of the answer.
_DSPY_FIELDS = ("reasoning", "rationale", "plan", "history", "trajectory", "termination_reason")


def with_data_urls(text: str) -> str:
    """The text with each of DSPy's images and files written as a `data:` URL, as a transcript has them."""
    if "<<CUSTOM-TYPE-" not in text:
        return text
    return _DSPY_FILE.sub(r"data:\1;base64,\2", _MARKER.sub("", text))


def without_files(text: str) -> str:
    """The text with a short note in place of each image or other encoded file."""
    return DATA_URL.sub(file_note, with_data_urls(text))


def file_note(found: re.Match[str]) -> str:
    """The note for a match of `DATA_URL`, such as "[image/png, 12 KB]"."""
    return f"[{found['type']}, {max(1, round(len(found['data']) * 3 / 4000)):,} KB]"


def shortened(text: str, longest: int = LONGEST) -> str:
    """The text as one line of at most `longest` characters."""
    line = " ".join(without_files(text)[: 4 * longest].split())
    return line if len(line) <= longest else line[: longest - 1] + "…"


def question_of(case: Case) -> str:
    """The example's inputs in one line. A case with a view, such as a puzzle, is known by its answer's rows."""
    if case.view and case.view.answer:
        return _joined([row.label or " ".join(row.tiles) for row in case.view.answer])
    return _joined(case.detail.get("inputs"))


def labels_of(case: Case) -> object:
    """The example's labels. DSPy takes any `id` field for one, so that is dropped unless the program predicts it."""
    labels, prediction = case.detail.get("expected"), case.detail.get("prediction")
    if not isinstance(labels, dict) or (isinstance(prediction, dict) and "id" in prediction):
        return labels
    return {name: value for name, value in labels.items() if name != "id"}


def expected_of(case: Case) -> str:
    """The expected answer in one line.

    It shows the labels that the program predicts. If their names match none of its fields, it shows every label that is
    not a slice.
    """
    if case.expected is not None:
        return _labels(case.expected)
    if case.view:
        return ""
    labels, prediction = labels_of(case), case.detail.get("prediction")
    if not isinstance(labels, dict):
        return _joined(labels)
    if isinstance(prediction, dict) and (predicted := [labels[name] for name in labels if name in prediction]):
        return _joined(predicted)
    labels = {name: value for name, value in labels.items() if name not in case.slices} or labels
    if len(labels) == 1:
        return _joined(labels)
    return _joined([f"{name}: {_joined(value)}" for name, value in labels.items()])


def _labels(labels: Labels) -> str:
    return shortened(labels if isinstance(labels, str) else ", ".join(labels) or "no label")


def answer_of(case: Case) -> str:
    """The program's answer in one line, or why it gave none."""
    if case.predicted is not None:
        return _labels(case.predicted)
    if case.view:
        return shortened(case.view.summary)
    prediction = case.detail.get("prediction")
    if case.dialogue and prediction and case.dialogue[-1].agent:
        return shortened(case.dialogue[-1].agent)
    if isinstance(prediction, dict):
        prediction = {name: value for name, value in prediction.items() if name not in _DSPY_FIELDS} or prediction
    return _joined(prediction) or ", ".join(case.misses)


def _joined(value: object) -> str:
    """Every value within nested dicts and lists, in one line."""
    return shortened(" · ".join(map(shortened, _leaves(value))))


def _leaves(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif value is not None:
        yield str(value)
