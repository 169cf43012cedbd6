"""Refusals, in the shape that each kind of client reads."""

from collections.abc import Mapping

from pydantic import ValidationError
from starlette.responses import JSONResponse
from typing_extensions import TypedDict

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


def refusal(path: str, status: int, message: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    return JSONResponse(refusal_body(path, status, message), status, headers)


def explain(error: ValidationError) -> str:
    """The first fault. Of a field that may take several forms, the fault of the form that got furthest."""
    faults = error.errors(include_url=False, include_context=False, include_input=False)
    fault = max((each for each in faults if each["loc"][:1] == faults[0]["loc"][:1]), key=lambda each: len(each["loc"]))
    keys = [str(key)[:60] for key in fault["loc"] if not _names_a_form(key)]
    message = "this server does not support it" if fault["type"] == "extra_forbidden" else fault["msg"]
    return f"{'.'.join(keys) or 'The body'}: {message}."


def _names_a_form(key: str | int) -> bool:
    return isinstance(key, str) and (key in ("str", "int", "float", "constrained-str") or "[" in key)
