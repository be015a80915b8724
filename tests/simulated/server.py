"""The simulated provider's HTTP server: delays, faults, a capacity and a bill."""

import asyncio
import json
import random
import threading
import time
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.simulated.batches import BatchApi
from tests.simulated.dialects import Bill, dialect_of

FAULTS = ("429", "500", "503", "drop", "trickle", "error inside 200", "not json", "cold start")
DELAY_SIGMA = 0.5


class Raw(NamedTuple):
    """An HTTP answer for a `respond` function to give in place of a reply. Text becomes the API's error."""

    status: int
    body: dict | list | str | bytes
    headers: dict = {}  # noqa: RUF012


class Seen(NamedTuple):
    at: float
    headers: dict
    body: dict
    messages: list
    in_flight: int
    path: str
    raw: bytes


@dataclass
class Provider:
    """`respond` maps messages to a text, to `(text, finish_reason)` or to a `Raw`. All can be changed live.

    `models` are the entries of its /models, and `logprobs` returns what its /completions says of one token.
    Every reply waits until `hold_until()` is true, which lets a test order events without a delay.
    """

    respond: object
    port: int = 0
    delay: float = 0.0
    fault_rate: float = 0.0
    faults: tuple = FAULTS
    capacity: int | None = None
    cost_per_call: float | None = 0.001
    keep_requests: bool = False
    models: list | None = None
    logprobs: object = None
    hold_until: object = None
    batch_api: BatchApi = field(default_factory=BatchApi)
    requests: list = field(default_factory=list)
    bills: list = field(default_factory=list)
    received: int = 0
    probes: int = 0
    refused: int = 0
    in_flight: int = 0
    peak: int = 0

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/v1"

    def reset(self):
        self.requests, self.bills = [], []
        self.received = self.refused = self.peak = 0

    def __enter__(self):
        ready = threading.Event()
        self._random = random.Random(0)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run(ready)), daemon=True)
        self._thread.start()
        if not ready.wait(10):
            raise RuntimeError(f"Could not listen on port {self.port}.")
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    async def _run(self, ready):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._serve, "127.0.0.1", self.port, backlog=1024)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        await self._closing.wait()
        server.close()

    async def _serve(self, reader, writer):
        try:
            while True:
                start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                raw = await reader.readexactly(int(headers.get("content-length", 0)))
                method, path, _ = start.split()
                if answer := self._other_than_a_call(method, path, raw):
                    _send(writer, Raw(*answer))
                else:
                    await self._answer(path, headers, raw, writer)
        except (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            writer.close()

    def _other_than_a_call(self, method, path, raw):
        if dialect_of(path):
            return None
        if path == "/stats":  # for a benchmark in another process; reading them resets them
            stats = {"calls": len(self.bills), "peak": self.peak}
            self.reset()
            return 200, stats
        if path.endswith("/models") and self.models is not None:
            return 200, {"object": "list", "data": self.models}
        if path.endswith("/completions") and self.logprobs:
            return 200, self._answer_probe()
        return self.batch_api.answer(method, path, raw, self) or (404, {"error": {"message": "No such path."}})

    def _answer_probe(self):
        self.probes += 1
        tokens = {f"token {n}": value for n, value in enumerate(self.logprobs())}
        if self.models[0]["owned_by"] == "llamacpp":
            likeliest = [{"token": token, "logprob": value} for token, value in tokens.items()]
            return {"choices": [{"logprobs": {"content": [{"top_logprobs": likeliest}]}}]}
        return {"choices": [{"logprobs": {"top_logprobs": [tokens]}}]}

    async def _answer(self, path, headers, raw, writer):
        dialect, body = dialect_of(path), json.loads(raw)
        messages = dialect.messages(body)
        self.received += 1
        if self.keep_requests:
            self.requests.append(Seen(time.monotonic(), headers, body, messages, self.in_flight + 1, path, raw))
        if self.capacity and self.in_flight >= self.capacity:
            self.refused += 1
            return _send(writer, Raw(429, dialect.error(429, "Too many requests at once.")))
        model = body.get("model") or path.rpartition("/")[2].partition(":")[0]
        if self._random.random() < self.fault_rate:
            return await self._fail(self._random.choice(self.faults), dialect, model, writer)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            while self.hold_until and not self.hold_until():
                await asyncio.sleep(0.002)
            if self.delay:
                # Seeded by the request, so that two clients which ask the same things wait equally long.
                rng = random.Random(zlib.crc32(repr(messages).encode()))
                await asyncio.sleep(self.delay * rng.lognormvariate(-(DELAY_SIGMA**2) / 2, DELAY_SIGMA))
        finally:
            self.in_flight -= 1
        return _send(writer, self.reply(dialect, model, messages))

    def reply(self, dialect, model, messages):
        answer = self.respond(messages)
        if isinstance(answer, Raw):
            is_text = isinstance(answer.body, str)
            return answer._replace(body=dialect.error(answer.status, answer.body)) if is_text else answer
        text, finish = (answer, "stop") if isinstance(answer, str) else answer
        prompt = sum(len(message["content"]) for message in messages) // 4
        bill = Bill(prompt, prompt // 4, len(text) // 4 + 10, 10, self.cost_per_call)
        self.bills.append(bill)
        return Raw(200, dialect.reply(model, text, finish, bill))

    async def _fail(self, fault, dialect, model, writer):
        if fault == "drop":
            raise ConnectionResetError
        if fault == "trickle":
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n")
            while True:
                writer.write(b"1\r\n \r\n")
                await writer.drain()
                await asyncio.sleep(0.05)
        elif fault == "broken off":
            writer.write(b'HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: 99\r\n\r\n{"id": ')
            raise ConnectionResetError
        elif fault == "silence":
            await self._closing.wait()
        elif fault == "cold start":
            _send(writer, Raw(200, dialect.cold_start(model)))
        elif fault == "not json":
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 6\r\n\r\n<html>")
        elif fault == "error inside 200":
            _send(writer, Raw(200, dialect.error_inside_200(model)))
        else:
            _send(writer, Raw(int(fault), dialect.error(int(fault), "Simulated fault.")))


def _send(writer, raw):
    body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
    headers = {"Content-Type": "application/json", "Content-Length": len(body), **raw.headers}
    head = f"HTTP/1.1 {raw.status} Simulated\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    writer.write(head.encode() + b"\r\n" + body)
