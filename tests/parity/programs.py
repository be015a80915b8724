"""Programs, examples and metrics as a DSPy script has them. None of them knows of this package."""

import enum

import dspy
import pydantic


class Place(pydantic.BaseModel):
    city: str
    people: int


class Mood(enum.Enum):
    GLAD = "glad"
    SAD = "sad"


def questions(count):
    return [
        dspy.Example(
            question=f"Question {n}?",
            answer=str(n),
            place=Place(city="Zürich", people=n),
            mood=Mood.GLAD if n % 2 else Mood.SAD,
            digits=[int(digit) for digit in str(n)],
        ).with_inputs("question")
        for n in range(100, 100 + count)
    ]


def one_step():
    return dspy.Predict("question -> answer")


def with_demos():
    program = one_step()
    program.demos = [dspy.Example(question="What is one?", answer="1"), {"question": "And two?", "answer": "2"}]
    return program


class TwoSteps(dspy.Module):
    def __init__(self):
        self.draft = dspy.ChainOfThought("question -> draft")
        self.final = dspy.Predict("question, draft -> answer")

    def forward(self, question):
        return self.final(question=question, draft=self.draft(question=question).draft)


class Survey(dspy.Signature):
    """Describe the place that the question is about."""

    question: str = dspy.InputField(desc="Asks about a place")
    place: Place = dspy.OutputField()
    mood: Mood = dspy.OutputField()
    digits: list[int] = dspy.OutputField()


class Typed(dspy.Module):
    def __init__(self):
        self.survey = dspy.Predict(Survey)
        self.final = dspy.Predict(
            dspy.Signature("question, place: Place, mood: Mood -> answer", custom_types={"Place": Place, "Mood": Mood})
        )

    def forward(self, question):
        found = self.survey(question=question)
        return self.final(question=question, place=found.place, mood=found.mood)


class Hops(dspy.Module):
    """Calls one predictor twice, holds others in a list and in `BestOfN`, and has a part that is already compiled."""

    def __init__(self):
        self.frozen = dspy.ChainOfThought("question -> topic")
        self.frozen._compiled = True
        self.hops = [dspy.Predict("question, notes: list[str] -> note", temperature=0.3)]
        self.final = dspy.BestOfN(dspy.Predict("question, notes: list[str] -> answer"), 2, lambda *_: 1.0, 1)

    def forward(self, question):
        notes = [self.frozen(question=question).topic]
        for _ in range(2):
            notes = [*notes, self.hops[0](question=question, notes=notes).note]
        return self.final(question=question, notes=notes)


class OnlyCall(dspy.Module):
    def __init__(self):
        self.predict = dspy.Predict("question -> answer")

    def __call__(self, question):
        return self.predict(question=question)


def typed(inputs=str, outputs=str):
    return dspy.Predict(
        dspy.Signature({"question": (inputs, dspy.InputField()), "answer": (outputs, dspy.OutputField())})
    )


def never_good_enough(inputs, prediction):
    return 0.0


def lookup(word: str) -> str:
    """Look a word up."""
    return f"{word} means a1"


def agent():
    return dspy.ReAct("question -> answer", [lookup], max_iters=3)


def exact(example, prediction, trace=None):
    return prediction.answer == example.answer


def closeness(example, prediction, trace=None):
    """1 for the right number, and 0.3 less for each step away from it."""
    return 1 - 0.3 * abs(int(prediction.answer) - int(example.answer))


def strict_for_demos(example, prediction, trace=None):
    return closeness(example, prediction) if trace is None else exact(example, prediction)


def truthy_for_demos(example, prediction, trace=None):
    return closeness(example, prediction) if trace is None else {prediction.answer} & {example.answer}


def explained(example, prediction, trace=None):
    return dspy.Prediction(score=closeness(example, prediction), feedback=f"It is {example.answer}.", words=1)


def for_each_predictor(gold, pred, trace=None, pred_name=None, pred_trace=None):
    feedback = f"{pred_name} wrote {dict(pred_trace[0][2])}, in one of {len(trace)} steps." if pred_name else "Overall."
    objectives = {"exact": float(exact(gold, pred)), "even": float(int(pred.answer) % 2 == 0)}
    return dspy.Prediction(score=closeness(gold, pred), feedback=feedback, objective_scores=objectives)


def in_gepas_form(gold, pred, trace=None, pred_name=None, pred_trace=None):
    return closeness(gold, pred)


class Marker(dspy.Module):
    """A judge that marks from 1 to 5, and defines only `__call__`."""

    def __init__(self):
        self.mark = dspy.Predict("question, reply -> mark: int")

    def __call__(self, example, prediction, trace=None):
        mark = self.mark(question=example.question, reply=prediction.answer).mark if exact(example, prediction) else 1
        return mark if trace is None else mark > 2
