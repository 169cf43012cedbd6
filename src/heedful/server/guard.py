"""What every request passes through first."""

import asyncio
import base64
import contextlib
import ipaddress
import json
import secrets
from functools import lru_cache
from time import perf_counter
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope, Send

from heedful.errors import HeedfulError
from heedful.server.errors import log_failure, refusal
from heedful.server.metrics import Metrics
from heedful.server.routes import Routes, read_form
from heedful.server.settings import BODY_SECONDS, LARGEST_BODY, Settings, is_loopback

CLIENT_LEFT = 499
STOPPING = "The server stopped before it could answer."
OPEN_PATHS = ("/health",)
KEY_IN_BODY = ("/translate", "/languages")  # or in the query, as LibreTranslate's clients send it


class Guard:
    """Checks who asks and how much they send, and cancels the request's task if they leave."""

    def __init__(self, routes: Routes, settings: Settings, metrics: Metrics) -> None:
        self.routes, self.settings, self.metrics = routes, settings, metrics
        self._is_expected = lru_cache(64)(self._is_expected_host)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, status = perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        async def refuse(error: Exception) -> None:
            if not status:  # or the answer has begun
                await refusal(scope["path"], error)(scope, receive, noting)

        try:
            headers = dict(scope["headers"])
            self._check_site(headers)
            body = await _read_body(headers, receive)
            if self.settings.api_key and scope["path"] not in OPEN_PATHS:
                await self._check_key(scope, headers, body)
            await self._run(scope, body, receive, noting)
        except (HTTPException, HeedfulError) as error:
            await refuse(error)
        except ClientDisconnect:
            status = CLIENT_LEFT
        except asyncio.CancelledError:  # the time to drain is over, and this task ends here
            await refuse(HTTPException(503, STOPPING, {"Retry-After": "1"}))
        except Exception as error:
            log_failure(error)
            await refuse(error)
        route = getattr(scope.get("route"), "path_format", "other")
        self.metrics.requests.labels(route, status).observe(perf_counter() - start)

    async def _run(self, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
        task, left, answered = asyncio.current_task(), False, False
        assert task is not None

        async def watch() -> None:
            nonlocal left
            await receive()  # after the body, the only news is that the exchange is over
            if not answered:
                left = task.cancel()

        async def noting(message: Message) -> None:
            nonlocal answered
            answered = message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        watcher = asyncio.create_task(watch())
        try:
            await self.routes.answer(scope, body, noting)
        except asyncio.CancelledError:
            if not left:
                raise
            task.uncancel()
            raise ClientDisconnect from None
        finally:
            if not answered:
                watcher.cancel()

    def _check_site(self, headers: dict[bytes, bytes]) -> None:
        """A page elsewhere must not use the visitor's browser to reach this server, even by rebinding its own name."""
        host, origin = headers.get(b"host", b"").decode("latin-1"), headers.get(b"origin", b"").decode("latin-1")
        if not self._is_expected(host):
            raise HTTPException(403, "This server does not answer to that host name. Start it with --allow-host NAME.")
        allowed = self.settings.allowed_origins
        if origin and origin.partition("://")[2] != host and origin not in allowed and "*" not in allowed:
            raise HTTPException(403, "This server does not answer other sites. Start it with --allow-origin URL.")

    def _is_expected_host(self, header: str) -> bool:
        settings = self.settings
        try:
            name = urlsplit(f"//{header}").hostname or ""
            if is_loopback(name) or {name, "*"} & {host.lower() for host in (settings.host, *settings.allowed_hosts)}:
                return True
            ipaddress.ip_address(name)  # nobody can rebind an address
        except ValueError:
            return False
        return not is_loopback(settings.host)

    async def _check_key(self, scope: Scope, headers: dict[bytes, bytes], body: bytes) -> None:
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        with contextlib.suppress(ValueError, AttributeError, RecursionError):  # then there is no key
            if scheme.lower() == b"basic":  # a browser's: any name, and the key as the password
                key = base64.b64decode(key).partition(b":")[2]
            elif not key and scope["path"] in KEY_IN_BODY:
                fields = await read_form(scope, body) or json.loads(body)
                key = fields.get("api_key", "").encode()
        if not secrets.compare_digest(key, (self.settings.api_key or "").encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="Heedful", charset="UTF-8"'}
            raise HTTPException(401, "The API key is missing or wrong.", challenge)


async def _read_body(headers: dict[bytes, bytes], receive: Receive) -> bytes:
    body, size, more = bytearray(), int(headers.get(b"content-length", 0)), True
    if size > LARGEST_BODY and b"expect" in headers:
        more = False  # the client is waiting to hear whether to send it
    else:
        size = 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while more and size <= 16 * LARGEST_BODY:  # a client that is cut off while it sends never sees why
                message = await receive()
                if message["type"] == "http.disconnect":
                    raise ClientDisconnect
                part, more = message.get("body", b""), message.get("more_body", False)
                if (size := size + len(part)) <= LARGEST_BODY:
                    body += part
    except TimeoutError:
        raise HTTPException(408, f"The body took over {BODY_SECONDS} seconds.", {"Connection": "close"}) from None
    if size > LARGEST_BODY:
        raise HTTPException(413, f"The body is larger than {LARGEST_BODY:,} bytes.", {"Connection": "close"})
    return bytes(body)
