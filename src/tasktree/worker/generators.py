"""Reseeding the random generators of preloaded modules, so that workers do not all draw the same numbers."""

from __future__ import annotations

import contextlib
import functools
import gc
import random
import sys
from collections.abc import Callable, Iterator
from typing import Any

_renewals: list[Callable[[], object]] = []


@contextlib.contextmanager
def watching() -> Iterator[None]:
    """Learn which generators are made here without a seed. A generator itself does not tell."""
    module: Any = random
    seed, urandom, shared = random.Random.seed, module._urandom, module._inst
    unseeded: dict[random.Random, bool] = {}
    entropy: set[int] = set()  # numpy asks `secrets` for the seed that it was not given.
    is_watching = True

    def noting_seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if is_watching:
            unseeded[self] = a is None
        seed(self, a, version)

    def noting_urandom(size: int) -> bytes:
        data: bytes = urandom(size)
        entropy.add(int.from_bytes(data))
        return data

    module.Random.seed, module._urandom = noting_seed, noting_urandom
    module.seed = shared.seed
    try:
        yield
    finally:
        is_watching = False  # A module may have kept `seed` by `from random import seed`.
        module.Random.seed, module._urandom = seed, urandom
        module.seed = shared.seed
    if not unseeded.pop(shared, True):  # Python reseeds this one after a fork, even if it was given a seed.
        _renewals.append(functools.partial(random.setstate, random.getstate()))
    _renewals.extend(functools.partial(seed, each) for each, is_unseeded in unseeded.items() if is_unseeded)
    if numpy_random := sys.modules.get("numpy.random"):
        for each in gc.get_objects():
            if issubclass(type(each), numpy_random.BitGenerator):
                drawn = getattr(each._seed_seq, "entropy", None)
                if isinstance(drawn, int) and drawn in entropy:
                    _renewals.append(each.__init__)


def renew() -> None:
    """Call in a new worker."""
    for step in _renewals:
        step()
