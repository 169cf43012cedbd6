"""The web application: every route, behind the guard."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.routing import APIRoute
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from heedful.errors import HeedfulError
from heedful.server import explorer, hugging_face, libretranslate
from heedful.server.admission import Queue
from heedful.server.errors import refusal
from heedful.server.guard import FAILURE, Guard
from heedful.server.openai import completions
from heedful.server.routes import Routes
from heedful.server.service import Service

EXPLORER_QUEUE = 64
# FastAPI would otherwise report requests and their exceptions to any collector that the environment names.
_NO_TELEMETRY: Any = dict.fromkeys(("auto_configure", "tracing", "metrics", "logs"), False)


def create_app(service: Service) -> ASGIApp:
    app = FastAPI(
        title="Heedful",
        version=version("heedful"),
        summary="OpenAI's, LibreTranslate's and Hugging Face's APIs, for small models on a CPU.",
        redoc_url=None,
        redirect_slashes=False,
        telemetry=_NO_TELEMETRY,
    )
    routes = Routes(app)
    for dialect in (hugging_face, libretranslate, completions):
        dialect.add_routes(routes, service)

    @app.get("/", status_code=307, response_class=RedirectResponse)
    async def home() -> str:
        """Leads a browser to the explorer."""
        return "explore"

    for route in explorer.router({name: served.model for name, served in service.models.items()}).routes:
        assert isinstance(route, APIRoute) and route.methods
        app.add_api_route(route.path, _in_turn(route.endpoint), methods=[*route.methods], include_in_schema=False)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the models are ready. It needs no API key."""
        return {"status": "ok"}

    @app.get("/metrics", response_class=PlainTextResponse)
    async def metrics() -> Response:
        """For Prometheus."""
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    for kind in (HeedfulError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _refuse)

    guarded = Guard(routes, service.settings, service.metrics)
    if origins := service.settings.allowed_origins:  # outside the guard, since a browser's preflight carries no key
        return CORSMiddleware(guarded, origins, ["GET", "POST"], ["*"], expose_headers=["Retry-After"])
    return guarded


def _in_turn(endpoint: Callable[..., Response]) -> Callable[..., Any]:
    """On a thread of its own. FastAPI's would pile up behind a slow call, and go on after their clients had left."""
    queue, thread = Queue("The explorer", EXPLORER_QUEUE), ThreadPoolExecutor(1, "heedful-explorer")

    async def waiting(**arguments: Any) -> Response:
        queue.admit(0)
        return await asyncio.get_running_loop().run_in_executor(thread, partial(endpoint, **arguments))

    waiting.__signature__ = inspect.signature(endpoint)  # type: ignore[attr-defined]
    return waiting


async def _refuse(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        of_two_routes = (path, error.status_code) == ("/", 405)  # Starlette names only the first one's methods
        headers = {"Allow": "GET, HEAD, POST"} if of_two_routes else error.headers
        return refusal(path, error.status_code, error.detail, headers)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        return refusal(path, 400, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}.")
    return refusal(path, 400, str(error)) if isinstance(error, HeedfulError) else refusal(path, 500, FAILURE)
