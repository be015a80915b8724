"""`--eval-estimate`: plays a small sample of the jobs, the pilot, and forecasts what the whole run would cost.

An unknown figure is NaN here, so that it spreads through the arithmetic. It becomes None in the forecast.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.variants import Job, Variant
from pytest_connections.lm.batch.sizing import DISCOUNT
from pytest_connections.lm.providers.models import given_name
from pytest_connections.optimize.compile import name_of
from pytest_connections.optimize.split import shuffled
from pytest_connections.results.run import Case, Program, Run, known_sum
from pytest_connections.results.run.calls import Asker, Call
from pytest_connections.results.run.forecast import Forecast, JobEstimate
from pytest_connections.runtime.call_log import CallLog, under_test

_PILOT_SHARE = 0.08
_SMALLEST_PILOT, _LARGEST_PILOT = 8, 50
_SMALLEST_PILOT_FOR_A_COMPILE = 24  # a compile's length depends on the success rate, which a few cases do not show
_PLAYS_OF_A_HELPER = 3
_ROUGH_SPREAD = 0.3  # the uncertainty, as a share, of a forecast whose error the pilot cannot measure
# What a call that describes the data or proposes an instruction reads and writes, beside some demos.
_PROPOSER_TOKENS, _PROPOSER_DEMOS, _PROPOSAL_TOKENS = 700, 4, 150


def beyond_the_pilot(jobs: list[Job], config: Config) -> frozenset[Job]:
    """Return the jobs that are not in the pilot. They are played only as far as their replies are stored."""
    samples = defaultdict(list)
    for job in jobs:
        if not job.planned.repeat:
            samples[job.variant].append(job.sample)
    fewest = _SMALLEST_PILOT_FOR_A_COMPILE if config.optimize else _SMALLEST_PILOT
    pilot = {
        (variant, sample.key)
        for variant, own in samples.items()
        for sample in shuffled(own, config.seed)[: min(max(fewest, round(_PILOT_SHARE * len(own))), _LARGEST_PILOT)]
    }
    return frozenset(job for job in jobs if job.planned.repeat or (job.variant, job.sample.key) not in pilot)


def pilot_of_helpers(job: Job) -> Iterator[Job]:
    """Yield a few training examples for a job's teacher and prompt model to play, to learn their prices and speed."""
    recipe = job.variant.recipe
    assert recipe
    for name, lm in {given_name(lm): lm for lm in (recipe.teacher, recipe.prompt_model) if lm}.items():
        if name != job.planned.model:
            variant = replace(job.variant, lm=under_test(lm), program=Program.BASELINE, recipe=None)
            for sample in recipe.split.train[:_PLAYS_OF_A_HELPER]:
                yield Job(variant, sample, replace(job.planned, model=name, key=sample.key, id=sample.id))


@dataclass(frozen=True)
class _Work:
    """What one play or one call takes on average. An unknown figure is NaN."""

    cost: float
    calls: float
    tokens: float
    seconds: float


class _Pilot:
    """The cases that one model has played for one task, from which the rest of its work is forecast."""

    def __init__(self, cases: Sequence[Case]) -> None:
        self.cases = cases
        self._calls = [call for case in cases for call in case.calls if call.error is None]
        self._program_calls = [call for call in self._calls if call.asker is Asker.PROGRAM and call.request]

    def play(self, demos: float = 0.0) -> _Work:
        """The work of one play, with this many demos added to each prompt."""
        added = demos * self._demo_tokens() * len(self._program_calls) / len(self.cases)
        per_case = 1 / len(self.cases)
        return _Work(
            cost=per_case * sum(_or_nan(call.cost) for call in self._calls) + (added and added * self._rates()[0]),
            calls=per_case * len(self._calls),
            tokens=per_case * sum(_tokens(call) for call in self._calls) + added,
            seconds=per_case * sum(call.seconds or 0.0 for call in self._calls),
        )

    def of_the_metric(self) -> "_Pilot":
        """The same cases with only the calls that their metric made."""
        cases = []
        for case in self.cases:
            calls = [call for call in case.calls if call.asker is Asker.METRIC]
            cases.append(case.model_copy(update={"calls": calls}))
        return _Pilot(cases)

    def proposal(self) -> _Work:
        """The work of one call that proposes an instruction."""
        read = _PROPOSER_TOKENS + _PROPOSER_DEMOS * self._demo_tokens()
        written = max(_PROPOSAL_TOKENS, _mean([call.completion_tokens for call in self._program_calls]))
        per_input, per_output, per_call = self._rates()
        seconds = _mean([call.seconds or 0.0 for call in self._program_calls])
        return _Work(read * per_input + written * per_output + per_call, 1, read + written, seconds)

    def spread(self, plays: int) -> float:
        """Two standard errors of the cost of that many more plays, as a share of it."""
        sizes = [sum(call.cost or _tokens(call) or 1 for call in case.calls) for case in self.cases]
        if len(sizes) < 2 or not fmean(sizes) > 0 or not plays:
            return 0.0
        return 2 * stdev(sizes) / fmean(sizes) * math.sqrt(1 / len(sizes) + 1 / plays)

    def _demo_tokens(self) -> float:
        """The mean size of a demo, in tokens.

        It is taken to be a request's last message and its reply, less the closing words that all such messages share.
        """
        by_predictor = defaultdict(list)
        for call in self._program_calls:
            if not call.second_try:
                by_predictor[call.predictor].append(call)
        sizes = []
        for calls in by_predictor.values():
            from_the_end = zip(*(reversed(call.request[-1][1]) for call in calls), strict=False)
            closing = next((count for count, letters in enumerate(from_the_end) if len(set(letters)) > 1), 0)
            for call in calls:
                length = _characters([call.request[-1], *call.reply]) - closing
                sizes.append(length / max(1, _characters(call.request)) * _or_nan(call.prompt_tokens))
        return _mean(sizes)

    def _rates(self) -> list[float]:
        """Dollars per input token, output token and call that fit the pilot's bills. No price list is needed."""
        import numpy as np

        rows = np.array(
            [[call.prompt_tokens, call.completion_tokens, 1, call.cost] for call in self._program_calls], dtype=float
        )
        if not rows.size or np.isnan(rows).any():
            return [math.nan] * 3
        fits = []
        for columns in ([0, 1], [2], [0], [0, 1, 2]):  # the simplest first, since a few calls fit several equally
            rates = np.zeros(3)
            rates[columns] = np.linalg.lstsq(rows[:, columns], rows[:, 3], rcond=None)[0].clip(min=0)
            fits.append((round(float(np.abs(rows[:, :3] @ rates - rows[:, 3]).sum()), 9), rates.tolist()))
        best: list[float] = min(fits, key=lambda fit: fit[0])[1]
        return best


def with_estimate(
    run: Run,
    jobs: list[Job],
    logs: Mapping[Job, CallLog],
    helper_cases: Sequence[Case],
    test_calls: list[Call],
    optimizers: Mapping[Variant, Sequence[Any]],
    config: Config,
) -> Run:
    """Return a pilot's run with the estimate for the whole, and without its gates.

    Args:
        run: What was played.
        jobs: All that the whole run would play.
        logs: The calls of the jobs beyond the pilot, as far as their replies were stored.
        helper_cases: The results of `pilot_of_helpers`.
        test_calls: The calls that the played cases' own tests made.
        optimizers: The optimizers of each variant that would be compiled.
        config: The run's options.
    """
    played = {case.play: case for case in run.cases if case.error is None}
    beyond = beyond_the_pilot(jobs, config)
    pilots = _pilots([*(played.get(job.planned.play) for job in jobs if job not in beyond), *helper_cases])
    if run.stopped or any((job.planned.task, job.planned.model) not in pilots for job in jobs):
        return run  # the run's own reason says why there is no estimate

    forecasts, notes = [], []
    for variant in dict.fromkeys(job.variant for job in jobs):
        own_jobs = [job for job in jobs if job.variant is variant]
        done = [played[job.planned.play] for job in own_jobs if job.planned.play in played]
        left = [job for job in own_jobs if job.planned.play not in played]
        if chosen := optimizers.get(variant):
            more_forecasts, more_notes = _optimizing_forecasts(variant, chosen, pilots, len(left), config)
            forecasts += more_forecasts
            notes += more_notes
        else:
            pilot = pilots[variant.task.name, variant.id.model]
            phase = f"held out, {variant.program}" if config.optimize else "eval"
            paid = known_sum(cost for case in done for cost in (case.cost, case.metric_cost, case.user_cost))
            answered = [logs[job] for job in left if job in logs and _has_stored_answer(logs[job])]
            plays = len(left) - len(answered)
            forecasts.append(_forecast(variant, phase, pilot.play(), plays, pilot.spread(plays), config, paid))
            if answered:
                forecasts.append(_scoring_forecast(variant, pilot, answered, config))
    if test_calls:
        # All these calls count as one play, which is repeated in proportion to the cases that are left.
        work = _Pilot([run.cases[0].model_copy(update={"calls": test_calls})]).play()
        paid, times = known_sum(call.cost for call in test_calls), len(jobs) / len(run.cases) - 1
        forecasts.append(_forecast(jobs[0].variant, "beside the cases", work, times, _ROUGH_SPREAD, config, paid))
    if config.batch:
        notes.append("What is still to pay is at the batch price. Each step can take hours, whatever the time says.")
    pilot_cases = sum(len(pilot.cases) for pilot in pilots.values())
    estimate = JobEstimate(pilot_cases=pilot_cases, forecasts=forecasts, notes=[*dict.fromkeys(notes)])
    arms = [arm.model_copy(update={"gates": []}) for arm in run.arms]
    stopped = "This was an estimate, so nothing was judged."
    return run.model_copy(update={"arms": arms, "estimate": estimate, "stopped": stopped})


def _pilots(cases: Iterable[Case | None]) -> dict[tuple[str, str], _Pilot]:
    """Group the cases that were played without an error by their task and model."""
    groups = defaultdict(list)
    for case in cases:
        if case and case.error is None:
            groups[case.task, case.model].append(case)
    return {task_and_model: _Pilot(group) for task_and_model, group in groups.items()}


def _has_stored_answer(log: CallLog) -> bool:
    """Whether stored replies took the program to its answer, so that only the metric's calls are left to pay."""
    calls = [call for call in log.calls if call.asker is not Asker.METRIC]
    return bool(calls) and all(call.reply for call in calls)


def _scoring_forecast(variant: Variant, pilot: _Pilot, answered: Sequence[CallLog], config: Config) -> Forecast:
    """Return the forecast for judging answers that are already paid for, as after an edit of the judge."""
    scoring = pilot.of_the_metric()
    calls = [call for log in answered for call in log.calls if call.asker is not Asker.METRIC]
    paid = known_sum(call.reply.cost for call in calls if call.reply)
    plays = len(answered)
    return _forecast(variant, "judging stored answers", scoring.play(), plays, scoring.spread(plays), config, paid)


def _optimizing_forecasts(
    variant: Variant, optimizers: Sequence[Any], pilots: Mapping[Any, _Pilot], held_out: int, config: Config
) -> tuple[list[Forecast], list[str]]:
    """Return the forecasts for each optimizer's compile and for playing its program, and notes on their limits."""
    pilot, are_several = pilots[variant.task.name, variant.id.model], len(optimizers) > 1
    forecasts, notes = [], ["A compile is counted as if none of its replies were stored."]
    for optimizer in optimizers:
        phases = list(_compile_forecasts(variant, optimizer, pilots, config))
        if not phases:
            notes.append("This optimizer's calls cannot be foreseen, so the cost of its compile is unknown.")
            phases.append(_forecast(variant, "compile", _Work(math.nan, 0, math.nan, 0), 1, 0.0, config))
        phases += _compiled_program_forecasts(
            variant, optimizer, pilot, held_out, config, is_one_of_several=are_several
        )
        prefix = f"{name_of(optimizer)}: " if are_several else ""
        forecasts += [each.model_copy(update={"phase": prefix + each.phase}) for each in phases]
    return forecasts, notes


def _compile_forecasts(
    variant: Variant, optimizer: Any, pilots: Mapping[Any, _Pilot], config: Config
) -> Iterator[Forecast]:
    """Yield a forecast for each phase of a compile, or nothing if the optimizer's calls cannot be foreseen."""
    from pytest_connections.optimize.optimizers.workload import forecast  # DSPy's optimizers are slow to import

    recipe, own = variant.recipe, pilots[variant.task.name, variant.id.model]
    assert recipe
    teacher, proposer = (
        pilots.get((variant.task.name, given_name(lm)), own) if lm else own
        for lm in (recipe.teacher, recipe.prompt_model)
    )
    # An optimizer keeps a demo if the metric's answer is true, as any graded score but 0 is.
    wins = [bool(case.scores["score"] if case.is_graded else case.success) for case in teacher.cases]
    for phase in forecast(recipe, optimizer, (sum(wins) + 1) / (len(wins) + 2)) or ():
        if phase.plays:
            work = (teacher if phase.by_teacher else own).play(phase.demos_in_prompt)
            yield _forecast(variant, phase.name, work, phase.plays, _ROUGH_SPREAD, config)
        if phase.proposer_calls:
            yield _forecast(variant, phase.name, proposer.proposal(), phase.proposer_calls, _ROUGH_SPREAD, config)


def _compiled_program_forecasts(
    variant: Variant, optimizer: Any, pilot: _Pilot, cases: int, config: Config, *, is_one_of_several: bool
) -> Iterator[Forecast]:
    """Yield the forecasts for playing an optimizer's program on the held-out examples.

    If it is one of several, it first plays the validation examples, which choose among them.
    """
    from pytest_connections.optimize.optimizers.workload import (
        demos_when_compiled,  # DSPy's optimizers are slow to import
    )

    assert variant.recipe
    work = pilot.play(demos_when_compiled(variant.recipe, optimizer))
    if is_one_of_several and optimizer not in ("mipro", "gepa"):  # these have already played their winner on them
        yield _forecast(variant, "validation", work, len(variant.recipe.split.validation), _ROUGH_SPREAD, config)
    yield _forecast(variant, f"held out, {variant.program}", work, cases, _ROUGH_SPREAD, config)


def _forecast(
    variant: Variant, phase: str, work: _Work, times: float, spread: float, config: Config, paid: float | None = 0.0
) -> Forecast:
    """Return the forecast for one phase of the run.

    Args:
        variant: Whose work it is.
        phase: Its name in the report.
        work: What one play or call takes.
        times: How many are still to be made.
        spread: The forecast's uncertainty, as a share of it.
        config: The run's options.
        paid: What the part that is already done has cost.
    """
    to_pay = times and times * work.cost * (DISCOUNT if config.batch else 1)
    cost, tokens = to_pay + _or_nan(paid), times and times * work.tokens
    return Forecast(
        task=variant.task.name,
        model=variant.id.model,
        phase=phase,
        cost=None if math.isnan(cost) else cost,
        to_pay=None if math.isnan(to_pay) else to_pay,
        calls=times * work.calls,
        tokens=None if math.isnan(tokens) else tokens,
        seconds=times and work.seconds * max(1.0, times / config.concurrency),
        spread=0.0 if math.isnan(spread) else spread,
    )


def _or_nan(figure: float | None) -> float:
    return math.nan if figure is None else figure


def _mean(figures: Sequence[float | None]) -> float:
    return fmean(map(_or_nan, figures)) if figures else 0.0


def _tokens(call: Call) -> float:
    return _or_nan(call.prompt_tokens) + (call.completion_tokens or 0)


def _characters(messages: Sequence[tuple[str, str]]) -> int:
    return sum(len(text) for _, text in messages)
