"""Every call belongs to a case, a judge or a test, and the run knows which model answered it."""

import asyncio
import contextlib
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.pool import ThreadPool

import dspy
import pytest
from dspy.evaluate import SemanticF1
from dspy.utils import DummyLM

from tests.engine.programs import exact, models_asked, own_lm, quiz, right_answers
from tests.simulated import Raw
from tests.simulated.player import tagged


@pytest.fixture
def prod(provider):
    """The application's model is configured and always right, and any other always wrong."""
    provider.respond = lambda m: (
        right_answers(m) if provider.requests[-1].body["model"] == "prod" else tagged(answer="?")
    )
    dspy.configure(lm=own_lm(provider, "prod", cache=False))
    yield provider
    dspy.configure(lm=None)


@pytest.fixture(scope="module")
def pools():
    with ThreadPoolExecutor(2) as executor, ThreadPool(2) as pool:
        yield executor, pool


def in_a_new_executor(job, pools):
    with ThreadPoolExecutor() as executor:
        return executor.submit(job).result()


def in_a_plain_thread(job, pools):
    results = []
    thread = threading.Thread(target=lambda: results.append(job()))
    thread.start()
    thread.join()
    return results[0]


def in_a_loops_executor(job, pools):
    async def main():
        return await asyncio.get_running_loop().run_in_executor(None, job)

    return asyncio.run(main())


@pytest.mark.parametrize(
    "hand_over",
    [
        in_a_new_executor,
        in_a_plain_thread,
        in_a_loops_executor,
        lambda job, pools: next(pools[0].map(lambda _: job(), [0])),
        lambda job, pools: pools[1].map(func=lambda _: job(), iterable=[0])[0],
        lambda job, pools: in_a_new_executor(lambda: in_a_plain_thread(job, pools), pools),
    ],
)
def test_work_on_other_threads_belongs_to_its_case(play, prod, pools, hand_over):
    task = quiz(lambda self, question: hand_over(lambda: self.predict(question=question), pools))
    run = play(task, model=["sim", "other"])
    assert (run.verdict, models_asked(prod), run.usage.calls) == ("passed", {"sim", "other"}, 12)
    assert all(not case.success and [call.model for call in case.calls] == [case.model] for case in run.cases)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("forwards_errors", [True, False])
def test_a_call_of_nobodys_is_not_made_and_fails_the_run(play, prod, forwards_errors):
    jobs = queue.Queue()

    def serve():
        while job := jobs.get():
            with contextlib.suppress(*[Exception] * forwards_errors):
                job[1].append(job[0]())
            job[2].set()

    def forward(self, question):
        jobs.put((lambda: self.predict(question=question), results := [], done := threading.Event()))
        done.wait(5)
        return results[0] if results else dspy.Prediction(answer="")

    threading.Thread(target=serve, daemon=True).start()
    run = play(quiz(forward))
    jobs.put(None)
    assert (run.verdict, prod.received, "openai/prod belongs to no case" in run.reason) == ("failed", 0, True)


def test_a_model_that_is_never_called_fails_the_run(play, prod):
    def forward(self, question):
        with dspy.context(lm=own_lm(prod, "prod")):
            return self.predict(question=question)

    run = play(quiz(forward), gate="success>=0.5")
    assert (run.verdict, "never called sim: openai/prod answered" in run.reason) == ("failed", True)
    assert play(quiz(lambda self, question: dspy.Prediction(answer="a1"))).verdict == "failed"


def test_a_program_whose_predictors_all_have_their_own_model_is_refused(play, prod):
    task = quiz()
    task.program.set_lm(own_lm(prod, "prod"))
    with pytest.raises(ValueError, match=r"own \(openai/prod\)"):
        play(task)
    assert prod.received == 0


def test_the_report_names_the_predictors_with_a_model_of_their_own(play, prod):
    task = quiz(lambda self, question: self.predict(question=self.rewrite(question=question).answer))
    task.program.rewrite = dspy.Predict("question -> answer")
    task.program.rewrite.set_lm(own_lm(prod, "prod"))
    run = play(task)
    (line,) = [line for line in str(run).splitlines() if "openai/prod" in line]
    assert (run.verdict, "rewrite" in line) == ("passed", True)


def swallow(self, question):
    try:
        return self.predict(question=question)
    except:  # noqa: E722
        return dspy.Prediction(answer="")


def gather(self, question):
    async def main():
        return await asyncio.gather(self.predict.acall(question=question), return_exceptions=True)

    return dspy.Prediction(answer=getattr(asyncio.run(main())[0], "answer", ""))


def reraise_as_a_bug(self, question):
    return swallow(self, question).no_such_field


@pytest.mark.parametrize("forward", [swallow, gather, reraise_as_a_bug])
@pytest.mark.parametrize("fault", ["bad key", "cap", "rejected"])
def test_a_failed_call_is_never_a_loss_whatever_the_program_does_next(play, quizzed, forward, fault):
    if fault != "cap":
        too_long = Raw(400, {"error": {"message": "Too long.", "code": "context_length_exceeded"}})
        quizzed.respond = lambda messages: Raw(401, "No.") if fault == "bad key" else too_long
    if forward is reraise_as_a_bug and fault == "cap":
        forward = swallow
    run = play(quiz(forward), max_cost=0.002 if fault == "cap" else None)
    assert (run.verdict, False in [case.success for case in run.cases]) == ("incomplete", False)


def test_a_judges_swallowed_failure_is_no_loss_either(play, provider):
    provider.respond = lambda m: Raw(401, "No.") if provider.requests[-1].body["model"] == "judge" else right_answers(m)
    judge = quiz(swallow).program
    run = play(quiz(metric=lambda example, prediction: bool(judge(question="?").answer), judge="judge"))
    assert (run.verdict, run.cases) == ("incomplete", [])


def semantic(**fields):
    task = quiz(dspy.Predict("question -> response"), SemanticF1(), count=2, pass_mark=0.5, **fields)
    for example in task.examples:
        example.response = example.answer
    return task


def as_a_judge(messages):
    return (
        tagged(plan="Same.", precision=1, recall=1) if "precision" in messages[0]["content"] else tagged(response="a")
    )


@pytest.mark.parametrize(("fields", "judge"), [({}, "prod"), ({"judge": "named"}, "named")])
def test_the_metric_runs_under_the_judge(play, prod, fields, judge):
    prod.respond = as_a_judge
    run = play(semantic(**fields))
    asked = {("precision" in seen.messages[0]["content"], seen.body["model"]) for seen in prod.requests}
    assert asked == {(False, "sim"), (True, judge)}
    assert [(case.success, case.cost, case.metric_cost) for case in run.cases] == [(True, 0.001, 0.001)] * 2
    assert run.arms[0].judge.endswith(judge)


def test_a_metric_with_no_judge_is_refused_at_its_first_call(play, provider):
    provider.respond = as_a_judge
    run = play(semantic(), concurrency=1)
    assert (run.verdict, "judge=MODEL" in run.reason, models_asked(provider)) == ("failed", True, {"sim"})
    assert not any("precision" in seen.messages[0]["content"] for seen in provider.requests)


def test_a_reply_that_made_the_judge_raise_is_bought_again(play, provider):
    provider.respond = lambda messages: "Hmm." if "precision" in messages[0]["content"] else as_a_judge(messages)
    assert play(semantic(judge="named")).verdict == "failed"
    provider.respond = as_a_judge
    assert (play(semantic(judge="named")).verdict, models_asked(provider)) == ("passed", {"named"})


def test_an_edited_dummy_gives_its_own_replies(play):
    for answer in ("a1", "a2"):
        run = play(quiz(count=1), model=DummyLM({"q1": {"answer": answer}}), api_base=None)
        assert run.cases[0].success == (answer == "a1")


def test_calls_side_by_side_do_not_add_their_seconds(play, quizzed):
    def forward(self, question):
        with ThreadPoolExecutor(4) as executor:
            futures = [executor.submit(self.predict, question=question + " " * n) for n in range(4)]
        return futures[0].result()

    quizzed.delay = 0.2
    judged = quiz(forward, lambda e, p: exact(e, dspy.Predict("question -> answer")(question="q1")), 1, judge="judge")
    (fresh,), (replayed,) = (play(judged, concurrency=1).cases for _ in range(2))
    own = [call.seconds for call in fresh.calls if call.asker == "program"]
    assert max(own) - 0.001 <= fresh.seconds < sum(own) - min(own)
    assert replayed.seconds == pytest.approx(fresh.seconds, abs=0.001)


def test_dspys_own_retriever_embeds_its_queries_through_the_gateway(play, quizzed):
    embedder = dspy.Embedder("openai/text-embedding-3-small", api_base=quizzed.url, api_key="none", caching=False)
    search = dspy.retrievers.Embeddings(["one", "two"], embedder, k=1, cache=False)
    task = quiz(lambda self, question: search(question) and self.predict(question=question))
    runs = [play(task) for _ in range(2)]
    assert [(run.verdict, run.usage.calls) for run in runs] == [("passed", 12), ("passed", 0)]
