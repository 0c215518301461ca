"""Starts a template process. The agent gives it its channel, its parent pipe and the marks file."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys

from tasktree.host import system
from tasktree.worker import job_logging, process
from tasktree.worker.template import Template


def main() -> None:
    channel, parent_pipe, marks = inherited = list(map(int, sys.argv[1:4]))
    options = sys.argv[4:]
    del sys.argv[1:]
    system.signal_at_end_of(parent_pipe, signal.SIGKILL)  # Die with the agent, even if an import hangs.
    system.never_preempt()  # Or each job that the agent hands out would push the agent off its core.
    for fd in inherited:
        os.set_inheritable(fd, False)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True, encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    faulthandler.enable()
    job_logging.install()
    template = Template(channel, preloaded="preload" in options, with_api="api" in options)
    # From here the template notices the agent's end itself, and kills what jobs have left. SIGCONT lets it do so even
    # if it has been stopped.
    system.signal_at_end_of(parent_pipe, signal.SIGCONT)
    descriptors = template.serve()
    # From here on, this is a worker.
    os.close(parent_pipe)
    process.enter(template.workplace, marks, *descriptors).serve()


if __name__ == "__main__":
    main()
