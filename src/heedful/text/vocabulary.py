"""Learning a vocabulary from the user's texts: byte-pair merges over characters, with bytes for the unseen."""

import json
import random
import unicodedata
from collections.abc import Sequence

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, trainers

from heedful.text.tokenizer import Tokenizer

START, END, CLS = 0, 1, 2
_SPECIAL_TOKENS = ["<start>", "<end>", "<cls>"]
_SAMPLE_CHARACTERS = 3_000_000
_PASSAGE_CHARACTERS = 2000  # a merge costs the square of a word's length, so endless words are learnt from in parts

# No merge crosses these units. Signs never share one with letters or digits, so no merge can spell <end> or <0x41>.
_UNITS = "|".join(
    [
        r" ?[\p{L}\p{M}\x{200C}\x{200D}]+",  # vowel signs, the virama, the nukta and joiners stay in their word
        r" ?\p{N}",  # single digits make numbers easy to copy
        r" ?[^\s\p{L}\p{N}]+",
        r"[\r\n]+",
        r"[^\S\r\n]{1,32}(?= \S)",  # indentation leaves its last space to the word
        r"[^\S\r\n]{1,32}",
    ]
)
_UTF8_BYTES = [*range(0xC0), *range(0xC2, 0xF5)]  # the others occur in no text


def train_tokenizer(texts: Sequence[str], size: int) -> Tokenizer:
    """A tokeniser that is lossless up to NFC for any text.

    It has at most `size` tokens, unless the alphabet and the bytes alone are more: then it works by character.
    """
    sample = _sample(texts)
    alphabet = {" "}.union(*(unicodedata.normalize("NFC", passage) for passage in sample))
    byte_tokens = [f"<0x{byte:02X}>" for byte in _UTF8_BYTES if byte >= 0x80 or chr(byte) not in alphabet]
    reserved = _SPECIAL_TOKENS + byte_tokens

    learner = _pipeline(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=max(size - len(reserved), 0), min_frequency=2, initial_alphabet=sorted(alphabet), show_progress=False
    )
    learner.train_from_iterator(sample, trainer)
    learnt = json.loads(learner.to_str())["model"]

    tokens = reserved + sorted(learnt["vocab"], key=learnt["vocab"].get)
    merges = [(left, right) for left, right in learnt["merges"]]
    backend = _pipeline(models.BPE({token: id_ for id_, token in enumerate(tokens)}, merges, byte_fallback=True))
    backend.add_special_tokens(_SPECIAL_TOKENS)
    return Tokenizer(backend)


def _pipeline(model: models.BPE) -> tokenizers.Tokenizer:
    """A space goes before every text and comes off again, so a first word has the tokens that it has elsewhere."""
    backend = tokenizers.Tokenizer(model)
    backend.normalizer = normalizers.Sequence([normalizers.NFC(), normalizers.Prepend(" ")])
    backend.pre_tokenizer = pre_tokenizers.Split(tokenizers.Regex(_UNITS), "isolated")
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)])
    return backend


def _sample(texts: Sequence[str]) -> list[str]:
    passages = [
        text[start : start + _PASSAGE_CHARACTERS]
        for text in texts
        for start in range(0, len(text), _PASSAGE_CHARACTERS)
    ]
    share = _SAMPLE_CHARACTERS / max(sum(map(len, passages)), 1)
    return passages if share >= 1 else random.Random(0).sample(passages, round(share * len(passages)))
