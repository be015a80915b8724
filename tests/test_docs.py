"""Runs the examples of the README and the manual against the simulated provider, and checks their links and options.

Each page is followed from top to bottom in a folder of its own, as a reader would follow it. A fenced block is one of:

- a file, named by a comment on its first line or by `title="…"`, which a later example must open;
- `python`, which is run as a script;
- `sh`, whose commands must succeed;
- `console`, whose commands must print the lines that follow them. Times may differ, and `…` stands for any text;
- `text`, `diff` or `json`, which is output and is not run.
"""

import contextlib
import dataclasses
import io
import multiprocessing
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import pytest_connections
from pytest_connections import Connections, Task, cli
from pytest_connections.engine.planning.config import OPTIONS
from tests.project import ROOT, UNRELATED_PLUGINS
from tests.simulated.manual import RASH_PROMISES, ManualProvider

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
# Their commands are the project's own tests and benchmarks, which take minutes.
FOR_DEVELOPERS = {"development.md", "performance.md"}
MANUAL = [page for page in PAGES if page.name not in FOR_DEVELOPERS]

BLOCK = re.compile(r"^ *```(?P<language>\w*)(?P<info>.*)\n(?P<body>(?s:.*?))^ *```$", re.MULTILINE)
FILE_NAME = re.compile(r' title="(.+)"|\n# ([\w/]+\.\w+)\n')
OUTPUT_LANGUAGES = {"text", "diff", "json"}
TIME = re.compile(r"\b\d[\d.]* ?(ms|s|min)\b")
# The manual's names for models. An `export` on a page does not change them.
MODELS = {"MODEL": "sim", "CHEAP": "sim-cheap", **{letter: f"sim-{letter.lower()}" for letter in "ABCDE"}}

# Each example gets a process, forked from one that has already paid for the slow imports.
PROCESSES = multiprocessing.get_context("forkserver" if os.name == "posix" else "spawn")
PROCESSES.set_forkserver_preload([__name__, "optuna", "pandas", "pytest_connections.api"])


def blocks_of(page):
    return list(BLOCK.finditer(page.read_text(encoding="utf-8")))


def commands_in(block):
    """Each command of a shell block, with the lines that it is said to print."""
    body = block["body"].replace("\\\n", " ")
    if block["language"] == "sh":
        return [(line, []) for line in body.splitlines() if line.strip()]
    before, *parts = re.split(r"^\$ ", body, flags=re.MULTILINE)
    assert not before, f"A console block starts with a command:\n{body}"
    return [(part.splitlines()[0], part.splitlines()[1:]) for part in parts]


def first_line_missing(shown, output):
    """The first of the lines shown that the output lacks, in that order, or None."""

    def normalized(line):
        return re.sub(r"([-= ])\1+", r"\1", TIME.sub("TIME", line.strip()))

    printed = map(normalized, output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, normalized(line).split("…")))
        if line.strip(" …") and not any(re.fullmatch(pattern, each) for each in printed):
            return line
    return None


class Keyboard(io.TextIOBase):
    """Answers y to every question, but n if a rash promise has been printed since the last one."""

    def __init__(self, screen):
        self.screen = screen

    def read(self, size=-1):
        sys.stdout.flush()
        shown = self.screen.read()
        return "n" if any(promise in " ".join(shown.split()) for promise in RASH_PROMISES) else "y"

    def readline(self, size=-1):
        return self.read() + "\n"


def run_program(arguments, folder, environment):
    """In a new process, runs `pytest`, `pytest-connections` or `python`, and notes which files it opens."""
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    with (
        Path("../output").open("w", encoding="utf-8") as output,
        Path("../output").open(encoding="utf-8") as screen,
        Path("../opened").open("a", encoding="utf-8", buffering=1) as opened,
    ):
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
        sys.stdin, sys.argv = Keyboard(screen), arguments
        sys.addaudithook(lambda event, args: event == "open" and not opened.closed and opened.write(f"{args[0]}\n"))
        match arguments:
            case ["pytest", *rest]:
                # The plugin was imported before pytest could rewrite its assertions, which pytest would warn of.
                quiet = ["-W", "ignore::pytest.PytestAssertRewriteWarning"]
                sys.exit(int(pytest.main([*rest, *quiet])))
            case ["pytest-connections", *rest]:
                sys.exit(cli.main(rest))
            case ["python", script]:
                sys.path.insert(0, str(folder))
                runpy.run_path(script, run_name="__main__")
            case _:
                sys.exit(f"The test of the manual cannot run {arguments[0]}.")


class Reader:
    """Follows a page in a project that starts with the task of Getting started, and with the examples' data."""

    def __init__(self, folder, provider):
        self.folder, self.url = folder, provider.url
        self.unopened = set()
        self.environment = os.environ | MODELS | {"COLUMNS": "110", "PYTEST_ADDOPTS": shlex.join(UNRELATED_PLUGINS)}
        self.environment |= {"OPENAI_API_BASE": self.url, "OPENAI_API_KEY": "none"}  # for examples in plain DSPy
        self.write("pyproject.toml", "[tool.pytest]\n")
        first_task = next(b for b in blocks_of(ROOT / "docs/getting-started.md") if b["language"] == "python")
        self.write("evals/test_tickets.py", first_task["body"])
        for data in ROOT.glob("examples/*/*.csv"):
            shutil.copy(data, folder / "evals")

    def write(self, name, text):
        if name == "pyproject.toml":  # so that every model, whatever its name, is the simulated provider
            text += f'eval_api_base = "{self.url}"\n'
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")

    def follow(self, block):
        language, body = block["language"], block["body"]
        if named := FILE_NAME.match(f"{block['info']}\n{body}"):
            self.write(name := named[1] or named[2], body)
            self.unopened.add(Path(name).name)
        elif language == "python":
            self.write("example.py", body)
            self.check("python example.py", [])
        elif language in ("sh", "console"):
            for command, shown in commands_in(block):
                self.check(command, shown)
        else:
            assert language in OUTPUT_LANGUAGES, f"This block is neither run nor output:\n{block[0]}"

    def check(self, command, shown):
        status, output = self.run(command)
        is_said_to_fail = any(re.match(r"Verdict: (failed|incomplete)", line) for line in shown)
        assert status in ((1, 2) if is_said_to_fail else (0,)), f"$ {command}\n{output}"
        missing = first_line_missing(shown, output)
        assert missing is None, f"$ {command}\ndid not print\n{missing}\nbut:\n{output}"

    def run(self, command):
        """The status and the output of one command."""
        command = re.sub(r"\$([A-Z]+)", lambda name: self.environment[name[1]], command)
        command = re.sub(r"http://localhost:\d+/v1", self.url, command)
        command = re.sub(r"anthropic/\S+", rf"\g<0>[api_base={self.url}]", command)  # this keeps Anthropic's own API
        arguments = shlex.split(command, comments=True)
        match arguments:
            case ["export", assignment]:
                self.environment.setdefault(*assignment.split("=", 1))
                return 0, ""
            case ["make", target]:  # it would install packages, so only see that it has a recipe
                return subprocess.run(["make", "--dry-run", target], cwd=ROOT, capture_output=True).returncode, ""
            case ["pip", "install", requirement]:  # likewise, only see that the extras exist
                project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
                extras = set(re.findall(r"(?<=[\[,])\w+", requirement))
                return int(not extras <= set(project["optional-dependencies"])), ""
        process = PROCESSES.Process(target=run_program, args=(arguments, self.folder, self.environment))
        process.start()
        process.join()
        opened = self.folder.parent / "opened"
        self.unopened -= {Path(path).name for path in opened.read_text(encoding="utf-8").splitlines()}
        opened.unlink()
        return process.exitcode, (self.folder.parent / "output").read_text(encoding="utf-8")


@contextlib.contextmanager
def new_reader(tmp_path, puzzles):
    with ManualProvider(tmp_path / "project" / "evals", puzzles) as provider:
        yield Reader(tmp_path / "project", provider)


@pytest.fixture
def reader(tmp_path, puzzles, _clean_environment):
    with new_reader(tmp_path, puzzles) as reader:
        yield reader


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks_of(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run_and_print_what_it_says(page, reader):
    for block in blocks_of(page):
        reader.follow(block)
    assert not reader.unopened, "No later example uses these files."


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```ruby\nputs 1\n```", "neither run nor output"),
        ("```python\n1 / 0\n```", "ZeroDivisionError"),
        ("```sh\npytest-connections clean --all\n```", "unrecognized"),
        ("```sh\ncowsay hello\n```", "cannot run cowsay"),
        ("```console\n$ pytest-connections --help\nIt sings.\n```", "did not print"),
    ],
)
def test_a_wrong_example_is_caught(markdown, complaint, reader):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(BLOCK.match(markdown))


def prose_of(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors_of(page):
    headings = re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_resolves(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    readme = prose_of(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []


def test_every_option_is_documented_and_no_other():
    flags = {option.flag for option in (*OPTIONS, *Connections.options)}
    pattern = r"--eval-[a-z-]*[a-z]"
    assert flags - set(re.findall(pattern, prose_of(ROOT / "docs/options.md"))) == set()
    for page in MANUAL:
        assert set(re.findall(pattern, page.read_text(encoding="utf-8"))) - flags == set(), page.name


def test_every_command_and_its_options_are_documented(capsys):
    def help_of(*command):
        with pytest.raises(SystemExit):
            cli.main([*command, "--help"])
        return capsys.readouterr().out

    rows = dict(re.findall(r"^\| `(\w+)(.*)", prose_of(ROOT / "docs/options.md"), re.MULTILINE))
    commands = re.findall(r"^    (\w+) ", help_of(), re.MULTILINE)
    assert "report" in commands
    for command in commands:
        flags = set(re.findall(r"--[a-z-]+", help_of(command).partition("\n\n")[0])) - {"--dir"}
        assert [flag for flag in flags if flag not in rows[command]] == [], command


def test_every_public_name_and_argument_of_task_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in MANUAL if page.parent.name == "docs")
    assert [name for name in pytest_connections.__all__ if not re.search(rf"`{name}\b", manual)] == []
    tasks = prose_of(ROOT / "docs/tasks.md")
    assert [field.name for field in dataclasses.fields(Task) if f"| `{field.name}` |" not in tasks] == []
