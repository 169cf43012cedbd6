"""Cutting a multilingual vocabulary down to the tokens that one language needs."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import TypeVar

import tokenizers

from heedful.text.tokenizer import Tokenizer

_RAREST_LETTER = 1e-4  # as a share of the text; rarer ones are visitors from other languages
_RAREST_TOKEN = 3e-5
_SHORTEST_WORD = 6  # letters; a shorter capitalised token is as likely to begin a name
_MARKS = "▁#"  # of a word's start, or of its continuation

Item = TypeVar("Item")


def spellings(tokenizer: Tokenizer) -> list[str]:
    return [tokenizer.backend.id_to_token(token) or "" for token in range(tokenizer.size)]


def unmarked(spelling: str) -> str:
    return spelling.lstrip(_MARKS + " Ġ") or spelling


def narrow(tokenizer: Tokenizer, texts: Sequence[str]) -> tuple[Tokenizer, list[int]]:
    """A tokeniser with fewer tokens, and the old id of each.

    It keeps what is common in the texts, and the ordinary words of their alphabet. Rare names and all numbers fall
    into short pieces, which a model can learn to spell. Every single character stays, so nothing becomes unknown.
    A byte-pair vocabulary is returned whole, since its tokens are built from each other.
    """
    stored = json.loads(tokenizer.backend.to_str())
    model, spelt = stored["model"], spellings(tokenizer)
    if model["type"] not in ("Unigram", "WordPiece"):
        return tokenizer, list(range(tokenizer.size))
    alphabet = _common(Counter("".join(texts).lower()), _RAREST_LETTER)
    common = _common(Counter(chain.from_iterable(tokenizer.encode(texts))), _RAREST_TOKEN)
    added, known = {token["id"] for token in stored["added_tokens"]}, set(spelt)

    def needed(token: int, spelling: str) -> bool:
        letters = unmarked(spelling)
        if len(letters) == 1 or token in added:
            return True
        if any(map(str.isdigit, letters)) or not alphabet.issuperset(letters.lower()):
            return False
        begins = spelling.startswith("▁") if model["type"] == "Unigram" else not spelling.startswith("##")
        ordinary = letters == letters.lower() or (len(letters) >= _SHORTEST_WORD and spelling.lower() in known)
        return token in common or len(letters) == 2 or (begins and ordinary)

    kept = [token for token, spelling in enumerate(spelt) if needed(token, spelling)]
    new_ids = {old: new for new, old in enumerate(kept)}
    if model["type"] == "Unigram":
        model["unk_id"] = new_ids.get(model["unk_id"])
        model["vocab"] = [entry for token, entry in enumerate(model["vocab"]) if token in new_ids]
    else:
        model["vocab"] = {spelt[old]: new for old, new in new_ids.items()}
    for token in stored["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    stored["post_processor"] = None  # it holds old ids, and the network frames its own input
    return Tokenizer(tokenizers.Tokenizer.from_str(json.dumps(stored))), kept


def _common(counts: Counter[Item], least_share: float) -> set[Item]:
    least = least_share * counts.total()
    return {item for item, count in counts.items() if count >= least}
