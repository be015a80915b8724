"""What the table of lifts says about its costs, and about the accepted program."""

import pytest

from pytest_connections.report.tables.headlines import lifts
from pytest_connections.results.run import Against
from tests.optimize.quiz import finding, questions, quiz, respond


@pytest.fixture
def compile_quiz(play, provider):
    provider.respond = respond
    return lambda instructions, **options: play(quiz(examples=questions()), **finding(instructions), **options)


def test_a_recompile_is_compared_with_the_accepted_program_and_both_costs_are_explained(compile_quiz):
    first = compile_quiz("Fair.")
    assert lifts(first, "quiz").notes[1:] == [
        "The cost is for the compile and the cases before and after, with reused replies at their price."
    ]

    second = compile_quiz("Good.", seed=3)
    [shared] = [each.changes[0] for each in second.comparisons if each.against is Against.ACCEPTED_PROGRAM]
    unseen = {case.key for case in first.cases} & {case.key for case in second.cases}
    table = lifts(second, "quiz")
    _, comparison, examples, _, paid = table.notes
    assert comparison.startswith(f"On sim, the new compile has 100.0% and the accepted program {shared.before:.1%}: +")
    assert examples.startswith(f"That is on {len(unseen)} of the 20 held-out examples: the accepted program's compile")
    assert table.rows[0][-1] == "$0.0400"
    assert paid.startswith(f"This run paid ${second.usage.cost:.4f}: ")
