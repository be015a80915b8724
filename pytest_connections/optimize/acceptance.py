"""The end of `--optimize`: compares a compiled program with the source and accepted ones, and writes its snapshot."""

from collections.abc import Sequence
from typing import Any

from pytest_connections._util.writing import write_whole
from pytest_connections.lm.providers.models import given_name
from pytest_connections.lm.secrets import Secrets
from pytest_connections.optimize.choice import errors_in
from pytest_connections.optimize.optimization import Compiled
from pytest_connections.optimize.recipe import Recipe
from pytest_connections.results.case_facts import is_partial
from pytest_connections.results.comparison.compare import Pairing, compare
from pytest_connections.results.gates.required import required_checks
from pytest_connections.results.run import Against, ArmId, Case, Check, CheckKind, Comparison, EvalVerdict, Program, Run
from pytest_connections.results.verdict import lifts
from pytest_connections.snapshots.decision import Action, Decision, Stored, decide
from pytest_connections.snapshots.folder import Snapshots
from pytest_connections.snapshots.program import SavedProgram


class Acceptance:
    """Decides whether one compiled program becomes its model's accepted snapshot, and carries that out.

    Args:
        recipe: What the program was compiled from.
        compiled: The compile's result.
        snapshots: The task's snapshot files.
        secrets: The values to keep out of the snapshot.
        update: Whether a changed program may replace the accepted one, as with --snapshot-update.
    """

    def __init__(
        self, recipe: Recipe, compiled: Compiled, snapshots: Snapshots, secrets: Secrets, *, update: bool
    ) -> None:
        self._recipe = recipe
        self._compiled = compiled
        self._snapshots = snapshots
        self._secrets = secrets
        self._update = update
        self._arm = ArmId(recipe.task.name, compiled.saved.model, Program.COMPILED)
        self._path = snapshots.program_file(self._arm.model)

    def settle(self, run: Run, accepted_cases: Sequence[Case], accepted_planned: int, failed_tests: int) -> Run:
        """Write or remove the snapshot if the results call for it, and return the run with the compile and its check.

        Args:
            run: The run, with the held-out cases of the source and of the compiled program.
            accepted_cases: The cases that the accepted program played beside them.
            accepted_planned: How many cases it should have played.
            failed_tests: How many tests failed on the compiled program's cases.
        """
        is_run_whole = self._is_whole(run)
        is_whole = is_run_whole and sum(case.error is None for case in accepted_cases) >= accepted_planned
        against_accepted, notes = [], list(self._compiled.notes)
        if is_whole and self._compiled.accepted:
            against_accepted = self._compare_with(self._compiled.accepted, run, accepted_cases)
            if not against_accepted:
                notes.append(f"{self._path.name} has seen every held-out example, so it was not compared.")
        # If the other programs had errors too, the cause is not the accepted program.
        accepted_errors = errors_in(accepted_cases) if is_run_whole else None
        check = self._settle_snapshot(run, against_accepted, accepted_errors, failed_tests, is_whole=is_whole)
        return run.model_copy(
            update={
                "compiles": [*run.compiles, self._compiled.record],
                "snapshots": [*run.snapshots, check],
                "comparisons": [*run.comparisons, *against_accepted],
                "notes": [*run.notes, *notes],
            }
        )

    def _is_whole(self, run: Run) -> bool:
        """Whether the source and the compiled program played every held-out case, and the required examples too."""
        cases = run.cases_by_arm()
        arms = [arm for arm in run.arms if (arm.task, arm.model) == (self._arm.task, self._arm.model)]
        required = {sample.key for sample in self._recipe.task.required_samples}
        return (
            {arm.program for arm in arms} == set(Program)
            and all(arm.selected == arm.collected and not arm.skipped for arm in arms)
            and not any(is_partial(arm, cases[arm.id]) for arm in arms)
            and required <= {case.key for case in run.cases if case.arm == self._arm}
            and not run.unmeasured
        )

    def _compare_with(self, accepted: SavedProgram, run: Run, accepted_cases: Sequence[Case]) -> list[Comparison]:
        """The compiled program against the accepted one. The list is empty if they have no example in common."""
        pairing = Pairing(run.arm(self._arm), run.cases_by_arm()[self._arm], accepted_cases, Against.ACCEPTED_PROGRAM)
        return [
            comparison.model_copy(
                update={
                    "earlier_name": self._path.name,
                    "earlier_prompt": accepted.prompt_text(),
                    "earlier_cases": _flipped(accepted_cases, comparison),
                }
            )
            for comparison in compare([pairing])
        ]

    def _settle_snapshot(
        self,
        run: Run,
        against_accepted: list[Comparison],
        accepted_errors: str | None,
        failed_tests: int,
        *,
        is_whole: bool,
    ) -> Check:
        """Decide what becomes of the file, do it, and return the check that reports it."""
        saved, (task, model, _) = self._compiled.saved, self._arm
        lift = [each for each in lifts(run) if each.arm == self._arm]
        stored, accepted = self._snapshots.compare_with_accepted(saved)
        is_the_source = saved.id == self._snapshots.source.id
        decision = decide(
            self._path.name,
            stored,
            lift + against_accepted,
            required=next((each for each in required_checks(run) if (each.task, each.model) == (task, model)), None),
            accepted_errors=accepted_errors,
            failed_tests=failed_tests,
            is_whole=is_whole and bool(lift),
            is_the_source=is_the_source,
            update=self._update,
        )
        try:
            if decision.action is Action.WRITE:
                self._write(lift[0], accepted if stored is Stored.SAME else None)
            elif decision.action is Action.REMOVE:
                self._snapshots.prompt_file(self._path).unlink(missing_ok=True)
                self._path.unlink()
        except OSError as error:
            decision = Decision(EvalVerdict.INCOMPLETE, f"not written: {error}")
        prompts = None
        if accepted and accepted.id != saved.id and not is_the_source:
            prompts = (accepted.prompt_text(), saved.prompt_text())
        return Check(
            kind=CheckKind.SNAPSHOT,
            name="snapshot",
            task=task,
            model=model,
            verdict=decision.verdict,
            summary=decision.summary,
            prompts=prompts,
        )

    def _write(self, lift: Comparison, same: SavedProgram | None) -> None:
        """Write the program's snapshot and its prompt snapshot.

        Args:
            lift: The compiled program against the source.
            same: The accepted program, if it has the same prompts. It keeps its evidence, so that its file stays as it
                is. If it has none, it gains this compile's evidence and examples seen.
        """
        if same and same.evidence:
            saved = same
        else:
            saved = same.having_seen(self._compiled.saved.examples_seen) if same else self._compiled.saved
            saved = saved.model_copy(update={"evidence": self._evidence(lift)})
        write_whole(self._snapshots.prompt_file(self._path), self._compiled.messages)
        write_whole(self._path, saved.dumps())

    def _evidence(self, lift: Comparison) -> dict[str, Any]:
        """What the snapshot tells a reviewer of how the program was compiled, and how much it gained."""
        recipe, optimizer, record = self._recipe, self._compiled.optimizer, self._compiled.record
        evidence: dict[str, Any] = {"optimizer": record.optimizer}
        if isinstance(optimizer, str):
            evidence["auto"] = recipe.auto
        if recipe.teacher and optimizer != "gepa":
            evidence["teacher"] = given_name(recipe.teacher)
        if recipe.prompt_model is not recipe.lm:
            evidence["prompt_model"] = given_name(recipe.prompt_model)
        evidence |= {"train": record.train, "validation": record.validation, "held_out": lift.changes[0].examples}
        for change in lift.changes:
            if change.score in ("success", "score") and not change.slice:
                evidence[f"{change.score}_before"] = round(change.before, 3)
                evidence[f"{change.score}_after"] = round(change.after, 3)
        scrubbed: dict[str, Any] = self._secrets.scrub_data(evidence)
        return scrubbed


def _flipped(cases: Sequence[Case], comparison: Comparison) -> list[Case]:
    """The cases whose examples the comparison lists as lost or gained."""
    flipped = {*comparison.lost, *comparison.gained}
    return [case for case in cases if case.id in flipped]
