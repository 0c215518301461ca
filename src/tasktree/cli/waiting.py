"""Seeing jobs through: printing their output as it comes, and being their agent while none is up."""

from __future__ import annotations

import codecs
import contextlib
import io
import json
import logging
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

import typer

from tasktree.cli import common, words
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.host.terminal import printable
from tasktree.site import Site
from tasktree.site.runs import jobs
from tasktree.site.runs.jobs import JobRow
from tasktree.store.records import JobRecord, State

_PATIENCE = 3.0
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
POLL = 0.05


class LogPrinter:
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


def wait_for(
    site: Site, queued: Sequence[JobRecord], stream: TextIO, log_starts: Mapping[str, int] | None = None
) -> list[JobRow]:
    """Show the jobs' output until all have finished, and run them whenever no agent is up."""
    printer = LogPrinter(site, [job.handle for job in queued], stream, log_starts)
    remark_at = clock.monotonic() + _PATIENCE
    try:
        # Print nothing until an agent has the jobs, or a closed pipe would end this process and leave them queued.
        while printer.waiting:
            if not site.agent_is_up():
                _Serving(site, printer, queued).run()
            if not printer.poll():
                if clock.monotonic() > remark_at and not printer.finished:
                    remark_at = float("inf")
                    if jobs.one(site, printer.waiting[0])[0].state is State.QUEUED:
                        common.note("The job is still queued; `tasktree jobs` shows what is ahead of it.")
                time.sleep(POLL)
    except KeyboardInterrupt:
        for handle in list(printer.waiting)[:1]:
            common.note(f"\nThe job goes on under the agent; `tasktree cancel {handle}` stops it.")
        raise
    return printer.finished


class _Serving:
    """An agent for these jobs alone. A signal cancels them, so that none is left for a later agent."""

    def __init__(self, site: Site, printer: LogPrinter, queued: Sequence[JobRecord]) -> None:
        from tasktree.agent.lifetimes import OneRun
        from tasktree.agent.service import Agent
        from tasktree.site.runs.chain_runs import with_jobs_awaited

        self._site = site
        self._printer = printer
        self._queued = queued
        self._agent = Agent(site.settings, OneRun(with_jobs_awaited(site, queued)))
        self._done = threading.Event()
        self._signal = 0

    def run(self) -> None:
        from tasktree.host.log import logging_to

        before = {
            number: signal.signal(number, self._interrupt)
            for number in _STOPS
            if signal.getsignal(number) is not signal.SIG_IGN  # As under nohup.
        }
        companion = threading.Thread(target=self._accompany, name="tasktree-output")
        companion.start()
        try:
            # `LogPrinter` reports a failed job, so the log is only for what else goes wrong.
            with logging_to(sys.stderr.fileno(), level=logging.WARNING):
                logging.getLogger("tasktree").addFilter(
                    lambda record: not {"job", "lines"} & vars(record).keys()
                )
                self._agent.run()
        finally:
            self._done.set()
            companion.join()
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._signal:
            self._cancel()
            self._printer.poll()
            raise typer.Exit(128 + self._signal)

    def _interrupt(self, number: int, _: object) -> None:
        if self._signal:  # The second signal kills at once, as an agent's second stop does.
            self._agent.stop()
            self._agent.stop()
        self._signal = number

    def _accompany(self) -> None:
        cancelled = False
        while not self._done.wait(POLL):
            # The jobs matter more than their output, and the agent reports a store that is away.
            with contextlib.suppress(OSError, TasktreeError):
                if self._signal and not cancelled:
                    self._cancel()
                    cancelled = True
                    common.note("\nCancelling; a second Ctrl-C kills the job at once.")
                self._printer.poll()

    def _cancel(self) -> None:
        from tasktree.site.runs.cancelling import cancel_active

        cancel_active(self._site, self._queued, common.who())
