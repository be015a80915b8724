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
from pytest_connections.lm.misses import Miss, miss_in
from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import CallFailed, StopCause, Stopped
from pytest_connections.results.run import Case, known_sum
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.run.transcript import Transcript
from pytest_connections.runtime.call_log import CallLog, LoggedCall
from pytest_connections.runtime.no_answer import NoAnswer
from pytest_connections.runtime.play import Play
from pytest_connections.runtime.runner import Runner
from pytest_connections.runtime.scoring import score, score_miss
from pytest_connections.runtime.transcript import transcript

_MAY_QUOTE_A_SECRET = {"error", "texts", "detail", "view", "calls", "tool_calls", "dialogue", "preferences"}


@dataclass(frozen=True)
class CaseResult:
    """A case, with the objects that the run file cannot hold. `exception` is the user's own."""

    case: Case
    prediction: Any = None
    exception: BaseException | None = None
    transcript: Transcript = field(default_factory=Transcript)


def play_case(job: Job, runner: Runner, log: CallLog, old: OldAnswers | None = None) -> CaseResult:
    """Run the program on the job's example, and score its answer and the baselines' `old` ones.

    Raises `Stopped`, which leaves the case unplayed.
    """
    started, variables = time.time(), len(os.environ)
    prediction = exception = None
    play = Play()
    rescorer = Rescorer(runner.task, job.sample.example, old or OldAnswers(), log)
    try:
        with log.gateway.working(), log.recording():
            prediction, outcome = _outcome(runner, job.sample.example, log, play, rescorer)
    except Stopped as stopped:
        if stopped.cause is StopCause.NOT_STORED:
            raise Stopped(stopped.cause, f"Case {job.planned.id} of {job.planned.task}: {stopped}") from None
        raise
    except KeyboardInterrupt:
        raise
    except CallFailed as failure:
        outcome = {"error": str(failure)}
    except BaseException as error:  # `pytest.skip` too: a metric does not choose which cases count
        exception, outcome = error, {"error": encodable(f"{type(error).__name__}: {error}")}
    if len(os.environ) != variables:  # the program has loaded a .env file
        log.gateway.secrets.add_environment()
    calls = [call for call in log.calls if call not in rescorer.checking_calls]
    own = [call for call in calls if call.asker is Asker.PROGRAM]
    case = job.planned.played(
        **outcome,
        started=started,
        usage=log.usage,
        cost=_cost(own),
        metric_cost=_cost(call for call in calls if call.asker is Asker.METRIC),
        user_cost=_cost(call for call in calls if call.asker is Asker.USER),
        seconds=_seconds(own),
        calls=transcript(calls, play.transcript.tool_calls),
        tool_calls=play.transcript.tool_calls,
        dialogue=play.dialogue,
    )
    return CaseResult(_scrubbed(case, log.gateway.secrets), prediction, exception, play.transcript)


def _outcome(
    runner: Runner, example: dspy.Example, log: CallLog, play: Play, rescorer: Rescorer
) -> tuple[Any, dict[str, Any]]:
    task, prediction = runner.task, None
    rescorer.before_play()
    try:
        prediction = runner.predict(example.inputs(), play=play)
    except NoAnswer as miss:
        rescorer.store_miss(play)
        scored = score_miss(task, example, play.transcript, play.input_copies)
        remarks = {"unparsed reply": miss.lm_response, "feedback": scored.feedback}
        misses: list[str] = [miss.cause]
    else:
        used = [call for call in log.calls if call.asker is Asker.PROGRAM and call.request and not call.unparsed]
        rescorer.store(prediction, play)
        scored = score(task, example, prediction, play.transcript, play.input_copies)
        misses, remarks = list(task.kind.misses(prediction)), {"feedback": scored.feedback}
        has_failed = scored.success is False or not scored.scores["score"]
        if has_failed and not misses:  # an adapter may have made something of a reply that was cut off
            misses = [Miss.CUT_OFF for call in used if call.reply and miss_in(call.reply.response) is Miss.CUT_OFF]
    return prediction, {
        **scored.case_fields,
        **rescorer.case_fields(scored.scores),
        "preferences": rescorer.preferences(prediction),
        "predicted": log.gateway.secrets.mask_values(task.class_of(prediction)),
        "misses": dict(Counter(map(str, misses))),
        "detail": plain(task.kind.describe(example, prediction) | {name: v for name, v in remarks.items() if v}),
        "view": task.kind.view(example, prediction),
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
    text = case.model_dump_json(include=_MAY_QUOTE_A_SECRET)
    if secrets.scrub(text) == text:
        return case
    return Case(**dict(case) | secrets.scrub_data(case.model_dump(mode="json", include=_MAY_QUOTE_A_SECRET)))
