"""What OpenAI's clients may send. A setting that Heedful lacks is accepted only at the value that turns it off."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator
from pydantic_core import PydanticCustomError

from heedful.server.routes import Body, example
from heedful.tasks.generate.chances import MOST_ALTERNATIVES

MOST_CHOICES = 256  # prompts times `n`
_LACKING = ("frequency_penalty", "presence_penalty", "logit_bias", "best_of", "suffix", "response_format", "tools")

Count = Annotated[int, Field(ge=0, le=1_000_000)]
Alternatives = Annotated[int, Field(ge=0, le=MOST_ALTERNATIVES)]
Stop = Annotated[str, Field(min_length=1, max_length=256)]
TokenIds = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, fail_fast=True)]
Zero = Annotated[float, Field(ge=0, le=0)]
Several = Field(min_length=1, max_length=MOST_CHOICES)


class StreamOptions(Body):
    include_usage: bool | None = None
    include_obfuscation: bool | None = None


class Asking(Body):
    """A sampling setting that is left out takes the model's own value."""

    model: str | None = None
    max_tokens: Count | None = None
    min_tokens: Count | None = None
    temperature: float | None = Field(None, ge=0)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: Count | None = Field(None, description="0 for no limit.")
    n: int | None = Field(None, ge=1, le=MOST_CHOICES)
    seed: int | None = Field(None, ge=-(2**63), lt=2**63)
    stop: Stop | Annotated[list[Stop], Field(max_length=16)] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None

    frequency_penalty: Zero | None = None
    presence_penalty: Zero | None = None
    logit_bias: Annotated[dict[str, float], Field(max_length=0)] | None = None
    user: str | None = None

    @field_validator(*_LACKING, mode="wrap", check_fields=False)
    @classmethod
    def _say_why(cls, value: object, check: ValidatorFunctionWrapHandler) -> object:
        try:
            return check(value)
        except ValidationError:
            raise PydanticCustomError("lacking", "this server does not support it, so it must be left out") from None


class CompletionRequest(Asking):
    model_config = example(prompt="Raghav goes to", max_tokens=20)

    prompt: str | TokenIds | Annotated[list[str], Several] | Annotated[list[TokenIds], Several] | None
    echo: bool | None = None
    logprobs: Alternatives | None = None

    best_of: Annotated[int, Field(ge=1, le=1)] | None = None
    suffix: Literal[""] | None = None


class TextPart(Body):
    type: Literal["text"]
    text: str


Nothing = Annotated[list[Any], Field(max_length=0)] | None


class Message(Body):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | Annotated[list[TextPart], Field(fail_fast=True)]
    name: str | None = None

    # Clients send an earlier answer back with all its empty fields.
    refusal: None = None
    audio: None = None
    function_call: None = None
    annotations: Nothing = None
    tool_calls: Nothing = None

    def for_template(self) -> dict[str, str]:
        text = self.content if isinstance(self.content, str) else "\n".join(part.text for part in self.content)
        role = "system" if self.role == "developer" else self.role
        return {"role": role, "content": text} | ({"name": self.name} if self.name else {})


class PlainText(Body):
    type: Literal["text"]


class ChatRequest(Asking):
    model_config = example(messages=[{"role": "user", "content": "Where is Delhi?"}], max_completion_tokens=40)

    messages: list[Message] = Field(min_length=1, max_length=2048, fail_fast=True)
    max_completion_tokens: Count | None = None
    logprobs: bool | None = None
    top_logprobs: Alternatives | None = None

    response_format: PlainText | None = None
    modalities: list[Literal["text"]] | None = None
    tools: Nothing = None
    tool_choice: Literal["none", "auto"] | None = None

    # These concern only OpenAI's own records, billing and caches.
    parallel_tool_calls: bool | None = None
    store: bool | None = None
    metadata: dict[str, str] | None = None
    service_tier: str | None = None
    safety_identifier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None
