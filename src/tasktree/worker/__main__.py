"""Starts a template process. The agent gives it its channel, its lifeline and the marks file."""

from __future__ import annotations

import faulthandler
import logging
import os
import signal
import sys

from tasktree import system
from tasktree.worker import process
from tasktree.worker.template import Template


def main() -> None:
    channel, lifeline, marks = inherited = list(map(int, sys.argv[1:4]))
    preloaded = sys.argv[4:] == ["preload"]
    del sys.argv[1:]
    system.signal_at_end_of(lifeline, signal.SIGKILL)  # An import may hang.
    system.never_preempt()  # Or each job that the agent hands out would push the agent off its core.
    for fd in inherited:
        os.set_inheritable(fd, False)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    faulthandler.enable()
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(name)s: %(message)s")
    template = Template(channel, preloaded=preloaded)
    # Now it sees the agent's end by itself, and kills what the jobs have left. If it is stopped, it must wake for that.
    system.signal_at_end_of(lifeline, signal.SIGCONT)
    descriptors = template.serve()
    # From here on, this is a worker.
    os.close(lifeline)
    process.enter(template.workplace, marks, *descriptors).serve()


if __name__ == "__main__":
    main()
