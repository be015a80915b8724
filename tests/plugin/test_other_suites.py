"""The plugin beside tests that are not evals."""

import pytest

OWN_MODEL_OPTION = """
    def pytest_addoption(parser):
        parser.addoption("--model", default="theirs")
"""
UNRELATED_TEST = """
    import os, sys

    def test_it(request):
        assert request.config.getoption("--model") == os.environ["EXPECTED"]
        assert not {"dspy", "pydantic", "pytest_connections.plugin.collection"} & sys.modules.keys()
"""


@pytest.mark.parametrize(
    ("conftest", "options", "expected"),
    [
        ("conftest.py", "--model mine", "mine"),
        ("evals/conftest.py", "evals --model=mine -n 2", "mine"),
        ("evals/conftest.py", "", "theirs"),
    ],
)
def test_an_unrelated_suite_runs_as_before(pytester, monkeypatch, conftest, options, expected):
    monkeypatch.setenv("EXPECTED", expected)
    pytester.makepyfile(**{conftest: OWN_MODEL_OPTION, "evals/test_it.py": UNRELATED_TEST})
    result = pytester.runpytest_subprocess("-p", "no:cacheprovider", *options.split())
    result.assert_outcomes(passed=1)
    assert ("2 workers" in result.stdout.str()) == ("-n" in options)
    assert "evals:" not in result.stdout.str()
    assert not list(pytester.path.glob(".*"))


def test_an_unknown_short_name_is_still_refused(pytester):
    pytester.makepyfile("def test_it(): ...")
    result = pytester.runpytest_subprocess("--model", "x")
    assert (result.ret, "unrecognized arguments: --model" in result.stderr.str()) == (4, True)


def test_the_long_names_work_beside_a_suites_own(project, provider):
    project.write("conftest.py", OWN_MODEL_OPTION)
    result = project.eval("--eval-model", "ours", "--eval-limit", 1, model="theirs")
    assert [case["model"] for case in result.run["cases"]] == ["ours"]


def test_a_run_that_mixes_evals_with_other_tests_keeps_its_workers(project):
    project.write("tests/test_unit.py", "def test_unit(): ...")
    result = project.eval("tests", "-n", 2, "--eval-limit", 6)
    assert (result.ret, len(result.run["cases"]), "2 workers" in result.text) == (0, 6, True)
