"""A wall clock that can be set for some processes alone, through libfaketime. Their monotonic clock stays real."""

import os
import time
from pathlib import Path


def library():
    return next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


class FakeClock:
    def __init__(self, folder):
        self.offset = 0
        self._file = folder / "clock"
        self.move(0)

    def environment(self):
        """The variables that put a process on this clock."""
        if not library():
            raise RuntimeError("libfaketime was not found; install it (apt install libfaketime).")
        path = [str(Path(__file__).with_name("under_faketime")), os.environ.get("PYTHONPATH")]
        return {
            "PYTHONPATH": os.pathsep.join(filter(None, path)),
            "LD_PRELOAD": str(library()),
            "FAKETIME_TIMESTAMP_FILE": str(self._file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",  # With it, threads spin instead of waiting for the GIL.
            "NO_FAKE_STAT": "1",
        }

    def now(self):
        return time.time() + self.offset

    def move(self, seconds):
        self.offset += seconds
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{self.offset:+d}\n")
        draft.chmod(0o644)  # PostgreSQL has an account of its own.
        draft.replace(self._file)
