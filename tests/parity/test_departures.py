"""Where a compile departs from plain DSPy on purpose: metrics that DSPy has no notion of, and what snapshots refuse."""

from types import MethodType, SimpleNamespace

import dspy
import numpy as np
import pytest

from pytest_connections import Task
from pytest_connections._util.errors import UsageError
from tests.engine.programs import models_asked, own_lm
from tests.parity import programs
from tests.parity.model import respond
from tests.parity.programs import closeness, exact
from tests.parity.test_optimizers import bootstrap, gepa, stock_mipro
from tests.simulated.player import field, tagged


@pytest.fixture
def compile_with(play, provider):
    provider.respond = respond

    def compile_with(optimizer, metric=exact, program=None, **fields):
        task = Task("t", program or programs.one_step(), programs.questions(15), metric, **fields)
        return play(task, optimize=True, optimizer=optimizer, split=(8, 4, 3))

    return compile_with


def with_success(example, prediction, trace=None):
    return dspy.Prediction(score=closeness(example, prediction), success=exact(example, prediction))


def as_dict(example, prediction, trace=None):
    return {"score": closeness(example, prediction), "success": exact(example, prediction)}


@pytest.mark.parametrize(("threshold", "errors"), [(None, {0}), (0.6, {0, 1})])
@pytest.mark.parametrize(
    ("metric", "pass_mark"), [(closeness, 0.9), (programs.explained, 0.9), (with_success, None), (as_dict, None)]
)
def test_success_decides_the_demos_unless_the_optimizer_has_a_threshold(
    compile_with, provider, metric, pass_mark, threshold, errors
):
    def off_by_up_to_two(messages):
        number = int(field("question", messages[-1]["content"])[-4:-1])
        return tagged(answer=number + number % 3)

    def keeping_the_demos(recipe):
        optimizers.append(bootstrap(metric_threshold=threshold, max_bootstrapped_demos=8, max_labeled_demos=0)(recipe))
        return optimizers[0]

    provider.respond, optimizers = off_by_up_to_two, []
    compile_with(keeping_the_demos, metric, pass_mark=pass_mark)
    assert {int(demo.answer) - int(demo.question[-4:-1]) for demo in optimizers[0].student.demos} == errors


def test_gepa_reads_a_dict_as_it_reads_a_prediction(compile_with, provider, tmp_path, monkeypatch):
    requests = []
    for form in (dspy.Prediction, dict):

        def metric(*arguments, form=form):
            return form(**programs.for_each_predictor(*arguments))

        (folder := tmp_path / form.__name__).mkdir()
        monkeypatch.chdir(folder)
        run = compile_with(gepa(gepa_kwargs={"frontier_type": "objective"}), metric, programs.TwoSteps())
        assert run.verdict == "passed", run.reason
        requests.append({seen.raw for seen in provider.requests})
    assert requests[0] == requests[1]


def test_an_optimizer_takes_the_model_under_test_for_dspys_default(compile_with, provider):
    with dspy.context(lm=own_lm(provider, "configured")):
        assert compile_with(stock_mipro).verdict == "passed"
    assert models_asked(provider) == {"sim"}


def knn(recipe):
    train = [sample.example for sample in recipe.split.train]
    return dspy.KNNFewShot(2, train, dspy.Embedder(lambda texts: np.ones((len(texts), 2)), caching=False))


def needing_more(recipe):
    return SimpleNamespace(compile=lambda student, *, trainset, eval_kwargs: student)


@pytest.mark.parametrize(
    ("optimizer", "message"), [(knn, "new demos for each input"), (needing_more, "'eval_kwargs'.*functools.partial")]
)
def test_an_optimizer_that_cannot_work_is_refused_before_any_call(compile_with, provider, optimizer, message):
    with pytest.raises(UsageError, match=message):
        compile_with(optimizer)
    assert provider.received == 0


@pytest.mark.parametrize(
    ("change", "what"),
    [
        (lambda it: setattr(it, "signature", dspy.Signature("question -> reply")), "the program's structure"),
        (lambda it: setattr(it, "forward", MethodType(lambda self, question: None, it)), "forward method"),
        (lambda it: it.config.update(temperature=0.5), "the settings of the predictor self"),
        (lambda it: it.fields.update(answer={"threshold": 0.3}), "the settings of the predictor self"),
        (lambda it: it.set_lm(dspy.LM("openai/finetuned")), "the model of the predictor self"),
    ],
)
def test_a_result_that_a_snapshot_cannot_hold_fails_the_compile(compile_with, change, what):
    def compile(student, *, trainset):
        changed = student.deepcopy()
        change(changed)
        return changed

    source = programs.one_step()
    run = compile_with(lambda recipe: SimpleNamespace(compile=compile), program=source)
    assert (run.verdict, what in run.reason) == ("failed", True)
    assert (source.config, source.fields, source.lm) == ({}, {}, None)
