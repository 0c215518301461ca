"""Whether an agent costs more after a year than in its first month: a real one, with a made-up clock and workers."""

import contextlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from benchmarks.report import Row, number
from tests.faults.processes import megabytes
from tests.histories.aging import AgingSite
from tests.postgres import PostgresServer

_MONTHS, _DAYS, _DEPLOYS = 13, 28, 77
_AT_MOST = "≤", 1.2


def on_sqlite(effort):
    """A varied site through 13 months of 28 days with 77 deploys each, in one run. `--scale` shortens the year."""
    return _rows("SQLite", effort, None)


def on_postgres(effort):
    """The same on PostgreSQL, whose own processor time is not counted."""
    with PostgresServer() as server:
        return _rows("PostgreSQL", effort, server.new_database())


def _rows(store, effort, url):
    months = effort.size(_MONTHS, least=2)
    # In a new process, whose memory no other case has used.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        first, *_, last = pool.submit(_age, months, url).result()
    case = f"After {months * _DAYS} days and {months * _DEPLOYS:,} deploys on {store}"
    return [
        Row(f"{case}: {what}", unit, figure, "the first month", first[what, unit], _AT_MOST)
        for (what, unit), figure in last.items()
    ]


def _age(months, url):
    found = []
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        contextlib.closing(AgingSite(patch, Path(folder), url)) as site,
    ):
        for month in range(months):
            period = site.live(_DAYS, _DEPLOYS)
            figures = {
                ("processor for each occurrence", "ms"): period.seconds.total() * 1000 / period.occurrences,
                ("memory", "MB"): megabytes(os.getpid()),
                ("Python's memory blocks", "thousand"): sys.getallocatedblocks() / 1000,
            }
            found.append(figures)
            shown = [f"{what} {number(figure)} {unit}" for (what, unit), figure in figures.items()]
            shown += [f"{activity} {number(seconds)} s" for activity, seconds in period.seconds.items()]
            print(f"  month {month + 1}: {', '.join(shown)}", file=sys.stderr)
    return found
