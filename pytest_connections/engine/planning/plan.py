"""Describes a run's jobs as a `Plan`: an arm for each variant, with the gates that apply to it."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import dspy

from pytest_connections._util.hashing import fingerprint
from pytest_connections.engine.collector import Plan
from pytest_connections.engine.planning.config import Config
from pytest_connections.engine.planning.variants import Job, Variant
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.providers.models import given_name, origin_of
from pytest_connections.lm.providers.settings import label_of
from pytest_connections.results.gates import Gate, attach
from pytest_connections.results.run import Arm
from pytest_connections.task import Sample, Task
from pytest_connections.task.migration import unambiguous

_FOR_OPTIMIZE = ("optimizer", "teacher", "prompt_model", "auto", "split")


def make_plan(jobs: list[Job], config: Config, gateway: Gateway, *, is_rerun: bool = False) -> Plan:
    """Return the plan for these jobs. Raises `UsageError` for a gate that their cases could not decide.

    Args:
        jobs: What is to be played.
        config: The run's options.
        gateway: Knows each model's settings, and the secrets to mask.
        is_rerun: Whether the jobs were picked by how they did last time, as by pytest's `--lf`.
    """
    selected: dict[Variant, list[Sample]] = defaultdict(list)
    for job in jobs:
        selected[job.variant].append(job.sample)
    tasks = list(dict.fromkeys(variant.task for variant in selected))
    arms = [
        _arm(variant, samples, _first_with_same_metric(variant.task, tasks), config, gateway, is_rerun)
        for variant, samples in selected.items()
    ]
    gates, notes_on_gates = _gates_for(arms, tasks, config)
    notes = [*(note for variant in selected for note in variant.notes), *_unused_options(config), *notes_on_gates]
    cases = [job.planned for job in jobs]
    is_playable = not any(variant.stale for variant in selected)
    if is_playable:
        arms = attach(gates, arms, cases)
    return Plan.model_construct(arms=arms, cases=cases, notes=list(dict.fromkeys(notes)), is_playable=is_playable)


def _unused_options(config: Config) -> list[str]:
    """A note on each typed option that needs `--optimize`. A project's config may hold these for other runs."""
    unused = [] if config.optimize else [name for name in _FOR_OPTIMIZE if name in config.typed]
    return [f"--eval-{name.replace('_', '-')} does nothing without --optimize." for name in unused]


def _gates_for(arms: list[Arm], tasks: list[Task], config: Config) -> tuple[list[Gate], list[str]]:
    """The gates of the options and of the tasks, and a note on each configured gate that is left out."""
    gates, notes = [], []
    for gate in map(_read_gate, config.gate):
        # A config holds the gates of every model and task, and a run may play only some.
        if "gate" in config.typed or any(map(gate.is_for, arms)):
            gates.append(gate)
        else:
            notes.append(f"The gate {gate} is for a model or task that this run does not play.")
    for task in tasks:
        own = [_read_gate(text).for_task(task.name) for text in task.gates]
        gates += [gate for gate in own if any(map(gate.is_for, arms))]
    return gates, notes


def _read_gate(text: str) -> Gate:
    """Parse a gate. A model that it spells as `--model` does is given the name that reports use."""
    gate = Gate.parse(text)
    return gate if gate.model is None else replace(gate, model=label_of(gate.model))


def _first_with_same_metric(task: Task, tasks: list[Task]) -> str:
    """The name of the first task that is scored as this one is, so that the two can be compared."""
    return next(each.name for each in tasks if (each.metric, each.pass_mark) == (task.metric, task.pass_mark))


def _recorded_settings(lm: dspy.BaseLM, gateway: Gateway) -> dict[str, Any]:
    """What the run records of a model, for comparisons to say what has changed."""
    settings, origin, engine = gateway.settings(lm), origin_of(lm), type(lm.engine)
    if settings["endpoint"] == f"{engine.__module__}.{engine.__qualname__}":
        settings["endpoint"] = engine.__name__  # so that moving the engine's class is no change
    if origin.label.partition("[")[0] != origin.name:  # it plays under another name, perhaps another model's
        settings["actual model"] = origin.name
    return settings


def _arm(
    variant: Variant, samples: list[Sample], metric_of: str, config: Config, gateway: Gateway, is_rerun: bool
) -> Arm:
    """The arm of a variant, given the sample of each of its selected jobs."""
    task, saved = variant.task, variant.saved
    selected = sum(not sample.required for sample in samples)
    collected = len(variant.samples) * config.repeats
    return Arm(
        **variant.id._asdict(),
        rules=task.kind.rules,
        rules_id=fingerprint(task.kind.rules_text),
        scores=list(task.scores),
        counts=list(task.counts),
        lower_is_better=task.lower_is_better,
        label=task.label or "",
        words=task.kind.words,
        colors=dict(task.kind.colors),
        settings=_recorded_settings(variant.lm, gateway),
        origin=variant.origin,
        program_id=saved.id if saved else "",
        prompt=gateway.secrets.scrub(saved.prompt_text()) if saved else "",
        metric_of=metric_of,
        judge=given_name(variant.judge) if variant.judge else "",
        user=", ".join(sorted({given_name(lm) for lm in variant.users})),
        reviews=variant.reviews,
        prefer=task.prefer or "",
        data_keys=[sample.key for sample in task.test_samples],
        former_keys=unambiguous(sample.former for sample in task.test_samples),
        sample_id="" if variant.stale else fingerprint(sorted(each.key for each in variant.samples), config.repeats),
        collected=collected,
        selected=selected,
        required=len(samples) - selected,
        is_rerun=is_rerun and selected < collected,
        left_out=variant.left_out,
    )
