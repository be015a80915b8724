"""The messages of DSPy's XML adapter, with the instructions and demos rendered once instead of for every guess.

With four demos, that takes an eighth of the time.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import dspy
from dspy.lm15 import Message

from pytest_connections._dspy.formatting import Prompt, template_key, user_message

_STOCK = dspy.XMLAdapter()
_SCALARS = {str, int, bool}


class _Frame(NamedTuple):
    """The parts of a prompt that are the same for every guess."""

    system: str
    examples: tuple[Message, ...]
    input_names: tuple[str, ...]
    reminder: str


def render_prompt(signature: Any, demos: list[Any], inputs: dict[str, Any]) -> Prompt:
    """Returns what `dspy.XMLAdapter().format` does for these arguments."""
    # Optimizers edit signatures and demos in place, so the cache's key is their present content. The values' types
    # are part of it, because 1 == True although the two are rendered differently.
    template = template_key(_STOCK, signature)
    shown = tuple(tuple(demo.items()) for demo in demos)
    kinds: tuple[Any, ...] = tuple(type(value) for fields in (inputs.items(), *shown) for _, value in fields)
    if template is None or not _SCALARS.issuperset(kinds):
        return _STOCK.format(signature, demos, inputs)
    frame = _frame(signature, shown, also_key=(template, kinds))
    fields = [f"<{name}>\n{inputs[name]}\n</{name}>" for name in frame.input_names if name in inputs]
    return Prompt((*frame.examples, user_message("\n\n".join([*fields, frame.reminder]))), frame.system)


@lru_cache(maxsize=64)
def _frame(signature: Any, demos: tuple[Any, ...], also_key: object) -> _Frame:
    """Renders the fixed parts. `also_key` only makes the cache tell apart arguments that compare equal."""
    blank = _STOCK.format(signature, [dict(demo) for demo in demos], {})
    return _Frame(blank.system, blank.messages[:-1], tuple(signature.input_fields), blank.messages[-1].text)
