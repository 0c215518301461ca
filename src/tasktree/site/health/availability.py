"""Whether anything can run now, and what a queued job waits for."""

from __future__ import annotations

from tasktree.scheduling.availability import Availability, availability
from tasktree.site.core import Site


def current(site: Site) -> Availability:
    with site.store.read() as tx:
        return availability(site.store, tx, site.settings)
