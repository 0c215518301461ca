"""Reading thousands of files on several cores, for a command that someone is waiting for."""

from __future__ import annotations

import contextlib
import os
import pickle
import threading
from collections.abc import Generator, Sequence
from dataclasses import fields
from operator import attrgetter
from typing import IO, Any, NoReturn

from tasktree.content.disk import files
from tasktree.content.formats.record import Record
from tasktree.content.names import path_of

FEWEST_FILES = 1000
"""Below this, starting helpers costs more than it saves."""

_MOST_HELPERS = 4  # One process takes in all that they read, and keeps up with no more.
_BATCH = 100
# Tuples pickle several times faster than records.
_values_of = attrgetter(*(field.name for field in fields(Record) if field.init))


def load_ahead(names: Sequence[str], language: str, cores: int) -> Generator[files.Loaded | None]:
    """What `files.load` gives for each file, in order. None where the caller has to read it itself."""
    # A fork copies one thread, and with it any lock that another holds.
    worthwhile = cores > 1 and len(names) >= FEWEST_FILES and threading.active_count() == 1
    count = min(cores, _MOST_HELPERS) if worthwhile else 0
    batches = [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]
    helpers: dict[int, IO[bytes]] = {}
    try:
        with contextlib.suppress(OSError):  # No more processes are to be had.
            for number in range(count):
                _start(batches[number::count], language, helpers)
        pipes = dict(enumerate(helpers.values()))
        for number, batch in enumerate(batches):
            pipe = pipes.get(number % count) if count else None
            yield from (pipe and _receive(pipe)) or [None] * len(batch)
    finally:
        for pid, pipe in helpers.items():
            pipe.close()  # Which ends a helper at its next write, as the death of this process does.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _start(batches: Sequence[Sequence[str]], language: str, helpers: dict[int, IO[bytes]]) -> None:
    reading, writing = os.pipe()
    with open(writing, "wb") as outlet, contextlib.ExitStack() as unless_started:
        pipe = unless_started.enter_context(open(reading, "rb"))
        if (pid := os.fork()) == 0:
            _help(batches, language, outlet, [pipe, *helpers.values()])
        helpers[pid] = pipe
        unless_started.pop_all()


def _help(
    batches: Sequence[Sequence[str]], language: str, outlet: IO[bytes], others: Sequence[IO[bytes]]
) -> NoReturn:
    try:
        for pipe in others:
            pipe.close()
        for batch in batches:
            pickle.dump([_load(name, language) for name in batch], outlet)
            outlet.flush()
    finally:
        os._exit(0)  # Whatever went wrong, the parent meets it again when it reads those files.


def _load(name: str, language: str) -> tuple[Any, ...] | None:
    try:
        stamp, fingerprint, record, _ = files.load(path_of(name), language)
    except OSError:
        return None
    return stamp, fingerprint, record and _values_of(record)


def _receive(pipe: IO[bytes]) -> list[files.Loaded | None]:
    """A helper's next batch; nothing if it has died."""
    try:
        batch = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return []
    return [each and files.Loaded(each[0], each[1], each[2] and Record(*each[2]), False) for each in batch]
