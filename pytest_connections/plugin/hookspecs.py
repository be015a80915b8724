"""The hooks that a conftest can implement."""

from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_connections.optimize.recipe import Recipe


@pytest.hookspec(firstresult=True)
def pytest_eval_optimizer(recipe: "Recipe") -> Any:
    """Return the DSPy optimizer for `--optimize` to use, or None for the one that `--eval-optimizer` names.

    The optimizer's calls are limited, stored and metered like all others.

    Args:
        recipe: What is to be compiled. Give the optimizer `recipe.metric`, and `recipe.prompt_model` or
            `recipe.teacher` if it takes models.
    """
