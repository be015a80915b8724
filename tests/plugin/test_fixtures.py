"""A case is played with its test's fixtures in place, or the run is refused."""

import shutil

import pytest

from tests.engine.programs import right_answers

HEAD = """
import dspy, pytest
from pytest_connections import Task

state = {"open": False}

class Program(dspy.Module):
    def __init__(self):
        self.predict = dspy.Predict("question -> answer")

    def forward(self, question):
        return self.predict(question=question if state["open"] else f"no {question}")

examples = [dspy.Example(question=f"q{n}", answer=f"a{n}").with_inputs("question") for n in range(12)]
task = Task("mine", Program(), examples, lambda example, prediction: example.answer == prediction.answer)

def opened():
    state["open"] = True
    yield
    state["open"] = False
"""


@pytest.fixture
def run(project, provider):
    shutil.rmtree(project.path / "evals")
    provider.respond, provider.delay = right_answers, 0.03

    def run(tests, *options):
        project.write("evals/test_mine.py", HEAD + "\n".join(line.removeprefix(" " * 8) for line in tests.splitlines()))
        return project.eval(*options)

    return run


def right(result):
    return sum(case["success"] for case in result.run["cases"])


def test_cases_are_played_ahead_once_session_fixtures_are_ready(run, provider):
    result = run(
        """
        server = pytest.fixture(scope="session")(opened)

        @pytest.mark.eval(task=task)
        def test_it(case, server, tmp_path): ...

        @pytest.mark.parametrize("check", [bool, int])
        @pytest.mark.eval(task)
        def test_same_cases_again(case, check):
            assert check(case.success)

        @pytest.mark.skipif("True", reason="never")
        @pytest.mark.eval(Task("skipped", Program(), examples, lambda e, p: 1))
        def test_skipped(case): ...
        """
    )
    assert (result.ret, right(result), provider.received, provider.peak > 1) == (0, 12, 12, True)


def test_a_narrow_fixture_from_an_installed_package_counts_and_is_named(run, project, provider):
    project.write(
        "lib/site-packages/helpers.py",
        """
        import pytest

        @pytest.fixture
        def index(request):
            yield from request.module.opened()
        """,
    )
    result = run(
        "@pytest.mark.eval(task)\ndef test_it(case, index): ...", "-p", "helpers", "-o", "pythonpath=lib/site-packages"
    )
    assert (right(result), provider.peak) == (12, 1)
    result.stdout.fnmatch_lines(
        ['12 cases run one at a time*fixture index*eval_harmless_fixtures = [[]"index"]', "evals/*"]
    )


def test_a_fixture_can_be_declared_harmless(run, project, provider):
    project.write("pyproject.toml", '[tool.pytest]\neval_harmless_fixtures = ["nothing"]')
    result = run(
        "nothing = pytest.fixture(autouse=True)(lambda: None)\n@pytest.mark.eval(task)\ndef test_it(case): ..."
    )
    assert (result.ret, provider.peak > 1, "one at a time" in result.text) == (0, True, False)


def test_the_debugger_plays_nothing_ahead(run, provider):
    assert (run("@pytest.mark.eval(task)\ndef test_it(case): ...", "--pdb").ret, provider.peak) == (0, 1)


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        (
            """
        index = pytest.fixture(scope="session", params=["good", "broken"])(lambda: None)
        @pytest.mark.eval(task)
        def test_it(case, index): ...
            """,
            "differ in the fixture index",
        ),
        (
            """
        index = pytest.fixture(opened)
        pytestmark = pytest.mark.eval(task)
        def test_without(case): ...
        def test_with(case, index): ...
            """,
            "differ in the fixture index",
        ),
        ("@pytest.mark.eval(task)\ndef test_it(): ...", "needs a `case` argument"),
    ],
)
def test_tests_that_would_not_measure_what_they_say_are_refused(run, provider, tests, message):
    result = run(tests)
    assert (result.ret, message in result.text, provider.received) == (4, True, 0)


def test_case_and_prompt_are_real_fixtures(run):
    tests = """
        @pytest.fixture(scope="session")
        def prompt():
            return "the user's own"

        @pytest.fixture
        def answer(case):
            return case.prediction.answer

        @pytest.mark.eval(task)
        def test_it(case, prompt, answer):
            assert (prompt, answer) == ("the user's own", f"no {case.example.answer}")
        """
    run(tests, "--eval-limit", 2).assert_outcomes(passed=2)
    listed = run(tests, "--fixtures")
    assert (listed.ret, "One played example" in listed.text) == (0, True)


def test_a_skip_in_the_metric_is_no_way_to_pass(run):
    tests = """
        @pytest.mark.eval(Task("t", Program(), examples, lambda e, p: e.question < "q7" or pytest.skip("Too hard.")))
        def test_it(case): ...
        """
    assert run(tests, "--eval-gate", "success>=90%").ret == 1


@pytest.mark.parametrize(("cap", "status", "calls"), [(1, 0, 5), (0.003, 2, 3)])
def test_a_tests_own_calls_are_metered_and_capped(run, provider, cap, status, calls):
    tests = f"""
        lm = dspy.LM("openai/own", "chat", api_base="{provider.url}", api_key="none")

        @pytest.fixture(scope="session")
        def warm():
            lm("Warm up.")

        @pytest.mark.eval(task)
        def test_it(case, warm):
            lm(f"Is {{case.id}} fine?")
        """
    result = run(tests, "--eval-limit", 2, "--eval-max-cost", cap)
    assert (result.ret, result.run["usage"]["calls"], provider.received) == (status, calls, calls)


def test_a_cap_that_a_case_played_ahead_meets_is_the_runs_reason(run):
    tests = """
        import time

        @pytest.mark.eval(task)
        def test_it(case, request):
            (player,) = [each for each in request.config.pluginmanager.get_plugins() if type(each).__name__ == "Player"]
            while not player._run._gateway.stopped:  # until a case that is played ahead has met the cap
                time.sleep(0.01)
        """
    assert "cost cap" in run(tests, "--eval-max-cost", 0.005).run["reason"]


def test_an_ordinary_test_beside_the_evals_is_left_alone(run, provider):
    tests = f"""
        @pytest.mark.eval(task)
        def test_it(case): ...

        def test_ordinary():
            assert dspy.LM("openai/own", "chat", api_base="{provider.url}", api_key="none", cache=False)("Hi")
        """
    result = run(tests, "--eval-limit", 1)
    assert (result.ret, result.run["usage"]["calls"], provider.received) == (0, 1, 2)


def test_a_timeout_during_a_compile_never_passes_the_source_for_compiled(run, project, provider):
    project.write(
        "conftest.py",
        """
        import signal, threading, dspy, pytest

        timed_out = threading.Event()

        def time_out(*_):  # as pytest-timeout does
            timed_out.set()
            pytest.fail("Timeout.")

        class Slow(dspy.BootstrapFewShot):
            def compile(self, student, *, trainset):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                timed_out.wait()
                return super().compile(student, trainset=trainset)

        def pytest_eval_optimizer(recipe):
            signal.signal(signal.SIGALRM, time_out)
            return Slow(recipe.metric)
        """,
    )
    result = run("state['open'] = True\n@pytest.mark.eval(task)\ndef test_it(case): ...", "--optimize")
    compiled = [case for case in result.run["cases"] if case["program"] == "compiled"]
    assert (result.ret, len(compiled)) == (1, 6)
    assert all(len(case["calls"][0]["request"]) > 2 for case in compiled)


@pytest.mark.parametrize("how", ["self.set_lm(paid)", "self.guess = lambda **board: paid('Hi')"])
def test_a_bare_pytest_pays_for_nothing(project, provider, how):
    project.write(
        "evals/test_connections.py",
        f"""
        import dspy, pytest
        from pytest_connections import Connections
        from pytest_connections import ConnectionsSolver

        paid = dspy.LM("openai/paid", "chat", api_base="{provider.url}", api_key="none")

        class Solver(ConnectionsSolver):
            def __init__(self, rules):
                super().__init__(rules)
                {how}

        @pytest.mark.eval(Connections(Solver))
        def test_puzzle(case): ...
        """,
    )
    assert ("spends nothing" in project.pytest("-rs").text, provider.received) == (True, 0)


def test_a_setup_function_counts_as_a_fixture(run):
    tests = """
        @pytest.mark.eval(Task("first", Program(), examples[:1], lambda e, p: False))
        def test_first(case): ...

        class TestSecond:
            def setup_class(cls):
                state["open"] = True

            @pytest.mark.eval(task)
            def test_it(self, case): ...
        """
    assert right(run(tests)) == 12


def test_a_key_that_a_fixture_sets_is_a_secret_too(run, project):
    tests = """
        import os, warnings

        @pytest.fixture(scope="session")
        def dotenv():
            os.environ["SEARCH_API_KEY"] = "sk-" + "from-a-fixture"

        @pytest.mark.eval(Task("t", Program(), examples[:1], lambda e, p: {}[os.environ["SEARCH_API_KEY"]]))
        def test_it(case, dotenv): ...

        def test_warning(dotenv):
            warnings.warn(os.environ["SEARCH_API_KEY"])
        """
    result = run(tests, "--junitxml=junit.xml")
    assert (result.ret, "KeyError: '***'" in result.text, "UserWarning: ***" in result.text) == (1, True, True)
    assert "sk-from" not in result.text + str(result.run) + (project.path / "junit.xml").read_text()


@pytest.mark.parametrize("handler", ["lambda *_: pytest.fail('Timeout.')", "signal.default_int_handler"])
def test_a_swallowed_timeout_or_interrupt_is_no_loss(run, provider, handler):
    tests = f"""
        import signal

        class Careless(Program):
            def forward(self, question):
                signal.signal(signal.SIGALRM, {handler})
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                try:
                    return self.predict(question=question)
                except:
                    return dspy.Prediction(answer="")

        narrow = pytest.fixture(opened)

        @pytest.mark.eval(Task("t", Careless(), examples[:1], task.metric))
        def test_it(case, narrow): ...
        """
    provider.delay = 1.0
    result = run(tests)
    assert (result.ret, [case for case in result.run["cases"] if not case["error"]]) == (2, [])


def test_an_estimate_counts_the_calls_of_tests(run, provider):
    tests = f"""
        @pytest.mark.eval(task)
        def test_it(case):
            dspy.LM("openai/own", "chat", api_base="{provider.url}", api_key="none")(case.id)
        """
    result = run(tests, "--eval-estimate")
    assert (result.ret, provider.received, result.run["estimate"]["cost"]) == (2, 16, pytest.approx(0.024))


def test_an_interrupted_worker_makes_the_run_interrupted(run):
    tests = """
        @pytest.mark.eval(task)
        def test_it(case):
            if case.id == "2":
                raise KeyboardInterrupt
        """
    result = run(tests, "--tx", "1*popen", "--dist", "load")
    assert (result.ret, result.run["stopped"]) == (2, "The run was interrupted.")
