"""Runs made by hand, for the tests of run files, commands and the page."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from pytest_connections.connections.game import Game
from pytest_connections.connections.players.solver import Turn
from pytest_connections.connections.puzzle import Color, Group, Puzzle
from pytest_connections.connections.rules import rules_named
from pytest_connections.connections.view import COLORS, game_view
from pytest_connections.results.comparison.baseline import Baseline
from pytest_connections.results.run import Arm, Case, Run, Usage
from pytest_connections.results.run.calls import Call
from pytest_connections.results.verdict import judge
from pytest_connections.storage.earlier import with_earlier

HOSTILE = "<!--<script></script><img src=x onerror=\"document.title='ran'\"></pre></title>{{7*7}}&amp;"
RULES = "A reply that is not four words is invalid. " * 5
PIXEL = "data:image/png;base64,"
PIXEL += "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
GAME_ARM = {"rules": "classic", "words": ("won", "lost", "solved"), "colors": COLORS}
PUZZLE = Puzzle(
    "1",
    (
        Group("Knots", ("BOWLINE", "CLOVE", "GRANNY", "REEF"), Color.YELLOW),
        Group("Spices", ("CARAWAY", "CUMIN", "MACE", "SUMAC"), Color.GREEN),
        Group("Weapons", ("FLAIL", "HALBERD", "LANCE", "PIKE"), Color.BLUE),
        Group("Fish", ("BREAM", "CHUB", "ROACH", "TENCH"), Color.PURPLE),
    ),
)
WIN = [", ".join(group.words) for group in PUZZLE.groups]
LOSS = [WIN[0], "MACE, FLAIL, LANCE, CHUB"]


def call(asked, reply, system="Be brief.", **fields):
    usual = {"asker": "program", "predictor": "guess", "model": "m", "under_test": True}
    return Call(**usual | {"request": [("system", system), ("user", asked)], "reply": [("assistant", reply)]} | fields)


def case(id, success=False, model="m", program="baseline", **fields):
    usual = {"task": "t", "repeat": 0, "error": None, "key": str(id), "usage": Usage(calls=1)}
    return Case(id=str(id), success=success, model=model, program=program, **usual | fields)


def game(id, guesses, puzzle=PUZZLE, **fields):
    played = Game(puzzle, rules_named("classic"))
    turns = [Turn(tuple(played.play(guess)), f"Thought {n}.", guess) for n, guess in enumerate(guesses, 1)]
    calls = [call(f"{RULES}\n\nBoard {id}, turn {n}", guess) for n, guess in enumerate(guesses, 1)]
    detail = {"feedback": f"Invalid replies: {played.invalid_responses}."}
    return case(id, played.won, view=game_view(puzzle, turns), calls=calls, detail=detail, **fields)


def ticket(id, expected, predicted, **fields):
    detail = {"inputs": {"text": f"Ticket {id}"}, "expected": {"kind": expected}, "prediction": {"kind": predicted}}
    usual = {"detail": detail, "calls": [call(f"Ticket {id}", f"<kind>{predicted}</kind>")]}
    return case(id, expected == predicted, expected=expected, predicted=predicted, **usual | fields)


def prompt(instructions, *answers):
    demos = ", ".join(f"{{a: {answer}}}" for answer in answers)
    return f"guess: {{signature: q -> a, instructions: {instructions}, demos: [{demos}]}}"


def run_of(cases, baseline=None, day=0, **arm_fields):
    arms = []
    for arm in dict.fromkeys(each.arm for each in cases):
        size = sum(each.arm == arm for each in cases)
        arms.append(Arm(**arm._asdict(), collected=size, selected=size, **arm_fields))
    run = Run(started=datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day), arms=arms, cases=cases)
    baselines = [Baseline(Path("main.json"), baseline)] if baseline else []
    return with_earlier(judge(run, baselines), baselines, None)
