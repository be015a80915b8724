"""Keeps keys and passwords out of everything that is shown or stored."""

import base64
import os
import re
from urllib.parse import parse_qsl, unquote, urlsplit

MASK = "***"

_SECRET_NAME = re.compile(r"API[-_]?KEY|(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)[^/\s]+(?=@)")
_KEY_SETTING = re.compile(r"(?:(?<=api_key=)|(?<=[?&]key=))[^\s'\"&]+")
# A shorter value is a placeholder such as "none", and masking it would mangle ordinary words.
_SHORTEST = 7


class Secrets:
    def __init__(self) -> None:
        self._values: frozenset[str] = frozenset()
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name):
                self.add(value)

    def add(self, value: object) -> None:
        if isinstance(value, dict):  # headers
            for each in value.values():
                self.add(each)
        elif isinstance(value, str) and len(value.strip()) >= _SHORTEST:
            self._values |= {value.strip()}

    def add_url(self, url: str) -> None:
        parts = urlsplit(url)
        for value in (parts.password, unquote(parts.password or ""), basic_auth(url)):
            self.add(value)
        for name, value in parse_qsl(parts.query):
            if _SECRET_NAME.search(name):
                self.add(value)

    def mask(self, text: str, shortest: int = _SHORTEST) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            if len(value) >= shortest:
                text = text.replace(value, MASK)
        return text

    def scrub(self, message: str) -> str:
        return _KEY_SETTING.sub(MASK, _URL_LOGIN.sub(MASK, self.mask(message)))


def basic_auth(url: str) -> str | None:
    """The login of a URL, as HTTP's basic scheme sends it."""
    parts = urlsplit(url)
    if parts.username is None:
        return None
    return base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def public(url: str) -> str:
    """A URL that is safe to show: no login and no query."""
    return without_login(url).partition("?")[0].rstrip("/")
