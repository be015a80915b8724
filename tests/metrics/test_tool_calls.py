import dspy
import pytest

from pytest_connections import ToolCall, ToolCallMatch, Transcript
from pytest_connections._util.errors import UsageError

FIND_1 = {"name": "find", "args": {"id": 1}}


def check(expected, *made, **options):
    calls = [ToolCall(name=call) if isinstance(call, str) else ToolCall(**call) for call in made]
    return ToolCallMatch("calls", **options)(dspy.Example(calls=expected), None, Transcript(tool_calls=calls))


@pytest.mark.parametrize(
    ("made", "exact", "any_order", "in_order", "subset"),
    [
        ("ab", True, True, True, True),
        ("ba", False, True, False, True),
        ("axb", False, False, True, True),
        ("bab", False, False, True, True),
        ("bxa", False, False, False, True),
        ("aa", False, False, False, False),
        ("", False, False, False, False),
    ],
)
def test_the_ways_to_match(made, exact, any_order, in_order, subset):
    ways = [{}, {"ordered": False}, {"allow_extra": True}, {"ordered": False, "allow_extra": True}]
    assert [check(["a", "b"], *made, **way)["success"] for way in ways] == [exact, any_order, in_order, subset]


def test_a_name_leaves_the_call_that_arguments_need():
    assert check(["find", FIND_1], FIND_1, {"name": "find", "args": {"id": 2}}, ordered=False)["success"]
    assert not check(["find", FIND_1], FIND_1, allow_extra=True)["success"]


def test_only_the_named_tools_count_on_both_sides():
    assert check(["find", "pay"], "think", "pay", only=["pay"])["success"]
    assert not check([], "pay", only=["pay"])["success"]


def test_the_feedback_names_what_was_missing_extra_out_of_order_or_failed():
    failed = FIND_1 | {"error": "KeyError: 1"}
    assert check([FIND_1], failed, {"name": "find", "args": {"id": "1"}})["feedback"] == (
        'Missing: find({"id": 1}). Extra: find({"id": "1"}). Failed: find({"id": 1}) with KeyError: 1.'
    )
    assert check(["a", "b"], "b", "a")["feedback"] == "Out of order: expected a, b, and got b({}), a({})."
    assert check([FIND_1], failed, FIND_1) == {"success": True, "feedback": ""}


@pytest.mark.parametrize("expected", [None, "find", [{"name": "find", "arguments": {}}], [{"args": {}}], [3]])
def test_a_label_of_another_shape_is_refused(expected):
    with pytest.raises(UsageError, match="tool call"):
        check(expected, "find")


@pytest.mark.parametrize("cell", ['[{"name": "find", "args": {"id": 1}}]', "['find']"])
def test_a_tables_cell_holds_the_list_as_text(cell):
    assert (check(cell, FIND_1)["success"], check(cell)["success"]) == (True, False)
    assert (check("[]")["success"], check("[]", FIND_1)["success"]) == (True, False)
