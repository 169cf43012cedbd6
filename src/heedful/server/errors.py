"""Refusals, in the shape that each kind of client reads."""

import logging
import traceback

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from typing_extensions import TypedDict

from heedful.errors import HeedfulError

FAILURE = "The server failed to answer. Its log has the place."
_OPENAI_KINDS = {401: "authentication_error", 429: "rate_limit_error", 500: "server_error", 503: "server_error"}


class Refusal(TypedDict):
    error: str


class OpenAIError(TypedDict):
    message: str
    type: str
    param: None
    code: None


class OpenAIRefusal(TypedDict):
    error: OpenAIError


def refusal_body(path: str, status: int, message: str) -> Refusal | OpenAIRefusal:
    if not path.startswith("/v1/"):
        return Refusal(error=message)
    kind = _OPENAI_KINDS.get(status, "invalid_request_error")
    return OpenAIRefusal(error={"message": message, "type": kind, "param": None, "code": None})


def refusal(path: str, error: Exception) -> JSONResponse:
    status, message, headers = 500, FAILURE, None
    if isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, HeedfulError):
        status, message = 400, str(error)
    elif isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        status, message = 400, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}."
    return JSONResponse(refusal_body(path, status, message), status, headers)


def log_failure(error: Exception) -> None:
    """Without the exception's message, which may quote a user's text."""
    place = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("heedful.server").error("A request failed with %s at\n%s", type(error).__name__, place)


def explain(error: ValidationError) -> str:
    """The first fault. Of a field that may take several forms, the fault of the form that got furthest."""
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    fault = max((each for each in faults if each["loc"][:1] == faults[0]["loc"][:1]), key=lambda each: len(each["loc"]))
    keys = [str(key)[:60] for key in fault["loc"] if not _names_a_form(key)]
    message = "this server does not support it" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{'.'.join(keys) or 'The body'}: {message}."


def _names_a_form(key: str | int) -> bool:
    return isinstance(key, str) and (key in ("str", "int", "float", "constrained-str") or "[" in key)
