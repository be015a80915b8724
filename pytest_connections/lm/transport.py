"""DSPy's HTTP transport, with a deadline for the whole call and a memory of the last body."""

import json
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dspy._vendor.lm15.transports import ReadTimeout, StdlibTransport, TransportRequest, TransportResponse


class Transport:
    """DSPy's own timeout is per read, so a reply that trickles would hold its slot for ever."""

    def __init__(self, deadline: float, connections: int, basic_auth: str | None) -> None:
        self._deadline = deadline
        self._basic_auth = basic_auth
        self._thread = threading.local()
        # With `trust_env`, DSPy scans the environment on every call.
        has_proxy = bool(urllib.request.getproxies().keys() - {"no"})
        self._inner = StdlibTransport(max_connections=connections, trust_env=has_proxy)

    def stream(self, request: TransportRequest) -> TransportResponse:
        ends = time.monotonic() + self._deadline
        received: list[bytes] = []
        self._thread.received = received
        headers = request.headers
        if self._basic_auth:
            others = [header for header in headers if header[0].lower() != "authorization"]
            headers = [*others, ("Authorization", f"Basic {self._basic_auth}")]
        response = self._inner.stream(replace(request, headers=headers, read_timeout=self._deadline))

        def chunks() -> Iterator[bytes]:
            for chunk in response:
                if time.monotonic() > ends:
                    raise ReadTimeout(f"no whole reply within {self._deadline:g} s (--eval-lm timeout=SECONDS)")
                received.append(chunk)
                yield chunk

        return TransportResponse(
            status=response.status,
            reason=response.reason,
            headers=response.headers,
            http_version=response.http_version,
            chunks=chunks(),
            release=lambda _: response.close(),
        )

    def last_body(self) -> object:
        """The JSON that this thread last received. Of an error, DSPy keeps only a message and a code."""
        with suppress(AttributeError, ValueError):
            return json.loads(b"".join(self._thread.received))
        return None
