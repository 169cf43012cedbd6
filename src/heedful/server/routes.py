"""A short path from a request's bytes to its endpoint. FastAPI's own would cost a classifier several percent."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, get_type_hints
from urllib.parse import parse_qsl

from fastapi import FastAPI, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json
from starlette.datastructures import MultiDict
from starlette.formparsers import MultiPartException
from starlette.types import Message, Receive, Scope, Send

from heedful.errors import HeedfulError
from heedful.server.errors import OpenAIRefusal, Refusal, explain

FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")
MOST_TEXTS = 2048  # in one request

_REFUSALS: dict[int | str, str] = {
    400: "The request is malformed, or asks for something that the model cannot do",
    401: "The API key is missing or wrong",
    403: "The host name or the origin is not allowed",
    404: "No such model",
    413: "The body is too large",
    429: "The model's queue is full; see Retry-After",
    "4XX": "Another refusal",
}


class Body(BaseModel):
    """A field that is not listed might change the meaning, so it is refused."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
    takes_forms: ClassVar[bool] = False


class Routes:
    """The routes that run models. FastAPI describes them, and answers every other request."""

    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self._posts: list[tuple[APIRoute, type[Body]]] = []

    def post(self, path: str, endpoint: Callable[..., Any], answer: Any, streams: bool = False) -> None:
        """The endpoint takes `body` and the path's parameters, and returns a `Response` or an `answer`."""
        shape = OpenAIRefusal if path.startswith("/v1/") else Refusal
        responses: dict[int | str, Any] = {
            code: {"model": shape, "description": why} for code, why in _REFUSALS.items()
        }
        if streams:
            responses[200] = {"content": {"text/event-stream": {}}}
        schema = get_type_hints(endpoint)["body"]
        form = {"content": {FORMS[0]: {"schema": {"$ref": f"#/components/schemas/{schema.__name__}"}}}}
        extra = {"requestBody": form} if schema.takes_forms else None
        route = APIRoute(
            path, endpoint, methods=["POST"], response_model=answer, responses=responses, openapi_extra=extra
        )
        self.app.router.routes.append(route)
        self._posts.append((route, schema))

    async def answer(self, scope: Scope, body: bytes, send: Send) -> None:
        for route, schema in self._posts if scope["method"] == "POST" else ():
            if match := route.path_regex.match(scope["path"]):
                scope["route"] = route
                answer = await route.endpoint(body=await _parse(scope, body, schema), **match.groupdict())
                if not isinstance(answer, Response):
                    answer = Response(to_json(answer), media_type="application/json")
                return await answer(scope, _no_news, send)
        return await self.app(scope, _replay(body), send)


def example(**fields: object) -> ConfigDict:
    """A body for the documentation to offer. One made up from the schema would be refused."""
    schema: dict[str, Any] = {"examples": [fields]}
    return ConfigDict(json_schema_extra=schema)


def one_of(names: Iterable[str]) -> Any:
    """A path's parameter, for the documentation. Any other name is a 404."""
    return Path(json_schema_extra={"enum": choices} if (choices := list(names)) else None)


async def read_form(scope: Scope, body: bytes) -> dict[str, Any] | None:
    """The fields of the form and of the URL's query, unless the body is JSON. One that is repeated is a list."""
    request, most = Request(scope, _replay(body)), MOST_TEXTS + 16
    kind = request.headers.get("content-type", "")
    if body and (not kind.startswith(FORMS) or body.startswith(b"{")):  # as from `curl -d`
        return None
    try:
        # Starlette would read a form's unescaped letters as Latin-1, and replace bad escapes.
        encoded = b"&".join([scope["query_string"], body if kind.startswith(FORMS[0]) else b""]).decode()
        form = MultiDict(parse_qsl(encoded, keep_blank_values=True, errors="strict", max_num_fields=most))
        if kind.startswith(FORMS[1]):
            parts = await request.form(max_files=0, max_fields=most)
            form = MultiDict([*form.multi_items(), *parts.multi_items()])
    except (MultiPartException, ValueError):
        raise HeedfulError(f"The form is malformed, or has a file or over {MOST_TEXTS:,} texts.") from None
    fields = {name: form.getlist(name) for name in form}
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


async def _parse(scope: Scope, body: bytes, schema: type[Body]) -> Body:
    try:
        if schema.takes_forms and (fields := await read_form(scope, body)) is not None:
            return schema.model_validate(fields, strict=False)
        return schema.model_validate_json(body)
    except ValidationError as error:
        raise HeedfulError(explain(error)) from None


def _replay(body: bytes) -> Receive:
    unread = [{"type": "http.request", "body": body, "more_body": False}]

    async def receive() -> Message:
        return unread.pop() if unread else await _no_news()

    return receive


async def _no_news() -> Message:
    """Waits until the guard cancels the request, which is how a route learns that its client has left."""
    return await asyncio.Future()
