"""`pytest-connections review`: asks a person for verdicts on a random sample of a run's answers.

It never shows what the metric said, or which model answered, until the verdicts are in.
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections.report import terminal
from pytest_connections.report.tables.judges import against_reviews
from pytest_connections.report.text import one_line, printable
from pytest_connections.results.gist import without_files
from pytest_connections.results.judging.sample import FEWEST_REVIEWS, can_be_reviewed, draw, prediction_of, with_reviews
from pytest_connections.results.judging.schema import Review, Reviews
from pytest_connections.results.judging.texts import answer_fingerprint, answer_text, fields_text, labels_text
from pytest_connections.results.run import Arm, Case, Run, judged_arms
from pytest_connections.results.wording import counted, listed
from pytest_connections.storage.reviews import Appended, ReviewRow, append_rows, read_reviews

_VERDICTS = {"y": True, "n": False, "s": None}
_UNDO, _QUIT = "u", "q"
_PROMPT = "Does it pass? [y]es  [n]o  [s]kip  [u]ndo  [q]uit "


def review_run(run: Run, root: Path, *, size: int, as_sheet: bool, task: str | None, model: str | None) -> None:
    """Reviews a sample of each task's answers.

    Args:
        run: The run whose answers to draw.
        root: The project's root, from which the run names its reviews files.
        size: How many examples to draw.
        as_sheet: Add blank rows to the file, instead of asking in the terminal.
        task: Review only this task. Default: each task that has a judge or names a reviews file.
        model: Review only this model's answers.
    """
    if size < FEWEST_REVIEWS:
        raise UsageError(f"A corrected rate takes at least {FEWEST_REVIEWS} reviews, so give --sample that or more.")
    cases, arms = run.cases_by_arm(), _chosen_arms(run, task, model)
    if not all(can_be_reviewed(cases[arm.id]) for arm in arms):
        raise UsageError(
            "This file does not hold the cases' inputs and answers. Review the run itself, not a baseline."
        )
    if any(arm.is_rerun for arm in arms):
        raise UsageError(
            "This run replayed only some cases, picked by how they did last time, so it has no random sample. "
            "Play the task without --lf or --sw, or name an earlier run that `pytest-connections history` lists."
        )
    for name in dict.fromkeys(arm.task for arm in arms):
        its_arms = [arm for arm in arms if arm.task == name]
        named = its_arms[0].reviews
        path = Path(os.path.relpath(root / named.path) if named else f"{name}.reviews.csv")
        criteria = named.criteria if named else []
        waiting = _waiting_rows(run, [_with_file(arm, path) for arm in its_arms], size, again_if_blank=not as_sheet)
        wants_more = True
        if not waiting:
            _say(f"{path} already has every answer in a sample of {size} of {name}.")
        elif as_sheet:
            append_rows(path, waiting)
            _say(f"Added {counted(len(waiting), 'row')} to {path}. Write yes or no under pass, and save it as CSV.")
            if criteria:
                _say(f"An answer passes if: {' '.join(criteria)}")
        else:
            wants_more = _ask_in_terminal(name, criteria, waiting, path)
        if not as_sheet:
            for table in against_reviews(run, [_with_file(arm, path) for arm in its_arms], cases)[:1]:
                print(f"\n{terminal.render_table(table)}")
        if not named:
            _say(f'For runs to use it, put the file beside the task {name}, and add reviews="{path}" to that task.')
        if not wants_more:
            return


def with_current_reviews(run: Run, root: Path) -> Run:
    """The run with its tasks' reviews as they are now, since reviews are written after the run that they are of."""
    arms = [
        _with_file(arm, root / arm.reviews.path) if arm.reviews and (root / arm.reviews.path).is_file() else arm
        for arm in run.arms
    ]
    return run.model_copy(update={"arms": arms})


def _with_file(arm: Arm, path: Path) -> Arm:
    """The arm with the reviews that this file holds now."""
    reviews = (arm.reviews or Reviews(path=str(path))).model_copy(update={"rows": read_reviews(path)})
    return arm.model_copy(update={"reviews": reviews})


def _chosen_arms(run: Run, task: str | None, model: str | None) -> list[Arm]:
    arms = judged_arms(run.arms)
    of_tasks = [arm for arm in arms if (arm.task == task if task else arm.reviews or arm.judge)]
    if not of_tasks:
        problem = f"has no task {task}" if task else "has no task with a judge or a reviews file"
        raise UsageError(f"This run {problem}. Choose with --task from: {listed(sorted({a.task for a in arms}))}.")
    if chosen := [arm for arm in of_tasks if model in (None, arm.model)]:
        return chosen
    raise UsageError(f"This run has no model {model}. It has {listed(sorted({arm.model for arm in of_tasks}))}.")


def _waiting_rows(run: Run, arms: Sequence[Arm], size: int, *, again_if_blank: bool) -> list[ReviewRow]:
    """The sample's answers that have no verdict, each once. Models take turns, so each has a sample at any point."""
    cases = run.cases_by_arm()
    samples = [
        draw(with_reviews(cases[arm.id], arm.reviews.rows), size, arm.reviews).drawn for arm in arms if arm.reviews
    ]
    rows = [
        _blank_row(answer.case, size)
        for turn in zip_longest(*samples)
        for answer in turn
        if answer and answer.passed is None and (again_if_blank or answer.review is None)
    ]
    return list({row.review: row for row in rows}.values())


def _blank_row(case: Case, size: int) -> ReviewRow:
    prediction = prediction_of(case)
    return ReviewRow(
        Review(key=case.key, answer_id=answer_fingerprint(prediction), sample=size),
        inputs=without_files(fields_text(case.detail["inputs"])),
        expected=without_files(labels_text(case.detail.get("expected", {}))),
        answer=answer_text(prediction),
    )


def _ask_in_terminal(task: str, criteria: Sequence[str], rows: Sequence[ReviewRow], path: Path) -> bool:
    """Asks about each row, and saves each verdict at once. Returns False if the person quit."""
    saved: list[Appended] = []
    with _keys_without_enter():
        while len(saved) < len(rows):
            row = rows[len(saved)]
            _show(f"{task}: {len(saved) + 1} of {len(rows)}", row, criteria)
            key = _next_key()
            if key == _QUIT:
                break
            if key in _VERDICTS:
                decided = row.review.model_copy(update={"passed": _VERDICTS[key]})
                saved.append(append_rows(path, [replace(row, review=decided)]))
            elif saved and saved[-1].take_back():
                saved.pop()
            else:
                _say(f"There is nothing to undo here. To change a verdict, edit {path}.")
    left = len(rows) - len(saved)
    rest = f" The same command asks the other {left}." if left else ""
    _say(f"\nSaved {counted(len(saved), 'row')} in {path}.{rest}")
    return not left


def _show(title: str, row: ReviewRow, criteria: Sequence[str]) -> None:
    width = min(shutil.get_terminal_size().columns, terminal.WIDTH)
    print("\n" + f"-- {one_line(title)} ".ljust(width, "-"))
    texts = {"Inputs": row.inputs, "Expected": row.expected, "Answer": row.answer, "It passes if": "\n".join(criteria)}
    for heading, text in texts.items():
        if text:
            print(heading)
            for line in printable(text).split("\n"):
                print(printable(textwrap.fill(line, width, initial_indent="  ", subsequent_indent="    ")))
    print(f"\n{_PROMPT}", end="", flush=True)


def _next_key() -> str:
    """The next key that means something. The end of the input and Ctrl-D mean quit."""
    while True:
        key = _read_character().lower()
        if key in ("", "\x04"):
            key = _QUIT
        if key in (*_VERDICTS, _UNDO, _QUIT):
            print(key)
            return key


def _read_character() -> str:
    if sys.platform == "win32" and sys.stdin.isatty():
        import msvcrt

        return msvcrt.getwch().replace("\x03", _QUIT)  # Ctrl-C arrives as a key here
    return sys.stdin.read(1)


@contextmanager
def _keys_without_enter() -> Iterator[None]:
    if sys.platform == "win32" or not sys.stdin.isatty():
        yield
        return
    import termios
    import tty

    before = termios.tcgetattr(sys.stdin)
    try:
        tty.setcbreak(sys.stdin)
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, before)


def _say(text: str) -> None:
    print(printable(text))
