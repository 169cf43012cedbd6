"""What the four prediction commands share: texts in, a chunk at a time, and results out in order."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from heedful.cli.destination import Destination, file_of
from heedful.cli.documents import format_of
from heedful.cli.options import Streams
from heedful.data.chunks import chunks, live_chunks
from heedful.data.inputs import Inputs, Item, open_inputs

# Enough texts to sort into batches of like length, and few enough that results and progress keep coming.
_CHUNK, _GENERATION_CHUNK = 2048, 128


class Pipeline:
    """Made before the model is loaded, so that a wrong file or column is reported at once."""

    def __init__(self, task: str, streams: Streams, by_suffix: bool = False) -> None:
        """With `by_suffix`, the pages and subtitles in a folder are predicted with their own `format`."""
        self.task, self.streams, self.by_suffix = task, streams, by_suffix
        self.notes: list[str] = []
        texts = streams.texts
        self.inputs = Inputs(map(Item, texts)) if texts else open_inputs(streams.source, streams.column, self.notes)
        self.destination = Destination(task, streams, self.inputs, self.notes)
        self._show_notes()

    def run(self, predict: Callable[..., list[Any]]) -> None:
        size = _GENERATION_CHUNK if self.task == "generate" else _CHUNK
        live = not self.streams.texts and self.streams.source is None
        if live and sys.stdin.isatty():
            print("Type one text a line. Ctrl-D ends.", file=sys.stderr)
        flagged = 0
        with self.destination.opened() as (write, flush), self._progress() as advance:
            for chunk in (live_chunks if live else chunks)(self.inputs.items, size):
                for item, result in zip(chunk, self._results(predict, chunk), strict=True):
                    write(item, result)
                    flagged += bool(getattr(result, "flags", None))
                flush()
                advance(len(chunk))
                self._show_notes()
        if flagged and not self.destination.shows_flags:
            self.notes.append(f"{flagged:,} of the results may be wrong; --json gives each one's flags.")
        self._show_notes()

    def _results(self, predict: Callable[..., list[Any]], chunk: list[Item]) -> list[Any]:
        if not (self.by_suffix and self.inputs.is_folder):
            return predict([item.text for item in chunk])
        runs = groupby(chunk, lambda item: format_of(file_of(item)))
        return [result for kind, run in runs for result in predict([item.text for item in run], format=kind)]

    def _show_notes(self) -> None:
        while self.notes:
            print(self.notes.pop(0), file=sys.stderr)

    @contextmanager
    def _progress(self) -> Iterator[Callable[[int], object]]:
        streams, source = self.streams, self.streams.source
        on_screen = streams.output is None and sys.stdout.isatty()  # then the results are the progress
        if streams.texts or on_screen or not sys.stderr.isatty() or (source is None and sys.stdin.isatty()):
            yield lambda count: None
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

        read_once = source is None or source.is_fifo() or source.is_char_device()
        total = None if read_once else sum(1 for _ in open_inputs(source, streams.column, []).items)
        columns = (self.task, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
            bar = progress.add_task("", total=total)
            yield lambda count: progress.advance(bar, count)
