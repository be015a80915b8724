"""The day on which a model's maker shuts it down, according to DSPy's list of models."""

from datetime import date

from pytest_connections._dspy.providers import model_info

WARNING_DAYS = 60

# OpenRouter names a model by its maker. These are the makers that DSPy's list knows by another name.
_MAKERS_AT_OPENROUTER = {"google": "gemini", "x-ai": "xai"}


def shutdown_warning(provider: str, model: str, today: date) -> str | None:
    """Return a warning if the model has fewer than `WARNING_DAYS` days left, or is already gone.

    Args:
        provider: Who serves the model, such as "openai" or "openrouter".
        model: The model's name at that provider.
        today: The day to count from.
    """
    if provider == "openrouter":
        maker, _, model = model.partition("/")
        provider = _MAKERS_AT_OPENROUTER.get(maker, maker)
    try:
        last_day = date.fromisoformat(model_info(provider, model).get("deprecation_date") or "")
    except ValueError:
        return None
    if (last_day - today).days >= WARNING_DAYS:
        return None
    event = "shuts down" if last_day > today else "was shut down"
    return f"{model} {event} on {last_day}, according to DSPy's list of models. Move to a newer model."
