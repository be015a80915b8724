"""The `race` optimizer: MIPROv2's instructions, more kinds of demos, and a race in the place of its trials."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

import dspy

from pytest_connections.lm.stops import PromptTooLong
from pytest_connections.optimize.optimizers import candidates
from pytest_connections.optimize.optimizers.candidates import FEW, MANY, SOME, Attempt, Demos
from pytest_connections.optimize.optimizers.halving import Entrant, Play, race
from pytest_connections.optimize.optimizers.mipro import TRIALS, URGENT, ParallelMIPROv2, nothing_to_learn_from
from pytest_connections.optimize.optimizers.workload import race_plays, survey_plays, wins_wanted
from pytest_connections.runtime.call_log import current_log
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.snapshots.seen import leak_test

MOST_CANDIDATES = 200
TIE_BREAK = 0.1  # the weight of a task's finer scores, beside 1 for its main one

_PromptChoice = tuple[int, int, int]
"""For one predictor: the number of its instruction, 1 if a listing follows that, and the number of its demo set."""

# The first demo sets of every predictor, in this order. Further sets of traces follow them.
_OWN, _NONE, _BEST_TRACE, _BEST_TRACES, _FEW, _SOME, _MANY, _MISTAKES = range(8)

# These start the race, beside the source. They keep the source's instructions.
_FAVOURITES: list[_PromptChoice] = [
    (0, 1, _FEW),
    (0, 0, _BEST_TRACE),
    (0, 0, _MANY),
    (0, 1, _MISTAKES),
    (0, 0, _BEST_TRACES),
]


@dataclass(frozen=True)
class _PromptParts:
    """The demo sets and the listing of examples that one predictor's prompt can have. `listing` may be empty."""

    demo_sets: list[Demos]
    listing: str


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
        allowed = trainset if self._task.labeled_demos else []
        labelled = [candidates.labelled_for(predictor.signature, allowed) for predictor in program.predictors()]
        self._attempts = self._survey(program, trainset, wins_wanted(has_labels=any(labelled)))
        if not any(labelled) and not any(attempt.is_won for attempt in self._attempts):
            raise nothing_to_learn_from(len(trainset))
        self._options = [
            self._options_for(index, predictor, labelled[index], num_fewshot_candidates - 1)
            for index, predictor in enumerate(program.predictors())
        ]
        return {index: options.demo_sets for index, options in enumerate(self._options)}

    def _survey(self, program: dspy.Module, trainset: list[dspy.Example], wanted: int) -> list[Attempt]:
        """Play the first training examples, and then more for as long as there are too few wins."""
        attempts: list[Attempt] = []
        count = survey_plays(self._validation_size)
        while examples := trainset[len(attempts) : len(attempts) + count]:
            started = [self._submit(partial(self._attempt, program, example), URGENT) for example in examples]
            attempts += [each.result() for each in started]
            count = max(0, wanted - sum(attempt.is_won for attempt in attempts))
        return attempts

    def _attempt(self, program: dspy.Module, example: dspy.Example) -> Attempt:
        player = program.deepcopy()
        with dspy.context(trace=[], **self.teacher_settings):
            try:
                prediction = player(**example.inputs())
            except dspy.AdapterParseError:
                return Attempt(example, 0.0, is_won=False, steps=[])
            trace = list(dspy.settings.trace)
            score = float(self.metric(example, prediction))
            verdict = self.metric(example, prediction, trace)  # which may cut steps out of the trace
        # A metric may give a Prediction, which is true even if its score is 0.
        is_won = bool(verdict.score if isinstance(verdict, dspy.Prediction) else verdict)
        steps = [
            [dspy.Example(augmented=True, **inputs, **outputs) for caller, inputs, outputs in trace if caller is each]
            for each in player.predictors()
        ]
        return Attempt(example, score, is_won, steps)

    def _options_for(self, index: int, predictor: dspy.Predict, labelled: Demos, trace_sets: int) -> _PromptParts:
        signature, label = predictor.signature, self._task.label
        best_trace, best_traces, *drawn = candidates.trace_sets(self._attempts, index, trace_sets, self.rng)
        cover = candidates.within_length(signature, candidates.covering(signature, labelled, MANY, label))
        wrong = candidates.labelled_for(signature, candidates.mistakes(self._attempts)) if labelled else []
        wrong = candidates.within_length(signature, candidates.covering(signature, wrong, SOME, label))
        listed = candidates.listable(signature, labelled, label)
        return _PromptParts(
            [list(predictor.demos), [], best_trace, best_traces, cover[:FEW], cover[:SOME], cover, wrong, *drawn],
            candidates.listing_of(signature, listed) if listed else "",
        )

    def _optimize_prompt_parameters(
        self, program: dspy.Module, instructions: Any, _demos: Any, _evaluate: Any, valset: Any, *_: Any
    ) -> dspy.Module:
        entrants, programs = self._entrants(program, [instructions[index] for index in sorted(instructions)])
        examples = self._fair_examples(valset, programs)
        budget = round(race_plays(len(program.predictors()), self.auto, len(valset)))
        scores: list[float | None] = []

        def play(plays: list[Play]) -> list[float | None]:
            self._on_phase(f"racing: {len(scores)} of {budget} plays")
            jobs = [
                partial(self._score_play, programs[who], examples[where], is_source=not who) for who, where in plays
            ]
            results = [future.result() for future in [self._submit(job, TRIALS) for job in jobs]]
            scores.extend(results)
            return results

        winner = race(entrants, len(examples), budget, play)
        if not any(scores) and not any(attempt.is_won for attempt in self._attempts):
            raise nothing_to_learn_from(len(self._trainset))
        return programs[winner]

    def _entrants(self, source: dspy.Module, instructions: list[list[str]]) -> tuple[list[Entrant], list[dspy.Module]]:
        """Each distinct program: the source, the favourites, and then the others in a seeded order."""
        every_choice = [
            list(itertools.product(range(len(texts)), range(1 + bool(options.listing)), range(len(options.demo_sets))))
            for texts, options in zip(instructions, self._options, strict=True)
        ]
        if math.prod(map(len, every_choice)) <= MOST_CANDIDATES:
            others = list(itertools.product(*every_choice))
            self.rng.shuffle(others)
        else:
            others = [tuple(map(self.rng.choice, every_choice)) for _ in range(MOST_CANDIDATES)]
        first = [(choice,) * len(instructions) for choice in [(0, 0, _OWN), *_FAVOURITES]]

        distinct: dict[str, tuple[Entrant, dspy.Module]] = {}
        for choices in [*first, *others]:
            program, parts = source.deepcopy(), []
            for predictor, texts, options, choice in zip(
                program.predictors(), instructions, self._options, choices, strict=True
            ):
                parts += _apply(choice, predictor, texts, options)
            saved = SavedProgram.of(program)
            distinct.setdefault(saved.id, (Entrant(tuple(parts), saved.tokens), program))
        return [entrant for entrant, _ in distinct.values()], [program for _, program in distinct.values()]

    def _fair_examples(self, valset: list[dspy.Example], programs: Sequence[dspy.Module]) -> list[dspy.Example]:
        """The validation examples, then the training ones that were not surveyed, but none that a prompt shows."""
        prompts = [prompt for program in programs for prompt in SavedProgram.of(program).predictors.values()]
        # A predictor may take only some of an example's inputs, so that its demo would not be recognised.
        demos = {id(demo) for options in self._options for demos in options.demo_sets for demo in demos}
        spare = [example for example in self._trainset[len(self._attempts) :] if id(example) not in demos]
        is_leaked = leak_test(self._task, prompts)
        return [example for example in [*valset, *spare] if not is_leaked(example)]

    def _score_play(self, program: dspy.Module, example: dspy.Example, *, is_source: bool) -> float | None:
        """The score of one play, with the task's finer scores to break ties. None if the prompt does not fit."""
        with current_log().part() as log:
            try:
                scores = self._play(program, example).scores
            except PromptTooLong:
                if is_source:
                    raise
                for call in log.calls:
                    if isinstance(call.failure, PromptTooLong):
                        call.failure = None  # any failure that stays in the log ends the compile
                return None
        finer = [scores[name] for name in self._task.scores if name in scores]
        return scores["score"] + TIE_BREAK * fmean(finer or [scores["score"]])


def _apply(choice: _PromptChoice, predictor: dspy.Predict, instructions: list[str], options: _PromptParts) -> list[int]:
    """Give the predictor that prompt, and return its parts. Options that are alike count as the first of them."""
    text, demos = instructions[choice[0]], options.demo_sets[choice[2]]
    is_listed = bool(choice[1] and options.listing)
    predictor.signature = predictor.signature.with_instructions(f"{text}\n\n{options.listing}" if is_listed else text)
    predictor.demos = list(demos)
    demo_set = [list(map(id, each)) for each in options.demo_sets].index(list(map(id, demos)))
    return [instructions.index(text), demo_set, *([int(is_listed)] if options.listing else [])]
