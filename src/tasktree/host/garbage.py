"""Steering Python's garbage collector."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def collector_paused(*, freeze: bool = False) -> Iterator[None]:
    """Pause the collector, for imports and first readings: they make many objects and no garbage.

    With `freeze`, all objects that exist at the end are left out of later searches too.
    """
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if freeze:
            gc.freeze()
        if collecting:
            gc.enable()


def collect_and_freeze() -> None:
    """Free all garbage, also among what was frozen, and leave what remains out of later searches."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
