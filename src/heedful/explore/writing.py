"""A generator or a translator on one text: it writes, by the usual search, and the whole output is then traced."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import regex
import torch
from torch import Tensor

from heedful.blocks.layout import Integers
from heedful.blocks.probe import Probe
from heedful.blocks.tokens import Tokens
from heedful.checkpoints.checkpoint import Checkpoint
from heedful.errors import HeedfulError
from heedful.explore.passages import Passage, Word, label
from heedful.explore.runs import MOST_TOKENS, Floats, Run, Step, check_length, with_methods
from heedful.inference.request import Request, check_decoding, check_whole
from heedful.inference.scheduler import decode
from heedful.networks.writer import Writer

_MARKS = {"<start>": ("[start]", "[शुरू]"), "<end>": ("[end]", "[समाप्त]")}
_SUMMARY = "[source]"  # pooled-prefix's extra input, u
_DEVANAGARI = regex.compile(r"\p{Devanagari}")


@dataclass(frozen=True)
class Options:
    output: str | None = None  # fed to the model in place of its own choices: teacher forcing
    forced: Sequence[int] = ()  # the output's first tokens; the model writes the rest
    max_tokens: int | None = None
    temperature: float = 0.0
    seed: int | None = None
    beam: int | None = None
    prefix: str | None = None
    chat: bool = False


class Writing(Run):
    def __init__(self, checkpoint: Checkpoint, text: str, options: Options, editor: Callable[[], Probe]) -> None:
        assert isinstance(checkpoint.network, Writer)
        self.checkpoint, self.network, config = checkpoint, checkpoint.network, checkpoint.network.config
        self.translates = checkpoint.task == "translate"
        self.lead = () if self.translates or options.chat else config.before  # what comes before a generator's text
        self.ids = np.array(self._read(text, options), np.int64)
        self.prompt = [config.start] if self.translates else [*self.lead, *self.ids.tolist()]
        self.beam = 1
        self.written, self.ends = self._given(options) if options.output is not None else self._write(options, editor)
        self.answers = len(self.written) + 1
        self._name_tokens()

    @torch.no_grad()
    def forward(self, kept: Sequence[Integers], probe: Probe | None) -> list[Tensor]:
        inputs, start = [self.ids[places].tolist() for places in kept], [self.network.config.start]
        prompts = [start if self.translates else [*self.lead, *ids] or start for ids in inputs]
        target = Tokens.of([prompt + self.written for prompt in prompts])
        states = self.network(target, Tokens.of(inputs) if self.translates else None, probe)
        return list(states.split(target.layout.lengths.tolist()))

    def steps(self, output: Tensor) -> list[Step]:
        [scores] = self.scores(output, slice(-1, None))
        last = max(self.ends, key=scores.__getitem__) if self.ends else int(scores.argmax())
        tokens, chosen = self.passages["decoder"].tokens, [*self.prompt[1:], *self.written, last]
        return [Step(place, tokens[place], token) for place, token in enumerate(chosen, len(tokens) - len(chosen))]

    @torch.no_grad()
    def scores(self, output: Tensor, steps: slice) -> Floats:
        return self.network.head(output[steps]).numpy()

    @torch.no_grad()
    def probabilities(self, outputs: Sequence[Tensor], steps: slice) -> Floats:
        return self.network.head(torch.stack([output[steps] for output in outputs])).softmax(-1).numpy()

    def name(self, choice: int) -> str:
        return label(self.checkpoint.target_tokenizer, choice, self.names)

    def result(self, output: Tensor) -> str:
        tokenizer = self.checkpoint.target_tokenizer
        if self.translates:
            return tokenizer.decode([self.written])[0]
        return b"".join(map(tokenizer.token_bytes, self.written)).decode(errors="replace")

    def _read(self, text: str, options: Options) -> list[int]:
        checkpoint, config = self.checkpoint, self.network.config
        if options.chat:
            from heedful.tasks.generate.chat import encode_chat  # Jinja is slow to import

            ids = encode_chat(checkpoint, [{"role": "user", "content": text}])
        elif self.translates:
            prefix = checkpoint.decoding.prefix if options.prefix is None else options.prefix
            ids, alone = checkpoint.tokenizer.encode([prefix + text, prefix.rstrip()])
            self.prefixed = len(alone)
        else:
            [ids] = checkpoint.tokenizer.encode([text])
        if not ids:
            raise HeedfulError("The text has nothing that this model reads.")
        check_length("The text", len(ids), config.input_limit)
        return ids

    def _given(self, options: Options) -> tuple[list[int], Sequence[int]]:
        """The given output's tokens and, if it is finished, the end tokens of which one follows."""
        tokenizer, config, output = self.checkpoint.target_tokenizer, self.network.config, options.output or ""
        if self.translates:
            first = self.checkpoint.decoding.forced_first
            written = ([] if first is None else [first]) + tokenizer.encode([output])[0]
        else:  # behind a guard, a continuation gets no space that the user did not type
            guard = ("." if output[:1].isspace() else "\n") if tokenizer.drops_first_space else ""
            alone, guarded = tokenizer.encode([guard, guard + output])
            written = guarded[len(alone) :]
        check_length("With the given output, the decoder", len(self.prompt) + len(written), config.output_limit)
        return written, config.ends if self.translates else ()

    def _write(self, options: Options, editor: Callable[[], Probe]) -> tuple[list[int], Sequence[int]]:
        network, defaults, forced = self.network, self.checkpoint.decoding, list(options.forced)
        config = network.config
        for token in forced:
            check_whole("A forced token", token, 0, config.writer.vocabulary - 1)
        check_length("With the forced tokens, the decoder", len(self.prompt) + len(forced), config.output_limit)
        if forced and forced[-1] in config.ends:
            return forced[:-1], forced[-1:]
        wanted = options.max_tokens
        if wanted is None:
            wanted = 2 * (len(self.ids) + 6) if self.translates else 0
        check_whole("max_tokens", wanted, 0, MOST_TOKENS)
        room = min(config.output_limit, MOST_TOKENS) - len(self.prompt)
        beam = defaults.beam if options.beam is None else options.beam
        decoding = replace(
            defaults,
            temperature=options.temperature,
            beam=1 if options.temperature else beam,
            top_k=0,  # so that tokens are drawn with the probabilities that a trace shows
            top_p=1.0,
            max_tokens=max(min(wanted, room) - len(forced), 0),
            forced_first=None if forced else defaults.forced_first,
            forced_last=None,
        )
        check_decoding(decoding)
        self.beam, probe = decoding.beam, editor()
        edited = with_methods(network, join=partial(network.join, probe=probe), step=partial(network.step, probe=probe))
        source = self.ids.tolist() if self.translates else None
        [output] = decode(edited, [Request(decoding, self.prompt + forced, source, options.seed)])
        return forced + output.tokens, config.ends if output.finish_reason == "stop" else ()

    def _name_tokens(self) -> None:
        checkpoint, config, ids = self.checkpoint, self.network.config, self.ids.tolist()
        tokenizer, fed = checkpoint.target_tokenizer, self.prompt + self.written
        language = checkpoint.languages[1] if checkpoint.languages else None
        hindi = language == "hi" if language else bool(_DEVANAGARI.search(tokenizer.decode([self.written])[0]))
        self.names = _marks(checkpoint, "decoder", hindi and self.translates)
        self.side, first = "decoder", len(self.lead)
        if config.kind == "prefix-decoder":
            fed = ids + fed
        self.passages = {"decoder": Passage.of(tokenizer, fed, self.names)}
        if config.bridge == "pooled-prefix":
            own = self.passages["decoder"]
            moved = [word._replace(start=word.start + 1, stop=word.stop + 1) for word in own.words]
            self.passages["decoder"] = Passage([_SUMMARY, *own.tokens], [Word(_SUMMARY, 0, 1, True, True), *moved])
        if config.encoder is not None:
            framed = [*config.before, *ids, *config.after]
            self.passages = {
                "encoder": Passage.of(checkpoint.tokenizer, framed, _marks(checkpoint, "encoder", False))
            } | self.passages
            self.side, first = "encoder", len(config.before)
        self.input = range(first, first + len(ids))


def _marks(checkpoint: Checkpoint, side: str, hindi: bool) -> dict[int, str]:
    """Readable names for the start and end tokens of a vocabulary learnt here. A published one keeps its own."""
    backend = (checkpoint.target_tokenizer if side == "decoder" else checkpoint.tokenizer).backend
    tokens = {spelling: backend.token_to_id(spelling) for spelling in _MARKS}
    return {token: _MARKS[spelling][hindi] for spelling, token in tokens.items() if token is not None}
