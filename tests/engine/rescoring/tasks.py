"""The task that these tests save as a baseline, and then change."""

from tests.engine.programs import exact, quiz

COUNT = 40


def task(program=None, metric=exact, **fields):
    return quiz(program, metric, COUNT, **fields)
