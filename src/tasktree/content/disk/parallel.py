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
"""Below this, starting child processes costs more than it saves."""

_MOST_CHILDREN = 4  # The parent receives all that they read, and cannot keep up with more.
_BATCH = 100
# Tuples pickle several times faster than records.
_values_of = attrgetter(*(field.name for field in fields(Record) if field.init))


def load_ahead(names: Sequence[str], language: str, cores: int) -> Generator[files.Loaded | None]:
    """What `files.load` gives for each file, in order. None where the caller has to read it itself."""
    # Do not fork beside other threads: a lock that one of them holds would stay locked in the child.
    worthwhile = cores > 1 and len(names) >= FEWEST_FILES and threading.active_count() == 1
    count = min(cores, _MOST_CHILDREN) if worthwhile else 0
    batches = [names[start : start + _BATCH] for start in range(0, len(names), _BATCH)]
    children: dict[int, IO[bytes]] = {}
    try:
        with contextlib.suppress(
            OSError
        ):  # If the system allows no more processes, the caller reads the rest.
            for number in range(count):
                _start(batches[number::count], language, children)
        pipes = dict(enumerate(children.values()))
        for number, batch in enumerate(batches):
            pipe = pipes.get(number % count) if count else None
            yield from (pipe and _receive(pipe)) or [None] * len(batch)
    finally:
        for pid, pipe in children.items():
            pipe.close()  # A child that is still reading ends at its next write.
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _start(batches: Sequence[Sequence[str]], language: str, children: dict[int, IO[bytes]]) -> None:
    reading, writing = os.pipe()
    with open(writing, "wb") as to_parent, contextlib.ExitStack() as unless_started:
        pipe = unless_started.enter_context(open(reading, "rb"))
        if (pid := os.fork()) == 0:
            _read_in_child(batches, language, to_parent, [pipe, *children.values()])
        children[pid] = pipe
        unless_started.pop_all()


def _read_in_child(
    batches: Sequence[Sequence[str]], language: str, to_parent: IO[bytes], others: Sequence[IO[bytes]]
) -> NoReturn:
    try:
        for pipe in others:
            pipe.close()
        for batch in batches:
            pickle.dump([_load(name, language) for name in batch], to_parent)
            to_parent.flush()
    finally:
        os._exit(0)  # Whatever went wrong, the parent meets it again when it reads those files.


def _load(name: str, language: str) -> tuple[Any, ...] | None:
    try:
        stamp, fingerprint, record, _ = files.load(path_of(name), language)
    except OSError:
        return None
    return stamp, fingerprint, record and _values_of(record)


def _receive(pipe: IO[bytes]) -> list[files.Loaded | None]:
    """A child's next batch; nothing if it has died."""
    try:
        batch = pickle.load(pipe)
    except (EOFError, pickle.UnpicklingError):
        return []
    return [each and files.Loaded(each[0], each[1], each[2] and Record(*each[2]), False) for each in batch]
