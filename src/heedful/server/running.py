"""A server's socket, threads and signals."""

import signal
import socket
import threading
from collections.abc import Mapping

import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from heedful.api.model import Model
from heedful.errors import HeedfulError
from heedful.server.app import create_app
from heedful.server.service import Service
from heedful.server.settings import DRAIN_SECONDS, LARGEST_BODY, Settings

KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep an idle connection, so that they close it first


class _LimitedHeaders(HttpToolsProtocol):
    """Uvicorn's fast parser would keep headers of any size, before the guard could ask for a key."""

    _header_bytes = 0

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data)
        if self._header_bytes > LARGEST_BODY and not self.transport.is_closing():
            self.send_400_response("The headers are too large.")

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._header_bytes = 0
        super().on_message_complete()


class Server:
    """It holds its port from the start, and answers during `run`."""

    def __init__(self, models: Mapping[str, Model], settings: Settings) -> None:
        self.service = Service(models, settings)
        config = uvicorn.Config(
            create_app(self.service),
            interface="asgi3",
            http=_LimitedHeaders,
            lifespan="off",
            ws="none",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        self._web = uvicorn.Server(config)
        host, is_v6 = settings.host, ":" in settings.host
        try:
            family = socket.AF_INET6 if is_v6 else socket.AF_INET
            self._socket = socket.create_server((host, settings.port), family=family, backlog=config.backlog)
        except OSError as error:
            reason = (error.strerror or str(error)).partition(" (")[0]
            raise HeedfulError(f"Cannot listen on {host}, port {settings.port}: {reason}.") from None
        self.url = f"http://{f'[{host}]' if is_v6 else host}:{self._socket.getsockname()[1]}"

    def run(self) -> None:
        """Serve until `stop` or a signal, then finish the requests in progress.

        The networks run on this thread. It has an OpenMP pool already, and beside a second one both are slow to wake.
        """
        in_main = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        earlier = {number: signal.signal(number, self._web.handle_exit) for number in signals}
        web = threading.Thread(target=self._serve, name="heedful-web")
        web.start()
        try:
            self.service.worker.run()
        finally:
            self.stop()
            web.join()
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def stop(self) -> None:
        self._web.should_exit = True

    def _serve(self) -> None:
        try:
            self._web.run([self._socket])
        finally:
            self.service.worker.stop()
