"""`--optimize` for one task and model: compile, see what must be played beside it, and settle the snapshot."""

import importlib.util
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pytest_connections._util.errors import CompileError, UsageError
from pytest_connections._util.pool import Pool
from pytest_connections._util.writing import write_whole
from pytest_connections.lm.gateway import CallOptions, Gateway
from pytest_connections.lm.limiter import Turn
from pytest_connections.lm.providers.models import given_name
from pytest_connections.optimize import OPTIMIZERS
from pytest_connections.optimize.choice import best_first
from pytest_connections.optimize.compile import check_optimizer, compile_program, name_of
from pytest_connections.optimize.proposals import count_proposals
from pytest_connections.optimize.recipe import Optimizer, Recipe
from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.gaps import gaps_in
from pytest_connections.results.required import required_checks
from pytest_connections.results.run import (
    Against,
    ArmId,
    Case,
    Check,
    CheckKind,
    Comparison,
    Compile,
    Program,
    Run,
    Usage,
    Verdict,
    known_sum,
)
from pytest_connections.results.verdict import lifts
from pytest_connections.results.wording import counted
from pytest_connections.runtime.call_log import CallLog
from pytest_connections.snapshots.decision import Action, Stored, decide
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.program import SavedProgram, read_program
from pytest_connections.snapshots.source import seen_by, source_id

_BEFORE_ALL_ELSE = Turn(priority=-3)


@dataclass(frozen=True)
class Found:
    """One optimizer's program, with the record of its compile."""

    optimizer: str | Optimizer
    saved: SavedProgram
    record: Compile


@dataclass(frozen=True)
class Compiled:
    """A compile, and the keys of the held-out samples that it may be scored on.

    `accepted` is the snapshot's program, if it is another one. Its cases decide the snapshot, but are no results.
    `runners_up` are the other optimizers' programs, where there were several.
    """

    optimizer: str | Optimizer
    saved: SavedProgram
    record: Compile
    runners_up: list[Found]
    keys: frozenset[str]
    accepted: SavedProgram | None
    accepted_keys: frozenset[str]
    messages: str


class Optimization:
    """Compiles one task for one model, and decides what becomes of its snapshot. Raises `UsageError` for bad options.

    Args:
        optimizers: Of several, the one whose program does best on the validation examples is chosen.
        update: Whether a changed program is accepted, as with --snapshot-update.
        any_age: Whether stored replies are reused however old they are.
    """

    def __init__(
        self,
        recipe: Recipe,
        model: str,
        snapshots: Snapshots,
        gateway: Gateway,
        *,
        optimizers: Sequence[str | Optimizer],
        update: bool,
        any_age: bool,
    ) -> None:
        for optimizer in optimizers:
            _check(recipe, optimizer, gateway)
        self.recipe = recipe
        self._optimizers = optimizers
        self.phase = "compiling"
        self._model = model
        self._snapshots = snapshots
        self._gateway = gateway
        self._update = update
        self._path = snapshots.program_file(model)
        self._any_age = any_age
        self._notes: list[str] = []

    def compile(self, pool: Pool) -> Compiled:
        """Run each optimizer in turn, and choose among their programs."""
        task = self.recipe.task
        best, *runners_up = self._best_first([self._search(optimizer, pool) for optimizer in self._optimizers], pool)
        saved = best.saved
        samples = saved.unseen(task, self.recipe.split.held_out)
        if not samples:
            raise CompileError(f"The compiled program has seen, or its demos give away, all of {task.name}'s examples.")
        stored, accepted = self._read_accepted(saved)
        if stored is not Stored.DIFFERENT:
            accepted = None
        keys = frozenset(sample.key for sample in samples)
        accepted_keys = frozenset(sample.key for sample in (accepted.unseen(task, samples) if accepted else ()))
        # The messages are taken now, while the user's fixtures have DSPy configured.
        messages = self._snapshots.messages(saved)
        return Compiled(best.optimizer, saved, best.record, runners_up, keys, accepted, accepted_keys, messages)

    def settle(self, compiled: Compiled, run: Run, accepted_cases: Sequence[Case], accepted_planned: int) -> Run:
        """The run with the compile and the snapshot's check. The snapshot is written if it has earned that."""
        task, saved, cases = self.recipe.task, compiled.saved, run.cases_by_arm()
        own = ArmId(task.name, self._model, Program.COMPILED)
        arms = {arm.program: arm for arm in run.arms if (arm.task, arm.model) == (task.name, self._model)}
        is_whole = (
            arms.keys() == set(Program)
            and all(arm.selected == arm.collected and not arm.skipped for arm in arms.values())
            and not any(arm.stopped_early or gaps_in(arm, cases[arm.id]) for arm in arms.values())
            and sum(case.error is None for case in accepted_cases) >= accepted_planned
            and {each.key for each in task.required_samples} <= {case.key for case in run.cases if case.arm == own}
            and not run.unmeasured
        )
        lift = [each for each in lifts(run) if each.arm == own]
        stored, accepted = self._read_accepted(saved)
        against_accepted = self._against(compiled, run, accepted_cases) if is_whole else []
        is_the_source = saved.id == self._snapshots.source.id
        decision = decide(
            self._path.name,
            stored,
            lift + against_accepted,
            required=next((each for each in required_checks(run) if (each.task, each.model) == own[:2]), None),
            is_whole=is_whole and bool(lift),
            is_the_source=is_the_source,
            update=self._update,
        )
        verdict, summary = decision.verdict, decision.summary
        prompts = None
        if accepted and accepted.id != saved.id and not is_the_source:
            prompts = (accepted.prompt_text(), saved.prompt_text())
        try:
            if decision.action is Action.WRITE:
                self._write(compiled, lift[0], accepted if stored is Stored.SAME else None)
            elif decision.action is Action.REMOVE:
                self._snapshots.prompt_file(self._path).unlink(missing_ok=True)
                self._path.unlink()
        except OSError as error:
            verdict, summary = Verdict.INCOMPLETE, f"not written: {error}"
        check = Check(
            kind=CheckKind.SNAPSHOT,
            name="snapshot",
            task=task.name,
            model=self._model,
            verdict=verdict,
            summary=summary,
            prompts=prompts,
        )
        return run.model_copy(
            update={
                "compiles": [*run.compiles, compiled.record],
                "snapshots": [*run.snapshots, check],
                "comparisons": [*run.comparisons, *against_accepted],
                "notes": [*run.notes, *self._notes],
            }
        )

    def _best_first(self, found: list[Found], pool: Pool) -> list[Found]:
        """In the order of their validation scores. The calls that this takes count towards each compile."""
        if len(found) == 1:
            return found
        self._enter("choosing among the optimizers")
        logs = [self._new_log() for _ in found]
        order = best_first(self.recipe, [each.saved for each in found], logs, pool)
        return [replace(found[n], record=_with_calls(found[n].record, logs[n])) for n in order]

    def _new_log(self) -> CallLog:
        options = CallOptions(_BEFORE_ALL_ELSE, self._any_age)
        return CallLog(self._gateway, self.recipe.lm, self.recipe.judge, options=options)

    def _search(self, optimizer: str | Optimizer, pool: Pool) -> Found:
        recipe, task, started = self.recipe, self.recipe.task, time.monotonic()
        log = self._new_log()
        found = compile_program(recipe, optimizer, log, pool, self._enter)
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
        return Found(optimizer, self._without_secrets(saved), _with_calls(record, log))

    def _without_secrets(self, saved: SavedProgram) -> SavedProgram:
        """The program without the demos that quote a secret. This comes first, so that what is scored is what ships."""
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

    def _read_accepted(self, saved: SavedProgram) -> tuple[Stored, SavedProgram | None]:
        if not self._path.exists():
            return Stored.MISSING, None
        program = self.recipe.task.module
        try:
            accepted = read_program(self._path, program)
            if self._snapshots.is_stale(accepted):  # it was made for other code, so it is no yardstick
                return Stored.STALE, accepted
            accepted.check_fits(program)
        except UsageError:
            return Stored.DAMAGED, None
        return Stored.SAME if accepted.id == saved.id else Stored.DIFFERENT, accepted

    def _against(self, compiled: Compiled, run: Run, accepted_cases: Sequence[Case]) -> list[Comparison]:
        if compiled.accepted is None:
            return []
        own = ArmId(self.recipe.task.name, self._model, Program.COMPILED)
        pairing = Pairing(run.arm(own), run.cases_by_arm()[own], accepted_cases, Against.ACCEPTED_PROGRAM)
        comparisons = compare([pairing])
        if not comparisons:
            self._notes.append(f"{self._path.name} has seen every held-out example, so it was not compared.")
            return []
        [comparison] = comparisons
        flipped = {*comparison.lost, *comparison.gained}
        earlier_side = {
            "earlier_name": self._path.name,
            "earlier_prompt": compiled.accepted.prompt_text(),
            "earlier_cases": [case for case in accepted_cases if case.id in flipped],
        }
        return [comparison.model_copy(update=earlier_side)]

    def _write(self, compiled: Compiled, lift: Comparison, same: SavedProgram | None) -> None:
        """An unchanged program keeps its evidence and its record, so its file changes only to take the new format."""
        saved = same or compiled.saved
        saved = saved.model_copy(update={"evidence": saved.evidence or self._evidence(compiled, lift)})
        if same and not same.evidence:
            saved = saved.having_seen(compiled.saved.examples_seen)
        write_whole(self._snapshots.prompt_file(self._path), compiled.messages)
        write_whole(self._path, saved.dumps())

    def _evidence(self, compiled: Compiled, lift: Comparison) -> dict[str, Any]:
        recipe, record = self.recipe, compiled.record
        evidence: dict[str, Any] = {"optimizer": record.optimizer}
        if isinstance(compiled.optimizer, str):
            evidence["auto"] = recipe.auto
        if recipe.teacher and compiled.optimizer != "gepa":
            evidence["teacher"] = given_name(recipe.teacher)
        if recipe.prompt_model is not recipe.lm:
            evidence["prompt_model"] = given_name(recipe.prompt_model)
        evidence |= {"train": record.train, "validation": record.validation, "held_out": lift.changes[0].examples}
        for change in lift.changes:
            if change.score in ("success", "score") and not change.slice:
                evidence[f"{change.score}_before"] = round(change.before, 3)
                evidence[f"{change.score}_after"] = round(change.after, 3)
        scrubbed: dict[str, Any] = self._gateway.secrets.scrub_data(evidence)
        return scrubbed

    def _enter(self, phase: str) -> None:
        self.phase = phase


def _with_calls(record: Compile, log: CallLog) -> Compile:
    """The record with the log's calls added to its bill."""
    reused = [call.reply.cost for call in log.calls if call.reply and call.reply.usage.replayed]
    bill = {"usage": Usage.total([record.usage, log.usage]), "reused_cost": known_sum([record.reused_cost, *reused])}
    return record.model_copy(update=bill)


def _check(recipe: Recipe, optimizer: str | Optimizer, gateway: Gateway) -> None:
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
