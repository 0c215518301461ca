"""A running job's output on its way to the store: bounded in size, and without the config's secrets."""

from __future__ import annotations

from tasktree.store.logs import KEPT, Chunk
from tasktree.text.secrets import Secrets


class Output:
    def __init__(self, job: int, start: int, secrets: Secrets) -> None:
        self._job = job
        self.secrets = secrets
        self._start = start
        self._data = bytearray()
        self._held = b""
        self._head: Chunk | None = None

    def add(self, data: bytes) -> None:
        safe, self._held = self.secrets.hide_in_stream(self._held + data)
        self._data += safe
        if len(self._data) > 2 * KEPT:
            if self._start < KEPT:
                self._head = Chunk(self._job, self._start, bytes(self._data[: KEPT - self._start]))
            self._start += len(self._data) - KEPT
            del self._data[:-KEPT]

    def close(self) -> None:
        self._data += self._held
        self._held = b""

    def unsaved(self) -> list[Chunk]:
        rest = Chunk(self._job, self._start, bytes(self._data)) if self._data else None
        return [chunk for chunk in (self._head, rest) if chunk]

    def saved(self) -> None:
        self._start += len(self._data)
        self._data.clear()
        self._head = None
