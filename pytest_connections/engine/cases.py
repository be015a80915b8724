"""Plays one job, and reads its result from the log of its calls."""

import os
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import dspy

from pytest_connections._util.plain import plain
from pytest_connections._util.writing import encodable
from pytest_connections.engine.planning.variants import Job
from pytest_connections.engine.rescoring import OldAnswers, Rescorer
from pytest_connections.lm.misses import miss_in
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import CallFailed, StopCause, Stopped
from pytest_connections.results.run import Case, known_sum
from pytest_connections.results.run.calls import Asker, Miss
from pytest_connections.results.run.transcript import Transcript
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.runtime.logged_call import LoggedCall
from pytest_connections.runtime.no_answer import NoAnswer
from pytest_connections.runtime.play import Play
from pytest_connections.runtime.runner import Runner
from pytest_connections.runtime.scoring import score, score_miss
from pytest_connections.runtime.transcript import transcript
from pytest_connections.task import Task

CaseFields = dict[str, Any]
"""Some of the fields of a `Case`, by name."""

_MAY_QUOTE_A_SECRET = {"error", "texts", "detail", "view", "calls", "tool_calls", "dialogue", "preferences"}


@dataclass(frozen=True)
class CaseResult:
    """A played case, with the objects that the run file cannot hold.

    Attributes:
        case: What the run file records.
        prediction: What the program returned, or None if it gave no answer.
        exception: What the user's program or metric raised, if anything.
        transcript: What the program did, in the form that a metric is given.
    """

    case: Case
    prediction: Any = None
    exception: BaseException | None = None
    transcript: Transcript = field(default_factory=Transcript)


def play_case(job: Job, runner: Runner, log: CallLog, old: OldAnswers | None = None) -> CaseResult:
    """Run the program on the job's example, score its answer, and return the case.

    Args:
        job: What to play.
        runner: Runs the program of the job's variant.
        log: An empty log for the case's model calls.
        old: The baselines' answers to the same example, which are scored too.

    Raises:
        Stopped: The case was not played, because the run or its model has stopped.
    """
    task, example = runner.task, job.sample.example
    started, variable_count = time.time(), len(os.environ)
    prediction = exception = None
    play = Play()
    rescorer = Rescorer(task, example, old or OldAnswers(), log)
    try:
        with log.gateway.working(), log.recording():
            rescorer.before_play()
            try:
                answer = runner.predict(example.inputs(), play=play)
            except NoAnswer as miss:
                outcome = _score_miss(task, example, miss, play, log, rescorer)
            else:
                outcome = _score_answer(task, example, answer, play, log, rescorer)
                prediction = answer
    except Stopped as stopped:
        if stopped.cause is StopCause.NOT_STORED:
            raise Stopped(stopped.cause, f"Case {job.planned.id} of {job.planned.task}: {stopped}") from None
        raise
    except KeyboardInterrupt:
        raise
    except CallFailed as failure:
        outcome = {"error": str(failure)}
    except BaseException as error:  # this includes `pytest.skip`: a metric does not choose which cases count
        exception, outcome = error, {"error": encodable(f"{type(error).__name__}: {error}")}
    if len(os.environ) != variable_count:  # the program has loaded a .env file, which may hold secrets
        log.gateway.secrets.add_environment()
    calls = [call for call in log.calls if call not in rescorer.checking_calls]
    case = job.planned.played(**outcome, **_call_fields(calls, play), started=started, usage=log.usage)
    return CaseResult(_scrubbed(case, log.gateway.secrets), prediction, exception, play.transcript)


def _score_answer(
    task: Task, example: dspy.Example, prediction: Any, play: Play, log: CallLog, rescorer: Rescorer
) -> CaseFields:
    """Score what the program returned."""
    used = [call for call in log.calls if call.asker is Asker.PROGRAM and call.request and not call.unparsed]
    rescorer.store(prediction, play)
    scored = score(task, example, prediction, play.transcript, play.input_copies)
    misses = list(task.kind.misses(prediction))
    has_failed = scored.success is False or not scored.scores["score"]
    if has_failed and not misses:  # an adapter may have read an answer from a reply that was cut off
        misses = [Miss.CUT_OFF for call in used if call.reply and miss_in(call.reply.response) is Miss.CUT_OFF]
    return (
        scored.case_fields
        | rescorer.case_fields(scored.scores)
        | {"preferences": rescorer.preferences(prediction)}
        | _shown_fields(task, example, prediction, misses, {"feedback": scored.feedback}, log.gateway.secrets)
    )


def _score_miss(
    task: Task, example: dspy.Example, miss: NoAnswer, play: Play, log: CallLog, rescorer: Rescorer
) -> CaseFields:
    """Score a case in which the model gave the program nothing to answer with."""
    rescorer.store_miss(play)
    scored = score_miss(task, example, play.transcript, play.input_copies)
    remarks = {"unparsed reply": miss.lm_response, "feedback": scored.feedback}
    return (
        scored.case_fields
        | rescorer.case_fields(scored.scores)
        | {"preferences": rescorer.preferences(None)}
        | _shown_fields(task, example, None, [miss.cause], remarks, log.gateway.secrets)
    )


def _shown_fields(
    task: Task, example: dspy.Example, prediction: Any, misses: Iterable[str], remarks: dict[str, Any], secrets: Secrets
) -> CaseFields:
    """The fields with which reports show an answer. Those of the `remarks` that are not empty join its detail."""
    return {
        "predicted": secrets.mask_values(task.predicted_class(prediction)),
        "misses": dict(Counter(map(str, misses))),
        "detail": plain(task.kind.describe(example, prediction) | {name: v for name, v in remarks.items() if v}),
        "view": task.kind.view(example, prediction),
    }


def _call_fields(calls: list[LoggedCall], play: Play) -> CaseFields:
    """The fields that say what a case's calls were, what they cost, and how long they took."""
    of_program = [call for call in calls if call.asker is Asker.PROGRAM]
    return {
        "cost": _cost(of_program),
        "metric_cost": _cost(call for call in calls if call.asker is Asker.METRIC),
        "user_cost": _cost(call for call in calls if call.asker is Asker.USER),
        "seconds": _seconds(of_program),
        "calls": transcript(calls, play.transcript.tool_calls),
        "tool_calls": play.transcript.tool_calls,
        "dialogue": play.dialogue,
    }


def _cost(calls: Iterable[LoggedCall]) -> float | None:
    cost: float | None = known_sum(call.reply.cost for call in calls if call.reply)
    return cost


def _seconds(calls: Iterable[LoggedCall]) -> float | None:
    """How long at least one reply was awaited. Calls that were made side by side do not add up."""
    total = busy_until = 0.0
    waits = [(call.reply.asked, call.seconds_awaited) for call in calls if call.reply]
    for asked, seconds in sorted(waits, key=lambda wait: wait[0]):
        if seconds is None:  # a batch says nothing about a single call's time
            return None
        total += max(0.0, seconds - max(0.0, busy_until - asked))
        busy_until = max(busy_until, asked + seconds)
    return round(total, 4)


def _scrubbed(case: Case, secrets: Secrets) -> Case:
    """The case with its secrets masked. Most cases have none, and are returned as they are."""
    text = case.model_dump_json(include=_MAY_QUOTE_A_SECRET)
    if secrets.scrub(text) == text:
        return case
    return Case(**dict(case) | secrets.scrub_data(case.model_dump(mode="json", include=_MAY_QUOTE_A_SECRET)))
