import itertools
import random

import numpy as np
import pytest

from pytest_connections.connections.players.belief import Belief, subsets

WORDS = "ABCDEFGHIJKLMNOP"


def divisions(words):
    if not words:
        yield ()
        return
    for others in itertools.combinations(words[1:], 3):
        for rest in divisions([word for word in words[1:] if word not in others]):
            yield (words[0], *others), *rest


def most_shared(guess, division):
    return max(len(set(guess) & set(group)) for group in division)


@pytest.mark.parametrize("hints", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_a_list_of_every_division(seed, hints):
    """One group is found last, since only twelve words can be listed quickly. Guesses before that include its words."""
    rng = random.Random(seed)
    found, others = tuple(WORDS[:4]), WORDS[4:]
    groups = list(itertools.combinations(WORDS, 4))
    scores = {group: rng.gauss(0, 2) for group in groups}
    possible = [(found, *division) for division in divisions(others)]
    solution = rng.choice(possible)
    belief = Belief(WORDS, np.array(list(scores.values())))
    for shared in (3, 2, 3):
        guess = rng.choice([group for group in groups if most_shared(group, solution) == shared])
        belief.wrong(guess, one_away=shared == 3 if hints else None)
        fitting = {3} if hints and shared == 3 else {1, 2} if hints else {1, 2, 3}
        possible = [division for division in possible if most_shared(guess, division) in fitting]
    belief.right(found)

    weights = {division: np.exp(sum(map(scores.get, division))) for division in possible}
    expected = dict.fromkeys(groups, 0.0)
    for division, weight in weights.items():
        for group in division:
            expected[group] += weight
    total = sum(weights.values())
    log_total, chances = belief.log_total_and_chances()
    assert log_total == pytest.approx(np.log(total))
    assert chances == pytest.approx(np.array(list(expected.values())) / total)
    best = max(set(groups) - {found}, key=expected.get)
    assert belief.likeliest_group() == (best, pytest.approx(expected[best] / total))
    assert {found, *belief.likeliest_division()} == set(max(weights, key=weights.get))


def test_one_away_rules_out_a_word_from_each_group():
    belief = Belief(WORDS, np.zeros(len(subsets(16))))
    assert np.exp(belief.log_total_and_chances()[0]) == pytest.approx(2_627_625)
    belief.wrong("ABCD", one_away=True)
    # Four choices of the odd word, twelve of its replacement, and 5,775 ways to divide the rest.
    assert np.exp(belief.log_total_and_chances()[0]) == pytest.approx(4 * 12 * 5775)
