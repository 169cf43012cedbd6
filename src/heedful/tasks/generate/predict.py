"""Continuing texts, all at once or as a stream."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.errors import HeedfulError
from heedful.inference.request import Output, Request, check_decoding
from heedful.inference.scheduler import Scheduler, decode
from heedful.networks.writer import Writer
from heedful.tasks.results import Generation
from heedful.text.streaming import TextStream

DEFAULT_TOKENS = 128


class Continuation:
    """One prompt's request, and the text of its tokens. Unless `live`, the text is made only at the end."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        prompt: list[int],
        decoding: Decoding,
        seed: int | None,
        stop: str | Sequence[str],
        live: bool,
    ) -> None:
        self.pieces: list[str] = []
        self._text = TextStream(checkpoint.target_tokenizer, prompt, [stop] if isinstance(stop, str) else stop)
        self.request = Request(decoding, prompt, seed=seed, listener=self._hear if live or stop else None)

    def finish(self, output: Output) -> Generation:
        if self.request.listener is None:
            self.pieces += map(self._text.push, output.tokens)
        self.pieces.append(self._text.finish())
        return Generation("".join(self.pieces), len(output.tokens), output.finish_reason)

    def _hear(self, token: int) -> bool:
        self.pieces.append(self._text.push(token))
        return self._text.stopped


def generate(
    checkpoint: Checkpoint,
    texts: Sequence[str],
    *,
    max_tokens: int | None = None,
    min_tokens: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    stop: str | Sequence[str] = (),
    chat: bool = False,
) -> list[Generation]:
    """Each text's continuation. An option that is None takes the checkpoint's value."""
    decoding = _settings(checkpoint.decoding, max_tokens, min_tokens, temperature, top_k, top_p)
    filled = [index for index, text in enumerate(texts) if text.strip()]
    prompts = _prompts(checkpoint, [texts[index] for index in filled], chat)
    continuations = [Continuation(checkpoint, prompt, decoding, seed, stop, live=False) for prompt in prompts]
    outputs = decode(_writer(checkpoint), [continuation.request for continuation in continuations])
    results = [Generation()] * len(texts)
    for index, continuation, output in zip(filled, continuations, outputs, strict=True):
        results[index] = continuation.finish(output)
    return results


def stream(
    checkpoint: Checkpoint,
    text: str,
    *,
    max_tokens: int | None = None,
    min_tokens: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    stop: str | Sequence[str] = (),
    chat: bool = False,
) -> Iterator[str]:
    """The text that `generate` gives, in pieces as it is written. Bad options are refused before the first piece."""
    decoding = _settings(checkpoint.decoding, max_tokens, min_tokens, temperature, top_k, top_p)
    if not text.strip():
        return iter(())
    continuation = Continuation(checkpoint, _prompts(checkpoint, [text], chat)[0], decoding, seed, stop, live=True)
    scheduler = Scheduler(_writer(checkpoint))
    scheduler.submit(continuation.request)
    return _pieces(scheduler, continuation)


def _pieces(scheduler: Scheduler, continuation: Continuation) -> Iterator[str]:
    while scheduler.busy:
        sent = len(continuation.pieces)
        for output in scheduler.step():
            continuation.finish(output)
        yield from filter(None, continuation.pieces[sent:])


def _settings(
    defaults: Decoding,
    max_tokens: int | None,
    min_tokens: int | None,
    temperature: float | None,
    top_k: int | None,
    top_p: float | None,
) -> Decoding:
    decoding = replace(
        defaults,
        max_tokens=defaults.max_tokens if max_tokens is None else max_tokens,
        min_tokens=defaults.min_tokens if min_tokens is None else min_tokens,
        temperature=defaults.temperature if temperature is None else temperature,
        top_k=defaults.top_k if top_k is None else top_k,
        top_p=defaults.top_p if top_p is None else top_p,
    )
    check_decoding(decoding)
    if max_tokens is None:
        max_tokens = max(decoding.max_tokens or DEFAULT_TOKENS, decoding.min_tokens)
    elif min_tokens is not None and min_tokens > max_tokens:
        raise HeedfulError(f"min_tokens ({min_tokens}) is more than max_tokens ({max_tokens})")
    return replace(decoding, max_tokens=max_tokens, beam=1 if decoding.temperature else decoding.beam)


def _prompts(checkpoint: Checkpoint, texts: Sequence[str], chat: bool) -> list[list[int]]:
    config = checkpoint.network.config
    if chat:
        from heedful.tasks.generate.chat import render_chat  # Jinja is slow to import

        rendered = [render_chat(checkpoint, [{"role": "user", "content": text}]) for text in texts]
        prompts = checkpoint.tokenizer.encode(rendered, special=True)
    else:
        prompts = [[*config.before, *ids] for ids in checkpoint.tokenizer.encode(texts)]
    return [prompt or [config.start] for prompt in prompts]


def _writer(checkpoint: Checkpoint) -> Writer:
    assert isinstance(checkpoint.network, Writer)
    return checkpoint.network
