"""The agent's log: plain lines or JSON, written by a thread so that a stalled reader never stalls a job."""

from __future__ import annotations

import contextlib
import functools
import json
import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator

from tasktree.host import clock
from tasktree.host.terminal import printable

_MOST_WAITING = 50_000
_GATHER = 0.05
_COLOURS = {logging.WARNING: "33", logging.ERROR: "31"}


LogLine = tuple[float, int, str, str | None]
"""Its time, level and text, and the handle of the job that it is about."""


class _Lines(logging.Handler):
    def __init__(self, fd: int, *, as_json: bool) -> None:
        super().__init__()
        self._fd = fd
        self._as_json = as_json
        self._colour = os.isatty(fd) and not os.environ.get("NO_COLOR")
        self._waiting: deque[LogLine] = deque()
        self._dropped = 0
        self._closing = False
        self._news = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="tasktree-log", daemon=True)
        self._thread.start()

    def emit(self, record: logging.LogRecord) -> None:
        if (lines := getattr(record, "lines", None)) is None:
            text = self.format(record) if record.exc_info else record.getMessage()
            lines = [(record.created, record.levelno, text, getattr(record, "job", None))]
        if len(self._waiting) >= _MOST_WAITING:
            self._dropped += len(lines)
            return
        self._waiting += [line for line in lines if line[1] >= self.level]
        if not self._news.is_set():
            self._news.set()

    def close(self) -> None:
        self._closing = True
        self._news.set()
        self._thread.join(2)
        super().close()

    def _serve(self) -> None:
        while not self._closing or self._waiting:
            self._news.wait()
            if not self._closing:
                time.sleep(_GATHER)
                self._news.clear()
            lines = [self._line(*self._waiting.popleft()) for _ in range(len(self._waiting))]
            if dropped := self._dropped:
                self._dropped -= dropped
                lines.append(
                    self._line(clock.now(), logging.WARNING, f"{dropped} lines were not read in time.", None)
                )
            data = "".join(lines).encode(errors="backslashreplace")
            with contextlib.suppress(OSError):  # A closed pipe or a full disk costs the log, not the jobs.
                while data:
                    data = data[os.write(self._fd, data) :]

    def _line(self, moment: float, level: int, text: str, job: str | None) -> str:
        if self._as_json:
            name = logging.getLevelName(level).lower()
            return json.dumps({"time": clock.iso(moment), "level": name, "message": text, "job": job}) + "\n"
        if not text.isprintable():
            text = printable(text).replace("\n", "\n    ")  # So that no text can pass for a line of its own.
        return f"{_prefix(int(moment), level, self._colour)} {text}\n"


@functools.lru_cache(maxsize=8)
def _prefix(second: int, level: int, colour: bool) -> str:
    name = f"{logging.getLevelName(level):7}"
    name = f"\x1b[{_COLOURS[level]}m{name}\x1b[0m" if colour and level in _COLOURS else name
    return f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(second))} {name}"


@contextlib.contextmanager
def logging_to(fd: int, *, as_json: bool = False, level: int = logging.INFO) -> Iterator[None]:
    logger, handler = logging.getLogger("tasktree"), _Lines(fd, as_json=as_json)
    logger.addHandler(handler)
    logger.setLevel(level)
    handler.setLevel(level)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        handler.close()
