"""The agent's side of the pages: a child process, so that no request can delay a job or bloat the agent."""

from __future__ import annotations

import contextlib
import logging
import os
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tasktree.host import clock

_PASSWORD = "TASKTREE_ADMIN_PASSWORD"
_TOKEN = "TASKTREE_ADMIN_TOKEN"
_LONGEST_PAUSE = 60.0
_STOP_PATIENCE = 3.0

log = logging.getLogger("tasktree")


@dataclass(frozen=True, slots=True)
class Credentials:
    """The pages' password and token. An empty one counts as not set, and logs nobody in."""

    password: str = field(repr=False)
    token: str = field(repr=False)

    @classmethod
    def take(cls) -> Self:
        """Read the password and the token, and remove them from the environment so that no job inherits them."""
        # A secret that was read from a file often ends in a line break, which no form or header can carry.
        return cls(os.environ.pop(_PASSWORD, "").strip("\r\n"), os.environ.pop(_TOKEN, "").strip())


class PagesProcess:
    """Started again whenever it ends. It dies with this process, however that dies."""

    def __init__(self, config: Path, credentials: Credentials, *, json_log: bool) -> None:
        self._arguments = [str(config), "json" if json_log else "text"]
        self._secrets = {_PASSWORD: credentials.password, _TOKEN: credentials.token}
        self._process: subprocess.Popen[bytes] | None = None
        self._parent_pipe, self._held = os.pipe()
        self._stopping = threading.Event()
        self._starting = threading.Lock()

    def start(self) -> None:
        """Returns at once."""
        threading.Thread(target=self._supervise, name="tasktree-pages", daemon=True).start()

    def stop(self) -> None:
        with self._starting:
            self._stopping.set()
        if self._process:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_PATIENCE)
        os.close(self._held)
        os.close(self._parent_pipe)

    def _supervise(self) -> None:
        pause = 0.5
        while not self._stopping.is_set():
            began = clock.monotonic()
            how = self._run()
            pause = 1.0 if clock.monotonic() - began > _LONGEST_PAUSE else min(pause * 2, _LONGEST_PAUSE)
            if not self._stopping.is_set():
                log.warning("The admin pages stopped (%s); they start again in %.0f s.", how, pause)
            self._stopping.wait(pause)

    def _run(self) -> str:
        """Returns how it ended."""
        with self._starting:
            if self._stopping.is_set():
                return "stopped"
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "tasktree.admin", str(self._parent_pipe), *self._arguments],
                    stdin=subprocess.DEVNULL,
                    env=os.environ | self._secrets,
                    pass_fds=[self._parent_pipe],
                    start_new_session=True,
                )
            except OSError as error:
                return str(error)
        code = self._process.wait()
        return f"signal {-code}" if code < 0 else f"exit code {code}"
