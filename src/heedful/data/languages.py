"""Languages as people name them in headers and file suffixes."""

import re
from collections.abc import Sequence
from pathlib import Path

from heedful.errors import HeedfulError

Languages = tuple[str, str] | None  # the source and the target

# The two-letter code, then other codes and names in common use.
_KNOWN = """
af afr afrikaans, am amh amharic, ar ara arabic, as asm assamese, bg bul bulgarian, bn ben bengali bangla,
ca cat catalan, cs ces cze czech, cy cym welsh, da dan danish, de deu ger german deutsch, el ell greek,
en eng english, es spa spanish español, et est estonian, eu eus basque, fa fas pes persian farsi, fi fin finnish,
fr fra fre french français, ga gle irish, gu guj gujarati, ha hau hausa, he heb hebrew, hi hin hindi हिन्दी हिंदी,
hr hrv croatian, hu hun hungarian, id ind indonesian, is isl icelandic, it ita italian, ja jpn japanese,
kk kaz kazakh, km khm khmer, kn kan kannada, ko kor korean, la lat latin, lt lit lithuanian, lv lav latvian,
ml mal malayalam, mr mar marathi, ms msa malay, my mya burmese, ne nep npi nepali, nl nld dutch, no nor norwegian,
or ori ory odia oriya, pa pan punjabi, pl pol polish, pt por portuguese, ro ron romanian, ru rus russian,
sa san sanskrit, si sin sinhala, sk slk slovak, sl slv slovenian, sr srp serbian, sv swe swedish, sw swa swahili,
ta tam tamil, te tel telugu, th tha thai, tl tgl tagalog, tr tur turkish, uk ukr ukrainian, ur urd urdu,
vi vie vietnamese, yo yor yoruba, zh zho cmn chinese, zu zul zulu
"""
_CODES = {name: names.split()[0] for names in _KNOWN.split(",") for name in names.split()}
_NAMES = {
    code: next(name for name in names if len(name) > 3).title() for code, *names in map(str.split, _KNOWN.split(","))
}
_FORMAT_SUFFIXES = {"csv", "tsv", "tab", "txt", "dat", "psv", "tmx", "xml", "xls", "ods"}
REGION = r"(?:[A-Z]{2}|[A-Z][a-z]{3})"  # or script: en_US, hin_Deva
_SUFFIX = re.compile(rf"(?:(.*?)([._-]))??(?:([a-z]{{2,3}})[_-]{REGION}|([a-zA-Z]{{2,}}))")


def language_code(name: str) -> str | None:
    """The two-letter code for a name such as `Hindi`, `hin` or `hi`, if it is a language that we know."""
    return _CODES.get(name.casefold())


def language_name(code: str) -> str:
    """`Hindi` for `hi`, or the code itself if we do not know it."""
    return _NAMES.get(code, code)


def language_suffix(path: Path) -> tuple[Path, str] | None:
    """For `train.en.gz` or `train_en.txt`: the path without its language, and the suffix as a code."""
    name = re.sub(r"(?i)(\.txt)?(\.gz)?$", "", path.name, count=1)
    match = _SUFFIX.fullmatch(name)
    if not match:
        return None
    stem, separator, suffix = match[1] or "", match[2], (match[3] or match[4]).lower()
    code = language_code(suffix)
    other_side = suffix in ("source", "target") or (separator == "." and len(suffix) <= 3)
    if code or (other_side and suffix not in _FORMAT_SUFFIXES):
        return path.parent / f"{stem}.*", code or suffix
    return None


def language_pair(given: str | Sequence[str] | None) -> Languages:
    """The value of --languages, such as `en,hi`, or a source and a target."""
    if given is None:
        return None
    parts = [part.strip() for part in (given.split(",") if isinstance(given, str) else given)]
    if len(parts) != 2 or not all(parts):
        raise HeedfulError(f"--languages takes the source and the target, as in en,hi; not {given!r}.")
    source, target = (language_code(part) or part for part in parts)
    return source, target
