"""A server in its own process, and an HTTP client light enough to share its cores."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httptools

from benchmarks.inference.workloads import GPT2, NER, SST2

HOST = "127.0.0.1"
MODELS = {"generate": GPT2, "classify": SST2, "tag": NER}
SAMPLING = {"temperature": 0.8, "top_k": 40, "seed": 0}


class Running(NamedTuple):
    process: subprocess.Popen[str]
    port: int


@contextmanager
def serving(models: dict[str, str], *options: str) -> Iterator[Running]:
    """`heedful serve`, with each model named after its task."""
    named = [f"{task}={model}" for task, model in models.items()]
    command = [sys.executable, "-m", "heedful", "serve", *named, "--host", HOST, "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            if not (line := process.stdout.readline()):
                raise SystemExit("The server did not start.")
            yield Running(process, int(line.split()[2].rpartition(":")[2]))
        finally:
            process.terminate()


def request(task: str, text: str | list[str], **fields: Any) -> bytes:
    path, body = {
        "generate": ("/v1/completions", {"prompt": text} | SAMPLING),
        "translate": ("/translate", {"q": text, "source": "auto", "target": "hi"}),
    }.get(task, (f"/models/{task}", {"inputs": text}))
    return post(path, json.dumps(body | fields).encode())


def post(path: str, body: bytes, host: str = HOST) -> bytes:
    head = f"POST {path} HTTP/1.1\r\nHost: {host}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return head.encode() + b"\r\n\r\n" + body


def memory_megabytes(process: int) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024


class Connection(asyncio.Protocol):
    """Sends one ready-made request at a time. An answer is its status and body; the status is 0 if cut off."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self._parser, self._body = httptools.HttpResponseParser(self), bytearray()
        self._answer: asyncio.Future[tuple[int, bytes]] | None = None

    @classmethod
    async def to(cls, port: int) -> "Connection":
        transport, connection = await asyncio.get_running_loop().create_connection(cls, HOST, port)
        connection.transport = transport
        return connection

    def send(self, message: bytes) -> asyncio.Future[tuple[int, bytes]]:
        self._answer, self._body = asyncio.get_running_loop().create_future(), bytearray()
        self.transport.write(message)
        return self._answer

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        self._finish(self._parser.get_status_code())

    def connection_lost(self, error: Exception | None) -> None:
        self._finish(0)

    def _finish(self, status: int) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result((status, bytes(self._body)))
