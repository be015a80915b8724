from datetime import date

import pytest

from pytest_connections.lm.providers.models import make_lm
from pytest_connections.lm.providers.shutdowns import shutdown_warning


@pytest.mark.parametrize(
    ("provider", "model", "today", "warning"),
    [
        ("openai", "gpt-4o-mini", "2026-11-15", None),
        ("openai", "gpt-4o-mini", "2026-11-16", "gpt-4o-mini shuts down on 2027-01-14"),
        ("openai-chat", "gpt-4o-mini", "2027-01-14", "gpt-4o-mini was shut down on 2027-01-14"),
        ("openrouter", "openai/gpt-4.1-mini", "2027-01-04", "gpt-4.1-mini shuts down on 2027-01-14"),
        ("openrouter", "google/gemini-2.5-flash", "2027-01-04", "gemini-2.5-flash was shut down on 2026-12-01"),
        ("openai", "a-model-that-is-not-listed", "2027-01-04", None),
    ],
)
def test_a_model_with_under_60_days_left_gets_a_warning(provider, model, today, warning):
    given = shutdown_warning(provider, model, date.fromisoformat(today))
    assert (given and given.partition(",")[0]) == warning


def test_a_run_warns_about_any_model_that_it_calls(start, provider):
    with start() as ask:
        ask(lm=make_lm("openai/gpt-5-mini", {}, provider.url))
        assert ask.gateway.warnings() == [shutdown_warning("openai", "gpt-5-mini", date.today())]
