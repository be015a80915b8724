"""The baseline file under real git: small diffs, and branches that merge."""

import json
import subprocess
from itertools import count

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

    def save(self, questions):
        """Update the baseline from a run whose ids are positions in the data, and commit it."""
        keys = [fingerprint(question) for question in questions]
        run = run_of([True] * len(keys), keys=keys, each=lambda n: answered(questions[n]), sample_id=fingerprint(keys))
        run.cases = [case.model_copy(update={"id": str(n)}) for n, case in enumerate(run.cases, start=1)]
        run.commit = fingerprint(keys)
        update_baselines([self.path], judge(run, read_baselines([self.path], updating=True), updating=True))
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Save the baseline")

    def lines_changed(self):
        return self.git("diff", "--numstat", "HEAD~").stdout.split()[:2]

    def merge_of(self, ours, theirs):
        """Each side adds these questions to the end of the data. Returns git's exit status."""
        for branch, added in (("theirs", theirs), ("ours", ours)):
            self.git("switch", "-c", branch, "main")
            self.save([*QUESTIONS, *added])
        return self.git("merge", "theirs", "-m", "Merge", check=False).returncode


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


def question_at(place, other_than=None):
    """A new question whose line would go in at this place among the old ones."""
    names = (name for n in count() if (name := f"new {n}") != other_than)
    return next(name for name in names if int(fingerprint([f"k{fingerprint(name)}"]), 16) % 51 == place)


@pytest.mark.parametrize("place", [0, 25, 50])
def test_a_new_first_row_adds_one_line(repository, place):
    repository.save([question_at(place), *QUESTIONS])
    assert repository.lines_changed() == ["1", "0"]


def test_another_order_of_the_data_changes_nothing(repository):
    repository.save(QUESTIONS[::-1])
    assert repository.lines_changed() == []


def test_two_branches_that_each_add_many_examples_merge(repository):
    ours, theirs = ([f"{side} {n}" for n in range(20)] for side in ("ours", "theirs"))
    assert repository.merge_of(ours, theirs) == 0
    repository.save([*QUESTIONS, *ours, *theirs])
    assert (len(read_run(repository.path).cases), repository.lines_changed()) == (90, [])


def test_lines_at_one_place_conflict_and_keeping_both_resolves_it(repository):
    assert repository.merge_of([question_at(50)], [question_at(50, other_than=question_at(50))]) == 1
    with pytest.raises(UsageError, match=r"unresolved merge conflict.*keep the lines of both"):
        read_run(repository.path)
    lines = repository.path.read_text().splitlines()
    repository.path.write_text("\n".join(line for line in lines if line[:7] not in ("<" * 7, "=" * 7, ">" * 7)))
    assert len(read_run(repository.path).cases) == 52


def test_an_example_that_both_branches_added_counts_once(repository):
    assert repository.merge_of(["both", "ours"], ["both", "theirs"]) == 0
    assert len(read_baselines([repository.path], updating=False)[0].run.cases) == 53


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
