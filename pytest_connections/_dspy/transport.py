"""DSPy's HTTP transport, with a deadline for the whole call and a record of how far each request got."""

import json
import threading
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from dspy._vendor.lm15.transports import ReadTimeout, StdlibTransport, TransportRequest, TransportResponse


@dataclass
class Exchange:
    """How far one request got. We need this because DSPy keeps only an error's message and code.

    Attributes:
        status: The HTTP status, if one arrived.
        chunks: As much of the body as arrived.
        is_whole: Whether all of the body arrived.
        timed_out: Whether the deadline passed.
    """

    status: int | None = None
    chunks: list[bytes] = field(default_factory=list)
    is_whole: bool = False
    timed_out: bool = False

    def body(self) -> object:
        """Return the body as JSON, or as text if it is not JSON."""
        text = b"".join(self.chunks).decode(errors="replace")
        try:
            return json.loads(text)
        except ValueError:
            return text


class Transport:
    """Sends HTTP requests for DSPy's clients, each with a deadline for its whole reply.

    DSPy's own timeout is for each read, so a reply that trickles in would hold its slot for ever.

    Args:
        deadline: How many seconds a request may take.
        connections: How many connections may be open.
        basic_auth: A login to send in place of the key, as HTTP's basic scheme encodes it.
    """

    def __init__(self, deadline: float, connections: int, basic_auth: str | None) -> None:
        self._deadline = deadline
        self._basic_auth = basic_auth
        self._thread = threading.local()
        # With `trust_env`, DSPy scans the environment on every call.
        has_proxy = bool(urllib.request.getproxies().keys() - {"no"})
        self._inner = StdlibTransport(max_connections=connections, trust_env=has_proxy)

    def stream(self, request: TransportRequest) -> TransportResponse:
        """Send a request, and return its response, whose body raises `ReadTimeout` once the deadline has passed."""
        seconds = min(self._deadline, request.read_timeout or self._deadline)
        ends = time.monotonic() + seconds
        exchange = self._thread.exchange = Exchange()
        headers = request.headers
        if self._basic_auth:
            others = [header for header in headers if header[0].lower() != "authorization"]
            headers = [*others, ("Authorization", f"Basic {self._basic_auth}")]

        def too_late() -> Exception:
            exchange.timed_out = True
            timeout: Exception = ReadTimeout(f"no whole reply within {seconds:g} s (--eval-lm timeout=SECONDS)")
            return timeout

        def chunks() -> Iterator[bytes]:
            try:
                for chunk in response:
                    if time.monotonic() > ends:
                        raise too_late()
                    exchange.chunks.append(chunk)
                    yield chunk
            except ReadTimeout:
                raise too_late() from None
            exchange.is_whole = True

        try:
            response = self._inner.stream(replace(request, headers=headers, read_timeout=seconds))
        except ReadTimeout:
            raise too_late() from None
        exchange.status = response.status
        return TransportResponse(
            status=response.status,
            reason=response.reason,
            headers=response.headers,
            http_version=response.http_version,
            chunks=chunks(),
            release=lambda _: response.close(),
        )

    def take_exchange(self) -> Exchange:
        """Return the record of this thread's last request, and forget it."""
        exchange: Exchange = vars(self._thread).pop("exchange", None) or Exchange()
        return exchange
