"""`show`, `diff`, `history` and `report`, on kept runs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import dspy
import pytest

from pytest_connections._util.plain import plain
from pytest_connections.cli import main
from pytest_connections.results.run import Usage
from pytest_connections.storage.baseline_file import dump_baseline
from pytest_connections.storage.run_file import keep_run, kept_path, write_run
from tests.project import ROOT
from tests.report.made import GAME_ARM, LOSS, RULES, WIN, call, case, game, prompt, run_of, ticket
from tests.simulated.player import BUNDLED


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def cli(*args, status=0):
        assert main(list(map(str, args))) == status
        return "".join(capsys.readouterr())

    return cli


def keep(run):
    """Returns the name that `history` gives it."""
    keep_run(run, path := kept_path(run, Path(".evals")))
    return path.stem[-6:]


def scored(right, day, examples=range(20), **fields):
    return run_of([case(n, n < right, cost=0.01) for n in examples], day=day, **fields)


def test_show_gives_the_game_and_every_call_with_shared_text_folded(cli):
    second_try = {"second_try": True, "reused": True, "cost": 0.002, "seconds": 1.5, "prompt_tokens": 1200}
    lost = game(2, LOSS)
    lost.calls.append(call("Again", "Half a", finish_reason="length", completion_tokens=7, **second_try))
    keep(run_of([game(1, WIN), lost], **GAME_ARM))
    shown = cli("show", 2)
    assert shown.startswith("t 2 on m (baseline): lost\n")
    assert " 2. ✕ MACE, FLAIL, LANCE, CHUB: INCORRECT. Mistakes left: 3." in shown
    assert "Call 3: guess on m. second try, cut off, 1,200 tokens in, 7 out, $0.0020, 1.5 s, reused" in shown
    assert "| Board 2, turn 2\n    reply:\n    | MACE, FLAIL, LANCE, CHUB" in shown
    full = cli("show", 2, "--full")
    assert [(text.count(RULES.strip()), text.count("Be brief.")) for text in (shown, full)] == [(0, 0), (2, 3)]
    assert "has no case 3. It has 1, 2." in cli("show", 3, status=4)


def question(number, success, **fields):
    detail = {"inputs": {"question": f"What is {number} + 1?"}, "expected": {"answer": number + 1}}
    return case(number, success, detail=detail | {"prediction": {"answer": "\x1b[2J" + "long " * 50}}, **fields)


def test_show_with_no_id_lists_the_last_runs_failures(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    keep(scored(0, day=1))
    keep(run_of([question(1, True), question(2, None, error="It timed out"), question(3, False)], day=2))
    assert cli("show").splitlines() == [
        "t on m: 1 of 3 wrong, and 1 with an error",
        "id  input           expected  answer",
        "--  --------------  --------  ----------------------------",
        "3   What is 3 + 1?  4         \\x1b[2Jlong long long long …",
        "2   What is 2 + 1?  3         error: It timed out",
        "",
        "To open one, with every call that it made: pytest-connections show 3",
    ]


def test_show_lists_a_named_runs_first_failures_or_all(cli):
    write_run(run_of([question(number, False) for number in range(40)]), Path("run.json"))
    listed = cli("show", "run.json")
    assert (listed.count("What is"), cli("show", "run.json", "--full").count("What is")) == (30, 40)
    assert "and 10 more, which --full lists" in listed
    assert listed.endswith("pytest-connections show 0 run.json\n")


def test_show_lists_a_graded_tasks_lowest_scores_first(cli):
    keep(run_of([question(number, None, scores={"score": score}) for number, score in enumerate([4, 1.5, 3])]))
    assert re.findall(r"^(\d) +([\d.]+) ", cli("show"), re.MULTILINE) == [("1", "1.5"), ("2", "3"), ("0", "4")]


def test_report_takes_the_last_run_of_the_projects_eval_folder(cli):
    assert "There is no run in" in cli("report", status=4)
    keep(scored(5, day=1))
    keep(scored(15, day=2))
    Path(".evals").rename("results")
    Path("pytest.ini").write_text("[pytest]\neval_dir = results")
    assert "75.0%" in cli("report", "--gate", "success>=70%")


def test_show_notes_an_image_and_keeps_words_as_text(cli):
    image = "data:image/png;base64," + "A" * 66_668
    keep(
        run_of(
            [
                case(
                    1,
                    detail={"inputs": {"photo": plain(dspy.Image(image))}},
                    calls=[call(image, "\x1b[2J\n::error::boo")],
                )
            ]
        )
    )
    shown = cli("show", 1, "--full")
    assert shown.count("[image/png, 50 KB]") == 2
    assert len(shown) < 500
    assert not re.search(r"\x1b|^\s*::", shown, re.MULTILINE)


def test_show_reads_a_game_of_format_1(cli):
    shown = cli("show", 132, ROOT / "tests/stored/1/run.json")
    assert "(baseline): lost" in shown
    assert "HOME, BELOVED, SULA, HUMBLE | incorrect" in shown


def test_diff_says_what_differs_then_shows_each_flip_from_where_it_parts(cli):
    old = {"prompt": prompt("Find four words"), "settings": {"temperature": 0}, "data_keys": ["1"]}
    new = {"prompt": prompt("Find odd words"), "settings": {"temperature": 1}, "data_keys": ["9"]}
    name = keep(run_of([game(1, WIN), game(2, LOSS), game(3, WIN)], **GAME_ARM, **old))
    keep(run_of([game(1, LOSS), game(2, WIN), game(3, WIN)], day=1, **GAME_ARM, **new))
    shown = cli("diff", name)
    words = " ".join(shown.split())
    for part in [
        "temperature: 0 -> 1",
        "the data: 1 added, 1 gone",
        "Find [-four -]{+odd +}words",
    ]:
        assert part in words
    assert re.findall(r"^t (\d), newly (\w+)", shown, re.MULTILINE) == [("1", "lost"), ("2", "won")]
    assert "They part at turn 2 and at call 2." in shown
    assert re.search(r"CARAWAY, CUMIN, MACE, SUMAC +│ MACE, FLAIL, LANCE, CHUB", shown)
    assert "BOWLINE" not in shown


def test_a_baselines_side_comes_from_the_full_run_while_that_is_at_hand(cli):
    old = run_of([ticket(1, "bug", "bug")])
    Path("main.json").write_text(dump_baseline(old))
    keep(old)
    name = keep(run_of([ticket(1, "bug", "refund")], day=1))

    def earlier():
        cli("report", name, "--baseline", "main.json", "--json", "both.json")
        return json.loads(Path("both.json").read_bytes())["comparisons"][0]["earlier_cases"][0]

    assert re.search(r"<kind>bug</kind> +│ <kind>refund</kind>", cli("diff", "main.json"))
    assert len(earlier()["calls"]) == 1
    min(Path(".evals/runs").iterdir()).unlink()
    shown = cli("diff", "main.json")
    assert re.search(r"calls are not at hand.\n +before: right, bug +│ after: wrong, refund", shown)
    assert earlier().items() >= {"predicted": "bug", "calls": []}.items()


def test_diff_of_unrelated_runs_is_refused(cli):
    assert "share no task" in cli("diff", keep(run_of([case(1)])), keep(run_of([case(1, task="u")])), status=4)


def test_report_takes_several_baselines(cli):
    for model in "ab":
        write_run(run_of([case(n, True, model) for n in range(20)]), Path(f"{model}.json"))
    name = keep(run_of([case(n, model == "b", model) for model in "ab" for n in range(20)]))
    assert "a: success fell" in cli("report", name, "--baseline", "a.json", "--baseline", "b.json", "-v", status=1)


def test_history_marks_significant_steps_and_passes_over_partial_runs(cli):
    runs = [scored(18, 0), scored(17, 1), scored(1, 2, [0]), scored(4, 3, program_id="new"), scored(20, 4)]
    runs[0].commit, runs[0].branch = "abcdef01" * 5, "main"
    del runs[4].cases[10:]
    names = list(map(keep, runs))
    Path(".evals/runs/2025-junk.json").write_text("{")
    shown = cli("history", "--html", "history.html")
    rows = [re.split(r"\s{2,}", line) for line in shown.splitlines() if line[:6] in names]
    assert rows[0] == [names[0], "2025-01-01 00:00", "abcdef01 main", "20", "90.0% (69.9 to 97.2)", "-", "$0.2000"]
    assert [row[5] for row in rows[1:]] == ["-5.0", "+0.0", "-65.0 DOWN", "incomplete"]
    assert f"From {names[1]} to {names[3]}, what differs: the program's instructions or demos." in shown
    assert "Skipped: " in shown
    assert Path("history.html").read_text().count('<g class="drop">') == 1


def test_history_lists_what_flips_with_no_change_and_counts_a_replay_once(cli):
    keep(run_of([case(1, True), case(2, True), case(3, True), case(3, False, repeat=1)]))
    keep(run_of([case(1, False), case(2, True)], day=1))
    keep(run_of([case(1, False, usage=Usage(replayed=1)), case(2, True)], day=2))
    keep(run_of([case(2, False)], day=3, settings={"temperature": 1}))
    assert "with no change: 1 (1 of 2), 3 (1 of 2)." in cli("history")


@pytest.mark.parametrize("args", [["show", "1"], ["history"], ["diff", "a.json"], ["history", "--last", "0"]])
def test_with_no_runs_there_is_a_message(cli, args):
    assert cli(*args, status=4).startswith("ERROR: ")


def test_a_closed_pipe_prints_no_traceback_and_keeps_the_verdict(cli):
    name = keep(scored(1, 0))
    reading, writing = os.pipe()
    os.close(reading)
    code = "import sys; from pytest_connections.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", code, "report", name, "--gate", "success>=90%"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, check=False)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_check(cli):
    assert "200" in cli("check", BUNDLED)


@pytest.mark.parametrize("args", [[], ["check", "nowhere.csv"], ["report", "nowhere.json"], ["report", "--what"]])
def test_bad_usage_exits_4(cli, args):
    assert cli(*args, status=4).startswith("ERROR: ")
