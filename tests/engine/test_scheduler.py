"""N calls are in flight while there are calls to make."""

import threading

import dspy
import pytest
from dspy.lm15 import Message, Response, Usage

from tests.engine.programs import quiz


class Turnstile:
    """Counts the calls in flight. Once `wanted` is set, it answers none after the first until so many have met."""

    def __init__(self):
        self.wanted, self.in_flight, self.peak = 0, 0, 0
        self._changed = threading.Condition()

    def dump_state(self):
        return {}

    def complete(self, request):
        with self._changed:
            self.in_flight += 1
            self.peak = max(self.peak, self.in_flight)
            self._changed.notify_all()
            if not self._changed.wait_for(lambda: self.peak >= self.wanted, timeout=20):
                self.wanted = 0
            self.in_flight -= 1
        return Response(None, request.model, Message.assistant("<answer>a</answer>"), "stop", Usage(1, 1))


@pytest.mark.parametrize("stored", [0, 30])
def test_the_slots_fill_and_never_overflow(play, stored):
    engine = Turnstile()
    model = dspy.LM("m", engine=engine)
    if stored:
        play(quiz(count=stored), model=model, concurrency=1)
    engine.wanted = 8
    assert (len(play(quiz(count=60), model=model, concurrency=8).cases), engine.peak) == (60, 8)


def test_a_resumed_run_that_may_stop_fills_its_slots(project, provider):
    project.write(
        "evals/test_connections.py",
        """
        import os
        import dspy
        import pytest
        from pytest_connections import Task

        examples = [dspy.Example(question=str(n)).with_inputs("question") for n in range(int(os.environ["COUNT"]))]

        @pytest.mark.eval(Task("t", dspy.Predict("question -> answer"), examples, lambda example, prediction: True))
        def test_it(case): ...
        """,
    )
    provider.respond = lambda messages: "<answer>a</answer>"
    for count, provider.delay in ((20, 0.0), (40, 0.5)):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("COUNT", str(count))
            assert project.eval("-x", "-n", 4).ret == 0
    assert (provider.received, provider.peak) == (20, 4)
