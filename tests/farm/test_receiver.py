import asyncio
import contextlib

from tasktree.farm.receiver import _cancel


def test_a_listener_that_swallows_a_cancellation_is_still_ended():
    async def listener():
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await asyncio.Event().wait()

    async def main():
        task = asyncio.ensure_future(listener())
        await asyncio.sleep(0)
        await _cancel([task])
        return task.cancelled()

    assert asyncio.run(main())
