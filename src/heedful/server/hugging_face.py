"""Classification and tagging, in the shapes of Hugging Face's inference API."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

from heedful.errors import HeedfulError
from heedful.server.routes import MOST_TEXTS, Body, Routes, example, one_of
from heedful.server.service import Served, Service
from heedful.tasks.results import Classification, Tagging


class Parameters(Body):
    top_k: int | None = Field(None, ge=1, description="Classification: only this many labels.")
    function_to_apply: Literal["softmax", "sigmoid"] | None = Field(None, description="Only the model's own.")
    aggregation_strategy: Literal["none", "simple", "first"] | None = Field(
        None, description="Tagging: `none` gives words with their tags, and the others give entities."
    )
    ignore_labels: list[str] | None = Field(None, description="Tagging: by default, `O`.")
    stride: int | None = Field(None, description="Not needed: a long text is always read whole.")
    truncation: bool | None = Field(None, description="Not needed: a long text is always read whole.")


class LabellingRequest(Body):
    model_config = example(inputs="Raghav loves his school in Delhi.")

    inputs: str | Annotated[list[str], Field(max_length=MOST_TEXTS)]
    parameters: Parameters | None = None
    options: dict[str, bool] | None = Field(None, description="Hints about caching and loading, which change nothing.")


class Label(TypedDict):
    label: str
    score: float
    chosen: NotRequired[bool]  # where a text may have several labels: whether this one is past its threshold


class Found(TypedDict):
    entity_group: NotRequired[str]
    entity: NotRequired[str]
    score: float
    word: str
    start: int
    end: int


Answer = list[list[Label]] | list[list[Found]] | list[Found]
_DEFAULTS = Parameters.model_validate({})


def add_routes(routes: Routes, service: Service) -> None:
    names = one_of(served.name for served in service.offering("classify", "tag"))

    async def label(name: Annotated[str, names], body: LabellingRequest) -> Answer:
        """Classify or tag texts. Labels come best first, in one list for each text."""
        return await _label(service.find(name, "classify", "tag"), body)

    async def label_with_the_only_model(body: LabellingRequest) -> Answer:
        """The same, on a server that has just one classifier or tagger."""
        return await _label(service.find(None, "classify", "tag"), body)

    routes.post("/models/{name:path}", label, Answer)
    routes.post("/", label_with_the_only_model, Answer)


async def _label(served: Served, body: LabellingRequest) -> Answer:
    texts, parameters = [body.inputs] if isinstance(body.inputs, str) else body.inputs, body.parameters or _DEFAULTS
    served.queue.admit(sum(map(len, texts)))
    results = await served.labeller.label(texts)
    if served.task == "classify":
        return [_labels(result, parameters) for result in results]
    found = [_found(result, parameters) for result in results]
    return found[0] if isinstance(body.inputs, str) else found


def _labels(result: Classification, parameters: Parameters) -> list[Label]:
    own = "softmax" if result.labels is None else "sigmoid"
    if result.scores and parameters.function_to_apply not in (None, own):
        raise HeedfulError(f"function_to_apply: this model's scores come from a {own}.")
    ranked = sorted(result.scores.items(), key=lambda pair: -pair[1])[: parameters.top_k]
    if result.labels is None:
        return [{"label": label, "score": score} for label, score in ranked]
    return [{"label": label, "score": score, "chosen": label in result.labels} for label, score in ranked]


def _found(result: Tagging, parameters: Parameters) -> list[Found]:
    ignored = {"O"} if parameters.ignore_labels is None else set(parameters.ignore_labels)
    key, spans = (
        ("entity", result.words) if parameters.aggregation_strategy == "none" else ("entity_group", result.entities)
    )
    return [
        {key: span.label, "score": span.score, "word": span.text, "start": span.start, "end": span.end}  # type: ignore[misc]
        for span in spans
        if span.label not in ignored
    ]
