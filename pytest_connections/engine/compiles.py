"""The programs that a run plays, and the compiles that make some of them."""

import io
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import dspy

from pytest_connections._util.pool import Pool, in_a_thread
from pytest_connections._util.writing import write_whole
from pytest_connections.engine.estimate import pilot_of_helpers
from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.variants import Job, Variant
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.stops import CallFailed, StopCause, Stopped
from pytest_connections.optimize import DEFAULT_OPTIMIZER
from pytest_connections.optimize.acceptance import Acceptance
from pytest_connections.optimize.choice import with_runner_up
from pytest_connections.optimize.optimization import Compiled, Optimization
from pytest_connections.optimize.recipe import Recipe
from pytest_connections.results.run import Arm, ArmId, Case, Compile, Program, Run
from pytest_connections.runtime.runner import Runner
from pytest_connections.snapshots.program import SavedProgram

ChooseOptimizer = Callable[[Recipe], Any]
"""Gives a DSPy optimizer, or None for the one that the config names."""

_THREADS_PER_SLOT = 5
_MOST_THREADS = 1024


class Compiles:
    """Gives each variant its program, compiling it first if need be.

    Making one raises `UsageError` for options that an optimizer cannot work with.

    Args:
        jobs: All of the run's jobs.
        config: The run's options.
        gateway: Answers the compiles' model calls.
        choose: The user's own choice of optimizer.
    """

    def __init__(self, jobs: list[Job], config: Config, gateway: Gateway, choose: ChooseOptimizer) -> None:
        self._jobs = jobs
        self._config = config
        self._gateway = gateway
        self._pool = Pool(_MOST_THREADS if config.batch else min(_THREADS_PER_SLOT * config.concurrency, _MOST_THREADS))
        self._optimizers = {
            variant: _optimizers_for(variant.recipe, config, choose)
            for variant in dict.fromkeys(job.variant for job in jobs)
            if variant.recipe
        }
        self._optimizations = {variant: self._prepare(variant, chosen) for variant, chosen in self._optimizers.items()}
        self._futures: dict[Variant, Future[Compiled]] = {}
        self._runners: dict[Variant, Runner] = {}
        self._waited_for: set[Variant] = set()
        self._accepted_job_counts: dict[Variant, int] = defaultdict(int)
        self._runners_up: dict[Variant, list[tuple[Compile, Variant]]] = defaultdict(list)
        self.side_cases: dict[Variant, list[Case]] = defaultdict(list)
        """The results of the jobs that `side_jobs` returns. They are neither tests nor part of the run."""

    def runner_of(self, variant: Variant) -> Runner | None:
        """Return the runner of a variant's program, or None while it has no program.

        A runner is made on first use, so that the user's fixtures have been set up by then.
        """
        if variant not in self._runners:
            compiled = self._compiled(variant)
            saved = compiled.saved if compiled else variant.saved
            if variant.program is Program.BASELINE:
                self._runners[variant] = Runner(variant.task, variant.id.model)
            elif saved and not variant.stale:
                self._runners[variant] = _runner_with(saved, variant)
        return self._runners.get(variant)

    def is_leaked_by_demos(self, job: Job) -> bool:
        """Whether a demo of the compiled program gives this job's answer away."""
        compiled = self._compiled(job.variant)
        return compiled is not None and not job.sample.required and job.sample.key not in compiled.keys

    def awaited_by(self, jobs: Iterable[Job]) -> list[Variant]:
        """The variants of these jobs that have yet to be compiled."""
        variants = dict.fromkeys(job.variant for job in jobs)
        return [variant for variant in variants if variant.recipe and variant not in self._waited_for]

    @contextmanager
    def running(self, variants: list[Variant]) -> Iterator[list[Future[Compiled]]]:
        """Start these compiles side by side. Wait for them in the block, which sends their output to a log file."""
        if not variants or self._config.estimate:
            yield []
        else:
            output = io.StringIO()
            # DSPy's optimizers print, log and draw progress bars, with no switch to turn that off.
            with redirect_stdout(output), redirect_stderr(output):
                for variant in variants:
                    if variant not in self._futures:  # it may still be running, if a test's timeout ended the wait
                        self._futures[variant] = in_a_thread(partial(self._optimizations[variant].compile, self._pool))
                yield [self._futures[variant] for variant in variants]
            with suppress(OSError):  # a replay may have no right to write
                write_whole(self._config.dir / "optimizer.log", self._gateway.secrets.scrub(output.getvalue()))
        self._waited_for.update(variants)

    def side_jobs(self, variants: list[Variant]) -> list[tuple[Job, Runner]]:
        """Return the extra jobs that these variants' compiles call for, each with its runner.

        They play the program that is accepted today and the other optimizers' programs, for comparison with the new
        one. An estimate compiles nothing, and its side jobs are the pilots of the teacher and the prompt model.
        """
        if not self._config.estimate:
            return [
                job
                for each in variants
                for job in (*self._jobs_for_the_accepted(each), *self._jobs_for_runners_up(each))
            ]
        firsts = [next(job for job in self._jobs if job.variant is variant) for variant in variants]
        return [(job, Runner(job.variant.task, job.planned.model)) for each in firsts for job in pilot_of_helpers(each)]

    def raise_any_failure(self, variant: Variant) -> None:
        """Raise what ended a variant's compile. A provider's failure stops the run, and is no fault of the program."""
        try:
            if variant in self._futures:
                self._futures[variant].result()
        except (CallFailed, Stopped) as error:
            if isinstance(error, Stopped) and error.cause is StopCause.UNMEASURABLE:
                raise
            raise Stopped(getattr(error, "cause", StopCause.PROVIDER), f"The compile stopped: {error}") from None

    def optimizers(self) -> dict[Variant, list[Any]]:
        """The optimizers of each variant that is to be compiled."""
        return self._optimizers

    def accepts_reviewed(self, variant: Variant) -> bool:
        """Whether this run is to accept the variant's compile as its snapshot.

        Stored replies of any age are then reused, so that the compile gives the very program that was reviewed.
        """
        config = self._config
        return config.optimize and config.snapshot_update and "replies" not in config.typed and not variant.task.model

    def phase(self) -> str:
        """What the running compiles are doing, for the progress line."""
        running = [variant for variant, future in self._futures.items() if not future.done()]
        return "; ".join(f"optimizing {each.id.model}: {self._optimizations[each].phase}" for each in running)

    def close(self) -> None:
        """Let the compiles' threads end."""
        self._pool.close()

    def settle(self, run: Run, failed_tests: Counter[ArmId | None]) -> Run:
        """Return the run with its compiles, after deciding on each snapshot, and writing it if it is accepted.

        `failed_tests` counts the tests that failed on each arm's cases.
        """
        for variant, optimization in self._optimizations.items():
            if compiled := self._compiled(variant):
                run = self._with_program(run, variant, compiled)
                secrets, update = self._gateway.secrets, self._config.snapshot_update
                acceptance = Acceptance(optimization.recipe, compiled, variant.snapshots, secrets, update=update)
                accepted_cases, accepted_planned = self.side_cases[variant], self._accepted_job_counts[variant]
                run = acceptance.settle(run, accepted_cases, accepted_planned, failed_tests[variant.id])
                run = self._with_runners_up(run, variant)
        return run

    def _prepare(self, variant: Variant, optimizers: list[Any]) -> Optimization:
        assert variant.recipe
        return Optimization(
            variant.recipe,
            variant.id.model,
            variant.snapshots,
            self._gateway,
            optimizers=optimizers,
            any_age=self.accepts_reviewed(variant),
        )

    def _compiled(self, variant: Variant) -> Compiled | None:
        """The result of a variant's compile, or None unless that has succeeded."""
        future = self._futures.get(variant)
        return future.result() if future and future.done() and not future.exception() else None

    def _jobs_for_the_accepted(self, variant: Variant) -> list[tuple[Job, Runner]]:
        """The jobs in which the program that is accepted today plays the new one's held-out examples."""
        compiled = self._compiled(variant)
        if not compiled or not compiled.accepted:
            return []
        jobs = [job for job in self._jobs if job.variant is variant and job.sample.key in compiled.accepted_keys]
        self._accepted_job_counts[variant] = len(jobs)
        runner = _runner_with(compiled.accepted, variant)
        return [(job, runner) for job in jobs]

    def _jobs_for_runners_up(self, variant: Variant) -> list[tuple[Job, Runner]]:
        """The jobs in which the other optimizers' programs play the held-out examples that they have not seen."""
        compiled, jobs = self._compiled(variant), []
        if not compiled:
            return []
        for found in compiled.runners_up:
            own = replace(variant)  # variants compare by identity, so a copy keeps this program's cases apart
            self._runners_up[variant].append((found.record, own))
            keys = compiled.keys & {sample.key for sample in found.saved.unseen(variant.task, variant.samples)}
            runner = _runner_with(found.saved, variant)
            held_out = [job for job in self._jobs if job.variant is variant and job.sample.key in keys]
            jobs += [(replace(job, variant=own), runner) for job in held_out]
        return jobs

    def _with_runners_up(self, run: Run, variant: Variant) -> Run:
        """Return the run with a record of each of the other optimizers' compiles."""
        for record, own in self._runners_up[variant]:
            run = with_runner_up(run, variant.id, record, self.side_cases[own])
        return run

    def _with_program(self, run: Run, variant: Variant, compiled: Compiled) -> Run:
        """Return the run with the compiled program's id and prompt on its arm.

        The examples that its demos give away are removed from both of the model's arms, which must have the same ones.
        """
        leaked = {sample.key for sample in variant.samples} - compiled.keys
        pair = (variant.id, variant.id._replace(program=Program.BASELINE))

        def as_played(arm: Arm) -> Arm:
            unplayed = sum(job.planned.arm == arm.id and job.sample.key in leaked for job in self._jobs)
            facts: dict[str, object] = {
                "left_out": arm.left_out + len(leaked),
                "collected": arm.collected - len(leaked) * self._config.repeats,
                "selected": arm.selected - unplayed,
            }
            if arm.id == variant.id:
                facts["program_id"] = compiled.saved.id
                facts["prompt"] = self._gateway.secrets.scrub(compiled.saved.prompt_text())
            return arm.model_copy(update=facts)

        arms = [as_played(arm) if arm.id in pair else arm for arm in run.arms]
        cases = [case for case in run.cases if case.arm not in pair or case.key not in leaked]
        return run.model_copy(update={"arms": arms, "cases": cases})


def _runner_with(saved: SavedProgram, variant: Variant) -> Runner:
    return Runner(variant.task, f"{variant.id.model} with {saved.id}", saved.applied_to(variant.task.module))


def _optimizers_for(recipe: Recipe, config: Config, choose: ChooseOptimizer) -> list[Any]:
    """The hook's optimizer, or else those of the config. `evaluate()` may give one as a function of the recipe."""
    if hooked := _make_optimizer(choose, recipe):
        return [hooked]
    named = dict.fromkeys(config.optimizer or [DEFAULT_OPTIMIZER])
    return [_make_optimizer(each, recipe) if callable(each) else each for each in named]


def _make_optimizer(choose: ChooseOptimizer, recipe: Recipe) -> Any:
    """Call the hook with the model under test as DSPy's model: MIPROv2 and SIMBA keep the one they are made under."""
    with dspy.context(lm=recipe.lm):
        return choose(recipe)
