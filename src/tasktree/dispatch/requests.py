"""Asking a worker to do something for a command, and waiting for it, without an agent."""

from __future__ import annotations

import json
import os
from typing import Any, NamedTuple, Self

from tasktree import clock
from tasktree.dispatch.loop import Loop
from tasktree.dispatch.pool import Pool

_KEPT_OUTPUT = 1 << 16


class Answer(NamedTuple):
    error: str | None
    output: str
    result: Any = None


class Consultation:
    def __init__(self, setup: bytes) -> None:
        self._loop = Loop()
        self._marks = os.open(os.devnull, os.O_RDWR)
        self._pool = Pool(self._loop, self._marks)
        self._pool.configure(setup)
        self._output = b""
        self._report: dict[str, Any] | None = None

    def ask(self, kind: str, *parts: object, seconds: float) -> Answer:
        """`kind` and `parts` are those of `worker.errands`. A worker that takes too long is killed."""
        self._output, self._report = b"", None
        worker = self._pool.take(self)
        worker.send("\t".join([kind, *map(json.dumps, parts)]).encode() + b"\n")
        deadline = clock.monotonic() + seconds
        try:
            while self._report is None and clock.monotonic() < deadline:
                self._loop.wait(0.1)
        finally:
            report = self._report
            if report is None:
                worker.kill()
                report = {"error": f"it did not finish within {seconds:g} s"}
        if worker.alive:
            self._pool.give_back(worker, reusable=not report.get("retire"))
        if report.get("stale"):
            return self.ask(kind, *parts, seconds=seconds)
        return Answer(report.get("error"), self._output.decode(errors="replace"), report.get("result"))

    def on_output(self, data: bytes) -> None:
        self._output = (self._output + data)[-_KEPT_OUTPUT:]

    def on_message(self, kind: str, body: Any) -> None:
        if kind in ("done", "stale"):
            self._report = body if kind == "done" else {"stale": True, "retire": True}

    def on_death(self, how: str) -> None:
        self._report = self._report or {"error": how}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.close()
        self._loop.close()
        os.close(self._marks)
