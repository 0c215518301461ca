"""Makes the list of trouble. The cost follows the amount of trouble, not the size of the site or its backlog."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tasktree.content.item import SAVED
from tasktree.content.names import fold
from tasktree.errors import short_path
from tasktree.scheduling.availability import Availability, availability
from tasktree.scheduling.site_store import location_of
from tasktree.settings import Settings
from tasktree.store.database import Store, Transaction
from tasktree.store.maintenance.health import store_problems
from tasktree.store.operating import alarms, switches, trouble_queries
from tasktree.store.operating.alarms import Alarm
from tasktree.store.operating.switches import Switches
from tasktree.store.servers import agents
from tasktree.store.servers.agents import AgentRecord
from tasktree.tasks import saved
from tasktree.tasks.catalog import unreadable_message
from tasktree.tasks.schedule import Schedule
from tasktree.text.secrets import Secrets
from tasktree.text.timewords import counted
from tasktree.trouble import jobs
from tasktree.trouble.model import Trouble, TroubleKind
from tasktree.trouble.schedules import ScheduleIndex

if TYPE_CHECKING:
    from tasktree.trouble.deadlines import DeadlineWatch

_ORDER = {kind: place for place, kind in enumerate(TroubleKind)}


def find(
    store: Store,
    tx: Transaction,
    settings: Settings,
    index: ScheduleIndex,
    deadlines: DeadlineWatch | None = None,
) -> list[Trouble]:
    """All trouble, by kind and then oldest first. A process that asks again and again gives its own `deadlines`."""
    if deadlines is None and index.with_deadline:
        from tasktree.trouble.deadlines import DeadlineWatch  # It imports the forecast, which slows start-up.

        deadlines = DeadlineWatch()
    state, turned, raised = availability(store, tx, settings), switches.load(tx), alarms.every(tx)
    found = [
        *of_store(store_problems(location_of(settings), connect=False)),
        *_no_agent(tx, state),
        *_of_agents(store, state.agents),
        *_missing_trees(settings),
        *_unreadable(index, state.agents),
        *_invalid(tx, index, turned, raised),
        *(deadlines.find(store, tx, settings, index, state) if deadlines else ()),
        *jobs.find(store, tx, settings, index, state, turned),
        *_of_work_items(tx, index, turned),
        *_undelivered(tx, raised),
    ]
    hide = Secrets(settings.secrets).hide
    first_seen = {alarm.key: alarm.since for alarm in raised}
    found = [
        each._replace(message=hide(each.message), since=each.since or first_seen.get(each.key))
        for each in found
    ]
    return sorted(found, key=lambda each: (_ORDER[each.kind], each.since or 0, each.message))


def of_store(problems: Sequence[str]) -> list[Trouble]:
    return [Trouble(TroubleKind.STORE, problem, slot=problem[:200]) for problem in problems]


def _no_agent(tx: Transaction, state: Availability) -> Iterator[Trouble]:
    if state.all_drained:
        message = (
            f"Every server is drained ({', '.join(state.drained)}), so nothing runs; "
            "`tasktree servers resume NAME` ends that."
        )
        since = trouble_queries.last_drained(tx)
        yield Trouble(TroubleKind.NO_AGENT, message, since, servers=tuple(state.drained))
    elif not state.agents:
        known = agents.latest(tx)
        last = max((each.stopped or each.seen for each in known), default=None)
        until = " until the next `agent --once`" if state.last_pass else "; `tasktree agent` starts one"
        yield Trouble(TroubleKind.NO_AGENT, f"No agent is up, so nothing runs{until}.", last)


def _of_agents(store: Store, live: Sequence[AgentRecord]) -> Iterator[Trouble]:
    for server, problem in {each.server: each.problem for each in live if each.problem}.items():
        yield Trouble(
            TroubleKind.INVALID, f"On {server}: {problem}", slot=f"server:{server}", servers=(server,)
        )
    by_tree: dict[str, list[AgentRecord]] = {}
    for agent in live:
        if agent.tree:
            by_tree.setdefault(agent.tree, []).append(agent)
    if len(by_tree) > 1:
        groups = (
            ", ".join(f"{each.server} (process {each.pid})" for each in same) for same in by_tree.values()
        )
        remedy = (
            "Deploy the same files to every server, or give each site a store of its own."
            if store.is_farm
            else "They take each other's jobs; give each site a store of its own."
        )
        message = f"Agents on this store have different sites: {' against '.join(groups)}. {remedy}"
        yield Trouble(
            TroubleKind.TREES_DIFFER, message, servers=tuple(sorted({each.server for each in live}))
        )


def _missing_trees(settings: Settings) -> Iterator[Trouble]:
    """An entry for each database whose folder is missing. Its schedules count as removed, so nothing else shows it."""
    for name in dict.fromkeys(agent.database for agent in settings.database_agents):
        if not os.path.isdir(folder := settings.databases[name]):
            message = (
                f"The folder {short_path(folder)} is missing, so no schedule of the database {name} runs; "
                "create it, or correct `databases` in the config."
            )
            yield Trouble(TroubleKind.INVALID, message, slot=f"database:{name}")


def _unreadable(index: ScheduleIndex, live: Sequence[AgentRecord]) -> Iterator[Trouble]:
    """An entry for folders that this process cannot read, unless an agent already reports the same."""
    if index.unreadable:
        message = unreadable_message(index.unreadable)
        if not any(message in (agent.problem or "") for agent in live):
            yield Trouble(TroubleKind.INVALID, message, slot="unreadable")


def _invalid(
    tx: Transaction, index: ScheduleIndex, turned: Switches, raised: Sequence[Alarm]
) -> Iterator[Trouble]:
    first_seen = {alarm.series: alarm.since for alarm in raised if alarm.kind == TroubleKind.INVALID}
    invalid = list(index.invalid.values())
    yield from _invalid_saved(tx, index, [each for each in invalid if each.saved], turned)
    for schedule, series in index.enabled(tx, [each for each in invalid if not each.saved], turned):
        error = schedule.error
        assert error
        since = first_seen.get(series or "")
        if since is None and error.file:
            with contextlib.suppress(OSError):
                since = min(error.file.stat().st_mtime, tx.now)
        message = f"{schedule.name} cannot run: {error}"
        yield Trouble(
            TroubleKind.INVALID, message, since, schedule, None, series or "", "" if series else schedule.key
        )


def _invalid_saved(
    tx: Transaction, index: ScheduleIndex, invalid: list[Schedule], turned: Switches
) -> Iterator[Trouble]:
    """One entry for each group of invalid saved schedules with the same command and the same faulty field."""
    groups: dict[str, list[Schedule]] = {}
    # Their series are needed only to find their switches, and there may be very many of them.
    on = [each for each, _ in index.enabled(tx, invalid, turned)] if turned.targets else invalid
    for schedule in on:
        assert schedule.item and schedule.error
        if schedule.enabled:
            field = schedule.error.message.partition(":")[0]
            groups.setdefault(f"{SAVED}{field}:{fold(str(schedule.item['Command']))}", []).append(schedule)
    for slot, group in groups.items():
        first = min(group, key=lambda each: each.key)
        message = f"{saved.label([each.path for each in group])} cannot run: {first.error}"
        # Use the schedules' `Notify` only if all have the same, or one customer would be told of another's schedule.
        is_shared = len({(each.notify, each.notify_on) for each in group}) == 1
        name = first.title if len(group) == 1 else f"Each of {len(group):,} saved schedules"
        yield Trouble(
            TroubleKind.INVALID, message, schedule=first if is_shared else None, slot=slot, name=name
        )


def _of_work_items(tx: Transaction, index: ScheduleIndex, turned: Switches) -> Iterator[Trouble]:
    for name, (waiting, set_aside) in trouble_queries.oldest_work_items(tx).items():
        consumers = list(index.consumers.get(name, {}).values())
        schedule = consumers[0] if consumers else None
        if set_aside:
            count = trouble_queries.count_work_items(tx, name, set_aside=True)
            message = (
                f"{_items(count, name)} {'was' if count == 1 else 'were'} set aside after failing; "
                f"see `tasktree queue list`, then `queue retry` or `queue drop`. The oldest: {set_aside.error}"
            )
            yield Trouble(
                TroubleKind.SET_ASIDE, message, set_aside.added, schedule, slot=name, work_item_type=name
            )
        obstacles = [index.why_never_runs(tx, each, turned) for each in consumers] if waiting else []
        if waiting and all(obstacles):
            count = trouble_queries.count_work_items(tx, name, set_aside=False)
            cause = (
                f"{schedule.name}, which takes that type, {obstacles[0]}"
                if schedule
                else "no schedule has that `Work item type`"
            )
            message = f"{_items(count, name)} {'waits' if count == 1 else 'wait'}, and {cause}."
            yield Trouble(
                TroubleKind.UNCONSUMED, message, waiting.added, schedule, slot=name, work_item_type=name
            )


def _items(count: int, item_type: str) -> str:
    least = "At least " if count >= trouble_queries.MOST_COUNTED else ""
    return f"{least}{counted(count, 'work item')} of the type {item_type}"


def _undelivered(tx: Transaction, raised: Sequence[Alarm]) -> Iterator[Trouble]:
    for alarm in raised:
        if alarm.kind == TroubleKind.UNDELIVERED and alarm.is_recent(tx.now):
            yield Trouble(TroubleKind.UNDELIVERED, alarm.message or "", alarm.since, slot=alarm.slot)
