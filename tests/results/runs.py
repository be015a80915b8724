"""Runs made by hand, for the logic that is a function of the run file."""

from datetime import UTC, datetime
from pathlib import Path

from pytest_connections.results.comparison.baseline import Baseline
from pytest_connections.results.gates import Gate, attach
from pytest_connections.results.merge import merge
from pytest_connections.results.run import Arm, Case, PlannedCase, Run
from pytest_connections.results.run.answers import answer_id
from pytest_connections.results.verdict import judge


def first(right, of=100):
    return [n < right for n in range(of)]


def answered(text):
    """The fields of a case that stored this answer."""
    answer = {"prediction": {"answer": text}}
    return {"answer": answer, "answer_id": answer_id(answer)}


def run_of(successes, model="m", task="t", program="baseline", each=lambda n: {}, keys=None, repeats=1, **arm):
    """A case for each success. `each` gives more fields of the nth, and `arm` more of the arm's."""
    who = {"task": task, "model": model, "program": program}
    keys = [f"k{n}" for n in (range(len(successes)) if keys is None else keys)]
    cases = [
        Case(
            **{"success": success, "error": None, "cost": 0.5, "seconds": 2, "labels_id": "labels"} | each(n),
            **who,
            id=key[1:],
            key=key,
            repeat=repeat,
        )
        for n, (key, success) in enumerate(zip(keys, successes, strict=True))
        for repeat in range(repeats)
    ]
    facts = {"collected": len(cases), "selected": len(cases), "data_keys": keys, "sample_id": "sample"}
    metric = {"metric_of": "t"}
    return Run(started=datetime.now(UTC), arms=[Arm(**who, **facts | metric | arm)], cases=cases)


def classifier(expected, predicted, **more):
    def each(n):
        return {"expected": expected[n], "predicted": predicted[n]}

    return run_of([a == b for a, b in zip(expected, predicted, strict=True)], each=each, label="category", **more)


def together(*runs):
    """As one run of several arms."""
    parts = {name: [each for run in runs for each in getattr(run, name)] for name in ("arms", "cases")}
    return runs[0].model_copy(update=parts)


def merged(*runs):
    return judge(merge([(f"{n}.json", run) for n, run in enumerate(runs)]))


def planned(run):
    fields = {"task", "model", "program", "id", "repeat", "key", "labels_id", "expected", "slices"}
    return [PlannedCase(**case.model_dump(include=fields)) for case in run.cases]


def baselines(*runs):
    return [Baseline(Path(f"{n}.json"), run) for n, run in enumerate(runs)]


def with_gates(run, *gates):
    return run.model_copy(update={"arms": attach(map(Gate.parse, gates), run.arms, planned(run))})


def change_arm(run, index=0, **fields):
    run.arms[index] = run.arms[index].model_copy(update=fields)
