"""MIPROv2 with its calls made side by side. It compiles the very program that stock MIPROv2 does.

Stock code makes every decision. This class only starts, early and together, the calls that the stock code
is going to make: the gateway hands each reply over when it is asked for again.

It departs from stock MIPROv2 only where a compile goes wrong. An unreadable proposal is replaced by the source's
instructions, where stock code raises. A compile with no usable proposal, or with no score above 0 to start from,
fails before its trials are paid for.
"""

import copy
import math
import random
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from typing import Any

import dspy

from pytest_connections._dspy.optimizers import (
    BOOTSTRAPPED_FEWSHOT_EXAMPLES_IN_CONTEXT,
    GroundedProposer,
    create_dataset_summary,
)
from pytest_connections._util.errors import CompileError
from pytest_connections._util.pool import Pool
from pytest_connections.metrics.scores import Scored
from pytest_connections.optimize.proposals import count_proposals
from pytest_connections.runtime.call_log import current_log
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.task import Task

# Optuna's sampler draws this many trials at random, the baseline among them, before it looks at a score.
RANDOM_TRIALS = 10
SUMMARY_BATCH = 10

# Each phase waits for the one before it, so the earlier phases get free slots first.
URGENT, TRIALS = -2, -1

Submit = Callable[[Callable[[], Any], int], Future[Any]]


def nothing_to_learn_from(examples: int) -> CompileError:
    """The error of a compile whose model won none of that many training examples."""
    return CompileError(
        f"The model won none of the {examples} training examples, so there is nothing to learn "
        "from. Let a stronger model make the demos, with --eval-teacher MODEL."
    )


class ParallelMIPROv2(dspy.MIPROv2):
    """DSPy's MIPROv2, with the calls of each phase started together. Its private methods override DSPy's.

    Args:
        task: The task that is compiled.
        play: Runs a candidate program on an example, and scores it.
        submit: Starts a job that makes model calls, at a priority.
        on_phase: Is told what the optimizer is doing, for the progress line.
        options: The arguments of `dspy.MIPROv2`.
    """

    # The search for demos starts its plays on the guess that this share will be won.
    expected_wins = 0.4

    def __init__(
        self,
        *,
        task: Task,
        play: Callable[[dspy.Module, dspy.Example], Scored],
        submit: Submit,
        on_phase: Callable[[str], None],
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self._task = task
        self._play = play
        self._submit = submit
        self._on_phase = on_phase
        self._scores: dict[tuple[str, int], Future[Scored]] = {}

    def _set_hyperparams_from_run_mode(self, program: dspy.Module, *args: Any) -> Any:
        chosen = super()._set_hyperparams_from_run_mode(program, *args)
        self._start_baseline(program, chosen[1])
        return chosen

    def _start_baseline(self, program: dspy.Module, valset: list[dspy.Example]) -> None:
        """Start to score the source program, which need not wait for any other phase."""
        self._start_trial(program, valset)

    def _bootstrap_fewshot_examples(
        self, program: dspy.Module, trainset: list[dspy.Example], *args: Any, **options: Any
    ) -> Any:
        self._on_phase("finding demos")
        self._start_summary(trainset)
        plans = self._demo_sets(trainset, options["num_fewshot_candidates"])
        with closing(Pool(len(plans))) as drivers:
            for driver in [drivers.submit(partial(self._play_until_won, program, *plan)) for plan in plans]:
                driver.result()
        candidates = super()._bootstrap_fewshot_examples(program, trainset, *args, **options)
        demos = [demo for sets in candidates.values() for each in sets for demo in each]
        won_any = any("augmented" in demo for demo in demos)
        # Without a single demo, scores on the validation examples still let the search compare instructions.
        if not won_any and not self._scores_above_zero():
            raise nothing_to_learn_from(len(trainset))
        return candidates

    def _start_summary(self, trainset: list[dspy.Example]) -> None:
        """Start the calls that describe the data to the proposer of instructions."""
        self._submit(partial(create_dataset_summary, trainset, SUMMARY_BATCH, self.prompt_model), URGENT)

    def _scores_above_zero(self) -> bool:
        return any(play.result().scores["score"] for play in self._scores.values())

    def _demo_sets(self, trainset: list[dspy.Example], count: int) -> list[tuple[list[dspy.Example], int]]:
        """For each set of demos that DSPy will bootstrap, its order of examples and the number of wins that it wants.

        This repeats DSPy's random draws on a copy of its generator.
        """
        rng: random.Random = copy.deepcopy(self.rng)
        plans = []
        for seed in range(-1 if self.max_labeled_demos else -2, count - 3):
            order, wanted = list(trainset), self.max_bootstrapped_demos
            if seed != -1:
                rng.shuffle(order)
                wanted = rng.randint(1, wanted)
            plans.append((order, wanted))
        return plans

    def _play_until_won(self, program: dspy.Module, order: list[dspy.Example], wanted: int) -> None:
        """Play examples in order until `wanted` are won, starting ahead as many as that is likely to take."""
        teacher = dspy.LabeledFewShot(self.max_labeled_demos) if self.max_labeled_demos else None
        player = teacher.compile(program, trainset=order) if teacher else program
        plays: list[Future[bool]] = []
        for position in range(len(order)):
            ahead = order[len(plays) : position + math.ceil(wanted / self.expected_wins)]
            plays += [self._submit(partial(self._is_won, player, example), URGENT) for example in ahead]
            wanted -= plays[position].result()
            if not wanted:
                return

    def _is_won(self, player: dspy.Module, example: dspy.Example) -> bool:
        """Play a training example just as DSPy's bootstrapping will, and say whether it makes a demo."""
        player = player.deepcopy()
        for predictor in player.predictors():
            predictor.demos = [demo for demo in predictor.demos if demo != example]
        with dspy.context(trace=[], **self.teacher_settings):
            try:
                prediction = player(**example.inputs())
            except dspy.AdapterParseError:
                return False
            return bool(self.metric(example, prediction, dspy.settings.trace))

    def _propose_instructions(
        self,
        program: dspy.Module,
        trainset: list[dspy.Example],
        demos: Any,
        *_: Any,
        num_instruct_candidates: int,
    ) -> dict[int, list[str]]:
        self._on_phase("proposing instructions")
        proposer = _ParallelProposer(
            self._submit,
            program=program,
            trainset=trainset,
            prompt_model=self.prompt_model,
            view_data_batch_size=SUMMARY_BATCH,
            num_demos_in_context=BOOTSTRAPPED_FEWSHOT_EXAMPLES_IN_CONTEXT,
            use_instruct_history=False,
            set_history_randomly=False,
            rng=self.rng,
            init_temperature=self.init_temperature,
        )
        proposals = proposer.propose_instructions_for_program(trainset, program, demos, {}, num_instruct_candidates)
        instructions = {index: [proposal.result() for proposal in futures] for index, futures in proposals.items()}
        count_proposals(current_log().calls, self._task).check()
        return instructions

    def _optimize_prompt_parameters(
        self,
        program: dspy.Module,
        instructions: Any,
        demos: Any,
        _: Any,
        valset: Any,
        trials: int,
        *rest: Any,
    ) -> Any:
        minibatch = rest[0]
        evaluations = 0

        def start_only(candidate: dspy.Module, devset: list[dspy.Example], **_: Any) -> dspy.Prediction:
            if not minibatch or len(devset) < len(valset):  # which candidate gets a full run depends on scores
                self._start_trial(candidate, devset)
            return dspy.Prediction(score=0.0)

        def evaluate(candidate: dspy.Module, devset: list[dspy.Example], **_: Any) -> dspy.Prediction:
            nonlocal evaluations
            evaluations += 1
            self._on_phase(f"trial {min(evaluations, trials)} of {trials}")
            total = sum(play.result().scores["score"] for play in self._start_trial(candidate, devset))
            return dspy.Prediction(score=round(100 * total / len(devset), 2))

        # The first trials are random and do not depend on scores, so a dry run can start them all at once.
        optimize = partial(super()._optimize_prompt_parameters, program, instructions, demos)
        state = self.rng.getstate()
        optimize(start_only, valset, min(trials, RANDOM_TRIALS - 1 - minibatch), *rest)
        self.rng.setstate(state)
        return optimize(evaluate, valset, trials, *rest)

    def _start_trial(self, program: dspy.Module, examples: list[dspy.Example]) -> list[Future[Scored]]:
        """Start to score a candidate on those of the examples that it has not played, and return all their scores."""
        prompt = SavedProgram.of(program).id
        for example in examples:
            if (prompt, id(example)) not in self._scores:
                self._scores[prompt, id(example)] = self._submit(partial(self._play, program, example), TRIALS)
        return [self._scores[prompt, id(example)] for example in examples]


class _ParallelProposer(GroundedProposer):
    """DSPy's proposer of instructions, but it returns each proposal as a future, so that they are made together."""

    def __init__(self, submit: Submit, **options: Any) -> None:
        super().__init__(**options)
        self._submit = submit

    def propose_instruction_for_predictor(self, *, predictor: Any, demo_set_i: int, **options: Any) -> Future[str]:
        twin = copy.copy(self)
        twin.rng = copy.deepcopy(self.rng)
        self.rng.randint(0, 10**9)  # skip the one number that the twin will draw

        def propose() -> str:
            # MIPROv2 replaces its first proposal with the source's instructions, so that one is not bought.
            if demo_set_i > 0:
                with suppress(dspy.AdapterParseError):
                    stock = GroundedProposer.propose_instruction_for_predictor
                    return str(stock(twin, predictor=predictor, demo_set_i=demo_set_i, **options))
            return str(predictor.signature.instructions)

        return self._submit(propose, URGENT)
