"""A run that has everything, and ways to read a page."""

import json

from pytest_connections.results.run import Check, EvalVerdict
from pytest_connections.results.run.view import Row, View
from tests.report.made import call, case, prompt, run_of
from tests.results.runs import change_arm


def full_run(text):
    """A run with every section and plot, and with `text` wherever a model, a file or a user can put words."""
    row = Row(tiles=[text], colors=[text], mark="right", label=text, note=text)
    calls = [call(text, text, system=text, predictor=text, error=text)]
    kinds = [
        {"view": View(summary=text, answer=[row], turns=[row])},
        {"detail": {"inputs": {text: text}, text: [text]}},
    ]
    usual = {"cost": 0.01, "task": text, "calls": calls, "expected": text, "predicted": text}
    cases = [
        case(
            f"{text}{n}",
            (n > 0) == (program == "compiled"),
            model,
            program,
            slices={text: [f"{text}{n}"]},
            **usual | kind,
        )
        for model in (text, "other")
        for program in ("baseline", "compiled")
        for n, kind in enumerate(kinds)
    ]
    cases.append(case("broken", None, "other", error=text, task=text))
    run = run_of(cases, prompt=prompt("Old"), settings={text: text}, colors={text: text}, words=[text] * 3)
    change_arm(run, 1, prompt=prompt(json.dumps(f"Old {text}"), json.dumps(text)))
    about = {"summary": text, "detail": text, "prompts": (prompt("Unrelated"), prompt(json.dumps(text)))}
    run.checks.append(Check(kind="snapshot", name=text, task=text, model=text, verdict=EvalVerdict.FAILED, **about))
    run.reason, run.resume, run.notes, run.failures = text, text, [text], [text]
    return run


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def ids(page):
    return texts(page, ".case .id")


def open_all(page):
    """Opening one makes more, so it goes on until none is left."""
    page.evaluate(
        """async () => {
            for (let closed; (closed = [...document.querySelectorAll("details:not([open])")]).length; ) {
                const toggled = closed.map(each => new Promise(done => each.addEventListener("toggle", done)));
                closed.forEach(each => each.open = true);
                await Promise.all(toggled);
            }
        }"""
    )


def words(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_inner_texts()]


def edges(page, selector):
    """The left, top, right and bottom of each element."""
    return page.locator(selector).evaluate_all(
        "all => all.map(each => each.getBoundingClientRect()).map(box => [box.left, box.top, box.right, box.bottom])"
    )
