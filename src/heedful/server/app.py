"""The web application: every route, behind the guard."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from heedful.errors import HeedfulError
from heedful.server import explorer, hugging_face, libretranslate
from heedful.server.errors import refusal
from heedful.server.guard import Guard
from heedful.server.openai import completions
from heedful.server.routes import Routes
from heedful.server.service import Service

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
    for dialect in (hugging_face, libretranslate, completions, explorer):
        dialect.add_routes(routes, service)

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


async def _refuse(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException) and (path, error.status_code) == ("/", 405):
        error.headers = {"Allow": "GET, HEAD, POST"}  # of its two routes, Starlette names only the first one's methods
    return refusal(path, error)
