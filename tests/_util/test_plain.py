import pytest

from pytest_connections._util.plain import plain


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"é": (1, 2.5, None)}, {"é": [1, 2.5, None]}),
        ({"scores": [float("nan"), float("-inf")]}, {"scores": ["NaN", "-Infinity"]}),
        ({"texts": ["half \ud83d"]}, {"texts": ["half ?"]}),
    ],
)
def test_any_value_becomes_data_that_a_json_file_can_hold(value, expected):
    assert plain(value) == expected
