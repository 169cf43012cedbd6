"""Bytes to text: files, gzip and standard input, whole or line by line."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

import chardet

from heedful.errors import HeedfulError

MAX_FILE_BYTES = 1 << 30  # unpacked, for a file that is read whole
MAX_LINE_CHARACTERS = 1 << 24
STANDARD_INPUT = "standard input"

_BLOCK = 1 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    "gb18030",
)
# One damaged byte in what chardet examines rules UTF-8 out, and some code page will then accept any bytes.
# So it examines only a little past the leading ASCII, and a guess that it has no confidence in is not taken.
_LEADING_ASCII = re.compile(rb"[\0-\x7f]*+")
_EVIDENCE_BYTES, _LEAST_CONFIDENCE = 512, 0.002


def read_text(path: Path, notes: list[str]) -> str:
    """A file's text with its line ends untouched. A guessed code page is added to `notes`."""
    raw = bytearray()
    with _open(path) as stream:
        while block := stream.read(_BLOCK):
            raw += block
            if len(raw) > MAX_FILE_BYTES:
                raise HeedfulError(f"{path} holds more than {MAX_FILE_BYTES >> 20} MB, the limit for one file.")
    encoding = _encoding(path, raw, notes)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        raise _undecodable(str(path), raw.count(b"\n", 0, error.start) + 1) from None
    if "\0" in text:
        raise _binary(str(path), text.count("\n", 0, text.index("\0")) + 1)
    return text


def split_lines(text: str) -> list[str]:
    """Lines end at LF or CRLF, never at U+2028 and its kin, and at a lone CR only in a text without any LF."""
    lines = text.replace("\r\n", "\n").split("\n" if "\n" in text else "\r")
    return lines if lines[-1] else lines[:-1]


def stream_lines(path: Path | None, notes: list[str]) -> Iterator[str]:
    """The lines of a file, or of standard input (UTF-8) for None, as `split_lines` cuts them, in bounded memory."""
    if path is None:
        # Unbuffered, since a thread that waits on sys.stdin's buffer holds a lock that Python needs in order to exit.
        yield from _lines(getattr(sys.stdin.buffer, "raw", sys.stdin.buffer), STANDARD_INPUT, "utf-8-sig", "\n")
        return
    with _open(path) as stream:
        buffered = io.BufferedReader(cast(io.RawIOBase, stream), _BLOCK)
        head = buffered.peek(_BLOCK)
        newline = "\r" if b"\r" in head and b"\n" not in head else "\n"
        yield from _lines(buffered, str(path), _encoding(path, head, notes), newline)


def _lines(stream: IO[bytes], name: str, encoding: str, newline: str) -> Iterator[str]:
    # Bad bytes become lone surrogates, so that the error can name their own line and not their block's first.
    reader = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline=newline)
    number = 1
    try:
        while line := reader.readline(MAX_LINE_CHARACTERS + 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise HeedfulError(f"{name}, line {number}: longer than {MAX_LINE_CHARACTERS:,} characters, the limit.")
            if b"\0" in line.encode():
                raise _binary(name, number)
            yield line.removesuffix("\n").removesuffix("\r")
            number += 1
    except UnicodeError:
        raise _undecodable(name, number) from None
    finally:
        if not stream.closed:
            reader.detach()


@contextmanager
def _open(path: Path) -> Iterator[IO[bytes]]:
    try:
        with path.open("rb") as stream:
            packed = stream.peek(2).startswith(_GZIP_MAGIC)
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream
    except FileNotFoundError:
        raise HeedfulError(f"{path}: no such file.") from None
    except IsADirectoryError:
        raise HeedfulError(f"{path} is a folder; name the files in it.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise HeedfulError(f"{path} is a damaged or incomplete gzip file.") from None
    except OSError as error:
        raise HeedfulError(f"{path} cannot be read: {error.strerror}.") from None


def _encoding(path: Path, raw: bytes | bytearray, notes: list[str]) -> str:
    plain = _LEADING_ASCII.match(raw).end()  # type: ignore[union-attr]
    found = chardet.detect(
        raw,
        max_bytes=plain + _EVIDENCE_BYTES,
        include_encodings=_ENCODINGS,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    encoding = found["encoding"]
    if encoding is None:
        raise HeedfulError(f"{path} is not a text file. Save a spreadsheet as CSV, and unpack an archive.")
    if encoding.startswith("utf"):
        return encoding
    if plain == len(raw) or found["confidence"] < _LEAST_CONFIDENCE:
        return "utf-8"  # in which a bad byte is an error that names its line
    notes.append(f"{path}: not UTF-8, so read as {encoding}")
    return encoding


def _undecodable(name: str, line: int) -> HeedfulError:
    return HeedfulError(f"{name}, line {line}: these bytes are not valid text. Save the input as UTF-8.")


def _binary(name: str, line: int) -> HeedfulError:
    return HeedfulError(f"{name}, line {line}: holds a NUL character, so it is damaged or is not a text file.")
