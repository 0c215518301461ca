"""Jobs' output on its way from the store to a terminal, as it comes."""

from __future__ import annotations

import codecs
import io
import json
from collections import deque
from collections.abc import Iterable, Mapping
from typing import TextIO

from tasktree.cli import common, words
from tasktree.host.terminal import printable
from tasktree.site import Site
from tasktree.site.runs import jobs
from tasktree.site.runs.jobs import JobRow

POLL = 0.05


class Follower:
    """Prints each job's log to a stream and then its ending to stderr, one job after another."""

    def __init__(
        self, site: Site, handles: Iterable[str], stream: TextIO, starts: Mapping[str, int] | None = None
    ) -> None:
        """`starts` has, by handle, the position from which a job's log is printed, if not from its beginning."""
        self.waiting = deque(handles)
        self.finished: list[JobRow] = []
        self._site = site
        self._stream = stream
        self._positions = dict(starts or {})
        self._in_line = False
        self._decoder = io.IncrementalNewlineDecoder(
            codecs.getincrementaldecoder("utf-8")("backslashreplace"), translate=True
        )

    def poll(self) -> bool:
        """Print what is new. True once every job has finished."""
        while self.waiting:
            handle = self.waiting[0]
            data, self._positions[handle], complete = jobs.log(
                self._site, handle, self._positions.get(handle, 0)
            )
            self._write(self._decoder.decode(data, final=complete))
            if not complete:
                return False
            self.end_line()
            row, status = jobs.one(self._site, self.waiting.popleft())
            self.finished.append(row)
            if status.result is not None:
                common.note(f"Result: {json.dumps(status.result, ensure_ascii=False)}")
            common.note(words.ending(row.job))
        return True

    def end_line(self) -> None:
        self._write("\n" if self._in_line else "")

    def _write(self, text: str) -> None:
        if text:
            self._in_line = not text.endswith("\n")
            print(printable(text), end="", file=self._stream, flush=True)
