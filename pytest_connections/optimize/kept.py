"""Compiles kept in the eval folder, so that accepting one costs nothing and gives the program that was reviewed."""

from pathlib import Path

import dspy
from pydantic import BaseModel

from pytest_connections._util.hashing import fingerprint
from pytest_connections._util.writing import write_whole
from pytest_connections.lm.gateway import Gateway
from pytest_connections.optimize.compile import name_of
from pytest_connections.optimize.recipe import Optimizer, Recipe
from pytest_connections.provenance import code_id
from pytest_connections.results.run import Compile, Usage, known_sum
from pytest_connections.snapshots.program import SavedProgram


class Kept(BaseModel, ser_json_inf_nan="constants"):
    record: Compile
    saved: SavedProgram

    def write(self, path: Path) -> None:
        write_whole(path, self.model_dump_json())


def read_kept(path: Path) -> Kept | None:
    """With its record as that of a run that paid nothing for it. A missing or damaged one is compiled again."""
    try:
        kept = Kept.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None
    cost = known_sum([kept.record.usage.cost, kept.record.reused_cost])
    kept.record = kept.record.model_copy(update={"usage": Usage(), "reused_cost": cost, "kept": True})
    return kept


def kept_file(
    folder: Path, recipe: Recipe, model: str, optimizer: str | Optimizer, gateway: Gateway, sent: str
) -> Path:
    """It is named for all that a compile depends on. `sent` is the source's messages."""
    task, split = recipe.task, recipe.split
    code = [code_id(part, with_prompts=True) for part in (task.program, task.metric, optimizer)]
    settings = [task.name, task.kind.rules_text, task.pass_mark, task.labeled_demos, list(task.scores), sent]
    data = [[(sample.key, sample.labels_id) for sample in part] for part in (split.train, split.validation)]
    judge = recipe.judge or dspy.settings.lm
    own = [predictor.lm for predictor in task.program.predictors()]
    models = [lm and gateway.describe(lm) for lm in (recipe.lm, recipe.teacher, recipe.prompt_model, judge, *own)]
    options = getattr(optimizer, "__dict__", {}).items()
    knobs = {k: v for k, v in options if isinstance(v, str | int | float) and not k.endswith("threads")}
    search = [name_of(optimizer), knobs, recipe.auto, recipe.seed, dspy.__version__]
    return folder / "compiles" / f"{fingerprint(model, code, settings, data, models, search)}.json"
