"""Continuing texts, conversations or token ids, all at once or as a stream."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, Unpack

from heedful.checkpoints.checkpoint import Checkpoint, Decoding
from heedful.errors import HeedfulError
from heedful.inference.request import Output, Request, check_decoding, check_whole
from heedful.inference.scheduler import Scheduler, decode
from heedful.networks.writer import Writer
from heedful.tasks.generate.chances import MOST_ALTERNATIVES, Chance, ScoredGeneration, chances
from heedful.tasks.results import Generation
from heedful.tasks.rounds import Rounds, run_rounds
from heedful.text.streaming import TextStream

DEFAULT_TOKENS = 128

Prompt = str | Sequence[int] | Sequence[Mapping[str, str]]  # a text, token ids, or messages with a role and content


class GenerateOptions(TypedDict, total=False):
    """None, or leaving an option out, means the model's own default."""

    max_tokens: int | None
    min_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    seed: int | None
    stop: str | Sequence[str] | None
    chat: bool  # a text is a user's message
    echo: bool  # the result begins with the prompt
    logprobs: int | None  # score each token of the result, and this many of the likeliest in its place


def generate(checkpoint: Checkpoint, prompts: Sequence[Prompt], **options: Unpack[GenerateOptions]) -> list[Generation]:
    """Each prompt's continuation; an empty one for a blank text."""
    decoding = settings(checkpoint.decoding, options)
    filled = [index for index, prompt in enumerate(prompts) if not _is_blank(prompt)]
    rows = encode_prompts(checkpoint, [prompts[index] for index in filled], options.get("chat", False))
    work = [
        Continuation(checkpoint, prompts[index], ids, decoding, options)
        for index, ids in zip(filled, rows, strict=True)
    ]
    outputs = decode(_writer(checkpoint), [continuation.request for continuation in work])
    results = {
        index: run_rounds(checkpoint, continuation.finishing(output))
        for index, continuation, output in zip(filled, work, outputs, strict=True)
    }
    return [results.get(index) or Generation() for index in range(len(prompts))]


def stream(checkpoint: Checkpoint, prompt: Prompt, **options: Unpack[GenerateOptions]) -> Iterator[str]:
    """The text that `generate` gives, in pieces as it is written. Bad options are refused before the first piece."""
    decoding = settings(checkpoint.decoding, options)
    if options.get("logprobs") is not None:
        raise HeedfulError("a stream is text alone; for logprobs, call generate")
    if _is_blank(prompt):
        return iter(())
    [ids] = encode_prompts(checkpoint, [prompt], options.get("chat", False))
    continuation = Continuation(checkpoint, prompt, ids, decoding, options, live=True)
    scheduler = Scheduler(_writer(checkpoint))
    scheduler.submit(continuation.request)
    for flag in continuation.flags:
        print(f"Note: {flag}.", file=sys.stderr)
    return _pieces(scheduler, continuation)


class Continuation:
    """One prompt's request, and the text of its tokens. Unless `live`, the text is made only at the end."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        prompt: Prompt,
        ids: list[int],
        decoding: Decoding,
        options: GenerateOptions,
        live: bool = False,
    ) -> None:
        self._network, stop = _writer(checkpoint), options.get("stop") or ()
        self._echo, self._alternatives = options.get("echo", False), options.get("logprobs")
        self._text = TextStream(checkpoint.target_tokenizer, ids, [stop] if isinstance(stop, str) else stop)
        self.request = Request(decoding, ids, seed=options.get("seed"), listener=self._hear if live or stop else None)
        self.pieces: list[str] = []
        if self._echo:
            self.pieces.append(prompt if isinstance(prompt, str) else checkpoint.tokenizer.decode([ids])[0])

        limit, longest = self._network.config.output_limit, len(ids) + (decoding.max_tokens or 0)
        unread = f"only the end of the prompt was read: it has {len(ids):,} tokens, and the model reads {limit:,}"
        self.flags = [unread] if len(ids) > limit else []
        if self._alternatives is not None and longest > limit + 1:
            raise HeedfulError(f"with logprobs, a prompt and max_tokens must fit in {limit:,} tokens, not {longest:,}")

    def finish(self, output: Output) -> Generation:
        if self.request.listener is None:
            self.pieces += map(self._text.push, output.tokens)
        self.pieces.append(self._text.finish())
        return Generation("".join(self.pieces), len(output.tokens), output.finish_reason, self.flags)

    def finishing(self, output: Output) -> Rounds[Generation]:
        """`finish`, with any log-probabilities. The rounds ask for nothing, and only let other work in."""
        result, prompt = self.finish(output), self.request.prompt
        if self._alternatives is None:
            return result
        found: list[Chance] = []
        first, ended = 0 if self._echo else len(prompt), output.finish_reason == "stop" and not self._text.stopped
        for part in chances(self._network, [*prompt, *output.tokens], first, self._alternatives, ended):
            found += part
            yield []
        return ScoredGeneration(result.text, result.tokens, result.finish_reason, self.flags, found)

    def _hear(self, token: int) -> bool:
        self.pieces.append(self._text.push(token))
        return self._text.stopped


def settings(defaults: Decoding, options: Mapping[str, Any]) -> Decoding:
    if unknown := options.keys() - GenerateOptions.__optional_keys__:
        raise HeedfulError(f"generate has no option {min(unknown)!r}")
    if options.get("logprobs") is not None:
        check_whole("logprobs", options["logprobs"], 0, MOST_ALTERNATIVES)
    given = {name: value for name, value in options.items() if value is not None and hasattr(defaults, name)}
    decoding = replace(defaults, **given)
    check_decoding(decoding)
    max_tokens = given.get("max_tokens", max(decoding.max_tokens or DEFAULT_TOKENS, decoding.min_tokens))
    if given.get("min_tokens", 0) > max_tokens:
        raise HeedfulError(f"min_tokens ({decoding.min_tokens}) is more than max_tokens ({max_tokens})")
    return replace(decoding, max_tokens=max_tokens, beam=1 if decoding.temperature else decoding.beam)


def encode_prompts(checkpoint: Checkpoint, prompts: Sequence[Prompt], chat: bool = False) -> list[list[int]]:
    """Token ids stay as they are. A text gains the tokens that the model expects first."""
    config = checkpoint.network.config
    if chat:
        prompts = [[{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt for prompt in prompts]
    texts = iter(checkpoint.tokenizer.encode([prompt for prompt in prompts if isinstance(prompt, str)]))
    rows = [
        [*config.before, *next(texts)] if isinstance(prompt, str) else _encode_list(checkpoint, prompt)
        for prompt in prompts
    ]
    return [row or [config.start] for row in rows]


def _encode_list(checkpoint: Checkpoint, prompt: Sequence[Any]) -> list[int]:
    if prompt and isinstance(prompt[0], Mapping):
        from heedful.tasks.generate.chat import encode_chat  # Jinja is slow to import

        return encode_chat(checkpoint, prompt)
    last = checkpoint.network.config.writer.vocabulary - 1
    for token in prompt:
        if type(token) is not int or not 0 <= token <= last:
            check_whole("a prompt's token", token, 0, last)
    return list(prompt)


def _pieces(scheduler: Scheduler, continuation: Continuation) -> Iterator[str]:
    sent = 0
    while scheduler.busy:
        for output in scheduler.step():
            continuation.finish(output)
        yield from filter(None, continuation.pieces[sent:])
        sent = len(continuation.pieces)


def _is_blank(prompt: Prompt) -> bool:
    return isinstance(prompt, str) and not prompt.strip()


def _writer(checkpoint: Checkpoint) -> Writer:
    assert isinstance(checkpoint.network, Writer)
    return checkpoint.network
