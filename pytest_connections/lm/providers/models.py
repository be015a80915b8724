"""From a model as the user names it to a `dspy.LM`."""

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
    """What the user said of a model, kept on its LM and so on every copy."""

    model: str  # the LM's own when this was written: a copy with another model is another model
    name: str
    label: str
    key_variable: str | None = None
    is_redirected: bool = False


def origin_of(lm: dspy.BaseLM) -> Origin:
    origin: Origin | None = getattr(lm, "eval_origin", None)
    return origin if origin and origin.model == lm.model else Origin(lm.model, lm.model, lm.model)


def given_name(lm: dspy.BaseLM) -> str:
    """The model's label in reports, gates and snapshots."""
    return origin_of(lm).label


def make_lm(spec: str | dspy.BaseLM, defaults: Mapping[str, Any], api_base: str | None) -> dspy.BaseLM:
    """The model that `NAME[key=value,...]` or a user's LM stands for. Its own settings beat `defaults`."""
    if "name" in defaults:
        raise UsageError("A name is for one model: --model 'MODEL[name=LABEL]'.")
    name, own = parse_model(spec) if isinstance(spec, str) else (spec.model, {})
    try:
        lm = _from_name(name, own, defaults) if isinstance(spec, str) else _from_lm(spec, defaults)
        if "api_base" in own and not _has_own_dialect(name) and not _is_registered(lm):
            return _redirected(lm, own["api_base"])
        return at_server(lm, api_base)
    except UsageError:
        raise
    except _SETUP_ERRORS as error:
        raise UsageError(f"Cannot use the model {name}: {error}") from None


def _from_name(name: str, own: dict[str, Any], defaults: Mapping[str, Any]) -> dspy.LM:
    settings = {**defaults, **own}
    label = settings.pop("name", None) or with_brackets(name, own)
    lm = dspy.LM(name, **_for_dspy(settings))
    lm.eval_origin = Origin(name, name, label, settings.get("api_key_env"))
    return lm


def _from_lm(given: dspy.BaseLM, defaults: Mapping[str, Any]) -> dspy.BaseLM:
    own = {key: value for key, value in given.kwargs.items() if value is not None}
    is_hosted = isinstance(given.engine, str)
    unset = {key: value for key, value in _for_dspy(defaults).items() if key not in own}
    lm = given.copy(**{key: value for key, value in unset.items() if is_hosted or key not in CLIENT_KEYS})
    if is_hosted and not hasattr(given, "eval_origin"):
        shown = {key: value for key, value in harmless(own).items() if key not in CLIENT_KEYS}
        lm.eval_origin = Origin(lm.model, lm.model, with_brackets(lm.model, shown))
    return lm


def _for_dspy(given: Mapping[str, Any]) -> dict[str, Any]:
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
    """The model as `--eval-api-base` serves it, unless it has a server or an engine of its own."""
    if not api_base or not isinstance(lm.engine, str) or lm.kwargs.get("api_base") or lm.kwargs.get("base_url"):
        return lm
    if _is_registered(lm):
        return lm
    if _has_own_dialect(lm.model) and not hasattr(lm, "eval_origin"):
        # The program's own key and headers for another provider are not this server's to see.
        lm = lm.copy(**dict.fromkeys(CLIENT_KEYS - {"timeout"}))
    return _redirected(lm, api_base)


def _is_registered(lm: dspy.LM) -> bool:
    return bool(lm15.registered_providers()) and Backend(lm).is_registered


def _has_own_dialect(name: str) -> bool:
    prefix = name.partition("/")[0]
    return "/" in name and prefix not in _CHAT_PREFIXES and prefix in (*NATIVE_PREFIXES, *_LITELLM_PREFIXES)


def _redirected(lm: dspy.LM, api_base: str) -> dspy.LM:
    """The model at an OpenAI-compatible chat server."""
    has_prefix = "/" in lm.model and lm.model.partition("/")[0] in _CHAT_PREFIXES
    served = lm.copy(
        model=lm.model if has_prefix else f"openai/{lm.model}",
        model_type="chat" if lm.model_type == "auto" else lm.model_type,
        api_base=api_base,
    )
    served.eval_origin = origin_of(lm)._replace(model=served.model, is_redirected=True)
    return served


def check_model(lm: dspy.LM) -> None:
    """Name the mistakes that DSPy would report, at the first call, as a missing LiteLLM."""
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
