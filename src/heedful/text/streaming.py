"""Turning tokens into text as they are generated."""

import codecs
from collections.abc import Sequence

from heedful.errors import HeedfulError
from heedful.text.tokenizer import Tokenizer


class TextStream:
    """The continuation of a prompt, in pieces that are valid text and hold no part of a stop string."""

    def __init__(self, tokenizer: Tokenizer, prompt_ids: Sequence[int], stops: Sequence[str] = ()) -> None:
        if "" in stops:
            raise HeedfulError("a stop string cannot be empty")
        self.stopped = False
        self._token_bytes = tokenizer.token_bytes
        self._stops = tuple(stops)
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._drop_space = tokenizer.drops_first_space and not any(map(tokenizer.token_bytes, prompt_ids))
        self._held = ""

    def push(self, token: int) -> str:
        """The text that this token makes certain."""
        if self.stopped:
            return ""
        text = self._utf8.decode(self._token_bytes(token))
        if self._drop_space and text:
            text, self._drop_space = text.removeprefix(" "), False
        return self._release(self._held + text) if self._stops else text

    def finish(self) -> str:
        """What was held back in case it became a stop string. An unfinished last character is not text."""
        held, self._held = self._held, ""
        return held

    def _release(self, text: str) -> str:
        if found := [at for stop in self._stops if (at := text.find(stop)) >= 0]:
            self.stopped, self._held = True, ""
            return text[: min(found)]
        certain = min(_unfinished_start(text, stop) for stop in self._stops)
        self._held = text[certain:]
        return text[:certain]


def _unfinished_start(text: str, stop: str) -> int:
    """Where the longest end of `text` that begins `stop` starts."""
    at = text.find(stop[0])
    while at >= 0 and not stop.startswith(text[at:]):
        at = text.find(stop[0], at + 1)
    return at if at >= 0 else len(text)
