"""Translating one file as a whole: a page, subtitles or Markdown."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from heedful.cli.display import counted, shortened
from heedful.cli.options import Streams
from heedful.data.annotated import json_line
from heedful.data.files import format_suffix, read_text, stream_lines
from heedful.data.formats import is_table
from heedful.data.output import check_not_input, whole_file
from heedful.tasks.results import Translation

_FORMATS = {".html": "html", ".htm": "html", ".xhtml": "html", ".md": "markdown", ".srt": "srt", ".vtt": "vtt"}
_FLAGS_SHOWN = 20


def format_of(source: Path | None) -> str | None:
    return _FORMATS.get(format_suffix(source or ""))


def is_document(streams: Streams, kind: str | None) -> bool:
    """In arguments, a table or a folder, the format is that of each text, cell or file."""
    source = streams.source
    several = streams.texts or streams.column is not None or (source and (source.is_dir() or is_table(source)))
    return kind not in (None, "text") and not several


class Document:
    """Read before the model is loaded, so that a wrong file is reported at once."""

    def __init__(self, streams: Streams) -> None:
        self.output, self.as_json, self.notes = streams.output, streams.as_json, list[str]()
        if source := streams.source:
            self.text = read_text(source, self.notes)
            check_not_input(self.output, [source])
        else:
            self.text = "".join(f"{line}\n" for line in stream_lines(None, self.notes))

    def run(self, translate: Callable[[list[str]], list[Translation]]) -> None:
        with whole_file(self.output) if self.output else nullcontext(sys.stdout) as stream:
            [result] = translate([self.text])
            stream.write(json_line(result) + "\n" if self.as_json else result.text)
        for note in self.notes:
            print(note, file=sys.stderr)
        if result.flags and not self.as_json:
            title = f"{counted(len(result.flags), 'doubt')} about the translation:"
            print(title, *shortened(result.flags, _FLAGS_SHOWN), sep="\n  ", file=sys.stderr)
