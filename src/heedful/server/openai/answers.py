"""What OpenAI's clients expect back."""

import codecs
from collections.abc import Sequence
from itertools import accumulate
from typing import Generic, NotRequired, TypeVar

from typing_extensions import TypedDict

from heedful.tasks.generate.chances import Chance
from heedful.text.tokenizer import Tokenizer

Choice = TypeVar("Choice")


class Usage(TypedDict):
    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class Answer(TypedDict, Generic[Choice]):
    id: str
    object: str
    created: int
    model: str
    choices: list[Choice]
    usage: NotRequired[Usage]


class TextLogprobs(TypedDict):
    tokens: list[str]
    token_logprobs: list[float | None]
    top_logprobs: list[dict[str, float] | None]
    text_offset: list[int]


class TextChoice(TypedDict):
    index: int
    text: str
    logprobs: TextLogprobs | None
    finish_reason: str | None


class TokenLogprob(TypedDict):
    token: str
    logprob: float | None
    bytes: list[int]
    top_logprobs: NotRequired[list["TokenLogprob"]]


class ChatLogprobs(TypedDict):
    content: list[TokenLogprob]


class ChatChoice(TypedDict):
    index: int
    message: NotRequired[dict[str, str]]
    delta: NotRequired[dict[str, str]]  # in a stream
    logprobs: ChatLogprobs | None
    finish_reason: str | None


class ModelCard(TypedDict):
    id: str
    object: str
    created: int
    owned_by: str
    task: str | None


class ModelList(TypedDict):
    object: str
    data: list[ModelCard]


def text_logprobs(tokenizer: Tokenizer, chances: Sequence[Chance], text: str) -> TextLogprobs:
    def likeliest(chance: Chance, logprob: float) -> dict[str, float]:
        found: dict[str, float] = {}
        ranked = chance.likeliest | {chance.token: logprob}
        for piece, value in zip(tokenizer.pieces(ranked), ranked.values(), strict=True):
            found.setdefault(piece, value)  # of two tokens with one spelling, the likelier
        return found

    utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
    parts = [utf8.decode(tokenizer.token_bytes(chance.token)) for chance in chances]
    unwritten = "".join(parts).startswith(" " + text) and not "".join(parts).startswith(text)  # a first token's space
    return {
        "tokens": tokenizer.pieces(chance.token for chance in chances),
        "token_logprobs": [chance.logprob for chance in chances],
        "top_logprobs": [None if chance.logprob is None else likeliest(chance, chance.logprob) for chance in chances],
        "text_offset": [max(at - unwritten, 0) for at in accumulate(map(len, parts), initial=0)][:-1],
    }


def chat_logprobs(tokenizer: Tokenizer, chances: Sequence[Chance]) -> ChatLogprobs:
    def entry(token: int, logprob: float | None) -> TokenLogprob:
        return {"token": tokenizer.pieces([token])[0], "logprob": logprob, "bytes": list(tokenizer.token_bytes(token))}

    return {
        "content": [
            {**entry(chance.token, chance.logprob), "top_logprobs": [entry(*pair) for pair in chance.likeliest.items()]}
            for chance in chances
        ]
    }
