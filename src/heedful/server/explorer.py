"""The explorer's live page, and the answers to its questions."""

from collections.abc import Mapping
from threading import Lock
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse, Response
from pydantic import BaseModel, ConfigDict, Field

from heedful.api.model import Model
from heedful.explore import page
from heedful.explore.views import Views, to_json

Numbers = Annotated[list[int], Field(max_length=4096)]


class Subject(BaseModel):
    """What is traced. An option that is None is not given."""

    model_config = ConfigDict(extra="forbid")

    model: str
    text: str
    output: str | None = None
    forced: Numbers | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    prefix: str | None = None
    chat: bool | None = None


class Question(BaseModel):
    subject: Subject
    off: Numbers = []
    at: Numbers = []


def router(models: Mapping[str, Model]) -> APIRouter:
    """The models' float32 weights are read when the page first asks about one."""
    routes, lock = APIRouter(include_in_schema=False), Lock()
    latest: dict[str, Views] = {}  # one trace, since a page asks many questions about each

    @routes.get("/explore")
    def show() -> HTMLResponse:
        listed = [{"name": name, "task": model.task} for name, model in models.items()]
        return HTMLResponse(page.live(listed), headers={"X-Frame-Options": "DENY"})

    @routes.post("/explore/{view}")
    def ask(view: str, question: Question) -> Response:
        subject, key = question.subject, repr(question.subject)
        if subject.model not in models:
            raise HTTPException(404, f"There is no model {subject.model!r:.80} here.")
        with lock:
            if key not in latest:
                latest.clear()
                options = subject.model_dump(exclude={"model", "text"})
                traced = models[subject.model].trace(subject.text, **options)
                traced.name = subject.model  # not the folder, which a saved page would give away
                latest[key] = Views(traced)
            views = latest[key].switched(question.off)
            answer: dict[str, Any] = (
                {"file": page.saved(views.trace)} if view == "page" else views.answer(view, question.at)
            )
            return Response(to_json(answer), media_type="application/json")

    return routes
