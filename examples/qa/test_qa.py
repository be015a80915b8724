"""Question answering, scored by a check and an LLM judge, and a second eval that gates the judge itself.

The questions and answers are model-written, and the verdicts on them model-labelled.
"""

from pathlib import Path

import dspy
import pytest
import yaml

from pytest_connections import Task

JUDGE_MODEL = "openai/gpt-6-luna"  # fixed, so that a change of --model does not change the marking
MOST_WORDS = 25


class Judge(dspy.Signature):
    """Decide whether the answer means the same as the reference."""

    question: str = dspy.InputField()
    reference: str = dspy.InputField()
    answer: str = dspy.InputField()
    correct: bool = dspy.OutputField()


judge = dspy.Predict(Judge)
judge.set_lm(dspy.LM(JUDGE_MODEL, reasoning_effort="none", temperature=0))  # it takes no temperature while it reasons


def brief_and_correct(example, prediction, trace=None):
    verdict = judge(question=example.question, reference=example.answer, answer=prediction.answer)
    return {"brief": len(prediction.answer.split()) <= MOST_WORDS, "correct": verdict.correct}


def agrees(example, prediction, trace=None):
    return prediction.correct == example.correct


rows = yaml.safe_load(Path(__file__).with_name("questions.yml").read_text(encoding="utf-8"))
questions = [dspy.Example(question=row["question"], answer=row["reference"]).with_inputs("question") for row in rows]
marked = [
    dspy.Example(
        question=row["question"], reference=row["reference"], answer=row[kind], correct=kind == "right"
    ).with_inputs("question", "reference", "answer")
    for row in rows
    for kind in ("right", "wrong")
]

qa = Task(
    "qa",
    dspy.Predict("question -> answer"),
    questions,
    brief_and_correct,
    scores=["brief", "correct"],
    gates=["correct>=75%"],
)
agreement = Task("judge", judge, marked, agrees, model=JUDGE_MODEL, gates=["success>=90%"])


@pytest.mark.eval(qa)
def test_answer(case):
    """A case succeeds when the answer is both brief and correct."""


@pytest.mark.eval(agreement)
def test_judge(case):
    """A judge that disagrees with the labels would make the scores above meaningless."""
