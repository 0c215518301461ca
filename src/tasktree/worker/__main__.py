"""A worker process. The agent starts it with its channel, lifeline, marks file and tickets."""

from __future__ import annotations

import _thread
import contextlib
import faulthandler
import json
import logging
import os
import signal
import sys
import threading
from typing import Any

from tasktree import clock, system
from tasktree.api.current import current_job_or_none
from tasktree.store import presence
from tasktree.store.records import JobRecord
from tasktree.worker import requests
from tasktree.worker.attempt import Attempt
from tasktree.worker.hygiene import Hygiene
from tasktree.worker.workplace import Workplace

_JOBS = "job", "next"


class WorkerProcess:
    def __init__(self, channel: int, marks: int, tickets: int) -> None:
        self._tickets = tickets
        self._channel = channel
        self._marks = marks
        self._pid = os.getpid()
        self._sending = threading.Lock()
        self._busy = False
        self._terminated = False
        self._lines = open(channel, "rb", closefd=False)  # noqa: SIM115 (read until the process ends)
        self._workplace = Workplace(self._lines.readline() or sys.exit())
        self._workplace.enter()
        signal.signal(signal.SIGTERM, self._on_sigterm)
        self._hygiene = Hygiene()
        self._workplace.importing = self._hygiene.importing

    def serve(self) -> None:
        has_ticket = False
        for line in self._lines:
            if line.startswith(b"next"):
                if not has_ticket:  # It was recalled.
                    continue
            elif self._workplace.code.has_changed():
                self.send("stale", None)
                return
            self._busy = True
            kind, _, parts = line.decode().partition("\t")
            body = self._do(kind, *json.loads(f"[{parts}]".replace("\t", ",")))
            if os.getpid() != self._pid:  # A command forked, and its child returned.
                os._exit(1 if "error" in body else 0)
            if not self._hygiene.clean_up():
                body["retire"] = True
            if self._terminated:
                body["terminated"] = True
            if has_ticket := kind in _JOBS and self._take_ticket(body):
                body["next"] = clock.monotonic()
            self.send("done", body)
            self._busy = has_ticket

    def _take_ticket(self, report: dict[str, Any]) -> bool:
        """Whether it may go straight on to a job that was sent behind this one."""
        if (
            "retire" in report
            or self._terminated
            or not system.is_drained(1)
            or self._workplace.code.has_changed()
        ):
            return False
        try:
            return bool(os.read(self._tickets, 1))
        except OSError:
            return False

    def send(self, kind: str, body: object) -> None:
        data = json.dumps([kind, body]).encode() + b"\n"
        if os.getpid() == self._pid:
            with self._sending:
                while data:
                    data = data[os.write(self._channel, data) :]

    def _do(self, kind: str, *parts: Any) -> dict[str, Any]:
        if kind not in _JOBS:
            return requests.KINDS[kind](self._workplace, *parts)
        (fields, place, crashes), spec, saved = parts
        record = JobRecord._make(fields)

        def mark(work_item: int) -> None:
            presence.write_mark(self._marks, place, presence.Mark(record.id, record.attempt, work_item))

        mark(crashes[-1][0] if crashes else 0)
        attempt = Attempt(self._workplace, record, spec, saved, send=self.send, mark=mark, crashes=crashes)
        attempt.job.cancel_requested = self._terminated
        return attempt.run()

    def _on_sigterm(self, *_: object) -> None:
        if not self._busy:
            os._exit(0)
        self._terminated = True
        if job := current_job_or_none():
            job.cancel_requested = True
        # From a thread, because this handler may have interrupted a send.
        _thread.start_new_thread(self.send, ("terminated", None))


def main() -> None:
    channel, lifeline, marks, tickets = inherited = list(map(int, sys.argv[1:]))
    del sys.argv[1:]
    system.die_with_parent(lifeline)
    system.adopt_orphans()
    system.never_preempt()  # Or each job that the agent hands out would push the agent off its core.
    for fd in inherited:
        os.set_inheritable(fd, False)

    def in_forked_child() -> None:
        # While a child held these, the agent could not see that the worker, or an earlier agent, had died.
        while inherited:
            with contextlib.suppress(OSError):
                os.close(inherited.pop())
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    os.register_at_fork(after_in_child=in_forked_child)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    faulthandler.enable()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    WorkerProcess(channel, marks, tickets).serve()


if __name__ == "__main__":
    main()
