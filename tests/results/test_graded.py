"""Graded scores, on any scale, in reports, gates, comparisons and early stopping."""

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.report import terminal
from pytest_connections.report.tables import history
from pytest_connections.results.comparison.early import EarlyStop
from pytest_connections.results.comparison.flips import flips
from pytest_connections.results.history import trends
from pytest_connections.results.leaderboard import standings
from pytest_connections.results.run import Run
from pytest_connections.results.verdict import judge
from tests.results.runs import baselines, first, planned, run_of, together, with_gates


def graded(scores, **more):
    """None stands for a miss."""

    def each(n):
        return {"scores": {"score": scores[n] or 0}, "slices": {"half": [str(n % 2)]}}

    return run_of([False if score is None else None for score in scores], each=each, **more)


def one_run(*runs):
    return Run(**dict(together(*runs)))


def report(run):
    return " ".join(terminal.render(judge(run), verbose=True).split())


def test_the_mean_score_is_the_headline_and_a_miss_scores_nothing():
    text = report(graded([0.9] * 9 + [None]))
    assert "score (95% interval) 81.0% (" in text
    assert "score by slice" in text
    assert not {"success", "right", "wrong"} & set(text.split())


def test_a_lift_in_a_graded_score_is_beyond_noise():
    run = judge(one_run(graded([0.9] * 8 + [0.1] * 12), graded([0.9] * 20, program="compiled")))
    [lift] = run.comparisons
    overall = lift.changes[0]
    assert (overall.score, overall.before, overall.after) == ("score", pytest.approx(0.42), pytest.approx(0.9))
    assert overall.interval[0] > 0.2
    assert [flip.after.id for flip in flips(run, lift)] == lift.gained == [str(n) for n in range(8, 20)]


def test_a_small_steady_drop_fails_a_baseline():
    run = judge(graded([0.77] * 30), baselines(graded([0.8] * 30)))
    assert run.reason.startswith("m: score fell from 80.0% to 77.0%")
    assert run.comparisons[0].changes[0].interval[1] < 0


@pytest.mark.parametrize("is_graded_now", [True, False])
def test_a_graded_run_and_one_with_a_pass_mark_are_compared_by_score(is_graded_now):
    def marked(score):
        return run_of(first(0, of=20), each=lambda n: {"scores": {"score": score}})

    before, after = (marked(0.9), graded([0.5] * 20)) if is_graded_now else (graded([0.9] * 20), marked(0.5))
    assert judge(after, baselines(before)).reason.startswith("m: score fell from 90.0% to 50.0%")


def test_a_score_on_its_own_scale_is_never_a_percentage():
    run = one_run(graded([4, 5] * 10), graded([1] * 20, model="worst"), graded([None] * 20, model="silent"))
    assert [(each.arm.model, each.rate.mean, each.position) for each in standings(run, "t")] == [
        ("m", 4.5, "leader"),
        ("worst", 1, "behind"),
        ("silent", 0, "behind"),
    ]
    assert "4.50 (4.30 to 4.70)" in report(run)
    assert "100.0%" not in report(run)
    assert judge(graded([1] * 20), baselines(graded([4] * 20))).reason.startswith("m: score fell from 4.00 to 1.00")


def test_the_margin_of_such_a_score_is_a_share_of_it():
    verdicts = [judge(graded([3.5] * 20), baselines(graded([4] * 20)), margin).verdict for margin in (0.1, 0.15)]
    assert verdicts == ["failed", "passed"]


def test_rounding_does_not_put_a_score_on_its_own_scale():
    assert judge(with_gates(graded([1.0000001] * 5), "score>=90%")).checks[0].summary.startswith("100.0% (")


def gated(scores, gate):
    """The gate is attached before the cases show what kind of score they have."""
    arms = with_gates(run_of([True] * len(scores), repeats=2), gate).arms
    return judge(Run(**dict(graded(scores, repeats=2)) | {"arms": arms})).checks[0]


@pytest.mark.parametrize(
    ("scores", "gate", "verdict", "says"),
    [
        ([3, 4], "score>=3.5", "passed", "3.50"),
        ([3, 4], "score>3.5", "failed", "3.50"),
        ([-2, -1], "score>=-1.5", "passed", "-1.50"),
        ([0.2, 0.9], "p50(score)>=0.5", "failed", "20.0%"),
        ([3, 4], "score>=80%", "failed", "Leave out the %"),
        ([0.9, 1], "score>=80", "failed", "did you mean score>=80%?"),
        ([1, 1], "success>=0", "failed", "pass_mark=1.0"),
        ([3, 4], "success>=50%", "failed", "score>=N, on its own scale"),
        ([1, None], "success<=1", "failed", "pass_mark=1.0"),
        ([1, 1], "pass^2>=0", "failed", "pass_mark=1.0"),
    ],
)
def test_gates_on_a_graded_score(scores, gate, verdict, says):
    check = gated(scores, gate)
    assert (check.verdict, says in check.summary) == (verdict, True)


def test_history_follows_the_score_on_its_scale():
    [trend] = trends([("a", graded([4] * 20)), ("b", graded([3] * 20))])
    table = history.table(trend)
    assert (table.headers[4], table.rows[1][4:6]) == ("score (95% interval)", ["3.00", "-1.00 DOWN"])


def test_early_stopping_follows_a_graded_score():
    run = graded([0.2] * 200)
    rule = EarlyStop(run.arms, planned(run), baselines(graded([0.9] * 200)), 0, 1)
    assert 5 < [rule.add(case) for case in run.cases].index(True) < 20


def test_early_stopping_refuses_a_score_without_known_bounds():
    run = graded([0.5, 4])
    with pytest.raises(UsageError, match="needs scores from 0 to 1, and the metric of t gave 4 as score"):
        EarlyStop(run.arms, planned(run), baselines(run), 0, 1)
    with pytest.raises(UsageError, match="only mean rates from 0 to 1"):
        EarlyStop(with_gates(run_of([True]), "score>=3").arms, planned(run), [], 0, 1)
    rule = EarlyStop(with_gates(run_of([True]), "score>=0.3").arms, planned(run), [], 0, 1)
    assert [bool(rule.refusal(case)) for case in run.cases] == [False, True]


def test_undeclared_numbers_are_shown_and_short_texts_are_tallied():
    def each(n):
        texts = {"kind": "too long" if n % 4 else "off topic", "reasoning": f"Reason {n}."}
        return {"scores": {"score": 0.5, "words": 10 + n, "cost": 7}, "texts": texts}

    text = report(run_of([None] * 8, each=each))
    assert "mean cost 7.00 mean words 13.50" in text
    assert "the metric's kind: 6 too long, 2 off topic." in text
    assert "reasoning" not in text
