"""The top of the page: the verdict, the main results, the gates and the prompt's changes."""

from pytest_connections.results.run import Check, EvalVerdict
from tests.optimize.quiz import finding, quiz, respond
from tests.report.html.reading import edges, full_run, open_all, texts, words
from tests.report.made import case, prompt, run_of
from tests.results.runs import change_arm


def test_the_answer_comes_first(show):
    page = show(full_run("x"))
    sections = page.locator("main > section").evaluate_all("all => all.map(each => each.id)")
    assert sections == ["verdict", "headlines", "gates", "changes", "plots", "cases", "tables", "prompts"]


def test_the_verdict_gives_its_reason_notes_and_the_way_to_resume(show):
    run = run_of([case(1, None, error="HTTP 503")])
    run.notes, run.resume = ["Two puzzles were skipped."], "pytest evals --model m"
    verdict = show(run).locator("#verdict").inner_text()
    assert all(part in verdict for part in ["Evals incomplete", run.reason, *run.notes, run.resume])


def test_the_banner_gives_the_score_with_no_gate_and_what_lies_behind_it(show):
    run = run_of([case(n, misses={"unreadable": 1}) for n in range(7)])
    change_arm(run, selected=200, collected=200)
    [banner] = words(show(run), "#verdict")
    assert all(part in banner for part in ["0.0% (0.0 to 35.4) right", "7 unreadable", "Only 7 of 200 cases"])
    run.unmeasured = ["Another model answered."]
    assert texts(show(run), ".fact") == []


def test_the_lift_is_in_the_banner_and_its_table_fits_a_phone(show):
    page = show(
        run_of(
            [case(n, n < right, "m", kind) for kind, right in [("baseline", 5), ("compiled", 15)] for n in range(20)]
        ),
        390,
    )
    assert "from 25.0% to 75.0%" in texts(page, ".fact")[0]
    assert 0 < max(right for _, _, right, _ in edges(page, "#headlines td")) < 390


def test_a_failed_gate_is_listed_before_those_that_passed(show):
    page = show(run_of([case(1, True), case(2)], gates=["success>=10%", "success>=90%"]))
    assert texts(page, "#gates .badge") == ["✕ failed", "✓ passed"]
    assert texts(page, "#gates code") == ["success>=90%", "success>=10%"]


def test_a_run_with_no_cases_has_only_a_verdict(show):
    page = show(run_of([]))
    assert page.locator("section").count() == 1
    assert texts(page, ".reason") == ["no case was played"]


def test_a_prompts_changes_are_a_sentence_a_word_diff_and_whole_demos(show):
    run = run_of([case(1), case(1, program="compiled")])
    prompts = prompt("Find four words", "kept", "old"), prompt("Find odd words", "kept", "new")
    for index, text in enumerate(prompts):
        change_arm(run, index, prompt=text)
    run.checks = [
        Check(
            kind="snapshot",
            name="snapshot",
            task="t",
            model="m",
            verdict=EvalVerdict.FAILED,
            summary="",
            prompts=prompts,
        )
    ]
    for section in ("#gates", "#changes"):
        page = show(run)
        open_all(page)
        run.checks = []
        assert (
            "guess: instructions changed; 1 demo added, 1 removed, 1 kept" in words(page, f"{section} .prompt-diff")[0]
        )
        assert words(page, f"{section} :is(del, ins, .demo)") == [
            "four",
            "odd",
            "Removed demo 1 a old",
            "Added demo 1 a new",
        ]
    assert texts(page, "#prompts pre") == [prompts[1]]


def test_a_recompile_is_set_against_the_accepted_program_with_both_instructions_whole(show, play, provider):
    provider.respond = respond
    old, new = "Fair. Read the question and give a number.", "Good. Act as the host of a quiz, and keep it short."
    first = play(quiz(), **finding(old))
    second = play(quiz(), **finding(new), seed=3)
    unseen = {case.key for case in first.cases} & {case.key for case in second.cases}
    page = show(second)
    _, comparison, examples = texts(page, ".fact")
    assert "the new compile has 100.0% and the accepted program" in comparison
    assert f"on {len(unseen)} of the 20 held-out examples: the accepted program's compile saw" in examples
    assert words(page, "#gates .demo") == [f"Old instructions {old}", f"New instructions {new}"]
    assert comparison not in words(page, "#headlines")[0]
    page.get_by_text("cost of optimizing").click()
    assert f"This run paid ${second.usage.cost:.4f}: that is for" in words(page, "#tables")[0]


def test_a_flag_never_breaks_across_lines(show):
    run = run_of([case(1)])
    run.notes = [f"{'word ' * count}add --snapshot-update now." for count in range(4, 8)]
    run.reason = run.resume = "pytest evals --model a/b --eval-max-cost 5 --eval-accept-drop --eval-baseline main.json"
    page = show(run, 390)
    lines_of_each_flag = page.evaluate(
        r"""() => {
            const walker = document.createTreeWalker(document.getElementById("verdict"), NodeFilter.SHOW_TEXT);
            const [lines, range] = [[], new Range()];
            while (walker.nextNode()) for (const flag of walker.currentNode.data.matchAll(/--[\w-]+/g)) {
                range.setStart(walker.currentNode, flag.index);
                range.setEnd(walker.currentNode, flag.index + flag[0].length);
                lines.push(range.getClientRects().length);
            }
            return lines;
        }"""
    )
    assert lines_of_each_flag == [1] * 12
    assert texts(page, ".resume code") == [run.resume]
