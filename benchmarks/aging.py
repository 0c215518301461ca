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
_LONGEST_WAIT = 3600


def on_sqlite(effort):
    """A varied site through 13 months of 28 days with 77 deploys each, in one run. `--scale` shortens the year."""
    return _rows("SQLite", effort, [None, None])


def on_postgres(effort):
    """The same on PostgreSQL, whose own processor time is not counted."""
    with PostgresServer() as server:
        return _rows("PostgreSQL", effort, [server.new_database(), server.new_database()])


def _rows(store, effort, urls):
    """A second site lives its first month during the other's last, since the machine's speed varies over a run."""
    months = effort.size(_MONTHS, least=2)
    spawning = multiprocessing.get_context("spawn")  # New processes, whose memory no other case has used.
    with spawning.Manager() as manager, ProcessPoolExecutor(2, spawning) as pool:
        first, last = pool.map(_age, (1, months), urls, [manager.Barrier(2)] * 2)
    case = f"After {months * _DAYS} days and {months * _DEPLOYS:,} deploys on {store}"
    return [
        Row(f"{case}: {what}", unit, figure, "the first month", first[what, unit], _AT_MOST)
        for (what, unit), figure in last.items()
    ]


def _age(months, url, last_month):
    """Returns the figures of the last month."""
    with (
        tempfile.TemporaryDirectory() as folder,
        pytest.MonkeyPatch.context() as patch,
        contextlib.closing(AgingSite(patch, Path(folder), url)) as site,
    ):
        for month in range(1, months + 1):
            if month == months:
                last_month.wait(_LONGEST_WAIT)
            period = site.live(_DAYS, _DEPLOYS)
            figures = {
                ("processor for each occurrence", "ms"): period.seconds.total() * 1000 / period.occurrences,
                ("memory", "MB"): megabytes(os.getpid()),
                ("Python's memory blocks", "thousand"): sys.getallocatedblocks() / 1000,
            }
            shown = [f"{what} {number(figure)} {unit}" for (what, unit), figure in figures.items()]
            shown += [f"{activity} {number(seconds)} s" for activity, seconds in period.seconds.items()]
            shown += [f"{period.steps.total():,} thousand SQLite instructions"] * (not url)
            print(f"  month {month}: {', '.join(shown)}", file=sys.stderr)
    return figures
