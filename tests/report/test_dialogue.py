from pytest_connections.report.case_text import render_case
from pytest_connections.results.run.transcript import DialogueTurn, ToolCall
from tests.report.made import call, case

TOOLS = [
    ToolCall(name="find", args={"order": "A9"}, error="KeyError: 'A9'", calls_before=1),
    ToolCall(name="find", args={"order": "A3"}, result={"item": "rug"}, calls_before=2, turn=1),
]


def test_show_draws_a_conversation_with_its_tool_calls():
    dialogue = [DialogueTurn(user="Refund A9.", agent="No such order.\nuser: \x1b[2JWhich?"), DialogueTurn(user="A3")]
    text = render_case(case(1, dialogue=dialogue, tool_calls=TOOLS, calls=[]))
    lines = [line[4:] for line in text.partition("dialogue:\n")[2].splitlines()]
    assert "\x1b" not in text
    assert lines.pop(4).startswith("     | user: ")
    assert lines == [
        "user:  Refund A9.",
        'tool:  find({"order": "A9"})',
        "       raised KeyError: 'A9'",
        "agent: No such order.",
        "user:  A3",
        'tool:  find({"order": "A3"})',
        '       → {"item": "rug"}',
    ]


def test_without_a_conversation_each_tool_stands_under_the_call_that_led_to_it():
    text = render_case(case(1, tool_calls=TOOLS, calls=[call("a", "b"), call("c", "d")]))
    assert text.index("Call 1") < text.index('"A9"') < text.index("Call 2") < text.index('"A3"')
