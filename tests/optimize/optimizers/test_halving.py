"""The race, on made-up scores. benchmarks/race.py measures it on real ones."""

import itertools
import random

from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.optimize.optimizers.halving import Entrant, _Scoreboard, race

GRID = list(itertools.product(range(3), range(6)))


def raced(chance, candidates=GRID, examples=70, budget=140, seed=0, length=lambda candidate: 1):
    rng, played = random.Random(seed), []

    def play(plays):
        played.extend(plays)
        chances = [chance(candidates[who]) for who, _ in plays]
        return [each if each is None else float(rng.random() < each) for each in chances]

    return (race([Entrant(each, length(each)) for each in candidates], examples, budget, play) or [0])[0], played


@given(st.integers(1, 18), st.integers(0, 30), st.integers(1, 100))
def test_it_keeps_to_its_budget_and_repeats_no_play(candidates, examples, budget):
    winner, played = raced(lambda candidate: 0.5, GRID[:candidates], examples, budget)
    assert len(set(played)) == len(played) <= budget
    assert winner in {who for who, _ in played} | {0}


def test_the_source_wins_a_tie():
    assert raced(lambda candidate: 1)[0] == raced(lambda candidate: 0)[0] == 0


def test_a_candidate_that_did_not_start_can_win_on_its_parts():
    def chance(candidate):
        return 0.1 + 0.4 * (candidate[0] == 1) + 0.4 * (candidate[1] == 4)

    candidates = sorted(random.Random(0).sample(GRID, len(GRID)), key=lambda candidate: candidate == (1, 4))
    assert sum(raced(chance, candidates, seed=seed)[0] == len(GRID) - 1 for seed in range(20)) >= 15


def test_of_candidates_that_are_all_right_the_shortest_wins():
    for seed in range(20):
        others = random.Random(seed).sample([each for each in GRID if each[1] > 1], 12)
        candidates = [(0, 0), others[0], (0, 1), *others[1:]]
        winner, _ = raced(lambda each: float(each[1] > 0), candidates, length=lambda each: each[1])
        assert candidates[winner] == (0, 1)


def test_a_long_candidate_wins_if_it_is_clearly_better():
    candidates = [(0, size) for size in range(6)]
    for seed in range(10):
        winner, _ = raced(
            lambda each: 0.95 if each[1] == 5 else 0.3, candidates, seed=seed, length=lambda each: each[1]
        )
        assert winner == 5


def test_a_candidate_that_cannot_play_is_out():
    winner, played = raced(lambda each: None if each[1] > 1 else float(each[1]))
    assert GRID[winner][1] == 1
    assert raced(lambda each: None if any(each) else 0.0)[0] == 0
    assert sum(GRID[who][1] > 1 for who, _ in played) < len(played) / 2


def test_noise_in_a_graded_score_does_not_buy_a_long_prompt():
    for seed in range(10):
        rng = random.Random(seed)
        entrants = [Entrant(each, 1 + each[1]) for each in GRID]
        winner, *_ = race(entrants, 40, 140, lambda plays, rng=rng: [rng.gauss(at % 5, 0.05) for _, at in plays])
        assert entrants[winner].length == 1


def test_a_short_finalist_that_lost_to_the_others_does_not_win_by_one_tie_with_the_leader():
    leader, short, finalist = range(3)
    scores = {(leader, example): 1.0 for example in range(12)}
    scores |= {(each, 0): 1.0 for each in (short, finalist)}
    scores |= {(short, example): 0.0 for example in range(20, 26)}
    scores |= {(finalist, example): float(example % 2) for example in range(20, 26)}
    entrants = [Entrant((leader,), 9), Entrant((short,), 1), Entrant((finalist,), 9)]
    board = _Scoreboard(entrants, len(scores), lambda plays: [scores[play] for play in plays])
    board.play(list(scores))
    assert board.result([short, finalist])[0] == leader
