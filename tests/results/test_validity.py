"""Runs whose scores are not what they claim to be."""

from tests.engine.programs import quiz, right_answers


def test_a_misspelt_rate_fails_the_run_unless_only_some_examples_were_played(play, provider):
    provider.respond = right_answers

    def metric(example, prediction):
        return False if example.id == 1 else {"correct": False, "short": True}

    task = quiz(metric=metric, scores=["corect", "short"])
    run = play(task, gate="success>=50%")
    assert run.verdict == "failed"
    assert run.reason == "The task quiz has corect in its scores, which its metric never gave. It gave correct."
    assert play(task, limit=3).verdict == "passed"
