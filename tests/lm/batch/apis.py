"""What the tests of batches share: a model for each provider's API, and a program of two steps."""

import pytest

MODELS = {
    "openai": "gpt-4o-mini[model_type=responses,",
    "anthropic": "claude-haiku-4-5[",
    "gemini": "gemini-2.5-flash[",
}
each_api = pytest.mark.parametrize("api", MODELS)


def two_steps(ask):
    return lambda prompt: ask(ask(prompt).response.text)
