"""Turns a model as the user names it into a `dspy.LM`, and explains a name or setting that will not work."""

import difflib
import importlib.util
import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import dspy
from dspy import lm15

from pytest_connections._dspy.providers import CLIENT_KEYS, NATIVE_PREFIXES, Backend, build_request, passthrough_keys
from pytest_connections._util.errors import UsageError
from pytest_connections.lm.providers.settings import harmless, parse_model, with_brackets

# The providers whose API is OpenAI's, so that a server of the user's own can stand in for them.
_CHAT_PREFIXES = ("openai", "openrouter", "ollama", "ollama_chat", "hosted_vllm", "groq", "deepseek")
# The best known of the providers that DSPy reaches only through LiteLLM.
_LITELLM_PREFIXES = (
    *("bedrock", "sagemaker", "vertex_ai", "azure_ai", "mistral", "codestral", "cohere", "cohere_chat", "databricks"),
    *("cerebras", "sambanova", "huggingface", "nvidia_nim", "replicate", "watsonx", "lm_studio", "litellm_proxy"),
)
_COMMON_SETTINGS = (
    *("temperature", "max_tokens", "reasoning_effort", "top_p", "seed", "stop", "timeout"),
    *("name", "api_base", "api_key_env", "prompt_cache"),
)
_SETUP_ERRORS = (dspy.DSPyError, lm15.LM15Error, TypeError, ValueError)


class Origin(NamedTuple):
    """How the user named a model. It is kept on the LM, and so on every copy of it.

    Attributes:
        model: The LM's `model` when this was written. It does not apply to a copy that has been given another.
        name: The name that the user typed, without settings.
        label: What reports call the model.
        key_variable: The value of its setting `api_key_env`.
        is_redirected: Whether we have pointed it at an OpenAI-compatible server.
    """

    model: str
    name: str
    label: str
    key_variable: str | None = None
    is_redirected: bool = False


def origin_of(lm: dspy.BaseLM) -> Origin:
    """Return how the user named a model. An LM that we did not make is known by its `model`."""
    origin: Origin | None = getattr(lm, "eval_origin", None)
    return origin if origin and origin.model == lm.model else Origin(lm.model, lm.model, lm.model)


def given_name(lm: dspy.BaseLM) -> str:
    """Return the model's label in reports, gates and snapshots."""
    return origin_of(lm).label


def make_lm(spec: str | dspy.BaseLM, defaults: Mapping[str, Any], api_base: str | None) -> dspy.BaseLM:
    """Make the LM for one model of a run. Raises `UsageError` if DSPy refuses it.

    Args:
        spec: `NAME[key=value,...]`, or an LM of the user's, which is copied.
        defaults: The values of `--eval-lm`. The model's own settings take precedence.
        api_base: The value of `--eval-api-base`.
    """
    if "name" in defaults:
        raise UsageError("A name is for one model: --model 'MODEL[name=LABEL]'.")
    name, own = parse_model(spec) if isinstance(spec, str) else (spec.model, {})
    try:
        lm = _from_name(name, own, defaults) if isinstance(spec, str) else _from_lm(spec, defaults)
        if "api_base" in own and not _has_own_api(name) and not _is_registered(lm):
            return _redirected(lm, own["api_base"])
        return at_server(lm, api_base)
    except UsageError:
        raise
    except _SETUP_ERRORS as error:
        raise UsageError(f"Cannot use the model {name}: {error}") from None


def _from_name(name: str, own: dict[str, Any], defaults: Mapping[str, Any]) -> dspy.LM:
    settings = {**defaults, **own}
    label = settings.pop("name", None) or with_brackets(name, own)
    lm = dspy.LM(name, **_dspy_arguments(settings))
    lm.eval_origin = Origin(name, name, label, settings.get("api_key_env"))
    return lm


def _from_lm(given: dspy.BaseLM, defaults: Mapping[str, Any]) -> dspy.BaseLM:
    own = {key: value for key, value in given.kwargs.items() if value is not None}
    is_hosted = isinstance(given.engine, str)
    unset = {key: value for key, value in _dspy_arguments(defaults).items() if key not in own}
    lm = given.copy(**{key: value for key, value in unset.items() if is_hosted or key not in CLIENT_KEYS})
    if is_hosted and not hasattr(given, "eval_origin"):
        shown = {key: value for key, value in harmless(own).items() if key not in CLIENT_KEYS}
        lm.eval_origin = Origin(lm.model, lm.model, with_brackets(lm.model, shown))
    return lm


def _dspy_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """Translate our own settings, `api_key_env` and `prompt_cache`, into arguments of `dspy.LM`."""
    settings = dict(given)
    if variable := settings.pop("api_key_env", None):
        # A replay needs no key, so a missing one is refused only when calls are to be made.
        settings["api_key"] = os.environ.get(variable, "").strip() or None
    if "prompt_cache" in settings:
        caches = {True: lm15.CacheConfig(), "long": lm15.CacheConfig(retention="long"), False: None}
        if settings["prompt_cache"] not in list(caches):
            raise UsageError("The setting prompt_cache takes true, long or false.")
        settings["prompt_cache"] = caches[settings["prompt_cache"]]
    return settings


def at_server(lm: dspy.BaseLM, api_base: str | None) -> dspy.BaseLM:
    """Return the model pointed at `--eval-api-base`, unless it has a server or an engine of its own."""
    if not api_base or not isinstance(lm.engine, str) or lm.kwargs.get("api_base") or lm.kwargs.get("base_url"):
        return lm
    if _is_registered(lm):
        return lm
    if _has_own_api(lm.model) and not hasattr(lm, "eval_origin"):
        # The program's key and headers are meant for another provider, so this server must not see them.
        lm = lm.copy(**dict.fromkeys(CLIENT_KEYS - {"timeout"}))
    return _redirected(lm, api_base)


def _is_registered(lm: dspy.LM) -> bool:
    return bool(lm15.registered_providers()) and Backend(lm).is_registered


def _has_own_api(name: str) -> bool:
    """Whether the model's prefix names a provider whose API is not OpenAI's."""
    prefix = name.partition("/")[0]
    return "/" in name and prefix not in _CHAT_PREFIXES and prefix in (*NATIVE_PREFIXES, *_LITELLM_PREFIXES)


def _redirected(lm: dspy.LM, api_base: str) -> dspy.LM:
    """Return a copy of the model that is pointed at an OpenAI-compatible chat server."""
    has_prefix = "/" in lm.model and lm.model.partition("/")[0] in _CHAT_PREFIXES
    served = lm.copy(
        model=lm.model if has_prefix else f"openai/{lm.model}",
        model_type="chat" if lm.model_type == "auto" else lm.model_type,
        api_base=api_base,
    )
    served.eval_origin = origin_of(lm)._replace(model=served.model, is_redirected=True)
    return served


def check_model(lm: dspy.LM) -> None:
    """Raise `UsageError` for a mistyped prefix or setting.

    DSPy would report either only at the first call, and misleadingly, as "litellm is required".
    """
    try:
        backend = Backend(lm)
    except _SETUP_ERRORS as error:
        raise UsageError(f"Cannot use the model {lm.model} with these --eval-lm settings: {error}") from None
    if backend.is_native or importlib.util.find_spec("litellm"):
        return
    if lm.model.partition("/")[0] in _LITELLM_PREFIXES or lm.engine == "litellm" or lm.model_type == "text":
        raise UsageError(f"DSPy reaches {lm.model} through LiteLLM. Install it: pip install 'dspy[litellm]'.")
    if not backend.is_known:
        raise UsageError(f"DSPy knows no provider for the model {lm.model}. {_suggest_model(lm.model)}")
    others = lm.kwargs.keys() - {*_COMMON_SETTINGS, "api_key", "max_completion_tokens"}
    unknown = sorted(passthrough_keys(build_request(lm, "Hello")) or others)
    close = difflib.get_close_matches(unknown[0], _COMMON_SETTINGS, n=1, cutoff=0.7) if unknown else []
    advice = f"Did you mean {close[0]}?" if close else "To pass it on as it is, install dspy[litellm]."
    raise UsageError(f"DSPy cannot send the setting {', '.join(unknown)} to {lm.model}. {advice}")


def _suggest_model(name: str) -> str:
    prefix, _, rest = name.partition("/")
    if not rest:
        return f"Write it as provider/model, such as openai/{name}, or name your server with --eval-api-base."
    typos = difflib.get_close_matches(prefix.lower(), NATIVE_PREFIXES + _LITELLM_PREFIXES, n=1, cutoff=0.8)
    guesses = [f"{typo}/{rest}" for typo in typos] or [f"openrouter/{name}"]
    if prefix == "google":
        guesses.append(f"gemini/{rest}")
    return (
        f"Did you mean {' or '.join(guesses)}? For a server of your own, pass --eval-api-base. "
        "For another of LiteLLM's providers, install dspy[litellm]."
    )
