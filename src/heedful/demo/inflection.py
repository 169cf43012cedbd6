"""English and Hindi verb forms, for subjects in the third person."""

from enum import Enum, IntEnum, auto
from typing import NamedTuple


class Agreement(IntEnum):
    """Gender and number. The values index the tables of endings below."""

    MASCULINE = 0
    FEMININE = 1
    MASCULINE_PLURAL = 2
    FEMININE_PLURAL = 3

    @property
    def plural(self) -> bool:
        return self >= Agreement.MASCULINE_PLURAL


class Tense(Enum):
    PRESENT = auto()
    PRESENT_PROGRESSIVE = auto()
    PAST = auto()
    PAST_PROGRESSIVE = auto()
    PAST_HABIT = auto()
    FUTURE = auto()


class Verb(NamedTuple):
    base: str
    third_person: str
    participle: str
    past: str
    hindi_stem: str


def english_verb(verb: Verb, tense: Tense, plural: bool, needs_auxiliary: bool) -> tuple[str, str]:
    """The auxiliary, which may be empty, and the rest. Questions and denials need one."""
    match tense:
        case Tense.PRESENT if needs_auxiliary:
            return "do" if plural else "does", verb.base
        case Tense.PRESENT:
            return "", verb.base if plural else verb.third_person
        case Tense.PRESENT_PROGRESSIVE:
            return "are" if plural else "is", verb.participle
        case Tense.PAST:
            return ("did", verb.base) if needs_auxiliary else ("", verb.past)
        case Tense.PAST_PROGRESSIVE:
            return "were" if plural else "was", verb.participle
        case Tense.PAST_HABIT:
            return ("did", f"use to {verb.base}") if needs_auxiliary else ("", f"used to {verb.base}")
        case Tense.FUTURE:
            return "will", verb.base


def hindi_verb(verb: Verb, tense: Tense, agreement: Agreement) -> str:
    stem = verb.hindi_stem
    after_vowel = stem.endswith("ा")
    habitual = stem + ("ता", "ती", "ते", "ती")[agreement]
    progressive = stem + (" रहा", " रही", " रहे", " रही")[agreement]
    is_, was = ("है", "है", "हैं", "हैं")[agreement], ("था", "थी", "थे", "थीं")[agreement]
    match tense:
        case Tense.PRESENT:
            return f"{habitual} {is_}"
        case Tense.PRESENT_PROGRESSIVE:
            return f"{progressive} {is_}"
        case Tense.PAST:
            endings = ("या", "ई", "ए", "ईं") if after_vowel else ("ा", "ी", "े", "ीं")
            return ("ग" if stem == "जा" else stem) + endings[agreement]
        case Tense.PAST_PROGRESSIVE:
            return f"{progressive} {was}"
        case Tense.PAST_HABIT:
            return f"{habitual} {was}"
        case Tense.FUTURE:
            return stem + ("ए" if after_vowel else "े") + ("गा", "गी", "ंगे", "ंगी")[agreement]
