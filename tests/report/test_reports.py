"""The terminal and Markdown reports, and the leaderboard."""

import re

import pytest

from pytest_connections.report import markdown, terminal
from pytest_connections.report.tables import sections
from pytest_connections.results.run import Check, Compile, Usage, Words
from pytest_connections.results.run.calls import Call
from pytest_connections.results.verdict import judge
from tests.results.runs import baselines, classifier, first, merged, run_of, together, with_gates

HOSTILE = "\x1b[2J\n::error::boo ##[error] <img src=x> | [a](http://b) @someone \x00 ```"
MODELS = ["openrouter/openai/gpt-5-mini", "anthropic/claude-haiku-4-5", "gemini/gemini-2.5-flash", "gpt-4o", "llama3"]
SCREEN_LINES, SCREEN_COLUMNS = 30, 100


def leaderboards(run):
    return [table for table in sections.tables(run) if "leaderboard" in table.title]


def test_the_leaderboard_ranks_on_shared_examples_and_marks_noise():
    weak = run_of(first(5, of=30), "weak", each=lambda n: {"cost": None})
    [board] = leaderboards(merged(weak, run_of(first(18, of=30), "close"), run_of(first(20, of=30), "best")))
    assert board.rows == [
        ["best", "66.7% (48.8 to 80.8)", "leader", "$15.00", "$0.7500", "2.0 s"],
        ["close", "60.0% (42.3 to 75.4)", "within noise", "$15.00", "$0.8333", "2.0 s"],
        ["weak", "16.7% (7.3 to 33.6)", "behind", "unknown", "unknown", "2.0 s"],
    ]
    [board] = leaderboards(merged(weak, run_of(first(20, of=40), "more")))
    assert "on 30 shared examples" in board.title
    assert board.rows[0][:4] == ["more", "66.7% (48.8 to 80.8)", "leader", "50.0% of 40"]


def test_programs_that_share_examples_and_a_metric_share_a_leaderboard():
    [board] = leaderboards(merged(run_of(first(50), task="short"), run_of(first(80), task="long")))
    assert board.title == "short, long on m: leaderboard, on 100 shared examples"
    assert [(row[0], row[2]) for row in board.rows] == [("long", "leader"), ("short", "behind")]


@pytest.mark.parametrize(
    "unlike",
    [
        {"metric_of": "other"},
        {"judge": "other"},
        {"rules": "nyt"},
        {"keys": range(1, 101)},
        {"each": lambda n: {"labels_id": "other"}},
    ],
)
def test_other_tasks_do_not(unlike):
    assert leaderboards(merged(run_of(first(50)), run_of(first(80), task="u", **unlike))) == []


def sliced(n):
    return {"slices": {"year": [str(2020 + n % 4)]}, "cost": 0.001}


def optimized(models=MODELS):
    runs = [
        run_of(first(right), model, program=program, each=sliced, left_out=100)
        for n, model in enumerate(models)
        for program, right in (("baseline", 50), ("compiled", 50 + 3 * n))
    ]
    run = together(*runs)
    facts = {"optimizer": "MIPROv2 light", "train": 60, "validation": 40, "seconds": 300, "reused_cost": 0.25}
    run.compiles = [Compile(task="t", model=model, usage=Usage(cost=1), **facts) for model in models]
    return run


def test_after_optimizing_one_table_leads_sorted_by_lift():
    table = sections.tables(judge(optimized()))[0]
    assert [row[0] for row in table.rows] == MODELS[::-1]
    assert table.rows[0][1:] == ["50.0%", "62.0%", "+12.0 (+4.9 to +18.6)", "beyond noise", "unknown", "$0.0010"]
    [costs] = [each for each in sections.tables(judge(optimized())) if each.title == "t: cost of optimizing"]
    assert costs.rows[0][2:] == ["5.0 min", "$1.25", "$1.45"]
    assert table.rows[-1][4] == "within noise"


def five_models(right):
    return together(*(run_of(first(right(n)), model, each=sliced) for n, model in enumerate(MODELS)))


def against_a_baseline():
    run = with_gates(five_models(lambda n: 65 if n == 0 else 85), "success[year=*]>=50%")
    return judge(run, baselines(five_models(lambda n: 85)))


@pytest.mark.parametrize("run", [judge(optimized()), against_a_baseline()])
def test_five_models_fit_one_screen_and_the_rest_waits_for_verbose(run):
    lines = f"{terminal.render(run)}\n{terminal.verdict_line(run)}".splitlines()
    assert len(lines) <= SCREEN_LINES
    assert max(map(len, lines)) <= SCREEN_COLUMNS
    assert not any("year=2021" in line for line in lines)
    assert "year=2021" in terminal.render(run, verbose=True)


def test_a_long_name_is_folded_to_fit():
    name = "openrouter/openai/gpt-5-mini[reasoning_effort=low,max_tokens=16000]"
    lines = terminal.render(judge(optimized([name, "x"]))).splitlines()
    assert max(map(len, lines)) <= SCREEN_COLUMNS
    assert "".join(line.split()[0] for line in lines[4:] if line).startswith(name)


def test_a_failure_reads_as_one():
    run = against_a_baseline()
    for text in (terminal.render(run), terminal.verdict_line(run), markdown.render(run)):
        assert "success fell from 85.0% to 65.0%" in text
        assert "no drop" not in text


def test_a_classifier_is_right_or_wrong_and_a_game_has_its_own_words():
    def report(**arm):
        before, after = (classifier("aabb", said, **arm) for said in ("aaab", "abbb"))
        run = judge(after, baselines(before))
        return terminal.render(run, verbose=True) + markdown.render(run)

    assert "Newly wrong (1)" in report()
    assert not re.search(r"\b(won|wins?|lost|solved|games?)\b", report())
    assert re.search(r"solved +3/4.*Newly lost \(1\)", report(words=Words("won", "lost", "solved")), re.DOTALL)


def test_the_notes_are_read_from_the_calls():
    def call(predictor, model="m", asker="program", **facts):
        return Call(asker=asker, predictor=predictor, model=model, under_test=model == "m", **facts)

    def each(n):
        calls = [call("route", "small"), call("answer"), call("grade", "judge", "metric", second_try=True)]
        if n < 3:
            calls += [call("answer", second_try=True), call("answer", tool_errors=2)]
        return {"calls": calls, "misses": {"out of turns": 1} if n < 2 else {"cut off": 1} if n == 5 else {}}

    assert sections.tables(judge(run_of(first(50), each=each)))[0].notes == [
        "m: route has its own model, small.",
        "m: misses: 2 out of turns, 1 cut off; 3 second tries; tools raised 6 times, in 3 cases. "
        "Raise the limit with --eval-lm max_tokens=N.",
    ]


def with_snapshots(models, instructions="Answer in French."):
    def prompt(text):
        return f"answer:\n  signature: question -> answer\n  instructions: {text!r}\n  demos: []\n"

    run = optimized(models)
    facts = {"kind": "snapshot", "name": "snapshot", "task": "t", "verdict": "failed", "summary": "differs"}
    run.snapshots = [
        Check(**facts, model=m, prompts=(prompt("Answer in English."), prompt(instructions))) for m in models
    ]
    return judge(run)


def test_a_snapshots_diff_is_shown_whole_unless_there_are_several():
    one, several = with_snapshots(["a"]), with_snapshots(["a", "b"])
    for text in (terminal.render(one), terminal.render(several, verbose=True), markdown.render(several)):
        assert re.search(r"\[-English\.?-\]\{\+French\.?\+\}", text)
    assert "French" not in terminal.render(several)
    assert "b, answer: instructions" in terminal.render(several)


def test_flipped_cases_wait_for_verbose():
    run = against_a_baseline()
    assert "pytest-connections diff" in terminal.render(run)
    assert "newly wrong" not in terminal.render(run)
    assert "t 65, newly wrong" in terminal.render(run, verbose=True)
    assert "t 65, newly wrong" in markdown.render(run)


def test_markdown_fits_githubs_limit():
    def each(n):
        return {"slices": {"tag": [str(n)]}}

    text = markdown.render(merged(*(run_of(first(5, of=40), f"{n} " + "é" * 200, each=each) for n in range(60))))
    assert text.startswith("## ✅ Evals passed")
    assert len(text.encode()) < 65_536


def test_names_classes_errors_and_prompts_stay_text():
    before, after = (classifier([HOSTILE, "b"], said, model=HOSTILE) for said in ([HOSTILE, "b"], ["b", HOSTILE]))
    errored = run_of([None], each=lambda n: {"error": HOSTILE}, model="n")
    for run in (judge(together(after, errored), baselines(before)), with_snapshots([HOSTILE], HOSTILE)):
        text = f"{terminal.render(run, verbose=True)}\n{terminal.verdict_line(run)}"
        assert "boo" in text
        assert not re.search(r"[\x1b\x00]|^\s*::|##\[", text, re.MULTILINE)
        prose = re.sub(r"^(`{3,})\w+\n.*?\n\1$|<code>[^<]*</code>", "", markdown.render(run), flags=re.M | re.S)
        assert "boo" in prose
        assert not re.search(r"(?<!\\)(<img|\[a\]|@someone|\| \\\[a)", prose)
