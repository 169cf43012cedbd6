"""Translation, in the shapes of LibreTranslate's API."""

from functools import partial
from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from heedful.data.languages import language_name
from heedful.errors import HeedfulError
from heedful.server.routes import MOST_TEXTS, Body, Routes, example
from heedful.server.service import Served, Service
from heedful.tasks.translate.glossary import Glossary
from heedful.tasks.translate.predict import translating


class TranslationRequest(Body):
    takes_forms = True
    model_config = example(q="Raghav goes to school.", source="en", target="hi")

    q: str | Annotated[list[str], Field(max_length=MOST_TEXTS)]
    source: str = Field("auto", description="A language's code, or `auto` for the one that the model reads.")
    target: str
    format: Literal["text", "html", "markdown", "srt", "vtt"] | None = "text"
    alternatives: int | None = Field(0, ge=0, description="At most this many other translations; none is offered.")
    api_key: str | None = None
    model: str | None = Field(None, description="Chooses among translators that have the same languages.")


class Detected(TypedDict):
    language: str
    confidence: float


class Translated(TypedDict):
    """For a list of texts, each value is a list."""

    translatedText: str | list[str]
    flags: NotRequired[list[str] | list[list[str]]]
    detectedLanguage: NotRequired[Detected | list[Detected]]
    alternatives: NotRequired[list[str] | list[list[str]]]


class Language(TypedDict):
    code: str
    name: str
    targets: list[str]


def add_routes(routes: Routes, service: Service) -> None:
    settings = service.settings
    terms, translators = settings.glossary, service.offering("translate")
    glossaries = {served: Glossary.of(terms, served.languages) for served in translators if terms}

    async def translate(body: TranslationRequest) -> Translated:
        """Translate a text or a list of texts. `flags` is there if anything about a translation is doubtful."""
        served, texts = _choose(service, body), [body.q] if isinstance(body.q, str) else body.q
        served.queue.admit(size := sum(map(len, texts)))
        rounds = translating(
            served.model.checkpoint, texts, prefix=settings.prefix, glossary=glossaries.get(served), format=body.format
        )
        results = await served.drive(rounds, partial(served.prepare, size))
        columns: dict[str, list[object]] = {"translatedText": [result.text for result in results]}
        if any(result.flags for result in results):
            columns["flags"] = [result.flags for result in results]
        if body.source == "auto":  # assumed, not detected
            language = served.languages[0] if served.languages else "und"
            columns["detectedLanguage"] = [Detected(language=language, confidence=0)] * len(texts)
        if body.alternatives:
            columns["alternatives"] = [[]] * len(texts)
        return {key: rows[0] if isinstance(body.q, str) else rows for key, rows in columns.items()}  # type: ignore[return-value]

    routes.post("/translate", translate, Translated)

    @routes.app.get("/languages")
    async def languages() -> list[Language]:
        """The translators' languages, each with those that it can be translated into."""
        pairs = {served.languages for served in translators if served.languages}
        return [
            {
                "code": code,
                "name": language_name(code),
                "targets": sorted(target for source, target in pairs if source == code),
            }
            for code in sorted({code for pair in pairs for code in pair})
        ]


def _choose(service: Service, body: TranslationRequest) -> Served:
    """A translator that does not know its languages gets what no other translator takes."""
    offered = service.offering("translate")
    if body.model or not offered:
        offered = [service.find(body.model, "translate")]
    suitable = [
        served
        for served in offered
        if served.languages and body.source in ("auto", served.languages[0]) and body.target == served.languages[1]
    ] or [served for served in offered if not served.languages]
    if not suitable:
        pairs = ", ".join(" to ".join(served.languages or ()) for served in offered)
        raise HeedfulError(
            f"{body.source[:20]} to {body.target[:20]} is not supported. This server translates {pairs}."
        )
    if len(suitable) > 1:
        names = ", ".join(served.name for served in suitable)
        raise HeedfulError(f"Several models suit that request ({names}). Give its `source`, or name a `model`.")
    return suitable[0]
