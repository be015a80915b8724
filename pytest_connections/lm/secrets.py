"""Keeps keys and passwords out of everything that is shown or stored."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote, urlsplit

from pytest_connections._util.writing import encodable

MASK = "***"

_SECRET_NAME = re.compile(
    r"API[-_]?KEY|(?:^|[-_])(?:KEY|KEY_ID|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS|AUTHORIZATION|COOKIE)$"
    r"|BEARER_TOKEN",
    re.IGNORECASE,
)
_HARMLESS_HEADER = re.compile(r"accept|content-type|user-agent|http-referer|x-title|.*-(beta|version)", re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s\"]+(?=@)")
_KEY_SETTING = re.compile(r"((?:api_key|[?&]key)=)[^\s'\"&,\]]+")
# JSON text holds no raw control character, so a reply cannot imitate this.
_PLACEHOLDER = re.compile("\x1e([^\x1e]*)\x1e")
# A shorter value is a stand-in such as "none", and masking it would mangle ordinary words.
_SHORTEST = 7


class UnknownSecret(LookupError):
    """A stored reply quotes a secret that is now unset, or has another value. The message is its name."""


class Secrets:
    """Knows this process's secrets, and removes them from text.

    A secret is the value of a variable, setting or header whose name marks it as one, or the password in a URL.
    """

    def __init__(self) -> None:
        # Each spelling of a secret, longest first, and its placeholder. Replaced whole, since threads read it.
        self._placeholders: dict[str, str] = {}
        self.add_environment()

    def add_environment(self) -> None:
        """Learn the secrets in the environment. Call it again after user code such as `load_dotenv`."""
        self.add_settings(dict(sorted(os.environ.items())))

    def add_settings(self, settings: Mapping[str, Any]) -> None:
        """Learn the secrets in a model's settings, at any depth."""
        for name, value in settings.items():
            if isinstance(value, Mapping) and name.endswith(("headers", "query")):
                for header, text in value.items():
                    if isinstance(text, str) and not _HARMLESS_HEADER.fullmatch(header):
                        self.add(header, text)
                        self.add(header, text.removeprefix("Bearer "))
            elif isinstance(value, Mapping):
                self.add_settings({str(key): each for key, each in value.items()})
            elif isinstance(value, str):
                if is_secret_name(name):
                    self.add(name, value)
                if re.match(r"[\w+]+://", value):
                    self.add_url(value, name)

    def add_url(self, url: str, name: str = "URL") -> None:
        """Learn the password and any secret parameters in a URL."""
        try:
            parts = urlsplit(url)
        except ValueError:
            return
        for value in (parts.password, unquote(parts.password or ""), basic_auth(url)):
            self.add(name, value or "")
        self.add_settings(dict(parse_qsl(parts.query)))

    def add(self, name: str, value: str) -> None:
        """Learn one secret, and how it is spelt in a URL, in JSON and in a `repr`."""
        value = encodable(value.strip())
        if len(value) < _SHORTEST or value in self._placeholders:
            return
        spellings = {value, quote(value, safe=""), quote_plus(value), _in_json(value), repr(value)[1:-1]}
        found = {spelling: f"{name} {_checksum(spelling)}" for spelling in spellings} | self._placeholders
        self._placeholders = dict(sorted(found.items(), key=lambda pair: (-len(pair[0]), pair[0])))

    def scrub(self, text: str) -> str:
        """Return the text with `MASK` in place of every known secret, URL login and `api_key=` value."""
        for value in self._placeholders:
            text = text.replace(value, MASK)
        if "@" in text:
            text = _URL_LOGIN.sub(MASK, text)
        return _KEY_SETTING.sub(rf"\1{MASK}", text) if "key=" in text else text

    def scrub_data(self, data: Any) -> Any:
        """Return JSON data with every text in it scrubbed, keys included."""
        if isinstance(data, str):
            return self.scrub(data)
        if isinstance(data, dict):
            return {self.scrub_data(key): self.scrub_data(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.scrub_data(each) for each in data]
        return data

    def found_in(self, data: Any) -> str | None:
        """Return the name of a secret whose value stands in this JSON data, if any does.

        `scrub` masks all that might be a secret, which is right for a transcript. This is for programs and data, which
        must stay as they are, so it leaves out two things that give nothing away: a value that the secret's own name
        spells out, as with POSTGRES_PASSWORD=postgres, and a plain word inside a longer one.
        """
        for text in _texts_in(data):
            for value, placeholder in self._placeholders.items():
                name = placeholder.rpartition(" ")[0]
                if value in text and value.lower() not in name.lower() and _stands_alone(value, text):
                    return name
        return None

    def mask_values(self, data: Any) -> Any:
        """Return JSON data scrubbed if `found_in` finds a secret in it, and otherwise as it is."""
        return self.scrub_data(data) if self.found_in(data) else data

    def conceal(self, json_text: str) -> str:
        """Return JSON text with each secret's name in place of its value, for the store. `reveal` undoes it."""
        present = [value for value in self._placeholders if value in json_text]
        if not present:
            return json_text
        pattern = "|".join(map(re.escape, present))
        return re.sub(pattern, lambda match: f"\x1e{self._placeholders[match[0]]}\x1e", json_text)

    def reveal(self, text: str) -> str:
        """Put back the values that `conceal` took out. Raises `UnknownSecret` if one has changed since."""
        if "\x1e" not in text:
            return text
        values = {placeholder: value for value, placeholder in self._placeholders.items()}
        for placeholder in _PLACEHOLDER.findall(text):
            if placeholder not in values:
                raise UnknownSecret(placeholder.rpartition(" ")[0])
        return _PLACEHOLDER.sub(lambda match: values[match[1]], text)


def is_secret_name(name: str) -> bool:
    """Whether the name of a variable or setting marks its value as a secret."""
    return bool(_SECRET_NAME.search(name))


def _stands_alone(value: str, text: str) -> bool:
    """False for a plain word that the text has only inside longer words."""
    return not value.isalpha() or value in re.findall(r"[^\W\d_]+", text)


def _texts_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list | tuple):
        for each in data.items() if isinstance(data, dict) else data:
            yield from _texts_in(each)


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _checksum(value: str) -> str:
    """Return a hash that is long enough to show that a secret has changed, and too short to confirm a guess at it."""
    return hashlib.sha256(value.encode()).hexdigest()[:4]


def basic_auth(url: str) -> str | None:
    """Return the login of a URL, as HTTP's basic scheme sends it."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def without_login(url: str) -> str:
    """Return a URL without its user name and password."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def public(url: str) -> str:
    """Return a URL in a form that is safe to show: without its login and query."""
    return without_login(url).partition("?")[0].rstrip("/")
