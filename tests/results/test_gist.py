"""A case in a few words."""

import pytest

from pytest_connections.report.case_text import render_case
from pytest_connections.results.gist import expected_of
from tests.report.made import case


@pytest.mark.parametrize(
    ("labels", "prediction", "shown"),
    [
        ({"id": 3, "answer": "A3", "source": "web"}, {"answer": "B"}, "A3"),
        ({"id": 3, "answer": "A3", "tier": "gold"}, None, "A3"),
        ({"id": 3, "gold": "A3"}, {"answer": "B"}, "A3"),
        ({"id": 3, "gold": "A3", "source": "web"}, None, "gold: A3 · source: web"),
        ({"id": 3, "tier": "gold"}, None, "gold"),
        ({"id": 3}, {"answer": "B"}, ""),
        ({"id": 3}, {"id": 4}, "3"),
    ],
)
def test_the_expected_answer_leaves_out_the_id_and_the_slices(labels, prediction, shown):
    played = case(3, detail={"expected": labels, "prediction": prediction}, slices={"tier": ["gold"]})
    assert expected_of(played) == shown


def test_a_whole_case_does_not_list_its_id_as_expected():
    shown = render_case(case(3, detail={"expected": {"id": 3, "answer": "A3"}}))
    assert shown.splitlines()[1:] == ["  expected:", "    answer: A3"]
