"""What needs a person, for `status`, `list`, the pages and `/metrics`."""

from __future__ import annotations

from typing import NamedTuple

from tasktree.scheduling.availability import availability
from tasktree.scheduling.site_store import location_of
from tasktree.site.core import Site
from tasktree.store.database import StoreError
from tasktree.store.finished import statistics
from tasktree.store.maintenance.health import store_problems
from tasktree.store.operating import switches
from tasktree.store.servers import agents
from tasktree.trouble import finding
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import is_on

__all__ = ["Trouble", "TroubleKind", "TroubleSummary", "current", "summary"]


class TroubleSummary(NamedTuple):
    store: str
    """Its file, or its address without the password."""
    servers: list[str]
    """Those with a live agent. The name of one that is drained is followed by "(drained)"."""
    schedules: int
    disabled: int
    running: int
    queued: int
    unknown: int
    """Jobs held by an agent that has died or gone quiet."""


def current(site: Site) -> list[Trouble]:
    """All trouble, by kind and then oldest first. If the store cannot be used, that is all there is."""
    try:
        index = site.listing.index
        index.unreadable = site.catalog.unreadable()
        with site.store.read() as tx:
            return finding.find(site.store, tx, site.settings, index, site.deadlines)
    except StoreError as error:
        return finding.of_store([str(error), *store_problems(location_of(site.settings), connect=False)])


def summary(site: Site) -> TroubleSummary:
    present = site.catalog.schedules
    with site.store.read() as tx:
        state, turned = availability(site.store, tx, site.settings), switches.load(tx)
        alive = {agent.id for agent in agents.responsive(site.store, tx)}
        active = sum(statistics.stages(tx).values())
        # Unless its folder is off, a schedule's series matters only if that is switched off.
        off = [name for name, each in turned.targets.items() if turned.is_off(each)]
        switched = turned.targets if any(name.startswith("/") for name in off) else off
        series = {each.key: name for name, each in site.schedules_of(tx, switched).items()}
    names = sorted({agent.server for agent in state.agents})
    address = site.settings.store
    return TroubleSummary(
        store=site.store.label if isinstance(address, str) else str(address),
        servers=[f"{name} (drained)" if name in state.drained else name for name in names],
        schedules=len(present) + len(site.unread),
        disabled=sum(not is_on(each, series.get(key), turned) for key, each in present.items()),
        running=sum(job.agent in alive for job in state.held),
        unknown=sum(job.agent not in alive for job in state.held),
        queued=active - len(state.held),
    )
