"""Bytes to text: files, gzip and standard input, whole or piece by piece."""

import codecs
import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedIOBase, BufferedReader
from pathlib import Path

import chardet

from heedful.errors import HeedfulError

MAX_WHOLE_CHARACTERS = 1 << 28
MAX_LINE_CHARACTERS = 1 << 24
MAX_EXPANSION, FREE_EXPANSION_BYTES = 200, 1 << 28
STANDARD_INPUT = "standard input"

_BLOCK = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    *("gb18030", "mac-roman"),
)
_FOREIGN_WORD = re.compile(rb"\w{0,20}+[\x80-\xff][\w\x80-\xff]{0,19}")
# How many times as sure chardet must be of one reading as of any other. Most files that are not UTF-8 are cp1252.
_CLEAR_LEAD, _WESTERN_LEAD = 1.5, 1.02


def format_suffix(name: str | Path) -> str:
    """The suffix that tells a file's format: `.csv` for `A.CSV.gz`."""
    return Path(str(name).lower().removesuffix(".gz")).suffix


def files_below(folder: Path) -> Iterator[Path]:
    """In order of name, less hidden entries, Python's caches and Office's lock files."""
    for root, folders, files in os.walk(folder, onerror=_unlisted):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__pycache__")
        paths = (Path(root, name) for name in sorted(files) if not name.startswith((".", "~$")))
        yield from filter(Path.is_file, paths)


def _unlisted(error: OSError) -> None:
    raise HeedfulError(f"{error.filename} cannot be read: {error.strerror}.")


def read_text(path: Path, notes: list[str]) -> str:
    """A file's text with its line ends untouched. A guessed code page is added to `notes`."""
    return joined(str(path), text_blocks(path, notes))


def joined(name: str, blocks: Iterable[str]) -> str:
    kept, size = [], 0
    for block in blocks:
        kept.append(block)
        if (size := size + len(block)) > MAX_WHOLE_CHARACTERS:
            raise HeedfulError(f"{name} is read whole, and is past the limit of {MAX_WHOLE_CHARACTERS:,} characters.")
    return "".join(kept)


def stream_lines(path: Path | None, notes: list[str]) -> Iterator[str]:
    """The lines of a file, or of standard input for None, in bounded memory."""
    return split_lines(str(path or STANDARD_INPUT), text_blocks(path, notes))


def split_lines(name: str, blocks: Iterable[str]) -> Iterator[str]:
    """Lines end at LF or CRLF, never at U+2028 and its kin, and at a lone CR only in a text that starts without LF."""
    rest, end, number = "", "", 1
    for block in blocks:
        text = rest + block
        end = end or ("\n" if "\n" in text else "\r" if "\r" in text[:-1] else "")
        *lines, rest = (text.replace("\r\n", end) if "\r" in text else text).split(end or "\n")
        if max(len(rest), len(lines[0]) if lines else 0) > MAX_LINE_CHARACTERS:
            number += len(lines) if len(rest) > MAX_LINE_CHARACTERS else 0
            raise HeedfulError(f"{name}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters, the limit.")
        number += len(lines)
        yield from lines
    if rest:
        yield rest.removesuffix("\r")


def text_blocks(path: Path | None, notes: list[str]) -> Iterator[str]:
    """A file's text in pieces. Standard input (None) is UTF-8, and is handed on as it arrives."""
    name, line, first_foreign = str(path or STANDARD_INPUT), 1, 0
    decoder: codecs.IncrementalDecoder | None = None if path else codecs.getincrementaldecoder("utf-8-sig")()
    try:
        for block in byte_blocks(path) if path else _typed_blocks():
            if decoder is None and (not block.isascii() or b"\0" in block):
                encoding = _encoding(name, line, block)
                decoder = codecs.getincrementaldecoder(encoding)()
                if not encoding.startswith("utf") and (word := _FOREIGN_WORD.search(block)):
                    first_foreign = line + block.count(b"\n", 0, word.start())
                    shown = word[0].decode(encoding, "replace")
                    notes.append(f"{name}: not UTF-8, so read as {encoding}; line {first_foreign} then has {shown!r}")
            elif first_foreign and _is_meant_as_utf8(block):
                raise _undecodable(name, first_foreign)
            text = decoder.decode(block) if decoder else block.decode()
            if (nul := text.find("\0")) >= 0:
                line += text.count("\n", 0, nul)
                raise HeedfulError(
                    f"{name}, line {line}: holds a NUL character, so it is damaged or is not a text file."
                )
            line += text.count("\n")
            yield text
        if decoder:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        raise _undecodable(name, line + before.count(b"\n")) from None


def _typed_blocks() -> Iterator[bytes]:
    # Unbuffered, since a thread that waits on sys.stdin's buffer holds a lock that Python needs in order to exit.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    return iter(lambda: stream.read(_BLOCK), b"")


def byte_blocks(path: Path) -> Iterator[bytes]:
    """A file's bytes, unpacked if it is gzipped, in pieces that end with a line where they can."""
    with opened(path) as stream:
        if not stream.peek(2).startswith(_GZIP_MAGIC):
            yield from _blocks(stream)
            return
        if stream.seekable():  # a look ahead refuses a bomb before anything spends minutes on its lines
            any(stream.tell() > 2 * _BLOCK for _ in _unpacked(path, stream))
            stream.seek(0)
        yield from _unpacked(path, stream)


def _blocks(stream: BufferedIOBase) -> Iterator[bytes]:
    return iter(lambda: stream.read(_BLOCK) + stream.readline(_BLOCK), b"")


def _unpacked(path: Path, stream: BufferedReader) -> Iterator[bytes]:
    unpacked = gzip.GzipFile(fileobj=stream)
    for block in _blocks(unpacked):
        if stream.seekable():
            check_expansion(path, stream.tell(), unpacked.tell())
        yield block


def check_expansion(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed):
        raise HeedfulError(f"{path} unpacks to more than {MAX_EXPANSION} times its size, the limit.")


@contextmanager
def opened(path: Path) -> Iterator[BufferedReader]:
    try:
        with path.open("rb") as stream:
            yield stream
    except FileNotFoundError:
        raise HeedfulError(f"{path}: no such file.") from None
    except IsADirectoryError:
        raise HeedfulError(f"{path} is a folder; name the files in it.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise HeedfulError(f"{path} is a damaged or incomplete gzip file.") from None
    except OSError as error:
        raise HeedfulError(f"{path} cannot be read: {error.strerror or error}.") from None


def _encoding(name: str, line: int, block: bytes) -> str:
    """chardet's answer for a block that starts at `line`, unless it finds another reading nearly as likely."""
    if b"\0" not in block and _is_meant_as_utf8(block):
        return "utf-8-sig"
    # Lines of plain ASCII say nothing about a code page, and would use up what chardet examines.
    evidence = block if b"\0" in block else b"\n".join(row for row in block.splitlines() if not row.isascii())
    best, *others = chardet.detect_all(
        evidence, ignore_threshold=True, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False
    )
    if (encoding := best["encoding"]) is None:
        raise HeedfulError(f"{name} is not a text file, nor named as a workbook or a Parquet file.")
    lead = _WESTERN_LEAD if encoding == "cp1252" else _CLEAR_LEAD
    rivals = [other["encoding"] for other in others if other["confidence"] * lead >= best["confidence"]]
    for rival in filter(None, rivals):
        for word in _FOREIGN_WORD.finditer(block):
            if (one := word[0].decode(encoding, "replace")) != (other := word[0].decode(rival, "replace")):
                line += block.count(b"\n", 0, word.start())
                raise HeedfulError(
                    f"{name}, line {line}: not UTF-8, and could be {one!r} ({encoding}) or {other!r} ({rival}). "
                    'Save the file as UTF-8; Excel calls that "CSV UTF-8".'
                )
    return encoding


def _is_meant_as_utf8(block: bytes) -> bool:
    """Whether UTF-8 explains half of what is not ASCII. Some code page accepts any bytes, so would hide damage."""
    sound = block.decode(errors="ignore")
    return 0 < len(sound) - len(sound.encode("ascii", "ignore")) >= len(block.decode(errors="replace")) - len(sound)


def _undecodable(name: str, line: int) -> HeedfulError:
    return HeedfulError(f"{name}, line {line}: these bytes are not valid text. Save the input as UTF-8.")
