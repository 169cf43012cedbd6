"""How many requests are taken on at once."""

import asyncio

from starlette.exceptions import HTTPException

from heedful.server.settings import LARGEST_BODY

MOST_QUEUED = 2 * LARGEST_BODY  # characters or tokens


class Queue:
    """Counts the requests that wait or run, and their sizes."""

    def __init__(self, name: str, places: int) -> None:
        self._name, self._places = name, places
        self.in_progress = self._size = 0

    def admit(self, size: int) -> None:
        """Take a place until the current request ends, however it ends."""
        if self.in_progress >= self._places or (self.in_progress and self._size + size > MOST_QUEUED):
            raise HTTPException(429, f"{self._name} is busy. Try again shortly.", {"Retry-After": "1"})

        def leave(_: object) -> None:
            self.in_progress -= 1
            self._size -= size

        self.in_progress += 1
        self._size += size
        task = asyncio.current_task()
        assert task is not None
        task.add_done_callback(leave)
