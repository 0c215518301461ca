"""The agent's one place to wait."""

from __future__ import annotations

import contextlib
import os
import selectors
import time
from collections.abc import Callable

_GATHER = 0.002


class Loop:
    """Calls back when a descriptor is ready. Only `wake` may be called from another thread."""

    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._woken, self.waker = os.pipe()
        os.set_blocking(self.waker, False)
        self.watch(self._woken, lambda: os.read(self._woken, 65536))

    def watch(self, fd: int, ready: Callable[[], object]) -> None:
        self._selector.register(fd, selectors.EVENT_READ, ready)

    def watch_writing(self, fd: int, wanted: bool) -> None:
        """Have a watched descriptor's callback called, or no longer, when it can be written."""
        events = selectors.EVENT_READ | (selectors.EVENT_WRITE if wanted else 0)
        self._selector.modify(fd, events, self._selector.get_key(fd).data)

    def forget(self, fd: int) -> None:
        with contextlib.suppress(KeyError):
            self._selector.unregister(fd)

    def wait(self, seconds: float, *, gather: bool = False) -> None:
        """With `gather`, it first lets messages collect for a moment. Waking for each costs more than a short job."""
        if gather and seconds > 0:
            time.sleep(min(seconds, _GATHER))
            seconds -= _GATHER
        for key, _ in self._selector.select(max(seconds, 0)):
            key.data()

    def wake(self) -> None:
        with contextlib.suppress(OSError):
            os.write(self.waker, b"!")

    def close(self) -> None:
        self._selector.close()
        waker, self.waker = self.waker, -1
        os.close(waker)
        os.close(self._woken)
