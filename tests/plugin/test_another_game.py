"""A second game brings its own option and view, and edits nothing of ours."""

import shutil

from pytest_connections.cli import main
from tests.simulated.player import tagged

GAME = """
    import dspy
    from pytest_connections import Kind
    from pytest_connections import Option
    from pytest_connections import Row
    from pytest_connections import Task
    from pytest_connections import View
    from pytest_connections import Words

    class Letters(Kind):
        words = Words("cracked", "missed", "cracked")
        colors = {"exact": "#6aaa64"}

        def view(self, example, prediction):
            colors = tuple("exact" if ours == theirs else "" for ours, theirs in zip(prediction.word, example.word))
            mark = "right" if prediction.word == example.word else "wrong"
            note = f"{colors.count('exact')} in place"
            guess = Row(tiles=tuple(prediction.word), colors=colors, mark=mark, note=note)
            return View(summary=example.word, answer=(Row(tiles=tuple(example.word)),), turns=(guess,))

    class WordGame:
        options = [Option("letters", "N", "The length of the words", int)]

        def build(self, letters=3):
            words = [word for word in ("CAT", "COT", "CART", "CURT") if len(word) == letters]
            examples = [dspy.Example(id=word, clue=word[::-1], word=word).with_inputs("clue") for word in words]
            return Task("words", dspy.Predict("clue -> word"), examples, lambda e, p: e.word == p.word, kind=Letters())
"""


def test_its_option_words_and_view(project, provider, capsys):
    shutil.rmtree(project.path / "evals")
    project.write("evals/game.py", GAME)
    project.write(
        "evals/conftest.py",
        """
        from game import WordGame
        from pytest_connections.plugin import add_options

        def pytest_addoption(parser):
            add_options(parser, WordGame.options)
        """,
    )
    project.write(
        "evals/test_game.py",
        """
        import pytest
        from game import WordGame

        @pytest.mark.eval(WordGame())
        def test_word(case): ...
        """,
    )
    provider.respond = lambda messages: tagged(word="CART")
    result = project.eval("--eval-letters", 4, "--eval-html", "run.html", "-v", "-n", 4)
    result.stdout.fnmatch_lines(["*on threads*", "*sim-CART* CRACKED*", "*sim-CURT* MISSED*", "cracked * 1/2"])
    assert all(text in (project.path / "run.html").read_text() for text in ("3 in place", "#6aaa64"))
    capsys.readouterr()
    assert (main(["show", "CURT"]), "3 in place" in capsys.readouterr().out) == (0, True)
