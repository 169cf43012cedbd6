"""The explorer's live page, and the answers to its questions."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

from fastapi import HTTPException
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from pydantic import BaseModel, ConfigDict, Field

from heedful.explore import page
from heedful.explore.views import Views, to_json
from heedful.server.admission import Queue
from heedful.server.routes import Routes
from heedful.server.service import Service

MOST_WAITING = 64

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


def add_routes(routes: Routes, service: Service) -> None:
    """A model's float32 weights are read when the page first asks about it."""
    # One thread of its own. FastAPI's would pile up behind a slow call, and go on after their clients had left.
    queue, thread = Queue("The explorer", MOST_WAITING), ThreadPoolExecutor(1, "heedful-explorer")
    latest: dict[str, Views] = {}  # one trace, since a page asks many questions about each

    def answer(view: str, question: Question) -> str:
        subject, key = question.subject, repr(question.subject)
        if key not in latest:
            latest.clear()
            options = subject.model_dump(exclude={"model", "text"})
            traced = service.models[subject.model].model.trace(subject.text, **options)
            traced.name = subject.model  # not the folder, which a saved page would give away
            latest[key] = Views(traced)
        views = latest[key].switched(question.off)
        return to_json({"file": page.saved(views.trace)} if view == "page" else views.answer(view, question.at))

    @routes.app.get("/", status_code=307, response_class=RedirectResponse)
    async def home() -> str:
        """Leads a browser to the explorer."""
        return "explore"

    @routes.app.get("/explore", include_in_schema=False)
    async def show() -> HTMLResponse:
        listed = [{"name": name, "task": served.task} for name, served in service.models.items()]
        return HTMLResponse(page.live(listed), headers={"X-Frame-Options": "DENY"})

    @routes.app.post("/explore/{view}", include_in_schema=False)
    async def ask(view: str, question: Question) -> Response:
        if question.subject.model not in service.models:
            raise HTTPException(404, f"There is no model {question.subject.model!r:.80} here.")
        queue.admit(0)
        found = await asyncio.get_running_loop().run_in_executor(thread, answer, view, question)
        return Response(found, media_type="application/json")
