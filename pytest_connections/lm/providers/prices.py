"""A model's price, and the values of `--eval-price`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pytest_connections._util.errors import UsageError
from pytest_connections.lm.providers.settings import label_of


@dataclass(frozen=True)
class Price:
    """A model's rates, in US dollars per million tokens.

    Attributes:
        input: For the prompt.
        output: For the reply.
        cached_input: For the part of the prompt that is read from a cache. By default, the same as `input`.
        cache_write: For the part that is written to a cache. By default, Anthropic's markup on `input`.
        reasoning: For reasoning tokens. By default, the same as `output`.
    """

    input: float
    output: float
    cached_input: float | None = None
    cache_write: float | None = None
    reasoning: float | None = None

    def of(self, tokens: Any, *, long_cache: bool = False) -> float | None:
        """Return the cost of an `lm15.Usage`, or None if it lacks a count. `long_cache` means an hour's cache."""
        if tokens.input_tokens is None or tokens.output_tokens is None:
            return None
        cached, written = tokens.cache_read_tokens or 0, tokens.cache_write_tokens or 0
        reasoning = tokens.reasoning_tokens or 0
        usual_write = self.input * (2 if long_cache else 1.25)
        millionths: float = (
            (tokens.input_tokens - cached - written) * self.input
            + cached * (self.input if self.cached_input is None else self.cached_input)
            + written * (usual_write if self.cache_write is None else self.cache_write)
            + (tokens.output_tokens - reasoning) * self.output
            + reasoning * (self.output if self.reasoning is None else self.reasoning)
        )
        return millionths / 1e6


def parse_prices(texts: Sequence[str], models: list[str]) -> dict[str, Price]:
    """Read the values of `--eval-price`, and return the prices by each model's label or name.

    A price that names no model applies to each of `models` that has none of its own.
    """
    general: Price | None = None
    prices: dict[str, Price] = {}
    for text in texts:
        if not (match := re.fullmatch(r"(?:(.+)=)? *(\d*\.?\d+(?:, *\d*\.?\d+){1,3})", text.strip())):
            raise UsageError(
                "--eval-price takes [MODEL=]INPUT,OUTPUT[,CACHED[,CACHE_WRITE]] in dollars per million tokens, "
                f"such as 0.15,0.60, and was given {text!r}."
            )
        price = Price(*map(float, match[2].split(",")))
        if match[1]:
            prices[label_of(match[1])] = price
        else:
            general = price
    rest = [label for label in models if label.partition("[")[0] not in prices]
    return dict.fromkeys(rest, general) | prices if general else prices
