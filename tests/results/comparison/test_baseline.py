"""Holding a run against baselines, and writing them anew."""

import re

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.providers.settings import label_of
from pytest_connections.report import terminal
from pytest_connections.results.comparison.baseline import check_baselines, check_fit_for_baseline
from pytest_connections.results.verdict import judge
from pytest_connections.storage.baselines import read_baselines, update_baselines
from pytest_connections.storage.run_file import read_run
from tests.project import ROOT
from tests.results.runs import baselines, change_arm, first, merged, planned, run_of, together


def against(run, *earlier, margin=0.0):
    check_baselines(baselines(*earlier), run.arms, planned(run), updating=False)
    return judge(run, baselines(*earlier), margin)


def test_a_drop_fails_and_reads_as_one():
    run = against(run_of(first(65)), run_of(first(85)))
    assert (run.verdict, run.reason) == ("failed", "m: success fell from 85.0% to 65.0%")
    assert against(run_of(first(65)), run_of(first(85)), margin=0.2).verdict == "passed"
    assert merged(run).reason == run.reason


@pytest.mark.parametrize(
    ("now", "message"),
    [
        (run_of(first(10), keys=[0, 1, 2, *range(103, 200)]), "97 of its 100 examples of t are gone"),
        (run_of(first(79, of=79)), "21 of its 100 examples of t are gone"),
        (run_of(first(90), rules="nyt"), "this run uses nyt"),
        (run_of(first(90), keys=range(100, 200)), "shares no example"),
        (run_of(first(90), each=lambda n: {"labels_id": "labels" if n < 3 else "new"}), "97 of the 100 examples"),
    ],
)
def test_a_comparison_that_would_mislead_is_refused_and_never_passes(now, message):
    before = run_of(first(90))
    with pytest.raises(UsageError, match=f"{message}.*--eval-baseline=0.json --snapshot-update"):
        against(now, before)
    run = judge(now, baselines(before))
    assert (run.verdict, message in run.reason) == ("failed", True)


def test_a_selection_and_a_little_less_data_are_fine():
    before = run_of(first(90))
    assert against(run_of(first(80, of=80)), before).verdict == "passed"
    assert against(run_of(first(2, of=2), data_keys=before.arms[0].data_keys), before).verdict == "passed"


def test_examples_with_other_labels_are_left_out_and_counted():
    corrected = run_of([20 <= n < 90 for n in range(110)], each=lambda n: {"labels_id": "new"} if n < 20 else {})
    run = against(corrected, run_of(first(90)))
    [comparison] = run.comparisons
    assert (run.verdict, comparison.changes[0].examples, comparison.lost) == ("passed", 80, [])
    assert "20 examples left out: the labels have changed" in terminal.render(run)
    assert "10 examples left out: not in the baseline" in terminal.render(run)


def test_it_says_what_differs():
    before = run_of(first(90), judge="a")
    now = run_of(first(90), model="n", judge="b", program_id="new", settings={"temperature": 1})
    before.commit, now.commit = "1" * 40, "2" * 40
    assert against(now, before).comparisons[0].differences == [
        "model: m -> n",
        "temperature: unset -> 1",
        "the program's instructions or demos",
        "judge: a -> b",
        "commit: 11111111 -> 22222222",
    ]


def test_a_baseline_of_format_1_works_and_says_what_it_lacks():
    [stored] = read_baselines([ROOT / "tests/stored/1/run.json"], updating=False)
    now = stored.run.model_copy(deep=True)
    now.arms = [arm.model_copy(update={"unrecorded": [], "judge": "judge"}) for arm in now.arms]
    for case in now.cases:
        case.labels_id = "labels"
    run = against(now, stored.run)
    assert (run.verdict, run.comparisons[0].differences, run.comparisons[0].relabelled) == ("passed", [], 0)
    assert "Not recorded by an old release, so not checked: labels, judge" in terminal.render(run)


def test_each_arm_is_held_against_every_file_that_has_it_and_the_rest_are_new():
    now = together(run_of(first(50)), run_of(first(50), model="n"), run_of(first(50), task="u"))
    run = against(now, run_of(first(50)), run_of(first(50), model="n"), run_of(first(90)))
    assert [(each.model, each.earlier_name, bool(each.regressions)) for each in run.comparisons] == [
        ("m", "0.json", False),
        ("m", "2.json", True),
        ("n", "1.json", False),
    ]
    assert sum(each.changes[0].alpha for each in run.comparisons) == pytest.approx(0.05)
    assert run.notes == ["Not in 0.json or 1.json or 2.json, so new and not compared: u on m."]
    assert against(now, run_of(first(50))).verdict == "passed"


def test_a_baseline_that_has_nothing_of_the_run_does_not_pass_it():
    run = against(run_of(first(50), task="u"), run_of(first(50)))
    assert (run.verdict, "nothing was compared" in run.reason, merged(run).verdict) == ("failed", True, "failed")


def test_a_run_whose_cases_were_all_skipped_does_not_pass():
    now = together(run_of(first(50)), run_of([], model="n", collected=100, selected=100, skipped=100))
    assert judge(now, baselines(together(run_of(first(50)), run_of(first(50), model="n")))).verdict == "failed"


@pytest.mark.parametrize(
    ("direction", "before", "after", "margin", "reason"),
    [
        ({"calls": True}, 1, 50, 0, "m: calls rose from 1.00 to 50.00"),
        ({"calls": False}, 50, 1, 0, "m: calls fell from 50.00 to 1.00"),
        ({"calls": True}, 50, 1, 0, None),
        ({"calls": False}, 1, 50, 0, None),
        ({}, 1, 50, 0, None),
        ({"calls": True}, 50, 55, 0.1, None),
        ({"calls": True}, 50, 56, 0.1, "m: calls rose from 50.00 to 56.00"),
    ],
)
def test_a_count_is_watched_if_it_says_which_way_is_worse(direction, before, after, margin, reason):
    def counting(calls):
        return run_of(
            first(50), each=lambda n: {"scores": {"calls": calls}}, counts=["calls"], lower_is_better=direction
        )

    assert against(counting(after), counting(before), margin=margin).reason == reason


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (run_of(first(5), selected=101), "unplayed"),
        (run_of(first(5), stopped_early=True), "stopped early"),
        (run_of(first(5)).model_copy(update={"unmeasured": ["prod answered"]}), "prod answered"),
    ],
)
def test_a_partial_or_unmeasured_run_is_no_baseline(run, message):
    with pytest.raises(UsageError, match=message):
        check_fit_for_baseline(run, "It")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "baselines" / "x.json"


def update(run, *paths, accept_drop=True):
    """As a run with --snapshot-update does it."""
    found = read_baselines(paths, updating=True)
    check_baselines(found, run.arms, planned(run), updating=True)
    run = judge(run, found, updating=True, accept_drop=accept_drop)
    return run, " ".join(update_baselines(paths, run))


def held(path):
    run = read_run(path)
    return {(arm.task, arm.model): sum(case.success for case in cases) for arm, cases in run.cases_by_arm().items()}


def test_an_update_writes_a_missing_baseline_and_saves_a_drop_only_when_told_to(path):
    with pytest.raises(UsageError, match=r"does not exist.*--snapshot-update"):
        read_baselines([path], updating=False)
    assert update(run_of(first(90)), path)[0].verdict == "passed"
    run, said = update(run_of(first(40)), path, accept_drop=False)
    assert (run.verdict, "was not updated" in said, held(path)) == ("failed", True, {("t", "m"): 90})
    assert run.reason == "m: success fell from 90.0% to 40.0%. To save that as the baseline, add --eval-accept-drop"
    run, said = update(run_of(first(40)), path)
    assert (run.verdict, merged(run).verdict, held(path)) == ("passed", "passed", {("t", "m"): 40})
    assert said.startswith("Saved t on m")
    assert "success fell from 90.0% to 40.0%, which --eval-accept-drop accepts" in terminal.render(run)


def test_an_update_accepts_less_data(path):
    update(run_of(first(90)), path)
    now = run_of(first(2, of=2))
    update(now, path)
    assert against(now, read_run(path)).verdict == "passed"


def test_a_drop_on_what_is_left_of_a_baseline_is_not_saved_unasked(path):
    update(run_of(first(90)), path)
    assert update(run_of(first(5, of=50)), path, accept_drop=False)[0].verdict == "failed"
    assert update(run_of(first(50, of=50)), path, accept_drop=False)[0].verdict == "passed"


def test_a_model_that_took_the_place_of_a_tasks_only_model_replaces_it(path):
    update(together(run_of(first(90), model="one"), run_of(first(70), model="one", task="u")), path)
    assert update(run_of(first(20), model="two"), path, accept_drop=False)[0].verdict == "failed"
    assert update(run_of(first(91), model="two"), path)[1].endswith("in place of one.")
    assert held(path) == {("t", "two"): 91, ("u", "one"): 70}
    assert against(run_of(first(20), model="three"), read_run(path)).reason.endswith("fell from 91.0% to 20.0%")


def test_a_model_with_other_settings_is_compared_with_itself_and_replaces_itself(path):
    update(together(run_of(first(90), model="a"), run_of(first(90), model="b[temperature=0]")), path)
    now = together(run_of(first(90), model="a"), run_of(first(20), model="b[temperature=1]"))
    run = against(now, read_run(path))
    assert run.reason == "b[temperature=1]: success fell from 90.0% to 20.0%"
    assert run.comparisons[1].differences == ["model: b[temperature=0] -> b[temperature=1]"]
    update(now, path)
    assert held(path) == {("t", "a"): 90, ("t", "b[temperature=1]"): 20}


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [("b", "c", "c[name=b]"), ("b[seed=1,top_p=1]", "c[seed=2]", 'c[seed=2,name="b[seed=1,top_p=1]"]')],
)
def test_a_new_model_beside_a_missing_one_never_passes_and_the_advice_pairs_them(old, new, advice):
    before = together(run_of(first(90), model="a"), run_of(first(90), model=old))
    now = together(run_of(first(90), model="a"), run_of(first(20), model=new))
    with pytest.raises(UsageError, match=re.escape(f"--model '{advice}'")):
        against(now, before)
    assert judge(now, baselines(before)).verdict == "failed"
    assert label_of(advice) == old
    assert against(run_of(first(90), model="a"), before).verdict == "passed"


def test_an_update_that_changes_nothing_leaves_the_file_alone(path):
    def run():
        return run_of(first(90), each=lambda n: {"detail": {"prediction": {"answer": "word " * n}}}, prompt="p" * 9000)

    update(run(), path)
    text = path.read_text()
    assert "is up to date" in update(run().model_copy(update={"commit": "later"}), path)[1]
    assert path.read_text() == text


def test_an_update_keeps_other_models_and_tasks_with_their_own_commit(path):
    old = together(run_of(first(90)), run_of(first(80), model="n"), run_of(first(70), task="u"))
    update(old.model_copy(update={"commit": "old"}), path)
    update(together(run_of(first(10)), run_of(first(20), model="o")).model_copy(update={"commit": "new"}), path)
    assert held(path) == {("t", "m"): 10, ("t", "n"): 80, ("u", "m"): 70, ("t", "o"): 20}
    saved = read_run(path)
    assert [saved.source_of(arm).commit for arm in saved.arms] == ["new", "old", "new", "old"]


def test_with_several_files_each_arm_goes_to_its_own(tmp_path):
    a, b, c = (tmp_path / f"{name}.json" for name in "abc")
    update(run_of(first(90)), a)
    update(run_of(first(90), task="u"), b)
    update(together(run_of(first(1)), run_of(first(2), task="u"), run_of(first(3), task="u", model="n")), a, b, a)
    assert (held(a), held(b)) == ({("t", "m"): 1}, {("u", "m"): 2, ("u", "n"): 3})
    with pytest.raises(UsageError, match="could go into any of"):
        update(run_of(first(4), task="v"), a, b)
    update(run_of(first(4), task="v"), a, b, c)
    assert (held(a), held(c)) == ({("t", "m"): 1}, {("v", "m"): 4})


EVERY_KEY = [f"k{n}" for n in range(200)]


@pytest.mark.parametrize(
    ("now", "message"),
    [
        (run_of(first(5, of=10), data_keys=EVERY_KEY, collected=200, repeats=2), "90 more examples"),
        (run_of(first(5, of=10), data_keys=EVERY_KEY, repeats=2), "90 more examples"),
        (run_of(first(5), keys=range(1, 101), data_keys=EVERY_KEY, collected=400, repeats=2), "1 more example"),
        (run_of(first(5)), "more repeats"),
    ],
)
def test_less_is_never_saved_over_more(path, now, message):
    update(run_of(first(90), repeats=2), path)
    with pytest.raises(UsageError, match=re.escape(f"x.json has {message}")):
        update(now, path)


def test_a_compiled_program_is_saved_without_the_examples_that_it_saw(path):
    update(run_of(first(90)), path)
    held_out = {"successes": first(45, of=50), "data_keys": EVERY_KEY, "left_out": 50}
    update(together(run_of(**held_out), run_of(**held_out, program="compiled", program_id="new")), path)
    assert [(arm.program, arm.selected) for arm in read_run(path).arms] == [("compiled", 50)]


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda run: run.cases.pop(), "incomplete"),
        (lambda run: (run.cases.pop(), change_arm(run, skipped=1)), "incomplete"),
        (lambda run: change_arm(run, stopped_early=True), "incomplete"),
        (lambda run: setattr(run, "shard", (1, 2)), "incomplete"),
        (lambda run: setattr(run, "stopped", "Interrupted."), "incomplete"),
        (lambda run: run.unmeasured.append("prod answered"), "failed"),
        (lambda run: run.failures.append("test_x"), "failed"),
        (lambda run: change_arm(run, gates=["success>=50%"]), "failed"),
    ],
)
def test_a_run_that_is_not_whole_and_passing_is_never_saved(path, change, verdict):
    update(run_of(first(90)), path)
    now = run_of(first(10))
    change(now)
    run = judge(now, read_baselines([path], updating=True), updating=True, accept_drop=True)
    [said] = update_baselines([path], run)
    assert (run.verdict, "was not updated" in said, held(path)) == (verdict, True, {("t", "m"): 90})


def test_a_file_that_is_no_run_is_never_overwritten(tmp_path):
    (tmp_path / "data.json").write_text('{"puzzles": []}')
    with pytest.raises(UsageError, match="not a run file"):
        update(run_of(first(90)), tmp_path / "data.json")
