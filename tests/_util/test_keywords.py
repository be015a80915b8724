import pytest

from pytest_connections._util.keywords import with_keywords
from pytest_connections.engine.planning.config import OPTIONS


@pytest.mark.parametrize(
    ("message", "rewritten"),
    [
        ("--optimize needs a --model: none is set.", "optimize=True needs model=: none is set."),
        ("--eval-optimizer is one of two.", "optimizer= is one of two."),
        ("The cap (--eval-max-cost) was reached.", "The cap (max_cost=) was reached."),
        ("Pay again with --eval-replies fresh.", 'Pay again with replies="fresh".'),
        ("Raise it with --eval-lm max_tokens=N.", 'Raise it with lm="max_tokens=N".'),
        ("Give --eval-price INPUT,OUTPUT (dollars).", 'Give price="INPUT,OUTPUT" (dollars).'),
        ("Use --model 'a[name=b]'.", 'Use model="a[name=b]".'),
        ("Run with --eval-baseline=evals/base.json.", 'Run with baseline="evals/base.json".'),
        ("Run pytest-connections report --mlflow URI", "Run pytest-connections report --mlflow URI"),
    ],
)
def test_flags_become_keywords(message, rewritten):
    assert with_keywords(message, OPTIONS) == rewritten
