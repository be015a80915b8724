"""Users' own tasks, and the examples."""

import csv
import json
import shutil

import pytest
import yaml

from tests.project import FEW_SHOT, ROOT
from tests.simulated.player import field, tagged

TASK = """
    import dspy, pytest
    from pytest_connections import Task

    class Program(dspy.Module):
        def __init__(self):
            self.predict = dspy.ChainOfThought("question -> answer")

        def forward(self, question):
            {forward}
            return self.predict(question=question)

    def metric(example, prediction, trace=None):
        {metric}

    examples = [dspy.Example(question=f"q{{n}}", answer="a").with_inputs("question") for n in range(1, 13)]

    @pytest.mark.eval(Task("mine", Program(), examples, metric))
    def test_mine(case): ...
"""


def write_task(project, forward="pass", metric="return True"):
    shutil.rmtree(project.path / "evals")
    project.write("evals/test_mine.py", TASK.format(forward=forward, metric=metric))


@pytest.mark.parametrize("options", ["", "--optimize"])
@pytest.mark.parametrize(
    "fault", [{"forward": "1 / (question != 'q3')"}, {"metric": "return 1 / (example.question != 'q3')"}]
)
def test_an_exception_of_the_users_fails_with_its_traceback_and_is_no_score(project, fault, options):
    write_task(project, **fault)
    result = project.eval(*options.split())
    assert (result.ret, result.run["verdict"]) == (1, "failed")
    result.stdout.fnmatch_lines(["*1 / (*question != 'q3')", "E*ZeroDivisionError*"])
    assert False not in [case["success"] for case in result.run["cases"]]
    assert not list(project.path.rglob("*.program.yaml"))


def test_a_compiled_program_has_what_session_fixtures_give_the_source(project):
    write_task(project, forward="assert self.state['open']")
    project.write(
        "evals/conftest.py",
        """
        import pytest

        @pytest.fixture(scope="session", autouse=True)
        def retriever():
            from test_mine import test_mine

            program = test_mine.pytestmark[0].args[0].program
            program.state = {"open": True}
            yield
            program.state["open"] = False
        """,
    )
    project.write("conftest.py", FEW_SHOT)
    assert project.eval("--optimize").ret == 0
    later = project.eval()
    assert (later.ret, {case["program"] for case in later.run["cases"]}) == (0, {"compiled"})


@pytest.mark.parametrize("option", ["--puzzles=mine.csv", "--eval-rules=nyt"])
def test_an_option_that_no_task_reads_is_refused(project, provider, option):
    write_task(project)
    result = project.eval(option)
    assert (result.ret, "is for another kind of task" in result.text, provider.received) == (4, True, 0)


def test_a_collection_error_is_no_pass(project):
    project.write("evals/test_broken.py", "import nothing_of_the_kind")
    result = project.eval("--eval-limit", 1, "--continue-on-collection-errors")
    assert (result.ret, result.run["verdict"]) == (1, "failed")


def test_a_model_that_scores_nothing_on_a_labelled_task_gets_no_snapshot(project):
    write_task(project, metric="return False")
    result = project.eval("--optimize")
    assert (result.ret, "--eval-teacher" in result.text, list(project.path.rglob("*.yaml"))) == (1, True, [])


def test_dspys_warnings_are_shown_once(project):
    write_task(project, forward="self.predict(question=question, extra=1)")
    assert project.eval().text.count("fields not in signature") == 1


def test_a_task_with_no_model_says_so(project):
    write_task(project)
    result = project.pytest("evals")
    assert (result.ret, "needs a --model" in result.text) == (4, True)
    assert project.pytest().ret == 0


@pytest.mark.parametrize(("other", "status"), [("other", 0), ("technical", 1)])
def test_the_ticket_example_catches_a_category_that_the_average_hides(project, provider, other, status):
    shutil.copytree(ROOT / "examples" / "tickets", project.path / "tickets")
    with (ROOT / "examples/tickets/tickets.csv").open(encoding="utf-8") as file:
        labels = {row["ticket"]: row["category"].replace("other", other) for row in csv.DictReader(file)}
    provider.respond = lambda messages: tagged(category=labels[field("ticket", messages[-1]["content"])])
    result = project.eval(folder="tickets")
    assert result.ret == status
    failed = [check["name"] for check in result.run["checks"] if check["verdict"] == "failed"]
    assert (len(result.run["checks"]), failed) == (4, ["success[category=other]>=70%"] * status)


@pytest.mark.parametrize("lenient", [False, True])
def test_the_qa_example_meters_its_judge_and_gates_it(project, provider, lenient):
    shutil.copytree(ROOT / "examples" / "qa", project.path / "qa")
    rows = yaml.safe_load((ROOT / "examples/qa/questions.yml").read_text(encoding="utf-8"))
    right = {row["question"]: row["right"] for row in rows}

    def respond(messages):
        question, answer = (field(name, messages[-1]["content"]) for name in ("question", "answer"))
        is_judge = "<reference>" in messages[-1]["content"]
        return tagged(correct=lenient or answer == right[question]) if is_judge else tagged(answer=right[question])

    provider.respond, provider.delay = respond, 0.02
    result = project.eval("-n", 4, "--eval-lm", "temperature=0.9", "-o", "eval_folders=qa", folder="qa")
    assert (result.ret, provider.peak, result.run["usage"]["calls"]) == (int(lenient), 4, len(provider.bills))
    sent = {("<reference>" in json.dumps(s.body), s.body["model"], s.body["temperature"]) for s in provider.requests}
    assert sent == {(False, "sim", 0.9), (True, "gpt-6-luna", 0)}
    assert {c["task"]: c["verdict"] for c in result.run["checks"]} == {
        "qa": "passed",
        "judge": "failed" if lenient else "passed",
    }
    project.eval("--eval-lm", "temperature=0.9", folder="qa")
    assert provider.received == 0
