"""One face for every tokeniser, whether trained here or published with a checkpoint."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import tokenizers

from heedful.errors import HeedfulError

_TEXTS_PER_CALL = 4096  # the library's encodings are many times the size of their ids
_REMEMBERED_WORDS = 200_000
_BYTE_TOKEN = re.compile(r"<0x([0-9A-F]{2})>")


def _byte_level_alphabet() -> dict[str, int]:
    """Byte-level vocabularies spell a visible byte as itself, and the others, in order, from U+0100 on."""
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    visible = {letter: ord(letter) for letter in letters if ord(letter) < 256}
    hidden = [byte for byte in range(256) if chr(byte) not in visible]
    return visible | dict(zip(letters[len(visible) :], hidden, strict=True))


_BYTE_OF_LETTER = _byte_level_alphabet()


class Tokenizer:
    """Text to ids and back. It adds no special tokens, cuts nothing, and may be shared between threads."""

    def __init__(self, backend: tokenizers.Tokenizer) -> None:
        backend.no_truncation()
        backend.no_padding()
        backend.encode_special_tokens = True  # that is, encode their spelling as ordinary text
        self.backend = backend
        self._added = backend.get_added_tokens_decoder()
        self._unknown = {piece.id for piece in backend.model.tokenize("\U0010fffd")} & self._added.keys()
        self._controls = {token for token, added in self._added.items() if added.special} - self._unknown
        self._words: dict[str, list[int]] = {}
        self._bytes: dict[int, bytes] = {}

    @classmethod
    def load(cls, path: str | Path) -> "Tokenizer":
        try:
            return cls(tokenizers.Tokenizer.from_file(str(path)))
        except Exception as error:  # the library raises nothing narrower
            raise HeedfulError(f"{path}: cannot read the tokeniser ({error})") from error

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.backend.to_str(), encoding="utf-8")

    @cached_property
    def size(self) -> int:
        return self.backend.get_vocab_size()

    def encode(self, texts: Sequence[str], *, special: bool = False) -> list[list[int]]:
        """With `special`, a special token's spelling becomes that token, as a rendered chat template needs."""
        backend = self._template_backend if special else self.backend
        rows: list[list[int]] = []
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            chunk = _checked(texts[start : start + _TEXTS_PER_CALL])
            rows += [encoding.ids for encoding in backend.encode_batch_fast(chunk, add_special_tokens=False)]
        if special:
            return rows
        return [row if self._controls.isdisjoint(row) else self._spell_out(row) for row in rows]

    def encode_with_offsets(self, texts: Sequence[str]) -> list[tuple[list[int], list[tuple[int, int]]]]:
        """Each text's ids, and the code points of the text that each id stands for."""
        rows = []
        for encoding in self.backend.encode_batch(_checked(texts), add_special_tokens=False):
            ids, offsets = encoding.ids, encoding.offsets
            if not self._controls.isdisjoint(ids):
                offsets = [span for token, span in zip(ids, offsets, strict=True) for _ in self._spell_out([token])]
                ids = self._spell_out(ids)
            rows.append((ids, offsets))
        return rows

    def encode_words(self, words: Sequence[str]) -> list[list[int]]:
        """Each word as it is inside a sentence, after a space. Equal words share one list, so do not change it."""
        if len(self._words) > _REMEMBERED_WORDS:
            self._words = {}
        known = self._words
        if new := [word for word in dict.fromkeys(words) if word not in known]:
            known.update(zip(new, self.encode([self._word_prefix + word for word in new]), strict=True))
        return [known[word] for word in words]

    def decode(self, rows: Sequence[Sequence[int]]) -> list[str]:
        """Special tokens are not printed."""
        return [self.backend.decode(row, skip_special_tokens=True) for row in rows]

    def token_bytes(self, token: int) -> bytes:
        """What a token adds in the middle of a text, in UTF-8: perhaps part of a character, or nothing."""
        found = self._bytes.get(token)
        if found is None:
            found = self._bytes[token] = self._find_bytes(token)
        return found

    def pieces(self, ids: Iterable[int]) -> list[str]:
        """A label for each token: its text with any leading space, a special token's name, or escaped bytes."""
        return [
            self.token_bytes(token).decode(errors="backslashreplace") or self.backend.id_to_token(token) or ""
            for token in ids
        ]

    def unwritable(self, texts: Iterable[str]) -> Counter[str]:
        """The characters, other than white space, that this vocabulary drops or has no token for, with counts."""
        joined = "".join(texts)
        characters = sorted(character for character in set(joined) if not character.isspace())
        rows = self.encode(characters)
        lost = {
            character
            for character, row, written in zip(characters, rows, self.decode(rows), strict=True)
            if not written.strip() or not self._unknown.isdisjoint(row)
        }
        return Counter(filter(lost.__contains__, joined)) if lost else Counter()

    @cached_property
    def drops_first_space(self) -> bool:
        """Whether the space that a text's first token carries is left out of the text."""
        return not self.decode(self.encode_words(["a"]))[0].startswith(" ")

    @cached_property
    def _word_prefix(self) -> str:
        """Some tokenisers put a space before every text themselves."""
        alone, twice = self.encode(["a", "a a"])
        return "" if twice == alone * 2 else " "

    @cached_property
    def _template_backend(self) -> tokenizers.Tokenizer:
        """A second copy, because switching the setting on the first would race with other threads."""
        return tokenizers.Tokenizer.from_str(self.backend.to_str())

    def _spell_out(self, row: list[int]) -> list[int]:
        """SentencePiece vocabularies list `</s>` as an ordinary piece too, so a user's text can reach it."""
        spelt = []
        for token in row:
            if token in self._controls:
                letters = self._added[token].content
                spelt += [piece.id for letter in letters for piece in self.backend.model.tokenize(letter)]
            else:
                spelt.append(token)
        return spelt

    def _find_bytes(self, token: int) -> bytes:
        spelling = self.backend.id_to_token(token)
        if spelling is None:  # some checkpoints have more rows than tokens
            return b""
        if token not in self._added and isinstance(self.backend.decoder, tokenizers.decoders.ByteLevel):
            return bytes(_BYTE_OF_LETTER[letter] for letter in spelling)
        before = self.encode_words(["a"])[0]
        without, with_token = self.decode([before, [*before, token]])
        text = with_token[len(without) :]
        if text == "\ufffd" and (byte := _BYTE_TOKEN.fullmatch(spelling)):
            return bytes.fromhex(byte[1])
        return text.encode()


def _checked(texts: Sequence[str]) -> list[str]:
    """The library's own complaint about half a surrogate pair names neither the text nor the cause."""
    for text in texts:
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError as error:
                near = text[max(error.start - 20, 0) : error.end + 20]
                raise HeedfulError(f"the text is not valid Unicode near {near!r}") from None
    return list(texts)
