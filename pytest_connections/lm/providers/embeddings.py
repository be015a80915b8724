"""A hosted `dspy.Embedder`, as a route like any other: the texts are its request, and the vectors its reply."""

import base64
import json
from array import array
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import dspy
from dspy import lm15

from pytest_connections._dspy.providers import embedding_client, embeddings_in, map_http_error
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.faults import Fault
from pytest_connections.lm.providers.prices import PriceList
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.secrets import public

# The settings that bear on the vectors. The rest are about the connection.
_VECTOR_SETTINGS = ("dimensions", "extra_body")


class EmbeddingRoute(Route):
    """An embedding model at OpenAI, Azure or a compatible server.

    Args:
        model: The model's name, with its prefix.
        settings: What DSPy would give to OpenAI's client.
        policy: The run's options.
    """

    def __init__(self, model: str, settings: Mapping[str, Any], policy: Policy) -> None:
        url = settings.get("base_url") or settings.get("azure_endpoint") or ""
        super().__init__(dspy.BaseLM(model, "embedding"), public(str(url)), policy)
        provider = "azure" if model.startswith("azure/") else "openai"
        self._wire_model = model.split("/", 1)[-1]
        self._settings = {**settings, "max_retries": 0}
        self.key_variable = "AZURE_OPENAI_API_KEY" if provider == "azure" else "OPENAI_API_KEY"
        self.price_list = PriceList(provider, self._wire_model)

    def request_for(self, texts: list[str]) -> lm15.Request:
        """Return a request that holds the texts, and the settings that bear on their vectors."""
        asked = {"input": texts} | {key: self._settings[key] for key in _VECTOR_SETTINGS if key in self._settings}
        return lm15.Request(model=self.lm.model, messages=(lm15.Message.user(json.dumps(asked)),))

    @cached_property
    def _client_and_arguments(self) -> tuple[Any, dict[str, Any]]:
        arguments = dict(self._settings)
        return embedding_client(self.lm.model, arguments), arguments  # This removes the client's settings.

    def send(self, request: lm15.Request) -> lm15.Response:
        try:
            import openai
        except ImportError:  # DSPy's own Embedder needs it too, but DSPy does not install it
            raise lm15.ConfigurationError("a hosted dspy.Embedder needs a package. Run: pip install openai") from None

        texts = json.loads(request.messages[0].text)["input"]
        try:
            client, arguments = self._client_and_arguments
            answer = client.embeddings.create(model=self._wire_model, input=texts, **arguments)
        except openai.APIStatusError as error:
            mapped = map_http_error(error.status_code, error.message, provider_code=error.code)
            wait = error.response.headers.get("retry-after", "")
            mapped.body, mapped.retry_after = {"error": error.body}, float(wait) if wait.isdigit() else None
            raise mapped from None
        except openai.APIConnectionError as error:
            failed = lm15.TransportError(str(error))
            failed.fault = Fault.TIMEOUT if isinstance(error, openai.APITimeoutError) else None
            raise failed from None
        except (openai.OpenAIError, TypeError) as error:
            raise lm15.ConfigurationError(str(error)) from None
        if len(vectors := embeddings_in(answer)) != len(texts):
            raise lm15.ServerError(f"{len(vectors)} vectors came for {len(texts)} texts")
        # They are stored as 32-bit floats, which is what the Embedder turns them into.
        packed = " ".join(base64.b64encode(array("f", vector).tobytes()).decode() for vector in vectors)
        counts = answer.usage.model_dump() if answer.usage else {}
        tokens = lm15.Usage(counts.get("prompt_tokens"), 0)
        message = lm15.Message.assistant(packed)
        return lm15.Response(None, self._wire_model, message, "stop", tokens, provider_data={"usage": counts})


def vectors_in(response: lm15.Response) -> list[list[float]]:
    """Unpack the vectors from a response of an `EmbeddingRoute`."""
    return [array("f", base64.b64decode(vector)).tolist() for vector in response.text.split()]
