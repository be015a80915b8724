"""The tables of `--optimize`: what each compile gained, what its prompt costs in use, and what it cost to make."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_connections.report.tables import notes
from pytest_connections.report.tables.table import Table, TableKind
from pytest_connections.results.case_facts import cost_per_case, tokens_per_case
from pytest_connections.results.run import Against, Case, Change, Compile, Program, Run, RunnerUp, known_sum
from pytest_connections.results.run.calls import Asker
from pytest_connections.results.wording import (
    change_with_interval,
    counted,
    dollars,
    duration,
    values_before_and_after,
    within_or_beyond_noise,
)

ABOUT_LIFTS = "Tokens and cost are the program's own, for a mean case, before and after. A judge's are left out."
SHARED_REPLIES = "A reply that two optimizers both need is bought once, and counts for the one that ran first."


@dataclass(frozen=True)
class _Lift:
    """One row: a compiled program against the uncompiled one. There is no `compile` if the run only played a snapshot.

    Where several optimizers were tried for one model, each whose program was not chosen is a runner-up.
    """

    name: str
    model: str
    change: Change
    before: list[Case]
    after: list[Case]  # empty for a runner-up, whose cases the run does not hold
    compile: Compile | None

    @property
    def runner_up(self) -> RunnerUp | None:
        return self.compile.runner_up if self.compile else None


def lift_table(run: Run, task: str) -> Table | None:
    """A row for each model and optimizer, or None if the task has no compiled program beside its source."""
    found = _lifts(run, task)
    if not found:
        return None
    sizes = sorted({lift.change.examples for lift in found})
    held_out = counted(sizes[-1], "held-out example")
    remarks = notes.gathered([(lift.model, _recipe(lift, found)) for lift in found if not lift.runner_up])
    return Table(
        f"{task}: lift from optimizing, on {f'{sizes[0]} to ' if len(sizes) > 1 else ''}{held_out}",
        ["model", "before", "after", "lift (95% interval)", "", "tokens/case", "cost/case"],
        [_lift_row(lift) for lift in found],
        [*remarks, *against_accepted(run, task)],
        kind=TableKind.HEADLINE,
        legend=ABOUT_LIFTS,
    )


def compile_table(run: Run, task: str) -> Table | None:
    """What each compile took. It is a detail, unless optimizers are being compared."""
    found = _lifts(run, task)
    rows, costs = [], []
    for lift in found:
        if compile := lift.compile:
            costs.append(_whole_cost(lift, compile))
            calls = f"{compile.usage.calls + compile.usage.replayed:,}"
            own = known_sum([compile.usage.cost, compile.reused_cost])
            rows.append([lift.name, calls, duration(compile.seconds or None), dollars(own), dollars(costs[-1])])
    if not rows:
        return None
    are_several = any(lift.runner_up for lift in found)
    return Table(
        f"{task}: cost of optimizing",
        ["model", "compile calls", "compile time", "compile cost", "with the cases"],
        rows,
        [*([SHARED_REPLIES] if are_several else []), *_on_costs(known_sum(costs), run)],
        is_detail=not are_several,
    )


def _lifts(run: Run, task: str) -> list[_Lift]:
    """Largest first. The runners-up of a model follow the compile that was chosen for it."""
    found = [each for each in run.comparisons if each.task == task and each.against is Against.BASELINE_PROGRAM]
    found.sort(key=lambda lift: lift.changes[0].before - lift.changes[0].after)
    cases, lifts = run.cases_by_arm(), []
    for each in found:
        source, model = cases[each.arm._replace(program=Program.BASELINE)], each.model
        compiles = [compile for compile in run.compiles if (compile.task, compile.model) == (task, model)]
        chosen = next((compile for compile in compiles if not compile.runner_up), None)
        name = f"{model}, {chosen.optimizer}" if chosen and len(compiles) > 1 else model
        lifts.append(_Lift(name, model, each.changes[0], source, cases[each.arm], chosen))
        for compile in compiles:
            if compile.runner_up and (change := compile.runner_up.lift):
                lifts.append(_Lift(f"{model}, {compile.optimizer}", model, change, source, [], compile))
    return lifts


def _lift_row(lift: _Lift) -> list[str]:
    other = lift.runner_up
    tokens = [tokens_per_case(lift.before), other.tokens_per_case if other else tokens_per_case(lift.after)]
    costs = [cost_per_case(lift.before), other.cost_per_case if other else cost_per_case(lift.after)]
    return [
        lift.name,
        *values_before_and_after(lift.change),
        change_with_interval(lift.change),
        within_or_beyond_noise(lift.change),
        _before_and_after(*("unknown" if count is None else f"{count:,.0f}" for count in tokens)),
        _before_and_after(*map(dollars, costs)),
    ]


def _before_and_after(before: str, after: str) -> str:
    return before if before == after else f"{before} → {after}"


def _recipe(lift: _Lift, lifts: Sequence[_Lift]) -> list[str]:
    """The notes on how a program was compiled: by which optimizer, and on how many examples."""
    if not (compile := lift.compile):
        return []
    sizes = f"{compile.train} training and {compile.validation} validation examples"
    if any(other.runner_up and other.model == lift.model for other in lifts):
        return [
            f"Each had {sizes}.",
            f"The validation examples chose {compile.optimizer}, for the gates and the snapshot.",
            *(line for each in lifts if each.model == lift.model for line in _on_proposals(each.compile)),
        ]
    return [f"{compile.optimizer} on {sizes}.", *_on_proposals(compile)]


def _on_proposals(compile: Compile | None) -> list[str]:
    """How many of the instructions that the optimizer asked for were usable, if it asked for any."""
    if not compile or not compile.proposals:
        return []
    others = f"; others were {compile.proposal_fault}" if compile.proposal_fault else ""
    return [f"{compile.optimizer}'s usable proposals: {compile.usable_proposals} of {compile.proposals}{others}."]


def _whole_cost(lift: _Lift, compile: Compile) -> float | None:
    """The cost of the compile and of its cases, at the prices for which their replies were bought.

    The source's cases count towards the compile that was chosen.
    """
    if lift.runner_up:
        of_cases = [lift.runner_up.cost_of_cases]
    else:
        cases = [*lift.before, *lift.after]
        of_cases = [cost for case in cases for cost in (case.cost, case.metric_cost, case.user_cost)]
        of_cases.append(-_counted_twice(cases))
    total: float | None = known_sum([*of_cases, compile.usage.cost, compile.reused_cost])
    return total


def _on_costs(total: float | None, run: Run) -> list[str]:
    """Says what the table's costs cover and, where the run's own bill is another sum, what that covers."""
    if not total:
        return []
    lines = ["The cases are those before and after. Reused replies count at their price."]
    if run.usage.cost is not None and dollars(run.usage.cost) != dollars(total):
        paid = dollars(run.usage.cost) if run.usage.cost else "nothing"
        has_accepted = any(each.against is Against.ACCEPTED_PROGRAM for each in run.comparisons)
        calls = "all its new calls, the accepted program's too" if has_accepted else "all its new calls"
        lines.append(f"This run paid {paid}: that is for {calls}, and no reused reply.")
    return lines


def against_accepted(run: Run, task: str) -> list[str]:
    """Says how each new compile of a task compares with the accepted program, and on which examples."""
    lines = []
    for each in run.comparisons:
        if each.task != task or each.against is not Against.ACCEPTED_PROGRAM:
            continue
        overall = each.changes[0]
        before, after = values_before_and_after(overall)
        lines.append(
            f"On {run.name_of(each)}, the new compile has {after} and the accepted program {before}: "
            f"{change_in_words(overall)}, {within_or_beyond_noise(overall)}."
        )
        held_out = len({case.key for case in run.cases_by_arm()[each.arm]})
        if seen := held_out - overall.examples:
            lines.append(
                f"That is on {overall.examples:,} of the {held_out:,} held-out examples: the accepted program's "
                f"compile saw, or its demos give away, the other {seen:,}."
            )
    return lines


def change_in_words(change: Change) -> str:
    """A change and its interval for use in a sentence, where that of a rate needs its unit."""
    return change_with_interval(change) if change.is_count else f"{change_with_interval(change)} points"


def _counted_twice(cases: Sequence[Case]) -> float:
    """The cost of the replies that both programs were given, which was paid only once.

    That happens where the compile left a predictor as it was.
    """
    uses = Counter(
        (case.repeat, call.request, call.reply, call.seconds, call.cost)
        for case in cases
        for call in case.calls
        if call.cost and call.request and call.asker is not Asker.TEST
    )
    return sum(cost * (count - 1) for (*_, cost), count in uses.items())
