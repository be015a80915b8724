"""Provider faults, stored replies, spending and secrets, as a whole run meets them."""

import resource

import dspy
import pytest

from pytest_connections import Connections
from pytest_connections.lm.batch import batch_sender, queue
from tests.engine.programs import quiz, right_answers
from tests.lm import shapes
from tests.simulated import Provider, Raw
from tests.simulated.player import tagged


def outcomes(run):
    return [(case.id, case.scores, case.detail) for case in run.cases]


def test_faults_change_no_score_and_are_never_stored(play, provider):
    clean = play(Connections(), limit=20, dir="clean")
    provider.fault_rate = 0.2
    faulty = play(Connections(), limit=20, concurrency=32, lm=["timeout=1"])
    assert provider.received > len(provider.bills) + 10
    assert (faulty.verdict, outcomes(faulty)) == ("passed", outcomes(clean))
    assert outcomes(play(Connections(), limit=20, replies="replay")) == outcomes(clean)


def test_256_calls_in_flight_within_1024_open_files(play, provider):
    provider.respond, provider.hold_until = right_answers, lambda: provider.peak >= 256
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        assert play(quiz(count=260), concurrency=256).verdict == "passed"
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert provider.peak == 256


@pytest.mark.parametrize(
    ("status", "fix"),
    [
        (401, "Check the key in OPENAI_API_KEY"),
        (402, "Add credit"),
        (404, "Check the model's name"),
        (400, "Check the model's name and "),
    ],
)
def test_a_fault_that_will_not_pass_stops_the_run_in_one_wave(play, provider, status, fix):
    provider.respond = lambda messages: Raw(status, "Unsupported parameter." if status == 400 else "No.")
    run = play(quiz(count=50))
    assert (run.verdict, run.cases, str(run).count(fix)) == ("incomplete", [], 1)
    assert provider.received <= 8


def test_one_rejected_request_is_one_error_even_if_it_is_the_first(play, provider):
    provider.respond = lambda messages: Raw(400, "Bad input.") if provider.received == 1 else right_answers(messages)
    assert sorted(case.error is None for case in play(quiz(count=4), concurrency=1).cases) == [False, True, True, True]


@pytest.mark.parametrize("make", [quiz, Connections])
@pytest.mark.parametrize("shape", ["chat: Groq's output_parse_failed", "chat: Ollama's loop", "openrouter: max_tokens"])
def test_bad_output_that_comes_as_an_error_is_a_miss_and_is_paid_for_once(play, provider, make, shape):
    provider.respond = lambda messages: shapes.BAD_OUTPUTS[shape][0]
    for is_first in (True, False):
        run = play(make(), limit=2)
        assert [(case.success, bool(case.misses)) for case in run.cases] == [(False, True)] * 2
        assert (provider.received > 0) == is_first


def test_a_model_whose_output_fails_half_the_time_scores_half(play, provider):
    failed = shapes.reply("anthropic", "", stop_reason="schema_enforcement_failed")
    # A second draw of any request would be right.
    seen = set()

    def respond(messages):
        is_first_draw = str(messages) not in seen
        seen.add(str(messages))
        is_hard = any(f"q{n}" in messages[-1]["content"] for n in (1, 2))
        return failed if is_hard and is_first_draw else right_answers(messages)

    provider.respond = respond
    run = play(quiz(count=4), model=f"anthropic/claude-haiku-4-5[api_base={provider.url}]")
    assert sorted(case.success for case in run.cases) == [False, False, True, True]


def test_an_unknown_ending_is_an_error_only_if_the_program_has_no_answer(play, provider):
    def respond(messages):
        return ("<answ" if "q1" in messages[-1]["content"] else right_answers(messages)), "novel"

    provider.respond = respond
    for calls in (4, 0):  # The fourth is DSPy's second try, in JSON.
        run = play(quiz(count=3))
        errors = [case.error for case in run.cases if case.error]
        assert (run.verdict, provider.received, sum(bool(case.success) for case in run.cases)) == (
            "incomplete",
            calls,
            2,
        )
        assert ["ended with 'novel'" in error for error in errors] == [True]


def test_reused_replies_cost_nothing_and_distort_nothing(play, provider):
    first, again = play(Connections(), limit=5), play(Connections(), limit=5)
    assert (provider.received, again.usage.calls, again.usage.replayed, again.usage.cost) == (
        0,
        0,
        first.usage.calls,
        0,
    )
    assert [(case.cost, pytest.approx(case.seconds, abs=1e-4)) for case in again.cases] == [
        (case.cost, case.seconds) for case in first.cases
    ]
    assert "The reused replies are" in str(again)


def test_a_reply_is_reused_only_for_the_same_request_to_the_same_server(play, player):
    play(Connections(), limit=1)
    with Provider(player) as other:
        for change in ({"lm": ["temperature=0.5"]}, {"rules": "nyt"}, {"api_base": other.url}, {"replies": "fresh"}):
            assert play(Connections(), limit=1, **change).usage.replayed == 0, change


def test_an_agent_whose_tool_fails_is_replayed_from_another_checkout(play, provider):
    def agent(checkout):
        tools = {}
        exec(compile("def look(word: str):\n    raise KeyError(word)", f"/{checkout}/tools.py", "exec"), tools)
        return quiz(dspy.ReAct("question -> answer", [tools["look"]], max_iters=2), count=1)

    def respond(messages):
        has_looked = "KeyError" in str(messages)
        name, arguments = ("submit", '{"answer": "a1"}') if has_looked else ("look", '{"word": "q"}')
        call = {"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}
        return shapes.ended("chat", "", finish_reason="tool_calls", message={"role": "assistant", "tool_calls": [call]})

    provider.respond = respond
    for checkout, replies in (("home/me", "12h"), ("build/1", "replay")):
        assert play(agent(checkout), model="openai/gpt-4o-mini", replies=replies, patience=1).cases[0].success
        assert ("/home/me/tools.py" in str(provider.requests)) == (replies != "replay")


@pytest.mark.parametrize("options", [{"concurrency": 512}, {"optimize": True}])
def test_the_cost_cap_holds_whatever_is_in_flight(play, provider, options):
    provider.delay = 0.005
    run = play(Connections(), max_cost=0.05, **options)
    assert (run.verdict, "cost cap" in run.reason) == ("incomplete", True)
    assert len(provider.bills) == run.usage.calls == 50


def test_what_may_have_been_billed_is_shown_with_the_cost(play, provider):
    provider.fault_rate, provider.faults = 1, ("broken off",)
    run = play(quiz(count=3), lm=["max_tokens=1000"], price=["0,100"], max_cost=0.15)
    assert (run.verdict, provider.received) == ("incomplete", 2)
    assert "cost $0, and possibly $0.2000 more for replies that did not arrive" in str(run)


def test_a_lost_batch_ends_the_run_as_incomplete_and_names_it(play, provider, monkeypatch):
    monkeypatch.setattr(queue, "FIRST_POLL", 0.01)
    provider.respond, provider.batch_api.download_status = right_answers, 404
    run = play(quiz(count=3), model=f"anthropic/claude-haiku-4-5[api_base={provider.url}]", batch=True, max_cost=0.2)
    assert (run.verdict, "batch_0" in run.reason, provider.batch_api.sizes) == ("incomplete", True, [3])


def test_a_cap_that_is_just_enough_lets_the_run_finish(play, provider):
    provider.respond = right_answers
    assert play(quiz(count=5), max_cost=0.005).verdict == "passed"


def test_cost_is_reported_else_given_else_known_else_unknown(play, provider):
    def cost(**options):
        return play(quiz(count=1), replies="fresh", **options).usage.cost

    provider.respond = right_answers
    assert cost(price=["1,2"]) == 0.001
    provider.cost_per_call = None
    given = cost(price=["1,2,0.5"])
    ((prompt, cached, completion, *_),) = provider.bills
    assert given == pytest.approx((prompt - cached / 2 + 2 * completion) / 1e6)
    assert cost(model="openai/gpt-4o-mini") == pytest.approx((0.15 * (prompt - cached / 2) + 0.6 * completion) / 1e6)
    assert cost() is None
    assert play(quiz(count=1), price=["1,2,0.5"]).cases[0].cost == given


def test_two_variants_of_a_model_are_two_rows(play, provider):
    provider.respond = right_answers
    run = play(
        quiz(count=2), model=["sim[temperature=0]", "sim[temperature=1,name=hot]"], gate=["success[model=hot]>=1"]
    )
    assert [(arm.model, arm.settings["temperature"]) for arm in run.arms] == [("sim[temperature=0]", 0), ("hot", 1)]
    assert (run.verdict, provider.received) == ("passed", 4)


@pytest.mark.parametrize("login", ["", "user:hunter2-pass@"])
def test_no_secret_is_shown_or_stored(play, provider, pytester, monkeypatch, capsys, login):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef")

    def respond(messages):
        echo = f"You sent {provider.requests[-1].headers['authorization']}"
        return tagged(answer=echo) if provider.received < 4 else Raw(401, echo)

    provider.respond = respond
    run = play(
        quiz(),
        api_base=provider.url.replace("//", f"//{login}"),
        concurrency=1,
        html="r.html",
        markdown="r.md",
        json="r.json",
    )
    assert (run.verdict, len(run.cases)) == ("incomplete", 3)
    everything = [
        str(run),
        *capsys.readouterr(),
        *(str(path.read_bytes()) for path in pytester.path.rglob("*.*") if path.is_file()),
    ]
    for secret in ("sk-test", "hunter2", provider.requests[0].headers["authorization"].split()[1]):
        assert secret not in "".join(everything)


def test_a_game_is_one_batch_a_turn_and_has_no_seconds(play, provider, monkeypatch):
    monkeypatch.setattr(batch_sender, "QUIET", 0.1)
    monkeypatch.setattr(queue, "FIRST_POLL", 0.01)
    model = f"anthropic/claude-haiku-4-5[api_base={provider.url}]"
    direct = play(Connections(), model=model, limit=6, dir="direct")
    run = play(Connections(), model=model, limit=6, batch=True, gate=["seconds<=100"])
    assert (outcomes(run), run.usage.cost) == (outcomes(direct), pytest.approx(direct.usage.cost / 2))
    assert len(provider.batch_api.batches) == max(len(case.calls) for case in run.cases)
    assert ({case.seconds for case in run.cases}, run.verdict) == ({None}, "failed")
