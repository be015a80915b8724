"""The non-public DSPy names that optimize/ builds on.

Importing them loads all of DSPy's optimizers, and IPython if it is installed, which is slow. So a run that compiles
nothing must not import this module.
"""

from dspy.propose import GroundedProposer
from dspy.propose.dataset_summary_generator import create_dataset_summary
from dspy.teleprompt.mipro_optimizer_v2 import (
    AUTO_RUN_SETTINGS,
    BOOTSTRAPPED_FEWSHOT_EXAMPLES_IN_CONTEXT,
    MIN_MINIBATCH_SIZE,
)

# The output fields in which DSPy's optimizers ask a model for a new instruction.
PROPOSAL_FIELDS = frozenset(
    {"proposed_instruction", "new_instruction", "improved_instruction", "module_advice", "natural_language_rules"}
)

__all__ = [
    "AUTO_RUN_SETTINGS",
    "BOOTSTRAPPED_FEWSHOT_EXAMPLES_IN_CONTEXT",
    "MIN_MINIBATCH_SIZE",
    "GroundedProposer",
    "create_dataset_summary",
]
