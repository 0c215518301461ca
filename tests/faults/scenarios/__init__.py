"""A scenario takes a rig, starts it and causes one kind of fault. Its sleeps are the length of that fault."""

from tests.faults.scenarios import clocks, commands, deaths, deploys, files, races, stores

SCENARIOS = {
    "kills": deaths.kills,
    "arrival-kills": deaths.arrival_kills,
    "chain-kills": deaths.chain_kills,
    "frozen": deaths.frozen,
    "restarts": deaths.restarts,
    "ten-years": clocks.ten_years,
    "two-minutes-back": clocks.two_minutes_back,
    "suspend": clocks.suspend,
    "full-disk": stores.full_disk,
    "locked": stores.locked,
    "away": stores.away,
    "flaky-link": stores.flaky_link,
    "races": races.races,
    "frozen-inside": races.frozen_inside,
    "deploys": deploys.swaps,
    "read-only": files.read_only,
    "rewrites": files.rewrites,
    "misbehaving": commands.misbehaving,
    "failing": commands.failing,
}
POSTGRES_ONLY = {"away", "flaky-link", "frozen-inside"}
"""A SQLite store has no server that could go away, or that could end the transaction of a frozen writer."""
