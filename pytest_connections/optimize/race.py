"""MIPROv2's demos and instructions, with a race in the place of its trials."""

import itertools
import math
from statistics import fmean
from typing import Any

import dspy

from pytest_connections.metrics.scores import Scored
from pytest_connections.optimize.halving import Candidate, Play, race
from pytest_connections.optimize.mipro import ParallelMIPROv2
from pytest_connections.optimize.workload import race_plays
from pytest_connections.snapshots.program import SavedProgram

MOST_CANDIDATES = 200
TIE_BREAK = 0.1  # the weight of a task's finer scores, beside 1 for its main one


class Race(ParallelMIPROv2):
    expected_wins = 1.0  # so no play is made that may not be needed

    def compile(self, student: dspy.Module, *, trainset: list[dspy.Example], valset: list[dspy.Example]) -> Any:
        self._student, self._trainset, self._valset = student, trainset, valset
        return super().compile(student, trainset=trainset, valset=valset)

    def _start_baseline(self, program: dspy.Module, valset: list[dspy.Example]) -> None:
        """The source is one more runner, and plays only as long as it keeps up."""

    def _earns_marks(self) -> bool:
        self._start_trial(self._student, self._valset)
        return super()._earns_marks()

    def _optimize_prompt_parameters(
        self, program: dspy.Module, instructions: Any, demos: Any, _: Any, valset: Any, *rest: Any
    ) -> dspy.Module:
        programs = self._candidates(program, instructions, demos)
        candidates = list(programs)
        examples = valset + self._spare_examples(demos)
        budget = round(race_plays(len(program.predictors()), self.auto, len(valset)))

        def play(plays: list[Play]) -> list[float]:
            self._on_phase(f"racing: {len(self._scores)} of {budget} plays")
            started = [self._start_trial(programs[candidates[who]], [examples[where]])[0] for who, where in plays]
            return [self._worth(each.result()) for each in started]

        return programs[candidates[race(candidates, len(examples), budget, play)]]

    def _candidates(self, program: dspy.Module, instructions: Any, demos: Any) -> dict[Candidate, dspy.Module]:
        """The source, and then each other distinct program in a seeded order."""
        sizes = [len(options[index]) for index in instructions for options in (instructions, demos)]
        if math.prod(sizes) <= MOST_CANDIDATES:
            choices = list(itertools.product(*map(range, sizes)))
            self.rng.shuffle(choices)
        else:
            choices = [tuple(self.rng.randrange(size) for size in sizes) for _ in range(MOST_CANDIDATES)]
        # The first instruction is the source's. The first set of demos is empty, which the source's may not be.
        source = tuple(part for predictor in program.predictors() for part in (0, -1 if predictor.demos else 0))
        distinct = {SavedProgram.of(program).id: (source, program)}
        for choice in choices:
            candidate = program.deepcopy()
            for index, predictor in enumerate(candidate.predictors()):
                predictor.signature = predictor.signature.with_instructions(instructions[index][choice[2 * index]])
                predictor.demos = demos[index][choice[2 * index + 1]]
            distinct.setdefault(SavedProgram.of(candidate).id, (choice, candidate))
        return dict(distinct.values())

    def _spare_examples(self, demos: Any) -> list[dspy.Example]:
        """Training examples that are no demo. One that failed to become one is left out too, as known to be hard."""
        labeled = [demo for sets in demos.values() for each in sets for demo in each]
        return [each for each in self._trainset if id(each) not in self._tried_for_demos and each not in labeled]

    def _worth(self, scored: Scored) -> float:
        finer = [scored.scores[name] for name in self._task.scores if name in scored.scores]
        return scored.scores["score"] + TIE_BREAK * fmean(finer or [scored.scores["score"]])
