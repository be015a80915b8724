"""What becomes of a batch once it is sent, against mocks of the three providers' batch APIs."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_connections.lm.batch import queue
from pytest_connections.lm.misses import miss_in
from pytest_connections.lm.reply import Reply
from pytest_connections.lm.stops import CallFailed, Stopped
from pytest_connections.results.run.calls import Miss
from tests.lm import shapes
from tests.lm.batch.apis import each_api, two_steps
from tests.lm.runs import database, wait_until
from tests.simulated import Raw
from tests.simulated.batches import EXPIRED, Batch


@each_api
def test_tomorrow_the_same_command_collects_and_submits_nothing_twice(run, provider, store, api):
    mock = provider.batch_api

    def hold_the_next(messages):
        mock.held = True
        return messages[-1]["content"] + "?"

    provider.respond = hold_the_next
    with run(api) as ask:
        cases = threading.Thread(target=ask.many, args=(4, two_steps(ask)))
        cases.start()
        wait_until(lambda: len(mock.batches) == 2 and "batch of 4 requests running" in ask.gateway.status())
    cases.join()
    assert "still open" in ask.notes
    with database(store) as db:
        db.execute("UPDATE replies SET created = created - 86400")
    with run(api, batch=False) as ask:
        assert "awaits collection" in ask.notes
        with pytest.raises(Stopped, match="already paid for"):
            two_steps(ask)("Question 0")
    mock.held = False
    with run(api, since=time.time() - 12 * 3600) as ask:
        replies = ask.many(4, two_steps(ask))
    assert [reply.response.text for reply in replies] == [f"Question {n}??" for n in range(4)]
    assert (mock.sizes, ask.budget.total.calls) == ([4, 4], 4)


def test_a_bad_key_does_not_lose_an_open_batch(run, provider, monkeypatch):
    mock = provider.batch_api
    mock.held = True
    with run("openai") as ask:
        cases = threading.Thread(target=ask.many, args=(2,))
        cases.start()
        wait_until(lambda: "running" in ask.gateway.status())
    cases.join()
    mock.held = False
    with monkeypatch.context() as patch:
        patch.setattr(mock, "answer", lambda *_: (401, {"error": {"message": "No"}}))
        with run("openai") as ask:
            assert all("Check the key" in str(outcome) for outcome in ask.many(2))
    with run("openai") as ask:
        assert ([type(outcome) for outcome in ask.many(2)], mock.sizes) == ([Reply, Reply], [2])


@each_api
def test_a_submission_that_goes_unanswered_is_found_and_not_repeated(run, provider, api):
    provider.batch_api.lose_answers = 1
    with run(api) as ask:
        assert all(isinstance(reply, Reply) for reply in ask.many(3))
    assert provider.batch_api.sizes == [3]


@each_api
def test_errored_and_expired_entries_are_retried_and_never_replies(run, provider, api):
    answers = {"0": [Raw(500, "Oops")], "1": [Raw(EXPIRED, "")], "2": [Raw(500, "Oops")] * 9, "3": [Raw(400, "Bad")]}
    provider.respond = lambda messages: (answers.get(messages[-1]["content"][-1]) or ["Hello"]).pop()
    with run(api) as ask:
        outcomes = ask.many(5)
    assert [type(outcome) for outcome in outcomes] == [Reply, Reply, CallFailed, CallFailed, Reply]
    assert (provider.batch_api.sizes, ask.budget.total.calls) == ([5, 3, 1, 1], 3)


def test_a_filtered_entry_is_a_miss_and_costs_the_others_nothing(run, provider):
    provider.respond = lambda messages: ("", "SAFETY") if messages[-1]["content"].endswith("0") else "Hello"
    with run("gemini") as ask:
        assert [miss_in(reply.response) for reply in ask.many(2)] == [Miss.FILTERED, None]


def test_a_429_that_never_passes_stops_the_model(run, provider):
    provider.batch_api.quota = 0
    with run("anthropic", patience=0.02) as ask:
        assert all("HTTP 429" in str(outcome) for outcome in ask.many(4))


@pytest.mark.parametrize("status", [404, 500])
@pytest.mark.parametrize("api", ["openai", "anthropic"])
def test_results_that_cannot_be_downloaded_are_not_bought_again(run, provider, api, status):
    mock = provider.batch_api
    mock.download_status = status
    with run(api, patience=0.05, max_cost=5) as ask:
        outcomes = ask.many(3)
    assert all(isinstance(each, Stopped) and "batch_0 stays on record" in str(each) for each in outcomes)
    assert ask.budget.total.possibly_billed > 0
    assert ask.budget.left() == ask.budget.left(ignoring_reserved=True) < 5
    mock.download_status = 200
    with run(api) as ask:
        assert ([type(outcome) for outcome in ask.many(3)], mock.sizes) == ([Reply] * 3, [3])


def test_fresh_gives_up_an_earlier_runs_lost_batch_but_not_its_own(run, provider):
    provider.batch_api.download_status = 404
    for fresh, sizes in ((True, [2]), (False, [2]), (True, [2, 2])):
        with run("openai", fresh=fresh) as ask:
            assert all("--eval-replies fresh" in str(outcome) for outcome in ask.many(2))
        assert provider.batch_api.sizes == sizes


@each_api
def test_an_entry_that_the_results_lack_is_bought_again_only_when_asked(run, provider, api):
    mock = provider.batch_api
    mock.endings, mock.finished = ["completed"], 2
    with run(api) as ask:
        assert all("results lack 1 request" in str(outcome) for outcome in ask.many(3))
    with run(api, fresh=True) as ask:
        assert ([type(outcome) for outcome in ask.many(3)], mock.sizes) == ([Reply] * 3, [3, 1])


@pytest.mark.parametrize("finished", [0, 2])
@each_api
def test_a_cancelled_batch_keeps_what_it_finished_and_stops_the_model(run, provider, api, finished):
    mock = provider.batch_api
    mock.endings, mock.finished = ["cancelled"], finished
    with run(api) as ask:
        stops = [outcome for outcome in ask.many(5) if not isinstance(outcome, Reply)]
    assert ["batch_0 was cancelled" in str(stop) for stop in stops] == [True] * (5 - finished)
    assert (mock.sizes, ask.budget.total.calls) == ([5], finished)
    with run(api) as ask:
        ask.many(5)
    assert mock.sizes == [5, 5 - finished]


@pytest.mark.parametrize("api", ["openai", "gemini"])
def test_a_batch_that_fails_validation_is_not_sent_again(run, provider, api):
    mock = provider.batch_api
    mock.endings, mock.finished = ["failed"], 0
    with run(api) as ask:
        assert all("Line 1 is invalid" in str(outcome) and "batch_0 failed" in str(outcome) for outcome in ask.many(3))
    assert mock.sizes == [3]


@each_api
def test_the_rest_of_an_expired_batch_goes_into_the_next(run, provider, api):
    mock = provider.batch_api
    mock.endings, mock.finished = ["expired"], 2
    with run(api) as ask:
        assert ([type(outcome) for outcome in ask.many(5)], mock.sizes) == ([Reply] * 5, [5, 3])


def test_submissions_that_vanish_are_not_repeated_for_ever(run, provider, monkeypatch):
    provider.batch_api.lose_answers = 99
    monkeypatch.setattr(queue.BatchClient, "find", lambda *_: None)
    with run("openai") as ask, pytest.raises(Stopped, match="not in the provider's list"):
        ask()
    assert len(provider.batch_api.batches) == queue.MOST_ATTEMPTS


def test_someone_elses_batch_of_the_same_size_is_not_taken_for_ours(run, provider, monkeypatch):
    mock, create = provider.batch_api, provider.batch_api._create

    def create_theirs_too(*arguments):
        answer = create(*arguments)
        request = {"model": "m", "messages": [{"role": "user", "content": "Theirs"}]}
        mock.batches.append(Batch(f"batch_{len(mock.batches)}", "anthropic", None, None, {"theirs": request}))
        return answer

    mock.lose_answers = 1
    monkeypatch.setattr(mock, "_create", create_theirs_too)
    with run("anthropic") as ask:
        assert (ask("Ours").response.text, len(mock.batches)) == ("On\u2028Ours", 2)


@pytest.mark.parametrize(
    ("api", "failed"),
    [("openai", shapes.reply("responses", status="cancelled")), ("gemini", shapes.reply("gemini", "", "IMAGE_OTHER"))],
)
def test_an_entry_that_failed_with_a_bill_is_charged(run, provider, api, failed):
    provider.respond = lambda _: failed
    with run(api) as ask, pytest.raises(CallFailed):
        ask()
    full_price = shapes.billed("responses" if api == "openai" else api)["cost"]
    assert ask.budget.total.cost == pytest.approx(len(provider.batch_api.batches) * full_price / 2)


def test_a_server_without_the_api_stops_the_model(run, provider, monkeypatch):
    monkeypatch.setattr(provider.batch_api, "answer", lambda *_: None)
    with run("anthropic") as ask, pytest.raises(Stopped, match="HTTP 404"):
        ask()


def test_a_batch_that_two_runs_collect_is_stored_and_charged_once(run, provider, store):
    mock = provider.batch_api
    mock.held = True
    with run("openai") as first, run("openai") as second, ThreadPoolExecutor(2) as threads:
        cases = []
        for ask in (first, second):
            cases.append(threads.submit(ask.many, 3))
            wait_until(lambda ask=ask: "running" in ask.gateway.status())
        mock.held = False
        assert all(isinstance(reply, Reply) for each in cases for reply in each.result())
    with database(store) as db:
        (rows,) = db.execute("SELECT count(*) FROM replies").fetchone()
    assert (mock.sizes, rows, first.budget.total.calls + second.budget.total.calls) == ([3], 3, 3)
