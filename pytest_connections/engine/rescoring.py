"""Stores a case's answer, and scores the baselines' answers to the same example with today's metric.

The worker that plays a job does this in the case's own call log, so a judge's calls on old answers are stored,
estimated and capped like any others. results/comparison/rescored.py decides what to make of the scores.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dspy
from pydantic_core import to_json

from pytest_connections.engine.collector import Plan
from pytest_connections.engine.planning.config import Config
from pytest_connections.results.comparison.baseline import matches
from pytest_connections.results.judging.schema import Preference
from pytest_connections.results.run import ArmId, Case, by_arm
from pytest_connections.results.run.answers import Answer, Rescored, answer_id, is_miss
from pytest_connections.results.run.transcript import Transcript
from pytest_connections.runtime.answers import LARGEST_ANSWER, rebuild_prediction, store_prediction
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.logged_call import LoggedCall
from pytest_connections.runtime.play import Play
from pytest_connections.runtime.scoring import prefer, score, score_miss
from pytest_connections.storage.baselines import read_baselines
from pytest_connections.task import Task
from pytest_connections.task.identity import read_fields

# How many of a baseline's good answers are also scored before the program runs. If the metric reads what the program
# leaves in a database or a file, they get other scores then than afterwards.
CONTROLS = 10

PlayId = tuple[ArmId, str, int]


@dataclass(frozen=True)
class OldAnswers:
    """The baselines' answers to one job, by their ids, and the ids of those that serve as controls."""

    answers: dict[str, Answer] = field(default_factory=dict)
    controls: set[str] = field(default_factory=set)


def old_answers_by_play(plan: Plan, config: Config) -> dict[PlayId, OldAnswers]:
    """The old answers to each planned case that has any. Every process that has the plan picks the same controls."""
    found: dict[PlayId, OldAnswers] = defaultdict(OldAnswers)
    baselines = read_baselines(config.baseline, plan.arms, updating=config.snapshot_update)
    planned = by_arm(plan.arms, plan.cases)
    for match in matches(baselines, plan.arms):
        stored = {(case.key, case.repeat): case for case in match.before}
        cases = planned[match.arm.id]
        controls, good = 0, _good_scores(match.before)
        # The controls are a random sample: a key is a hash, and a run that may stop early is already shuffled.
        for case in cases if config.stop_early else sorted(cases, key=lambda case: (case.repeat, case.key)):
            old = stored.get((case.key, case.repeat))
            if old is None or old.answer is None:
                continue
            found[case.play].answers[old.answer_id] = old.answer
            if controls < CONTROLS and old.success is not False and old.scores["score"] in good:
                found[case.play].controls.add(old.answer_id)
                controls += 1
    return dict(found)


def _good_scores(cases: Sequence[Case]) -> set[float]:
    """The scores that answers got, apart from the lowest of several, which doing nothing might get as well."""
    scores = {case.scores["score"] for case in cases if case.answer}
    return scores - {min(scores)} if len(scores) > 1 else scores


class Rescorer:
    """Handles the answers of one case. Its methods are called in the order in which they stand here.

    Attributes:
        checking_calls: The judge's calls that only served to check the metric. The case repeats them, so its
            transcript and its cost leave them out.
    """

    def __init__(self, task: Task, example: dspy.Example, old: OldAnswers, log: CallLog) -> None:
        self.checking_calls: list[LoggedCall] = []
        self._task = task
        self._example = example
        self._old = old
        self._log = log
        self._answer: Answer | None = {}
        self._controls: dict[str, dict[str, float]] = {}
        self._may_be_incomplete = False  # whether the metric can read something that the stored answer lacks

    def before_play(self) -> None:
        """Score the controls, while the program has not yet left anything for the metric to read."""
        for name in sorted(self._old.controls):
            with self._checking():
                rescored = self._score(self._old.answers[name])
            self._controls[name] = rescored.scores if rescored else {}

    def store(self, prediction: Any, play: Play) -> None:
        """Store what the program returned, before the metric can change it."""
        compact = self._task.kind.compact(self._example, prediction)
        self._store(store_prediction(prediction) if compact is None else {"compact": compact}, play)
        self._may_be_incomplete |= isinstance(prediction, dspy.Prediction) and bool(prediction.get_lm_usage())

    def store_miss(self, play: Play) -> None:
        """Called in place of `store` if the model gave no answer."""
        self._store({}, play)

    def case_fields(self, scores: dict[str, float]) -> dict[str, Any]:
        """Score the old answers that differ from today's, which got `scores`, and return the fields for the `Case`."""
        answer = self._answer
        if answer and self._may_be_incomplete:  # it is kept only if it earns the same scores by itself
            with self._checking():
                alone = self._score(answer)
            answer = answer if alone and alone.scores == scores else None
        own_id = answer_id(answer)
        others = {name: self._score(old) for name, old in self._old.answers.items() if old and name != own_id}
        rescored = {name: each for name, each in others.items() if each}
        return {"answer": answer, "answer_id": own_id, "rescored": rescored, "controls": self._controls}

    def preferences(self, prediction: Any) -> dict[str, Preference]:
        """If the task has `prefer`, the judge's choice between today's prediction and each old answer, by its id."""
        if not self._task.prefer:
            return {}
        found = {}
        for name, answer in self._old.answers.items():
            try:
                old = None if is_miss(answer) else self.rebuild(answer)
            except Exception:  # the comparison counts it as not judged
                continue
            found[name] = prefer(self._task.prefer, self._example, old, prediction)
        return found

    def rebuild(self, answer: Answer) -> Any:
        """A new copy of the prediction behind an answer. Raises an `Exception` if it cannot be rebuilt."""
        if "compact" in answer:
            return self._task.kind.expand(self._example, answer["compact"])
        return rebuild_prediction(answer)

    def _store(self, answer: Answer | None, play: Play) -> None:
        if answer is not None and self._task.metric_arguments.takes_transcript:
            transcript = play.transcript.model_dump(mode="json", exclude_defaults=True)
            answer = answer | {"transcript": transcript} if len(to_json(transcript)) <= LARGEST_ANSWER else None
        # A masked answer would be scored as another answer, so one that holds a secret is not stored at all.
        self._answer = answer if self._log.gateway.secrets.scrub_data(answer) == answer else None
        copies = play.input_copies
        given = {name: value for name, value in self._example.inputs().items() if id(value) in copies}
        after_play = {name: copies[id(value)] for name, value in given.items()}
        self._may_be_incomplete = read_fields(after_play) != read_fields(given)

    def _score(self, answer: Answer) -> Rescored | None:
        """None if the answer cannot be rebuilt, or the metric raises on it, as it will if it reads a newer field.

        So it is if the metric takes a transcript, and the answer was stored without one.
        """
        if self._task.metric_arguments.takes_transcript and "transcript" not in answer:
            return None
        try:
            transcript = Transcript.model_validate(answer.get("transcript", {}))
            if is_miss(answer):
                prediction, scored = None, score_miss(self._task, self._example, transcript)
            else:
                prediction = self.rebuild(answer)
                scored = score(self._task, self._example, prediction, transcript)
            predicted = self._log.gateway.secrets.mask_values(self._task.predicted_class(prediction))
        except Exception:  # a provider's failure is no `Exception`, and makes the case an error
            return None
        return Rescored(scores=scored.scores, ratios=scored.ratios, predicted=predicted)

    @contextmanager
    def _checking(self) -> Iterator[None]:
        first = len(self._log.calls)
        yield
        self.checking_calls += self._log.calls[first:]
