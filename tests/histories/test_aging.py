"""No cost grows with time. This is the short form of the benchmark `aging`: it counts, and times nothing."""

import contextlib
import gc
import types

import pytest

from tasktree.content.tree import Tree
from tasktree.dispatch.claims.sources import RecentEnds
from tasktree.recurrence import parsing
from tasktree.scheduling.planning.agenda import Agenda
from tasktree.store.database import Store
from tasktree.store.maintenance import pruning
from tests.histories.aging import AgingSite

_NOT_COUNTED = type, types.ModuleType, types.FunctionType, Store, AgingSite, RecentEnds
"""`RecentEnds` has a limit, which this short test does not reach."""


def held_by(owner):
    """How many entries there are in all the dicts, sets and lists that can be reached from it."""
    seen, todo, entries = {id(owner)}, [owner], 0
    for each in todo:
        entries += len(each) if isinstance(each, dict | set | list) else 0
        for other in gc.get_referents(each):
            if id(other) not in seen and not isinstance(other, _NOT_COUNTED):
                seen.add(id(other))
                todo.append(other)
    return entries


def live_trees():
    """With those that are garbage and have not been freed."""
    gc.unfreeze()
    return sum(type(each) is Tree for each in gc.get_objects())


@pytest.mark.slow
def test_an_agent_holds_and_does_no_more_as_its_site_ages(monkeypatch, tmp_path, request):
    # So that the history has its full size after a few days.
    monkeypatch.setattr(pruning, "KEPT_JOBS", 1)
    monkeypatch.setattr(pruning, "KEPT_OWED", 1)
    pruning._old_jobs.cache_clear()
    request.addfinalizer(pruning._old_jobs.cache_clear)
    with contextlib.closing(AgingSite(monkeypatch, tmp_path, history_days=0.5)) as site:
        site.live(days=2, deploys=2)
        young, held, trees = site.live(days=2, deploys=2), held_by(site.agent), live_trees()
        old = site.live(days=2, deploys=2)
        assert live_trees() <= trees
        assert parsing._parse.cache_info().currsize < 10  # Only rules that came after the last deploy.
        assert held_by(site.agent) <= held + 10
    assert old.occurrences >= 0.9 * young.occurrences > 50
    assert old.statements <= 1.2 * young.statements
    assert old.steps.total() <= 1.2 * young.steps.total()
    assert {table: rows for table, rows in old.rows.items() if rows > 1.2 * young.rows[table] + 2} == {}


def test_saved_schedules_that_come_and_go_leave_nothing_while_there_is_no_deploy(monkeypatch, tmp_path):
    with contextlib.closing(AgingSite(monkeypatch, tmp_path)) as site:
        site.live(days=1, deploys=0)
        chains = site.site.catalog.chains
        site.site.refresh_saved()
        words = len(chains._by_word)
        site.live(days=1, deploys=0)
        site.site.refresh_saved()
        assert len(chains._by_word) == words


def test_a_schedule_that_is_put_off_again_and_again_leaves_nothing_on_the_agenda():
    agenda = Agenda()
    agenda.put("soon", 1)
    for moment in range(1000, 2000):
        agenda.put("reminder", moment)
    assert held_by(agenda) < 50
    assert agenda.take(5000) == [(1, "soon"), (1999, "reminder")]
