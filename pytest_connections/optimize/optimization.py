"""The start of `--optimize` for one task and model: runs the optimizers, and says what their program must play."""

import importlib.util
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pytest_connections._util.errors import CompileError, UsageError
from pytest_connections._util.pool import Pool
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.limiter import QueuePlace
from pytest_connections.optimize import OPTIMIZERS
from pytest_connections.optimize.choice import best_first
from pytest_connections.optimize.compile import check_optimizer, compile_program, name_of
from pytest_connections.optimize.proposals import count_proposals
from pytest_connections.optimize.recipe import Optimizer, Recipe
from pytest_connections.results.run import (
    Compile,
    Usage,
    known_sum,
)
from pytest_connections.results.wording import counted
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.snapshots.decision import Stored
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.program import SavedProgram
from pytest_connections.snapshots.source import seen_by, source_id

_FIRST_IN_LINE = QueuePlace(priority=-3)


@dataclass(frozen=True)
class OptimizerResult:
    """The program that one optimizer found, and the record of its compile for the run file."""

    optimizer: str | Optimizer
    saved: SavedProgram
    record: Compile


@dataclass(frozen=True)
class Compiled:
    """The program that was compiled for one task and model, and what is needed to judge it.

    Attributes:
        optimizer: The optimizer that found it.
        saved: Its instructions and demos.
        record: The record of its compile, for the run file.
        runners_up: The other optimizers' results, if there were several.
        keys: The keys of the held-out samples that it may be scored on.
        accepted: The program in the model's snapshot, if that is a different one and is not stale. Its cases only
            decide whether the snapshot is replaced, and are not part of the run's results.
        accepted_keys: The keys of the samples that both programs may be scored on.
        messages: The text of its prompt snapshot.
        notes: What the report should say about the compile.
    """

    optimizer: str | Optimizer
    saved: SavedProgram
    record: Compile
    runners_up: list[OptimizerResult]
    keys: frozenset[str]
    accepted: SavedProgram | None
    accepted_keys: frozenset[str]
    messages: str
    notes: list[str]


class Optimization:
    """Compiles one task for one model. Raises `UsageError` for bad options.

    Args:
        recipe: The task, examples and models to compile with.
        model: The name under which the model's snapshot and results are kept.
        snapshots: The task's snapshot files.
        gateway: What the compile's model calls go through.
        optimizers: The optimizers to run. Of several, the one that does best on the validation examples is chosen.
        any_age: Whether stored replies are reused however old they are.

    Attributes:
        phase: What the compile is doing now, for the progress line.
    """

    def __init__(
        self,
        recipe: Recipe,
        model: str,
        snapshots: Snapshots,
        gateway: Gateway,
        *,
        optimizers: Sequence[str | Optimizer],
        any_age: bool,
    ) -> None:
        for optimizer in optimizers:
            _check_options(recipe, optimizer, gateway)
        self.recipe = recipe
        self._optimizers = optimizers
        self.phase = "compiling"
        self._model = model
        self._snapshots = snapshots
        self._gateway = gateway
        self._any_age = any_age
        self._notes: list[str] = []

    def compile(self, pool: Pool) -> Compiled:
        """Run each optimizer in turn, and choose among their programs."""
        task = self.recipe.task
        best, *runners_up = self._best_first(
            [self._run_optimizer(optimizer, pool) for optimizer in self._optimizers], pool
        )
        saved = best.saved
        samples = saved.unseen(task, self.recipe.split.held_out)
        if not samples:
            raise CompileError(f"The compiled program has seen, or its demos give away, all of {task.name}'s examples.")
        stored, accepted = self._snapshots.compare_with_accepted(saved)
        if stored is not Stored.DIFFERENT:
            accepted = None
        keys = frozenset(sample.key for sample in samples)
        accepted_keys = frozenset(sample.key for sample in (accepted.unseen(task, samples) if accepted else ()))
        # The messages are taken now, while the user's fixtures have DSPy configured.
        messages = self._snapshots.messages(saved)
        return Compiled(
            best.optimizer, saved, best.record, runners_up, keys, accepted, accepted_keys, messages, self._notes
        )

    def _best_first(self, found: list[OptimizerResult], pool: Pool) -> list[OptimizerResult]:
        """The results in order of their validation scores. The calls that score a program are billed to its compile."""
        if len(found) == 1:
            return found
        self._set_phase("choosing among the optimizers")
        logs = [self._new_log() for _ in found]
        order = best_first(self.recipe, [each.saved for each in found], logs, pool)
        return [replace(found[n], record=_with_cost_of(found[n].record, logs[n])) for n in order]

    def _new_log(self) -> CallLog:
        options = CallOptions(_FIRST_IN_LINE, self._any_age)
        return CallLog(self._gateway, self.recipe.lm, self.recipe.judge, options=options)

    def _run_optimizer(self, optimizer: str | Optimizer, pool: Pool) -> OptimizerResult:
        recipe, task, started = self.recipe, self.recipe.task, time.monotonic()
        log = self._new_log()
        found = compile_program(recipe, optimizer, log, pool, self._set_phase)
        proposals = count_proposals(log.calls, task)
        saved = SavedProgram(
            task=task.name,
            rules=task.kind.rules,
            model=self._model,
            predictors=found.predictors,
            source=source_id(task.module, task.kind.rules_text),
        ).having_seen(recipe.split.seen | self._snapshots.source.examples_seen | seen_by(task.module))
        record = Compile(
            task=task.name,
            model=self._model,
            optimizer=name_of(optimizer),
            train=len(recipe.split.train),
            validation=len(recipe.split.validation),
            proposals=proposals.made,
            usable_proposals=proposals.usable,
            proposal_fault=proposals.fault or "",
            seconds=time.monotonic() - started,
            usage=Usage(),
        )
        return OptimizerResult(optimizer, self._without_secrets(saved), _with_cost_of(record, log))

    def _without_secrets(self, saved: SavedProgram) -> SavedProgram:
        """The program without the demos that quote a secret.

        They are removed before the program is scored, so that the scores are those of the snapshot that ships.
        """
        secrets = self._gateway.secrets
        secrets.add_environment()
        prompts = {}
        for name, prompt in saved.predictors.items():
            if secret := secrets.found_in(prompt.instructions):
                raise CompileError(
                    f"The instructions compiled for {name} hold the value of {secret}, which must not go into a "
                    "snapshot. Take it out of the source program and the training examples."
                )
            quoted = [secrets.found_in(demo) for demo in prompt.demos]
            for secret, count in Counter(filter(None, quoted)).items():
                self._notes.append(f"{self._model}: left out {counted(count, 'demo')} holding the value of {secret}.")
            demos = [demo for demo, secret in zip(prompt.demos, quoted, strict=True) if not secret]
            prompts[name] = prompt.model_copy(update={"demos": demos})
        return saved.model_copy(update={"predictors": prompts})

    def _set_phase(self, phase: str) -> None:
        self.phase = phase


def _with_cost_of(record: Compile, log: CallLog) -> Compile:
    """The record with the usage and cost of the log's calls added."""
    reused = [call.reply.cost for call in log.calls if call.reply and call.reply.usage.replayed]
    bill = {"usage": Usage.total([record.usage, log.usage]), "reused_cost": known_sum([record.reused_cost, *reused])}
    return record.model_copy(update=bill)


def _check_options(recipe: Recipe, optimizer: str | Optimizer, gateway: Gateway) -> None:
    """Raise `UsageError` if this compile could not be run, before any call is paid for."""
    if isinstance(optimizer, str) and optimizer not in OPTIMIZERS:
        raise UsageError(f"--eval-optimizer is one of {', '.join(OPTIMIZERS)}, not {optimizer!r}.")
    if not isinstance(optimizer, str):
        check_optimizer(optimizer)
    if optimizer == "mipro" and not importlib.util.find_spec("optuna"):
        raise UsageError("--optimize needs optuna. Install it with: pip install 'dspy[optuna]'")
    if not recipe.task.module.predictors():
        raise UsageError(f"The program of {recipe.task.name} has no predictor to optimize.")
    for lm in filter(None, (recipe.teacher, recipe.prompt_model)):
        gateway.check(lm)
