"""systemd's notify protocol: datagrams of `NAME=value` lines to the socket in $NOTIFY_SOCKET."""

from __future__ import annotations

import contextlib
import os
import socket

from tasktree import clock
from tasktree.agent.service import Agent
from tasktree.settings import Settings
from tasktree.store.agents import Role


class NotifyingAgent(Agent):
    """Tells a service manager, if there is one, when it is ready, alive, reloading and stopping."""

    def __init__(self, settings: Settings, role: Role) -> None:
        # Taken out of the environment, so that no job believes that it is the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        watched = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._has_watchdog = bool(os.environ.pop("WATCHDOG_USEC", "")) and watched
        self._manager = "\0" + address[1:] if address.startswith("@") else address
        self._serving = self._reloading = False
        self._status = ""
        super().__init__(settings, role)
        if address:
            self.on_ready.append(self._tell_ready)
            self.on_beat.append(self._tell_alive)

    def stop(self) -> None:
        self._serving = False
        self._tell("STOPPING=1")
        super().stop()

    def reload(self) -> None:
        if self._serving:
            self._reloading = True
            self._tell(f"RELOADING=1\nMONOTONIC_USEC={int(clock.monotonic() * 1e6)}")
        super().reload()

    def _tell_ready(self) -> None:
        self._serving, self._reloading = True, False
        self._tell("READY=1")

    def _tell_alive(self) -> None:
        # The watchdog is fed while the store is away: a restart would not bring it back, and would cost the
        # running jobs and the outcomes that are waiting for it.
        if self._has_watchdog:
            self._tell("WATCHDOG=1")
        if self._serving and self._reloading:
            self._tell_ready()
        status = "Serving" if self.healthy() else "The store cannot be used"
        if self._serving and status != self._status:
            self._status = status
            self._tell(f"STATUS={status}")

    def _tell(self, message: str) -> None:
        if self._manager:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._manager)
