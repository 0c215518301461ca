"""Requests to `heartbeat_url`, whose absence tells an outside monitor that the agent is dead."""

from __future__ import annotations

import logging
import threading

from tasktree.agent.service import Agent
from tasktree.host import clock

EVERY = 60.0
_AFTER_FAILURE = 10.0
_TIMEOUT = 10.0

log = logging.getLogger("tasktree")


class MonitorHeartbeat:
    """Driven by the agent's loop, so that it stops when the loop or the store does."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._url: str | None = None
        self._next = 0.0
        self._failure: str | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._agent.on_beat.append(self._beat)

    def send(self, url: str) -> None:
        """Request it and wait. A failure is logged once, without the URL, which is a secret."""
        import httpx

        from tasktree.host.web import ProxySettingError, http_client

        try:
            with (
                http_client(httpx.Client, timeout=_TIMEOUT, follow_redirects=True) as client,
                client.stream("GET", url) as answer,
            ):
                failure = f"HTTP {answer.status_code}" if answer.is_error else None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            failure = type(error).__name__
        except ProxySettingError as error:
            failure = str(error)
        if failure:
            self._next = clock.monotonic() + _AFTER_FAILURE
            if failure != self._failure:
                log.warning("The heartbeat did not reach heartbeat_url: %s.", failure)
        elif self._failure:
            log.info("The heartbeat reaches heartbeat_url again.")
        self._failure = failure

    def _beat(self) -> None:
        url = self._agent.settings.heartbeat_url
        due = url != self._url or clock.monotonic() >= self._next
        if url and due and self._agent.healthy() and not (self._thread and self._thread.is_alive()):
            self._url, self._next = url, clock.monotonic() + EVERY
            self._thread = threading.Thread(target=self.send, args=[url], name="tasktree-beat", daemon=True)
            self._thread.start()
