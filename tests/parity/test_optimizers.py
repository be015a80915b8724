"""The same program, metric and optimizer, in plain DSPy and here, send the same requests and compile the same program.

This is the suite that tells whether a new release of DSPy still works.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import dspy
import optuna
import pytest
from optuna.samplers import TPESampler

from pytest_connections import Connections, Task, load_program
from pytest_connections.optimize.split import split
from pytest_connections.snapshots.program import SavedProgram
from tests.engine.programs import own_lm
from tests.parity import programs
from tests.parity.model import MODEL, output_fields, respond, stumbling
from tests.parity.programs import OnlyCall, TwoSteps, Typed, agent, closeness, exact, explained, one_step

SEED = 3


@dataclass(frozen=True)
class Script:
    """What a DSPy script is made of.

    Attributes:
        optimizer: Makes DSPy's optimizer from a recipe.
        built_in: The name of our optimizer that stands for it. Without one, it goes through the hook.
        as_class: Whether the task is given `program` itself, and not an instance.
        sizes: How many examples are for training, for validation and held out.
        respond: The model.
        adapter: The one that the script configures.
    """

    optimizer: Callable
    program: Callable = one_step
    metric: Callable = exact
    built_in: str | None = None
    as_class: bool = False
    labeled_demos: int = 4
    sizes: tuple = (8, 4, 3)
    respond: Callable = respond
    adapter: dspy.Adapter | None = None


def bootstrap(**options):
    return lambda recipe: dspy.BootstrapFewShot(recipe.metric, **{"max_labeled_demos": 5} | options)


def random_search(recipe):
    return dspy.BootstrapFewShotWithRandomSearch(recipe.metric, max_labeled_demos=2, num_candidate_programs=2)


def with_optuna(recipe):
    return dspy.BootstrapFewShotWithOptuna(recipe.metric, max_labeled_demos=2, num_candidate_programs=3)


def gepa(**options):
    return lambda recipe: dspy.GEPA(recipe.metric, max_metric_calls=30, reflection_lm=recipe.prompt_model, **options)


gepa_with_misses = gepa(add_format_failure_as_feedback=True)


def light_gepa(recipe):
    return dspy.GEPA(recipe.metric, auto="light", reflection_lm=recipe.prompt_model, seed=SEED)


def simba(max_demos):
    """With no room for demos, every step writes a rule."""
    return lambda recipe: dspy.SIMBA(metric=recipe.metric, bsize=8, num_candidates=6, max_steps=1, max_demos=max_demos)


def copro(recipe):
    optimizer = dspy.COPRO(recipe.prompt_model, recipe.metric, breadth=3, depth=2)
    optimizer.compile = partial(optimizer.compile, eval_kwargs={"num_threads": 2})
    return optimizer


def infer_rules(recipe):
    return dspy.InferRules(num_candidates=2, metric=recipe.metric, max_labeled_demos=2)


def stock_mipro(recipe):
    return dspy.MIPROv2(recipe.metric, max_labeled_demos=recipe.task.labeled_demos, seed=SEED)


mipro = partial(Script, stock_mipro, built_in="mipro")

SCRIPTS = {
    "LabeledFewShot, typed fields": Script(lambda recipe: dspy.LabeledFewShot(3), Typed),
    "Bootstrap": Script(bootstrap(), TwoSteps),
    "Bootstrap, a graded metric": Script(bootstrap(), metric=closeness),
    "Bootstrap, a threshold": Script(bootstrap(metric_threshold=0.6), metric=closeness),
    "Bootstrap, a Prediction": Script(bootstrap(), metric=explained),
    "Bootstrap, a Prediction and a threshold": Script(bootstrap(metric_threshold=0.6), metric=explained),
    "Bootstrap, a verdict that is no number": Script(bootstrap(), metric=programs.truthy_for_demos),
    "Bootstrap, several rounds": Script(bootstrap(max_rounds=2), TwoSteps, as_class=True),
    "Bootstrap, an agent": Script(bootstrap(), agent, closeness),
    "Bootstrap, hops": Script(bootstrap(), programs.Hops, as_class=True),
    "Bootstrap, JSON": Script(bootstrap(), Typed, adapter=dspy.JSONAdapter()),
    "Bootstrap, only __call__": Script(bootstrap(), OnlyCall, programs.Marker()),
    "random search": Script(random_search, TwoSteps, programs.strict_for_demos),
    "Optuna": Script(with_optuna, metric=closeness),
    "GEPA, feedback for one predictor": Script(gepa(), TwoSteps, programs.for_each_predictor),
    "GEPA, objectives": Script(
        gepa(gepa_kwargs={"frontier_type": "objective"}), TwoSteps, programs.for_each_predictor, as_class=True
    ),
    "GEPA, a plain number": Script(gepa(), metric=programs.in_gepas_form),
    "GEPA, an agent": Script(gepa(), agent, programs.in_gepas_form),
    "GEPA, an agent out of turns": Script(gepa_with_misses, agent, programs.in_gepas_form, respond=stumbling),
    "GEPA, misses": Script(gepa_with_misses, TwoSteps, programs.for_each_predictor, respond=stumbling),
    "gepa": Script(light_gepa, Typed, programs.for_each_predictor, built_in="gepa"),
    "SIMBA, demos": Script(simba(1), metric=closeness),
    "SIMBA, rules from a Prediction": Script(simba(0), TwoSteps, explained),
    "SIMBA, misses": Script(simba(0), metric=closeness, respond=stumbling),
    "COPRO": Script(copro, TwoSteps, closeness),
    "InferRules": Script(infer_rules),
    "InferRules, a class": Script(infer_rules, Typed, as_class=True),
    "MIPROv2 through the hook": Script(stock_mipro, Typed),
    "mipro, minibatches": mipro(sizes=(8, 51, 3)),
    "mipro, two predictors and a graded metric": mipro(TwoSteps, closeness),
    "mipro, a Prediction": mipro(metric=explained),
    "mipro, typed fields": mipro(Typed, programs.strict_for_demos),
    "mipro, an agent": mipro(agent, closeness, respond=stumbling),
    "mipro, a class": mipro(TwoSteps, as_class=True),
    "mipro, a source with demos": mipro(programs.with_demos),
    "mipro, a source with demos and no labelled ones": mipro(programs.with_demos, labeled_demos=0),
    "mipro, no demo to be found": mipro(metric=lambda e, p, trace=None: not trace and closeness(e, p), labeled_demos=0),
    "mipro, hops": mipro(programs.Hops),
    "mipro, misses": mipro(respond=stumbling),
    "mipro, only __call__": mipro(OnlyCall, programs.Marker()),
}


@pytest.fixture(autouse=True)
def _short_and_seeded(monkeypatch):
    """GEPA's lightest budget is hundreds of plays, and BootstrapFewShotWithOptuna takes no seed."""
    monkeypatch.setattr(dspy.GEPA, "auto_budget", lambda *args, **kwargs: 30)
    create = optuna.create_study
    monkeypatch.setattr(optuna, "create_study", lambda **given: create(**{"sampler": TPESampler(seed=0)} | given))


def sent(provider):
    """The distinct requests since the last time of asking, each with its messages."""
    requests = {json.dumps(seen.body): seen.messages for seen in provider.requests}
    provider.reset()
    return requests


def scores_of(program, metric, examples):
    results = dspy.Evaluate(devset=examples, metric=metric, num_threads=1)(program).results
    return [float(score) for *_, score in results]


def in_plain_dspy(script, task, provider):
    """Compile as a script does, on the examples that we would use, and score the source and the result."""
    parts, lm = split(task, SEED, script.sizes), own_lm(provider, MODEL, cache=False)
    train, validation, held_out = (
        [sample.example for sample in part] for part in (parts.train, parts.validation, parts.held_out)
    )
    with dspy.context(lm=lm, disable_history=True):
        before = scores_of(script.program(), script.metric, held_out)
        optimizer = script.optimizer(SimpleNamespace(metric=script.metric, prompt_model=lm, task=task))
        takes_valset = not isinstance(optimizer, dspy.LabeledFewShot | dspy.SIMBA | dspy.COPRO)
        more = {"valset": validation} if takes_valset and type(optimizer) is not dspy.BootstrapFewShot else {}
        compiled = optimizer.compile(script.program(), trainset=train, **more)
        requests = sent(provider)
        after = scores_of(compiled, script.metric, held_out)
    ids, by_result = [sample.id for sample in parts.held_out], sent(provider)
    return SimpleNamespace(
        requests=requests | by_result,
        requests_of_result=by_result,
        scores=[dict(zip(ids, scores, strict=True)) for scores in (before, after)],
        prompt=SavedProgram.of(compiled).prompt_text(),
        held_out=held_out,
    )


@pytest.mark.parametrize("script", SCRIPTS.values(), ids=SCRIPTS)
def test_a_compile_is_plain_dspys(play, provider, script, monkeypatch):
    provider.respond = script.respond
    monkeypatch.setattr(programs.Survey, "__doc__", programs.Survey.__doc__)  # in plain DSPy, InferRules rewrites it
    program = script.program if script.as_class else script.program()
    examples, judge = programs.questions(sum(script.sizes)), own_lm(provider, MODEL)
    task = Task("t", program, examples, script.metric, labeled_demos=script.labeled_demos, judge=judge)
    with dspy.context(adapter=script.adapter):
        compare_with_plain_dspy(script, task, play, provider)


def test_a_compile_of_connections_is_stock_mipros(play, provider, player):
    def solved(example, prediction, trace=None):
        return task.metric(example, prediction, trace)["success"]

    player.demo_bonus, task = 0.1, Connections().build()
    compare_with_plain_dspy(mipro(task.module.deepcopy, solved, sizes=(10, 4, 3)), task, play, provider)


def compare_with_plain_dspy(script, task, play, provider):
    """Compile both ways, and compare the requests, the prompts, the held-out scores and what the snapshot sends."""
    lm = own_lm(provider, MODEL)
    source = SavedProgram.of(task.module).prompt_text()

    optimizer = script.built_in or script.optimizer
    run = play(task, model=lm, optimize=True, optimizer=optimizer, split=script.sizes, seed=SEED, concurrency=4)
    ours = sent(provider)
    assert (run.verdict, run.snapshots and run.snapshots[0].summary[:5]) == ("passed", "wrote"), str(run)
    assert SavedProgram.of(task.module).prompt_text() == source
    (snapshot,) = Path.cwd().rglob("*.program.yaml")
    loaded = load_program(snapshot, script.program())
    theirs = in_plain_dspy(script, task, provider)

    if script.built_in == "mipro":
        check_mipros_requests(ours, theirs.requests, task)
    else:
        assert sorted(ours) == sorted(theirs.requests)
    assert [arm.prompt for arm in run.arms] == [source, theirs.prompt]
    assert theirs.prompt != source
    cases = run.cases_by_arm()
    assert [{case.id: case.scores["score"] for case in cases[arm.id]} for arm in run.arms] == theirs.scores

    with dspy.context(lm=own_lm(provider, MODEL, cache=False)):
        scores_of(loaded, script.metric, theirs.held_out)
    assert sorted(sent(provider)) == sorted(theirs.requests_of_result)


def check_mipros_requests(ours, theirs, task):
    """Ours skips the proposals that MIPROv2 throws away, and starts some plays that turn out not to be needed."""
    skipped = [output_fields(theirs[request]) for request in theirs.keys() - ours.keys()]
    first_proposal = [["program_description"], ["module_description"], ["proposed_instruction"]]
    assert [fields for fields in skipped if fields not in first_proposal] == []
    assert skipped.count(["proposed_instruction"]) == len(task.module.predictors())
    added = [output_fields(ours[request]) for request in ours.keys() - theirs.keys()]
    assert [fields for fields in added if fields in first_proposal] == []
    assert len(added) < 0.5 * len(theirs)
