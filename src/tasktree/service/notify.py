"""systemd's notify protocol: datagrams of `NAME=value` lines to the socket in $NOTIFY_SOCKET."""

from __future__ import annotations

import contextlib
import os
import socket

from tasktree.agent.lifetimes import Lifetime
from tasktree.agent.service import Agent
from tasktree.host import clock
from tasktree.settings import Settings


class NotifyingAgent(Agent):
    """Tells a service manager, if there is one, when it is ready, alive, reloading and stopping."""

    def __init__(self, settings: Settings, lifetime: Lifetime) -> None:
        # Taken out of the environment, so that no job believes that it is the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        watched = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._has_watchdog = bool(os.environ.pop("WATCHDOG_USEC", "")) and watched
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._serving = self._reloading = False
        self._status = ""
        super().__init__(settings, lifetime)
        self.on_ready.append(self._report_ready)
        self.on_beat.append(self._report_alive)

    def stop(self) -> None:
        self._serving = False
        self._send("STOPPING=1")
        super().stop()

    def reload(self) -> None:
        if self._serving:
            self._reloading = True
            self._send(f"RELOADING=1\nMONOTONIC_USEC={int(clock.monotonic() * 1e6)}")
        super().reload()

    def _report_ready(self) -> None:
        self._serving, self._reloading = True, False
        self._send("READY=1")

    def _report_alive(self) -> None:
        # Keep systemd from restarting the agent while the store is away. That would not bring the store back, and
        # would lose the running jobs and the outcomes that are not saved yet.
        if self._has_watchdog:
            self._send("WATCHDOG=1")
        if self._serving and self._reloading:
            self._report_ready()
        status = "Serving" if self.healthy() else "The store cannot be used"
        if self._serving and status != self._status:
            self._status = status
            self._send(f"STATUS={status}")

    def _send(self, message: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
