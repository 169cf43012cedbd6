"""What columns are usually called, and how cells say yes and no."""

import re
import unicodedata

from heedful.data.languages import REGION, language_code

# For each role, tiers of names: a column named in an earlier tier wins over one in a later tier.
_TIERS = {
    "text": (
        "text",
        "texts sentence sentences review message content body utterance tweet comment document sms query question",
        "input description title headline prompt code",
    ),
    "label": (
        "label",
        "labels category class intent sentiment topic tag emotion polarity",
        "categories cats classes intents topics tags emotions genres target output type y",
    ),
    "source": ("source src", "input original"),
    "target": ("target tgt trg", "translation output reference summary"),
    "words": ("tokens words token word form",),
    "tags": ("ner_tags ner_tag ner entities ents", "tags labels tag label", "spans annotations", "pos_tags upos pos"),
}
_RANKS = {
    role: {name: rank for rank, tier in enumerate(tiers) for name in tier.split()} for role, tiers in _TIERS.items()
}
FLAGS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "x"), True) | dict.fromkeys(
    ("0", "0.0", "false", "no", "n"), False
)
_LANGUAGE_TAG = re.compile(rf"([a-z]{{2,3}})[_-]{REGION}")
_PARTIAL = 10  # added to the rank of a name that is only one word of a header, as in `review_text`
_LONGEST_NAME = 500  # a cell tried as a header may be a whole book
_BOOKKEEPING = {"id", "idx", "index", "no", "number", "date", "length", "score", "count"}
_OTHER_HEADER_WORDS = {"customer", "user", "complaint", "feedback", "ticket", "name", "department", "team"}


def plain_name(header: str) -> str:
    """A header with its case, spacing and camelCase evened out: `Review Text` gives `review_text`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header[:_LONGEST_NAME]))
    return "_".join(re.split(r"[\s_.-]+", spaced.strip().casefold()))


def rank(header: str, role: str) -> int | None:
    """How usual a header is for a role, lowest first; None if it does not suggest the role."""
    name, ranks = plain_name(header), _RANKS[role]
    if name in ranks:
        return ranks[name]
    words = name.split("_")
    if len(words) > 3 or is_bookkeeping(header):
        return None
    return min((_PARTIAL + ranks[word] for word in words if word in ranks), default=None)


def best_named(headers: list[str], role: str) -> list[int]:
    """The columns whose headers suggest the role best: none, one, or several that tie."""
    ranks = {column: found for column, header in enumerate(headers) if (found := rank(header, role)) is not None}
    best = min(ranks.values(), default=None)
    return [column for column, found in ranks.items() if found == best]


def is_usual(header: str) -> bool:
    """Whether this is exactly the usual name of some column."""
    name = plain_name(header)
    return name in ("id", "idx") or any(name in ranks for ranks in _RANKS.values())


def has_header_word(header: str) -> bool:
    words = plain_name(header).split("_")
    return any(is_usual(word) or word in _OTHER_HEADER_WORDS for word in words)


def is_bookkeeping(header: str) -> bool:
    *before, last = plain_name(header).split("_")
    return last in _BOOKKEEPING or (bool(before) and last in ("lang", "language", "confidence"))


def header_language(header: str) -> str | None:
    """The language of a column called `Hindi`, `hi-IN`, `hin_Deva`, `Target (Hindi)` or `hindi_sentence`."""
    tagged = _LANGUAGE_TAG.fullmatch(header.strip())
    words = re.split("[_()/]+", plain_name(tagged[1] if tagged else header).strip("()"))
    words = [word for word in words if not any(word in ranks for ranks in _RANKS.values())]
    return language_code(words[0]) if len(words) == 1 else None
