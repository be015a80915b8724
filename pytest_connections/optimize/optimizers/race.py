"""The `race` optimizer: MIPROv2's instructions, more kinds of demos, and a race in the place of its trials."""

import bisect
import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import dspy

from pytest_connections._util.plain import plain
from pytest_connections.lm.stops import PromptTooLong
from pytest_connections.optimize.optimizers import candidates
from pytest_connections.optimize.optimizers.candidates import PromptParts
from pytest_connections.optimize.optimizers.halving import Entrant, Play, race
from pytest_connections.optimize.optimizers.mipro import TRIALS, URGENT, ParallelMIPROv2, nothing_to_learn_from
from pytest_connections.optimize.optimizers.survey import Attempt, Demos, attempt
from pytest_connections.optimize.optimizers.workload import race_plays, survey_plays, wins_wanted
from pytest_connections.results.listing import listed_inputs
from pytest_connections.results.prompts import as_text
from pytest_connections.runtime.call_log import current_log
from pytest_connections.snapshots.program import SavedProgram, not_given_away

MOST_CANDIDATES = 200


class _Choice(NamedTuple):
    """One predictor's prompt: the number of its instruction, whether a listing follows that, and its set of demos."""

    instruction: int
    has_listing: bool
    demos: str


class _Candidate(NamedTuple):
    """A program to try: as the race sees it, as it is played, and as its prompts."""

    entrant: Entrant
    program: dspy.Module
    saved: SavedProgram


_SOURCE = _Choice(0, False, "own")
# These start the race, beside the source, and keep its instructions. The first two did best on a real model (see
# benchmarks/real_model.md), and the others are the shorter prompts to prefer if they do as well.
_FAVOURITES = [
    _Choice(0, False, "many examples"),
    _Choice(0, True, "some examples"),
    _Choice(0, False, "best trace"),
    _Choice(0, False, "best traces"),
    _Choice(0, False, "some examples"),
]


class Race(ParallelMIPROv2):
    """Surveys the training examples, makes candidate prompts from what it finds, and races them."""

    def compile(self, student: dspy.Module, *, trainset: list[dspy.Example], valset: list[dspy.Example]) -> Any:
        """The winning program, which may be the source."""
        self._trainset = trainset
        return super().compile(student, trainset=trainset, valset=valset)

    def _start_baseline(self, program: dspy.Module, valset: list[dspy.Example]) -> None:
        """The source is one more entrant, and plays only as long as it keeps up."""
        self._validation_size = len(valset)

    def _bootstrap_fewshot_examples(
        self, program: dspy.Module, trainset: list[dspy.Example], *_: Any, num_fewshot_candidates: int, **__: Any
    ) -> dict[int, list[Demos]]:
        self._on_phase("finding demos")
        self._start_summary(trainset)
        # A demo that quotes a secret would be dropped from the snapshot, and a listing that did would be refused.
        secrets = current_log().gateway.secrets
        allowed = [each for each in trainset if self._task.labeled_demos and not secrets.found_in(plain(each))]
        labelled = [candidates.labelled_for(predictor.signature, allowed) for predictor in program.predictors()]
        self._attempts = self._survey(program, trainset, wins_wanted(has_labels=any(labelled)))
        if not any(labelled) and not any(each.is_won for each in self._attempts):
            raise nothing_to_learn_from(len(trainset))
        self._parts = []
        for index, predictor in enumerate(program.predictors()):
            traces = candidates.trace_sets(self._attempts, index, num_fewshot_candidates - 1, self.rng)
            self._parts.append(candidates.prompt_parts(predictor, labelled[index], traces, self._task.label))
        return {index: list(parts.demo_sets.values()) for index, parts in enumerate(self._parts)}

    def _survey(self, program: dspy.Module, trainset: list[dspy.Example], wanted: int) -> list[Attempt]:
        """Play the first training examples that the source does not show, and more while there are too few wins."""
        waiting = iter(not_given_away(self._task, [SavedProgram.of(program)], trainset))
        attempts: list[Attempt] = []
        count = survey_plays(self._validation_size)
        with dspy.context(**self.teacher_settings):
            while examples := list(itertools.islice(waiting, count)):
                started = [self._submit(partial(attempt, program, each, self.metric), URGENT) for each in examples]
                attempts += [each.result() for each in started]
                count = max(0, wanted - sum(each.is_won for each in attempts))
        return attempts

    def _optimize_prompt_parameters(
        self, program: dspy.Module, instructions: Any, _demos: Any, _evaluate: Any, valset: Any, *_: Any
    ) -> dspy.Module:
        found = self._candidates(program, [instructions[index] for index in sorted(instructions)])
        longest = self._longest_that_fits(program, [*valset, *self._trainset])
        entrants, programs, saved = zip(*self._short_enough(found, longest), strict=True)
        examples = self._fair_examples(valset, saved)
        budget = round(race_plays(len(program.predictors()), self.auto, len(valset)))
        scores: list[float | None] = []

        def play(plays: list[Play]) -> list[float | None]:
            self._on_phase(f"racing: {len(scores)} of {budget} plays")
            jobs = [partial(self._score_play, programs[who], examples[where], must_fit=not who) for who, where in plays]
            results = [future.result() for future in [self._submit(job, TRIALS) for job in jobs]]
            scores.extend(results)
            return results

        ranking = race(entrants, len(examples), budget, play)
        if not any(scores) and not any(each.is_won for each in self._attempts):
            raise nothing_to_learn_from(len(self._trainset))
        # Lengths are only estimates, so the winner's own fit is checked too.
        return programs[next((who for who in ranking if not who or self._fits(programs[who], longest)), 0)]

    def _candidates(self, source: dspy.Module, instructions: list[list[str]]) -> list[_Candidate]:
        """Each distinct program: the source, the favourites, and then the others in a seeded order."""
        every_choice = [
            [
                _Choice(instruction, has_listing, demos)
                for instruction in range(len(texts))
                for has_listing in ([False, True] if parts.listing else [False])
                for demos in parts.demo_sets
            ]
            for texts, parts in zip(instructions, self._parts, strict=True)
        ]
        if math.prod(map(len, every_choice)) <= MOST_CANDIDATES:
            others = list(itertools.product(*every_choice))
            self.rng.shuffle(others)
        else:
            others = [tuple(map(self.rng.choice, every_choice)) for _ in range(MOST_CANDIDATES)]
        first = [(choice,) * len(instructions) for choice in [_SOURCE, *_FAVOURITES]]

        distinct: dict[str, _Candidate] = {}
        for choices in [*first, *others]:
            program, numbers = source.deepcopy(), []
            for predictor, texts, parts, choice in zip(
                program.predictors(), instructions, self._parts, choices, strict=True
            ):
                numbers += _apply(choice, predictor, texts, parts)
            saved = SavedProgram.of(program)
            distinct.setdefault(saved.id, _Candidate(Entrant(tuple(numbers), saved.tokens), program, saved))
        return list(distinct.values())

    def _short_enough(self, found: list[_Candidate], longest: dspy.Example) -> list[_Candidate]:
        """The source, and the candidates that fit in the context with that example. If all do, that takes one play."""
        source, *others = found
        by_length = sorted(others, key=lambda each: each.entrant.length)
        if not others or self._fits(by_length[-1].program, longest):
            return found
        first_too_long = bisect.bisect(by_length[:-1], False, key=lambda each: not self._fits(each.program, longest))
        return [source, *(each for each in others if each.entrant.length < by_length[first_too_long].entrant.length)]

    def _fair_examples(self, valset: list[dspy.Example], programs: Sequence[SavedProgram]) -> list[dspy.Example]:
        """The validation examples, then the training ones that were not surveyed, but none that a prompt shows."""
        # The demo of a later stage may hold only some of an example's inputs, so that it would not be recognised.
        demos = [demo for parts in self._parts for demos in parts.demo_sets.values() for demo in demos]
        used = {id(example) for example in [*demos, *(each.example for each in self._attempts)]}
        spare = [example for example in self._trainset if id(example) not in used]
        return not_given_away(self._task, programs, [*valset, *spare])

    def _longest_that_fits(self, source: dspy.Module, examples: list[dspy.Example]) -> dspy.Example:
        """The longest example that the source has room for. A candidate need not have room for a longer one."""
        by_length = sorted(examples, key=lambda example: -len(as_text(plain(example.inputs()))))
        return next((example for example in by_length if self._fits(source, example)), by_length[-1])

    def _fits(self, program: dspy.Module, example: dspy.Example) -> bool:
        return self._score_play(program, example, must_fit=False) is not None

    def _score_play(self, program: dspy.Module, example: dspy.Example, *, must_fit: bool) -> float | None:
        """The score of one play, or None if the prompt does not fit in the model's context."""
        with current_log().part() as log:
            try:
                return self._play(program, example).scores["score"]
            except PromptTooLong:
                if must_fit:
                    raise
                for call in log.calls:
                    if isinstance(call.failure, PromptTooLong):
                        call.failure = None  # any failure that stays in the log ends the compile
                return None


def _apply(choice: _Choice, predictor: dspy.Predict, instructions: list[str], parts: PromptParts) -> list[int]:
    """Give the predictor that prompt, and return the number of each part. Parts that are alike share a number."""
    text, demos = instructions[choice.instruction], parts.demo_sets[choice.demos]
    # The source may come from an earlier compile, and have a listing already.
    is_listed = bool(choice.has_listing and parts.listing and not listed_inputs(text))
    predictor.signature = predictor.signature.with_instructions(f"{text}\n\n{parts.listing}" if is_listed else text)
    predictor.demos = list(demos)
    demo_set = [list(map(id, each)) for each in parts.demo_sets.values()].index(list(map(id, demos)))
    return [instructions.index(text), demo_set, *([int(is_listed)] if parts.listing else [])]
