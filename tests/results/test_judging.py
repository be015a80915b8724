"""Reviews and preferences, as functions of the run file."""

import pytest

from pytest_connections.report import terminal
from pytest_connections.results.judging.accuracy import accuracy
from pytest_connections.results.judging.sample import draw, with_reviews
from pytest_connections.results.judging.schema import Preference, Review, Reviews
from pytest_connections.results.judging.texts import answer_fingerprint
from pytest_connections.results.run import EvalVerdict, Run
from pytest_connections.results.verdict import judge
from tests.results.runs import answered, baselines, merged, run_of, with_gates

EXAMPLES = 200


def is_good(n):
    return n % 2 == 0


def judged(rows=(), *, asker="metric", changed=(), missed=(), trained_on=(), keys=range(EXAMPLES), **arm):
    """A run whose judge passes the good answers, and half of the bad ones too."""
    keys = list(keys)

    def each(position):
        n = keys[position]
        prediction = None if n in missed else {"reply": f"{'new' if n in changed else 'old'} {n}"}
        call = {"asker": asker, "predictor": "p", "model": "j", "under_test": asker == "program"}
        return {"detail": {"inputs": {}, "prediction": prediction, "feedback": f"Reason {n}."}, "calls": [call]}

    reviews = Reviews(path="reviews.csv", rows=list(rows), trained_on=[f"k{n}" for n in trained_on])
    successes = [n % 4 != 3 and n not in missed for n in keys]
    return run_of(successes, each=each, keys=keys, judge="j", reviews=reviews, **arm)


def drawn(run, size=50):
    reviews = run.arms[0].reviews
    return [answer.case for answer in draw(with_reviews(run.cases, reviews.rows), size, reviews).drawn]


ORDER = [int(case.id) for case in drawn(judged(), EXAMPLES)]


def reviews_of(run, size=50, blank=()):
    """The rows that reviewing a sample would add."""
    return [
        Review(
            key=case.key,
            answer_id=answer_fingerprint(case.detail["prediction"]),
            sample=size,
            passed=None if int(case.id) in blank else is_good(int(case.id)),
        )
        for case in drawn(run, size)
        if case.detail["prediction"]
    ]


def found(run):
    return accuracy(run.arms[0], run.cases)


ROWS = reviews_of(judged())


def test_a_lenient_judge_is_corrected_and_the_run_file_says_so():
    run = Run.model_validate_json(judge(judged(ROWS)).model_dump_json())
    [corrected] = run.corrected
    assert (corrected.task, corrected.model, corrected.program, corrected.reviews) == ("t", "m", "baseline", 50)
    assert corrected.low < 0.5 < corrected.high < 0.75
    assert judge(run).corrected == [corrected]
    lenient = [str(n) for n in ORDER[:50] if n % 4 == 1]
    assert [each.case.id for each in found(run).disagreements] == lenient
    assert f"Reason {lenient[0]}." in terminal.render(run, verbose=True)


def test_long_reasons_wrap_in_the_terminal():
    note = "The reviewer goes on at length. " * 20
    run = judge(judged([row.model_copy(update={"note": note}) for row in ROWS]))
    assert max(map(len, terminal.render(run, verbose=True).splitlines())) <= terminal.WIDTH


def test_the_order_of_rows_and_of_cases_does_not_matter():
    assert found(judged(ROWS[::-1], keys=ORDER[::-1])).corrected.rate == pytest.approx(
        found(judged(ROWS)).corrected.rate
    )


@pytest.mark.parametrize("changed", [ORDER[30:31], ORDER[49:50], ORDER[20:50], ORDER[::2]])
def test_the_answers_that_stayed_the_same_are_no_random_sample(changed):
    run, needed = judged(ROWS, changed=changed), len(set(changed) & set(ORDER[:50]))
    assert found(run).corrected is None
    assert found(run).agreement.total == 50 - needed
    assert f"{needed} new review" in found(run).obstacle
    assert found(judged(ROWS + reviews_of(run), changed=changed)).corrected.reviews == 50


def test_blank_rows_for_the_changed_answers_do_not_make_the_rest_a_sample():
    changed = ORDER[10:13]
    blank_rows = reviews_of(judged(changed=changed), blank=ORDER)
    assert "3 new reviews" in found(judged(ROWS + blank_rows, changed=changed)).obstacle


def test_after_a_change_a_smaller_sample_will_do():
    rows = reviews_of(judged(), 150) + reviews_of(judged(changed=ORDER[::2]), 30)
    assert found(judged(rows, changed=ORDER[::2])).corrected.reviews == 30
    assert found(judged(rows)).corrected.reviews == 150


def test_a_review_that_was_broken_off_is_a_smaller_sample():
    assert found(judged(ROWS[:30])).corrected.reviews == 30
    assert found(judged(reviews_of(judged(), blank=ORDER[30:]))).corrected.reviews == 30
    assert "45 new reviews" in found(judged(ROWS[:5])).obstacle


def test_a_few_blanks_widen_the_interval_and_many_leave_no_rate():
    whole = found(judged(ROWS)).corrected
    bad = [n for n in ORDER[:49] if not is_good(n)]
    few = found(judged(reviews_of(judged(), blank=bad[:6]))).corrected
    assert few.low <= whole.low
    assert few.high > whole.high + 0.05
    assert "15 new reviews" in found(judged(reviews_of(judged(), blank=bad[:15]))).obstacle


def test_new_examples_need_their_share_of_reviews():
    grown = judged(ROWS, keys=range(EXAMPLES + 60))
    new = sum(int(case.id) >= EXAMPLES for case in drawn(grown))
    assert f"{new} new reviews" in found(grown).obstacle


def test_reviews_of_picked_examples_do_not_correct_the_whole():
    rows = reviews_of(judged(keys=range(0, EXAMPLES, 2)))
    assert found(judged(rows)).corrected is None


def test_a_miss_fails_without_a_review():
    missed = [n for n in range(EXAMPLES) if n % 4 == 0]
    result = found(judged(reviews_of(judged(missed=missed), EXAMPLES), missed=missed))
    assert (result.corrected.rate, result.corrected.reviews) == (pytest.approx(0.25), 150)
    assert result.agreement.total == 150


def test_repeats_are_no_new_evidence():
    assert found(judged(ROWS, repeats=3)).corrected == found(judged(ROWS)).corrected
    assert found(judged(ROWS, repeats=3)).agreement.total == 50


def test_the_examples_that_the_judge_was_compiled_on_do_not_count():
    result = found(judged(ROWS, trained_on=ORDER[:50:2], changed=ORDER[:10:2]))
    assert (result.corrected.reviews, result.agreement.total) == (25, 25)


def test_a_graded_metric_on_its_own_scale_is_corrected_too():
    def each(n):
        detail = {"inputs": {}, "prediction": {"reply": f"old {n}"}}
        return {"scores": {"score": 5.0 if is_good(n) else 2.0}, "detail": detail}

    result = found(run_of([None] * EXAMPLES, each=each, reviews=Reviews(path="reviews.csv", rows=ROWS)))
    assert result.corrected.rate == pytest.approx(0.5, abs=0.01)
    assert result.agreement is None


def test_merged_shards_give_the_rate_of_the_whole():
    shards = [judged(ROWS, keys=range(start, EXAMPLES, 2), collected=EXAMPLES) for start in (0, 1)]
    assert merged(*shards).corrected == judge(judged(ROWS)).corrected != []


@pytest.mark.parametrize(
    ("run", "gate", "verdict"),
    [
        (judged(ROWS), "corrected>=35%", EvalVerdict.PASSED),
        (judged(ROWS), "corrected>=70%", EvalVerdict.FAILED),
        (judged(ROWS), "success>=70%", EvalVerdict.PASSED),
        (judged(), "corrected>=1%", EvalVerdict.INCOMPLETE),
        (judged(ROWS, changed=ORDER[:3]), "corrected>=1%", EvalVerdict.INCOMPLETE),
        (judged(ROWS, stopped_early=True), "corrected>=1%", EvalVerdict.INCOMPLETE),
    ],
)
def test_the_gate_on_the_corrected_rate(run, gate, verdict):
    assert judge(with_gates(run, gate)).verdict is verdict


@pytest.mark.parametrize(
    ("run", "gate", "message"),
    [
        (run_of([True]), "corrected>=80%", "add reviews="),
        (judged(), "corrected>=80", "whole rate"),
        (judged(), "p50(corrected)>=0.8", "whole rate"),
    ],
)
def test_a_gate_that_could_not_be_judged_is_refused(run, gate, message):
    with pytest.raises(ValueError, match=message):
        with_gates(run, gate)


def test_only_a_judged_rate_without_reviews_is_unchecked():
    assert terminal.render(judge(judged())).count("unchecked. Run: pytest-connections review") == 1
    assert "unchecked" not in terminal.render(judge(judged(ROWS)))
    assert "unchecked" not in terminal.render(judge(run_of([True])))


def test_a_judge_that_the_metric_never_calls_has_no_verdicts_to_check():
    assert "unchecked" not in terminal.render(judge(judged(asker="program")))


def against_old_answers(outcomes, unchanged=0, old=lambda n: answered(f"old {n}")):
    def each(n):
        if n >= len(outcomes):
            return answered(f"old {n}")
        preference = Preference(outcome=outcomes[n], reason=f"Reason {n}.")
        return answered(f"new {n}") | {"preferences": {answered(f"old {n}")["answer_id"]: preference}}

    successes = [True] * (len(outcomes) + unchanged)
    return judge(run_of(successes, each=each, prefer="The kinder."), baselines(run_of(successes, each=old)))


def test_significantly_more_losses_fail_the_baseline_gate_within_its_one_alpha():
    run = against_old_answers([-1] * 12 + [1] * 2 + [0] * 5, unchanged=21)
    [comparison] = run.comparisons
    tally = comparison.preference
    assert (tally.wins, tally.ties, tally.losses, tally.unchanged) == (2, 5, 12, 21)
    assert run.verdict is EvalVerdict.FAILED
    assert "prefers the baseline's answer in 12 cases, and the new one in 2" in run.reason
    assert sum(change.alpha for change in comparison.changes) == pytest.approx(0.05)
    assert "Reason 0." in terminal.render(run, verbose=True)


@pytest.mark.parametrize("outcomes", [[-1] * 8 + [1] * 5, [0] * 30, [1] * 30])
def test_other_preferences_pass(outcomes):
    assert against_old_answers(outcomes).verdict is EvalVerdict.PASSED


def test_a_baseline_without_answers_cannot_pass_a_task_that_prefers():
    run = against_old_answers([0] * 10, old=lambda n: {})
    assert run.verdict is EvalVerdict.FAILED
    assert "prefer= needs its answers" in run.reason
