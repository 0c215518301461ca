"""The process in which an agent's pages are served: `PARENT_PIPE CONFIG text|json`."""

from __future__ import annotations

import logging
import os
import socket
import sys
import time
from pathlib import Path

from tasktree.admin.address import ListenError, listen
from tasktree.admin.supervisor import Credentials
from tasktree.errors import TasktreeError
from tasktree.host import system
from tasktree.host.log import logging_to
from tasktree.settings import load_settings
from tasktree.settings.model import Admin

_NICENESS = 5
_RETRY = 2.0

log = logging.getLogger("tasktree")


def main(parent_pipe: str, config: str, log_format: str) -> int:
    system.die_with_parent(int(parent_pipe))
    os.nice(_NICENESS)
    with logging_to(sys.stderr.fileno(), as_json=log_format == "json"):
        try:
            settings = load_settings(Path(config))
            admin = settings.admin or Admin()
            listener = _listen_when_free(admin)
            from tasktree.admin.server import serve  # Slow to import, so only after the priority is lowered.

            serve(settings, admin, listener, Credentials.take(), log.info, agent_pid=os.getppid())
        except TasktreeError as error:
            log.error("The admin pages cannot be served. %s", error)
            return 1
    return 0


def _listen_when_free(admin: Admin) -> socket.socket:
    told = False
    while True:
        try:
            return listen(admin)
        except ListenError as error:
            if not told:
                log.warning("%s The agent runs on, and keeps trying.", error)
            told = True
        time.sleep(_RETRY)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
