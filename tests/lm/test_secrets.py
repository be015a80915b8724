import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.lm.secrets import Secrets
from pytest_connections.lm.stops import Stopped
from tests.simulated import Raw


def files_with(secret, store):
    return [path.name for path in store.parent.iterdir() if secret.encode() in path.read_bytes()]


def test_a_program_sees_a_secret_that_the_store_never_holds(start, provider, store, monkeypatch):
    monkeypatch.setenv("PARTITION_KEY", "customer_reference_number")
    provider.respond = lambda _: "It is customer_reference_number, not ***."
    for offline in (False, False, True):
        with start(offline=offline) as ask:
            assert ask().response.text == "It is customer_reference_number, not ***."
            assert files_with("customer_reference_number", store) == []
    assert provider.received == 1


def test_a_variables_new_value_is_never_put_into_an_old_reply(start, provider, monkeypatch):
    provider.respond = lambda _: "first_value"
    for value in ("first_value", "second_value"):
        monkeypatch.setenv("PARTITION_KEY", value)
        with start() as ask:
            reply = ask()
        assert (reply.response.text, reply.reused) == ("first_value", False)
    assert "they quote PARTITION_KEY" in ask.notes


@given(
    st.lists(st.text('ab"\\é\n\x1e/ ', min_size=7, max_size=9), min_size=1, max_size=3), st.text("ab\x1e*", max_size=3)
)
def test_concealing_is_undone_exactly(values, glue):
    secrets = Secrets()
    secrets.add_settings({f"N{number}_KEY": value for number, value in enumerate(values)})
    text = json.dumps(glue.join(values), ensure_ascii=False)
    concealed = secrets.conceal(text)
    assert secrets.reveal(concealed) == text
    assert (concealed != text) >= any(len(value.strip()) >= 7 for value in values)


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": "hunter2/pass"},
        {"aws_secret_access_key": "hunter2/pass"},
        {"aws_session_token": "hunter2/pass"},
        {"extra_headers": {"X-Tenant": "Bearer hunter2/pass"}},
        {"extra_body": {"auth": {"password": "hunter2/pass"}}},
        {"api_base": "http://me:hunter2%2Fpass@localhost/v1"},
        {"api_base": "http://localhost/v1?api-key=hunter2%2Fpass"},
    ],
)
def test_a_settings_secret_is_scrubbed_in_any_spelling(settings):
    secrets = Secrets()
    secrets.add_settings(settings | {"max_tokens": "1000000", "headers": {"Content-Type": "application/json"}})
    data = {"hunter2/pass": ["q=hunter2%2Fpass", 1, "1000000 application/json"]}
    assert secrets.scrub_data(data) == {"***": ["q=***", 1, "1000000 application/json"]}


def test_only_harmless_settings_are_recorded(start, provider):
    with start() as ask:
        lm = ask.lm.copy(temperature=0, api_key="short", aws_secret_access_key="s", novel="hunter2", mirostat=2)
        assert ask.gateway.settings(lm) == {"temperature": 0, "mirostat": 2, "endpoint": provider.url}


@pytest.mark.parametrize("login", ["", "user:hunter2%21pass@"])
def test_an_echoed_key_or_login_is_neither_shown_nor_stored(start, provider, store, monkeypatch, login):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdef\n")
    sent = f"Basic {base64.b64encode(b'user:hunter2!pass').decode()}" if login else "Bearer sk-test-0123456789abcdef"
    answers = [Raw(401, f"You sent {sent}"), f"You sent {sent}"]
    provider.respond = lambda _: answers.pop()
    with start(api_base=provider.url.replace("//", f"//{login}")) as ask:
        assert ask().response.text == f"You sent {provider.requests[0].headers['authorization']}"
        with pytest.raises(Stopped, match=rf"at {provider.url}: HTTP 401: You sent \w+ \*\*\*\. Check"):
            ask("Another")
        assert files_with(sent.split()[1], store) == []
