"""Retrying much is done in commits of a size that does not grow with it."""

import contextlib

from tasktree.scheduling.endings import judging
from tasktree.site import Site
from tasktree.site.health import trouble
from tasktree.site.owed import requeueing, retrying
from tasktree.site.owed.report import Period
from tasktree.store.records import Outcome
from tests.store.making import add, finish, new_job


def test_a_large_retry_is_many_small_commits_and_goes_behind_other_jobs(site, either_store, monkeypatch):
    site.config(**either_store)
    with Site(site.config_file) as opened:
        store, rules = opened.writable_store(), '{"type":"shop.charge"}'
        failed = add(store, *[new_job("job:a", serial=False, policy=rules)] * 350)
        finish(store, *failed, outcome=Outcome.FAILED)
        with store.write() as tx:
            judging.judge_undone(tx, failed)
        assert [each.count for each in trouble.current(opened) if each.count] == [350]
        made_ready, write = [], store.write

        @contextlib.contextmanager
        def counting():
            with write() as tx:
                yield tx
                made_ready.append(len(tx.ready))

        monkeypatch.setattr(store, "write", counting)
        queued = requeueing.carry_out(opened, retrying.of_period(opened, None, Period()), "ann")
    assert made_ready == [100, 100, 100, 50]
    assert [(job.id, job.attempt, job.priority) for job in queued] == [(job, 2, 1) for job in failed]
