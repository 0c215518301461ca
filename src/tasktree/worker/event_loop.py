"""Running users' `async` code. A worker keeps one event loop, so what a module opens on it stays usable."""

from __future__ import annotations

import atexit
import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any

from tasktree.api.current import OWN_THREADS

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

_MOST_PROCESSORS = 100
_is_kept = False
_loop: asyncio.AbstractEventLoop | None = None


def keep_for_life() -> None:
    """Keep one event loop for the life of this process. Otherwise, as in a unit test, each call gets its own."""
    global _is_kept
    _is_kept = True


def run(coroutine: Coroutine[Any, Any, Any]) -> Any:
    import asyncio  # Slow to import, and most jobs do without.

    global _loop
    if not _is_kept:
        if asyncio._get_running_loop() is None:
            return asyncio.run(coroutine)
        # The test itself is async, and one thread cannot run two loops.
        return _threads().submit(contextvars.copy_context().run, asyncio.run, coroutine).result()
    if _loop is None:
        runner = asyncio.Runner()
        atexit.register(runner.close)
        _loop = runner.get_loop()
    if threading.current_thread() is threading.main_thread():
        asyncio.set_event_loop(_loop)
        result, error = _loop.run_until_complete(_caught(coroutine))
    else:  # An async pipeline processor is awaiting `proceed()`.
        result, error = asyncio.run_coroutine_threadsafe(_caught(coroutine), _loop).result()
    if error:
        raise error
    return result


async def in_thread(function: Callable[[], Any]) -> Any:
    """As `asyncio.to_thread`, but on a thread that does not count as one that the job left."""
    import asyncio

    return await asyncio.get_running_loop().run_in_executor(
        _threads(), contextvars.copy_context().run, function
    )


@functools.cache
def _threads() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(_MOST_PROCESSORS, thread_name_prefix=f"{OWN_THREADS}pipeline")


def is_closed() -> bool:
    """Whether a job has closed the loop that `asyncio.get_event_loop()` would give the next one."""
    policy = getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None)
    loop = getattr(getattr(policy, "_local", None), "_loop", None)
    return bool(loop and loop.is_closed())


def has_tasks() -> bool:
    if _loop is None:
        return False
    import asyncio

    return bool(asyncio.all_tasks(_loop))


async def _caught(coroutine: Coroutine[Any, Any, Any]) -> tuple[Any, BaseException | None]:
    """Await a coroutine and catch SystemExit, which would stop the loop with other tasks still on it."""
    try:
        return await coroutine, None
    except SystemExit as error:
        return None, error
