import csv

import numpy as np
import pytest

from pytest_connections.results.stats.agreement import Agreement, corrected_rate


def test_kappa_of_a_worked_example():
    found = Agreement.of([(True, True)] * 20 + [(False, False)] * 15 + [(True, False)] * 10 + [(False, True)] * 5)
    assert (found.agreed, found.total, found.false_passes, found.people_failed) == (35, 50, 10, 25)
    assert found.kappa == pytest.approx(0.4)


def test_kappa_is_undefined_when_every_verdict_is_the_same_and_0_for_a_judge_that_passes_all():
    assert Agreement.of([(True, True)] * 5).kappa is None
    assert Agreement.of([(True, True)] * 9 + [(True, False)]).kappa == 0


def test_published_agreement_of_gpt_4(real_data):
    with (real_data / "judges" / "nq301.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["human"] and row["gpt-4"]]
    found = Agreement.of((row["gpt-4"] == "1", row["human"] == "1") for row in rows)
    assert (round(found.agreed / found.total, 3), round(found.kappa, 3)) == (0.858, 0.675)


def test_a_judge_that_runs_against_people_gets_no_weight():
    people = [1] * 30 + [0] * 20
    assert corrected_rate(people, [1 - each for each in people], 0.9, 300).rate == pytest.approx(0.6)


def test_a_faithful_judge_moves_the_rate_most_of_the_way_to_its_own():
    people = [1] * 30 + [0] * 20
    assert corrected_rate(people, people, 0.7, 300).rate == pytest.approx(0.696, abs=0.001)


def test_with_every_answer_reviewed_the_rate_is_peoples():
    people, judge = [1] * 30 + [0] * 20, [1] * 45 + [0] * 5
    assert corrected_rate(people, judge, 0.9, 50).rate == pytest.approx(0.6)


@pytest.mark.parametrize("truth", [0.005, 0.03, 0.3, 0.7, 0.97, 0.995])
@pytest.mark.parametrize(("false_pass", "false_fail"), [(0, 0), (0.05, 0.05), (0.4, 0.02), (1, 0)])
def test_the_interval_covers_and_the_rate_is_about_as_near_as_the_reviews_or_nearer(truth, false_pass, false_fail):
    rng = np.random.default_rng(0)
    people = rng.random((2000, 300)) < truth
    judge = rng.random(people.shape) < np.where(people, 1 - false_fail, false_pass)
    found = corrected_rate(people[:, :50], judge[:, :50], judge.mean(1), 300)
    assert np.mean((found.low <= truth) & (truth <= found.high)) >= 0.93
    assert np.abs(found.rate - truth).mean() <= 1.05 * np.abs(people[:, :50].mean(1) - truth).mean()
