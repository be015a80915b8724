"""`judge_task`: turns a task's reviews into a task that measures its judge."""

from pathlib import Path
from typing import Any

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.metrics.judge import PASSES, Judge, JudgeVerdict, example_texts
from pytest_connections.results.judging.accuracy import review_command
from pytest_connections.storage.reviews import read_rows
from pytest_connections.task import Task
from pytest_connections.task.kind import Kind


class ReviewedAnswers(Kind):
    """The kind of a judge's own task, whose examples are reviewed answers.

    An example is known by its review and not by its texts. So a compiled judge's record of what it has seen still
    holds after a label has been corrected, or a spreadsheet has tidied a cell.

    Args:
        reviews: For each example's id, the key of the example that was answered, and the answer's fingerprint.
    """

    def __init__(self, reviews: dict[str, tuple[str, str]]) -> None:
        self.reviews = reviews

    def identify(self, example: dspy.Example) -> tuple[str, str]:
        """The example's id, and a key made from the answer that was reviewed."""
        return example["id"], fingerprint(*self.reviews[example["id"]])


class _JudgeTask(Task):
    """A judge's own task. It is made before there is any review, so only playing it without one is refused."""

    def check(self) -> None:
        """Raise `UsageError` if no answer has been reviewed yet, or if the task could not be played."""
        if not self.samples:
            raise UsageError(
                f"The examples of {self.name} are reviewed answers, and no answer has a verdict yet. "
                f"Play the judged task, and then run: {review_command()}"
            )
        super().check()


def judge_task(task: Task, **options: Any) -> Task:
    """Makes a task whose program is `task`'s judge, whose examples are its reviews, and whose metric is agreement.

    It is an ordinary task, named `NAME-judge`, and `--model` names the judge's model. Once a program has been accepted
    for it, `task` uses that one whenever its `judge` is the same model.

    Args:
        task: A task whose metric is a `Judge`, and that names a reviews file.
        **options: Keyword arguments of `Task`, such as `gates=["success>=90%"]`.
    """
    if not isinstance(task.metric, Judge):
        raise UsageError(f"judge_task() needs a task whose metric is a Judge, and that of {task.name} is not.")
    if task.reviews is None:
        raise UsageError(f'judge_task() needs people\'s verdicts. Add reviews="reviews.csv" to the task {task.name}.')
    samples = {sample.key: sample for sample in task.samples}
    examples, reviews = [], {}
    for row in read_rows(Path(task.reviews)):
        review, sample = row.review, samples.get(row.review.key)
        if review.passed is None or sample is None:
            continue
        name = f"{sample.id}-{fingerprint(review.key, review.answer_id)[:6]}"
        if name not in reviews:
            reviews[name] = review.key, review.answer_id
            inputs = example_texts(sample.example) | {"answer": row.answer}
            examples.append(
                dspy.Example(id=name, **inputs, passes=review.passed, note=review.note).with_inputs(*inputs)
            )
    # A review has no reason in the judge's form, so it cannot be a demo as it stands.
    defaults: dict[str, Any] = {"label": PASSES, "labeled_demos": 0, "kind": ReviewedAnswers(reviews)}
    return _JudgeTask(f"{task.name}-judge", task.metric.grader, examples, agrees_with_review, **defaults | options)


def agrees_with_review(example: dspy.Example, prediction: dspy.Prediction, *_: Any) -> dspy.Prediction:
    """Whether the judge gave the reviewer's verdict. The feedback passes the reviewer's note on to an optimizer."""
    feedback = f"The reviewer {'passed' if example[PASSES] else 'failed'} this answer. {example['note']}".rstrip()
    return JudgeVerdict(score=prediction[PASSES] == example[PASSES], feedback=feedback)
