"""What the table of lifts says about its costs, and about the accepted program."""

import pytest

from pytest_connections.report.tables.cheapest import cheapest_note
from pytest_connections.report.tables.lifts import compile_table, lift_table
from pytest_connections.report.tables.sections import tables
from pytest_connections.results.run import Against
from pytest_connections.results.verdict import judge
from tests.optimize.quiz import finding, questions, quiz, respond
from tests.report.made import call
from tests.results.runs import first, run_of, together


@pytest.fixture
def compile_quiz(play, provider):
    provider.respond = respond
    return lambda instructions, **options: play(quiz(examples=questions()), **finding(instructions), **options)


def test_a_recompile_is_compared_with_the_accepted_program_and_both_costs_are_explained(compile_quiz):
    earlier = compile_quiz("Fair.")
    assert compile_table(earlier, "quiz").notes == [
        "The cases are those before and after. Reused replies count at their price."
    ]

    second = compile_quiz("Good.", seed=3)
    [shared] = [each.changes[0] for each in second.comparisons if each.against is Against.ACCEPTED_PROGRAM]
    unseen = {case.key for case in earlier.cases} & {case.key for case in second.cases}
    table = compile_table(second, "quiz")
    (_, comparison, examples), (_, paid) = lift_table(second, "quiz").notes, table.notes
    assert comparison.startswith(f"On sim, the new compile has 100.0% and the accepted program {shared.before:.1%}: +")
    assert examples.startswith(f"That is on {len(unseen)} of the 20 held-out examples: the accepted program's compile")
    assert table.rows[0][-1] == "$0.0400"
    assert paid.startswith(f"This run paid ${second.usage.cost:.4f}: ")


def test_the_lift_table_shows_what_a_case_takes_before_and_after():
    def costing(tokens, cost):
        judged = call("?", "!", asker="metric", prompt_tokens=9_000, completion_tokens=9)
        return lambda n: {"cost": cost, "calls": [call("?", "!", prompt_tokens=tokens, completion_tokens=10), judged]}

    before = run_of(first(50), each=costing(300, 0.001))
    after = run_of(first(70), program="compiled", each=costing(1_350, 0.004))
    assert lift_table(judge(together(before, after)), "t").rows[0][-2:] == ["310 → 1,360", "$0.0010 → $0.0040"]


def two_models(small_compiled, small_cost=0.001):
    arms = [("small", "baseline", 50, small_cost), ("small", "compiled", small_compiled, small_cost and 2 * small_cost)]
    arms += [("large", "baseline", 80, 0.01), ("large", "compiled", 82, 0.02)]
    return judge(
        together(*(run_of(first(n), m, program=p, each=lambda _, cost=cost: {"cost": cost}) for m, p, n, cost in arms))
    )


def test_the_cheapest_that_is_not_shown_to_be_worse_is_named_with_its_largest_gap():
    lift, *others = tables(two_models(79))
    assert lift.notes[:3] == [
        "The best is large (compiled): 82.0%, $0.0200 a case.",
        "The cheapest that is not shown to be worse is small (compiled): 79.0%, $0.0020 a case.",
        "It may still be up to 7.2 points worse (95% interval).",
    ]
    [cross] = [table for table in others if table.headers == ["compiled", "against large", "against small"]]
    assert [[cell.split()[0] for cell in row] for row in cross.rows] == [
        ["large", "+2.0", "+32.0"],
        ["small", "-1.0", "+29.0"],
    ]


def test_a_cheap_model_that_is_behind_or_has_no_price_is_not_named():
    assert "is large (baseline)" in cheapest_note(two_models(60), "t")[1]
    # The leaderboard calls this gap noise, since it shares its 5% among twelve pairs. Its own interval excludes zero.
    assert "is large (baseline)" in cheapest_note(two_models(75), "t")[1]
    assert "--eval-price" in cheapest_note(two_models(79, small_cost=None), "t")[0]


def test_a_compile_that_failed_a_required_example_is_not_named():
    run = two_models(79)
    run.arms[1] = run.arms[1].model_copy(update={"required": 1})
    run.cases.append(run.cases[199].model_copy(update={"key": "incident", "required": True}))
    notes = cheapest_note(run, "t")
    assert "is large (baseline)" in notes[1]
    assert notes[-1] == "That passes over small (compiled), which failed a required example."


def test_the_best_is_said_to_be_on_fewer_examples_if_one_model_lacks_some():
    run = two_models(79)
    run = run.model_copy(update={"cases": run.cases[20:]})
    assert cheapest_note(run, "t")[0].startswith(
        "On the 80 examples that every model played, the best is large (compiled): 77.5%"
    )


def test_a_failed_compile_of_a_graded_task_shows_no_successes(play, provider):
    class Broken:
        def compile(self, student, *, trainset):
            raise RuntimeError("It broke.")

    provider.respond = respond
    run = play(quiz(metric=lambda example, prediction, trace=None: 0.5), optimize=True, optimizer=lambda _: Broken())
    assert [(arm.program, arm.headline) for arm in run.arms] == [("baseline", "score"), ("compiled", "score")]
    report = run.report()
    assert "score (95% interval)" in report
    assert "0/0" not in report
    assert "success" not in report
