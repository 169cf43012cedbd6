"""A stream of texts to predict on, in lists that are worth a call to the model."""

from collections.abc import Iterable, Iterator
from queue import Empty, Queue
from threading import Thread

from heedful.data.inputs import Item

_CHUNK_CHARACTERS = 1 << 20
_PAUSE_SECONDS = 0.05


def chunks(items: Iterable[Item | None], size: int) -> Iterator[list[Item]]:
    """Lists of at most `size` items, and fewer where the texts are long. None ends a list early."""
    chunk: list[Item] = []
    characters = 0
    for item in items:
        if item is not None:
            chunk.append(item)
            characters += len(item.text)
        if chunk and (item is None or len(chunk) == size or characters >= _CHUNK_CHARACTERS):
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def live_chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Like `chunks`, but a list also ends when the input pauses, so that a person or a program gets each answer."""
    queue: Queue[Item | BaseException | None] = Queue(size)

    def fill() -> None:
        try:
            for item in items:
                queue.put(item)
            queue.put(None)
        except BaseException as error:
            queue.put(error)

    def drain() -> Iterator[Item | None]:
        while True:
            try:
                found = queue.get(timeout=_PAUSE_SECONDS)
            except Empty:
                yield None
                found = queue.get()
            if isinstance(found, BaseException):
                raise found
            if found is None:
                return
            yield found

    Thread(target=fill, daemon=True).start()
    return chunks(drain(), size)
