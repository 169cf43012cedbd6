"""The routes under `/v1`."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import Annotated, Any

from fastapi import HTTPException
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from heedful.errors import HeedfulError
from heedful.server.errors import FAILURE, OpenAIRefusal, log_failure, refusal_body
from heedful.server.openai import answers
from heedful.server.openai.answers import Answer, ChatChoice, ModelCard, ModelList, TextChoice, Usage
from heedful.server.openai.requests import MOST_CHOICES, ChatRequest, CompletionRequest
from heedful.server.routes import Routes, one_of
from heedful.server.service import Served, Service
from heedful.tasks.generate.chances import ScoredGeneration
from heedful.tasks.generate.predict import Continuation, GenerateOptions, Prompt, encode_prompts, settings
from heedful.tasks.results import Generation

COMPLETION_TOKENS = 16  # OpenAI's default
CHAT_TOKENS = 1024  # room for the whole context would be reserved for each client, and few would fit
MOST_TOKENS = 1 << 17  # read and written, by all the choices of one request


def add_routes(routes: Routes, service: Service) -> None:
    started = int(time.time())

    async def complete(body: CompletionRequest) -> Any:
        """Continue a text, token ids, or a list of either."""
        prompt: Any = body.prompt or ""
        prompts = [prompt] if isinstance(prompt, str) or isinstance(prompt[0], int) else prompt
        options = GenerateOptions(max_tokens=body.max_tokens, echo=bool(body.echo), logprobs=body.logprobs)
        return await _Exchange(service, body, prompts, options, sum(map(len, prompts))).respond()

    async def chat(body: ChatRequest) -> Any:
        """Answer a conversation, through the model's chat template."""
        if body.top_logprobs and not body.logprobs:
            raise HeedfulError("top_logprobs needs logprobs to be true.")
        messages = [message.for_template() for message in body.messages]
        options = GenerateOptions(
            max_tokens=body.max_tokens if body.max_completion_tokens is None else body.max_completion_tokens,
            logprobs=(body.top_logprobs or 0) if body.logprobs else None,
        )
        size = sum(len(text) for message in messages for text in message.values())
        return await _Exchange(service, body, [messages], options, size).respond()

    routes.post("/v1/completions", complete, Answer[TextChoice], streams=True)
    routes.post("/v1/chat/completions", chat, Answer[ChatChoice], streams=True)

    def card(served: Served) -> ModelCard:
        return {"id": served.name, "object": "model", "created": started, "owned_by": "heedful", "task": served.task}

    @routes.app.get("/v1/models")
    async def models() -> ModelList:
        """Every model, with its task."""
        return {"object": "list", "data": [card(served) for served in service.models.values()]}

    @routes.app.get("/v1/models/{name:path}", responses={"4XX": {"model": OpenAIRefusal}})
    async def model(name: Annotated[str, one_of(service.models)]) -> ModelCard:
        """One model."""
        if name not in service.models:
            raise HTTPException(404, f"This server has no model {name[:100]!r}.")
        return card(service.models[name])


class _Exchange:
    """One request for completions, from its prompts to its answer."""

    def __init__(
        self,
        service: Service,
        body: CompletionRequest | ChatRequest,
        prompts: Sequence[Prompt],
        options: GenerateOptions,
        size: int,
    ) -> None:
        self.service, self.served = service, service.find(body.model, "generate")
        self.body, self.prompts, self.size, self.is_chat = body, prompts, size, isinstance(body, ChatRequest)
        self.options = options | GenerateOptions(
            min_tokens=body.min_tokens,
            temperature=body.temperature,
            top_k=body.top_k,
            top_p=body.top_p,
            stop=body.stop or (),
        )
        kind = ("chat.completion.chunk" if body.stream else "chat.completion") if self.is_chat else "text_completion"
        number = ("chatcmpl-" if self.is_chat else "cmpl-") + secrets.token_hex(12)
        self.head = {"id": number, "object": kind, "created": int(time.time()), "model": self.served.name}

    async def respond(self) -> dict[str, Any] | StreamingResponse:
        served = self.served
        if self.is_chat and not served.model.checkpoint.chat_template:
            raise HeedfulError(f"{served.name} has no chat template. Use /v1/completions.")
        if (choices := len(self.prompts) * (self.body.n or 1)) > MOST_CHOICES:
            raise HeedfulError(f"A request may have {MOST_CHOICES} choices (prompts times n), not {choices:,}.")
        served.queue.admit(self.size * (self.body.n or 1) + 64 * choices)
        self.work = await served.prepare(self.size, partial(self._continuations, served.writer.longest))
        if self.body.stream:
            return StreamingResponse(
                self._events(), headers={"Cache-Control": "no-cache"}, media_type="text/event-stream"
            )
        results = await self._generate()
        answer = await served.prepare(
            10 * sum(len(result.logprobs) for result in results if isinstance(result, ScoredGeneration)),
            lambda: [self._choice(index, result.text, result) for index, result in enumerate(results)],
        )
        return self.head | {"choices": answer, "usage": self._usage(results)}

    def _continuations(self, longest: int) -> list[Continuation]:
        """Nothing slides out of the context here: what does not fit is refused, as OpenAI's clients expect."""
        checkpoint, body, work, total = self.served.model.checkpoint, self.body, [], 0
        for prompt, ids in zip(self.prompts, encode_prompts(checkpoint, self.prompts), strict=True):
            room, wanted = longest + 1 - len(ids), self.options["max_tokens"]  # the last token is never read
            if room < max(wanted or 0, 1):
                raise HeedfulError(
                    f"This model's maximum context length is {longest} tokens. The prompt has {len(ids)}"
                    + (f", and max_tokens asks for {wanted} more." if wanted else ".")
                )
            if wanted is None:
                wanted = min(max(CHAT_TOKENS if self.is_chat else COMPLETION_TOKENS, body.min_tokens or 0), room)
            if (total := total + (len(ids) + wanted) * (body.n or 1)) > MOST_TOKENS:
                raise HeedfulError(f"A request may read and write {MOST_TOKENS:,} tokens in all. Send it in parts.")
            decoding = settings(checkpoint.decoding, self.options | {"max_tokens": wanted})
            for choice in range(body.n or 1):
                options = self.options | GenerateOptions(seed=None if body.seed is None else body.seed + choice)
                work.append(Continuation(checkpoint, prompt, ids, decoding, options, live=bool(body.stream)))
        return work

    async def _generate(self, on_step: Callable[[], object] | None = None) -> list[Generation]:
        outputs = await self.served.writer.decode([continuation.request for continuation in self.work], on_step)
        results = [
            each.finish(output) if self.options["logprobs"] is None else await self.served.score(each.finishing(output))
            for each, output in zip(self.work, outputs, strict=True)
        ]
        self.service.metrics.tokens.labels(self.served.name).inc(sum(result.tokens for result in results))
        return results

    async def _events(self) -> AsyncIterator[bytes]:
        """A client that reads slowly gets more text in each event, and holds nobody up."""
        progress, sent = asyncio.Event(), [0] * len(self.work)
        task = asyncio.create_task(self._generate(progress.set))
        task.add_done_callback(lambda _: progress.set())
        try:
            if self.is_chat:
                opening = {"delta": {"role": "assistant", "content": ""}}
                yield b"".join(self._event(self._choice(index, "") | opening) for index in range(len(self.work)))
            while not task.done():
                await progress.wait()
                progress.clear()
                if events := [self._event(self._choice(index, text)) for index, text in self._unsent(sent)]:
                    yield b"".join(events)
            results = task.result()
        except Exception as error:  # the status has been sent
            log_failure(error)
            yield b"data: %s\n\n" % to_json(refusal_body("/v1/", 500, FAILURE))
            return
        finally:
            task.cancel()
        rest = [self._event(self._choice(index, text)) for index, text in self._unsent(sent)]
        rest += [self._event(self._choice(index, "", result)) for index, result in enumerate(results)]
        if self.body.stream_options and self.body.stream_options.include_usage:
            rest.append(self._event(usage=self._usage(results)))
        yield b"".join(rest) + b"data: [DONE]\n\n"

    def _unsent(self, sent: list[int]) -> list[tuple[int, str]]:
        texts = []
        for index, continuation in enumerate(self.work):
            pieces = continuation.pieces[sent[index] :]  # the worker only ever appends
            sent[index] += len(pieces)
            if text := "".join(pieces):
                texts.append((index, text))
        return texts

    def _event(self, *choices: dict[str, Any], **more: object) -> bytes:
        return b"data: %s\n\n" % to_json(self.head | {"choices": choices} | more)

    def _choice(self, index: int, text: str, result: Generation | None = None) -> dict[str, Any]:
        choice: dict[str, Any] = {"index": index, "logprobs": None, "finish_reason": result and result.finish_reason}
        if isinstance(result, ScoredGeneration):
            tokenizer, chances = self.served.model.checkpoint.target_tokenizer, result.logprobs
            choice["logprobs"] = (
                answers.chat_logprobs(tokenizer, chances)
                if self.is_chat
                else answers.text_logprobs(tokenizer, chances, result.text)
            )
        if not self.is_chat:
            return choice | {"text": text}
        if self.body.stream:
            return choice | {"delta": {"content": text} if text else {}}
        return choice | {"message": {"role": "assistant", "content": text}}

    def _usage(self, results: list[Generation]) -> Usage:
        read = sum(len(continuation.request.prompt) for continuation in self.work[:: self.body.n or 1])
        written = sum(result.tokens for result in results)
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
