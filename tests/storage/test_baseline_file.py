"""The baseline file under real git: small diffs, and branches that merge."""

import json
import subprocess

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections._util.hashing import fingerprint
from pytest_connections.results.verdict import judge
from pytest_connections.storage.baseline_file import dump_baseline
from pytest_connections.storage.baselines import read_baselines, update_baselines
from pytest_connections.storage.run_file import read_run
from tests.report import made
from tests.results.runs import answered, run_of

QUESTIONS = [f"question {n}" for n in range(50)]


class Repository:
    """A git repository whose only file is a baseline."""

    def __init__(self, folder):
        self.path = folder / "baseline.json"
        self.git("init", "-b", "main")
        self.save(QUESTIONS)

    def git(self, *args, check=True):
        user = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(["git", *user, *args], cwd=self.path.parent, capture_output=True, text=True, check=check)

    def save(self, questions, keys=None):
        """Update the baseline from a run whose ids are positions in the data, and commit it."""
        keys = keys or [fingerprint(question) for question in questions]
        run = run_of([True] * len(keys), keys=keys, each=lambda n: answered(questions[n]), sample_id=fingerprint(keys))
        run.cases = [case.model_copy(update={"id": str(n)}) for n, case in enumerate(run.cases, start=1)]
        run.commit = fingerprint(keys)
        update_baselines([self.path], judge(run, read_baselines([self.path], updating=True), updating=True))
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Save the baseline")

    def lines_changed(self):
        return self.git("diff", "--numstat", "HEAD~").stdout.split()[:2]

    def merge_of(self, ours, theirs):
        """Each side adds an example with this key. Returns git's exit status."""
        keys = [fingerprint(question) for question in QUESTIONS]
        for branch, key in (("theirs", theirs), ("ours", ours)):
            self.git("switch", "-c", branch, "main")
            self.save([*QUESTIONS, branch], [*keys, key])
        return self.git("merge", "theirs", "-m", "Merge", check=False).returncode


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


@pytest.mark.parametrize("key", ["0", "8", "g"], ids=["sorts first", "sorts between", "sorts last"])
def test_a_new_first_row_adds_one_line(repository, key):
    repository.save(["new", *QUESTIONS], [key, *map(fingerprint, QUESTIONS)])
    assert repository.lines_changed() == ["1", "0"]


def test_another_order_of_the_data_changes_nothing(repository):
    repository.save(QUESTIONS[::-1])
    assert repository.lines_changed() == []


@pytest.mark.parametrize("keys", [("0", "g"), ("4", "8")])
def test_two_branches_that_each_add_an_example_merge(repository, keys):
    assert repository.merge_of(*keys) == 0
    [baseline] = read_baselines([repository.path], updating=False)
    assert len(baseline.run.cases) == 52


def test_new_lines_that_are_neighbours_conflict_and_keeping_both_resolves_it(repository):
    assert repository.merge_of("g", "h") == 1
    with pytest.raises(UsageError, match=r"unresolved merge conflict.*keep the lines of both"):
        read_run(repository.path)
    lines = repository.path.read_text().splitlines()
    repository.path.write_text("\n".join(line for line in lines if line[:7] not in ("<" * 7, "=" * 7, ">" * 7)))
    assert len(read_run(repository.path).cases) == 52


@pytest.mark.parametrize(("keys", "cases"), [(("g", "h"), 52), (("g", "g"), 51)])
def test_with_gits_union_driver_neighbours_merge_too(repository, keys, cases):
    (repository.path.parent / ".gitattributes").write_text("baseline.json merge=union\n")
    repository.save(QUESTIONS)
    assert repository.merge_of(*keys) == 0
    assert len(read_baselines([repository.path], updating=False)[0].run.cases) == cases


def test_it_keeps_answers_or_else_a_few_words_and_no_inputs(tmp_path):
    essay = made.case(3, detail={"inputs": "private", "prediction": {"reasoning": "Hm.", "answer": "word " * 99}})
    cases = [made.game(1, made.LOSS), made.ticket(2, "a", "b"), essay, made.case(4, **answered("Paris"))]
    text = dump_baseline(made.run_of(cases, prompt="p" * 3000))
    game, ticket, essay, capital, _ = json.loads(text)["baseline"][0]["cases"]
    assert (game["summary"], ticket["predicted"]) == ("1 of 4 groups", "b")
    assert essay["summary"] == "word " * 23 + "word…"
    assert capital == {"key": "4", "success": False, "answer": {"prediction": {"answer": "Paris"}}}
    assert ("private" in text, len(text) < 1000) == (False, True)

    (tmp_path / "main.json").write_text("\ufeff" + text, encoding="utf-8", newline="\r\n")
    read = read_run(tmp_path / "main.json")
    assert dump_baseline(read) == text
    assert (read.cases[3].answer_id, read.cases[3].detail) == (cases[3].answer_id, {"prediction": {"answer": "Paris"}})
