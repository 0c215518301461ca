"""Each kind of connection that `connection=` takes."""

import asyncio
import contextlib

import pytest
from sqlalchemy import NullPool, create_engine, text
from sqlalchemy.ext.asyncio import AsyncSession, async_scoped_session, async_sessionmaker, create_async_engine
from sqlalchemy.orm import Session

from tasktree import JobManager, JobOptions, WorkQueue
from tasktree.protocol import specs
from tasktree.store.finished import history

AWKWARD = ["50% :a $1 %s %(x)s \\ ' é ?"]
psycopg = pytest.importorskip("psycopg", reason="needs pip install -e '.[postgres]'")


@pytest.fixture
def jobs(site, store_url):
    with JobManager(site.config(store=store_url)) as made:
        yield made


def options(connection):
    return JobOptions("A", type="site_code.note", parameters=AWKWARD, key="5%", connection=connection)


def stored(jobs, job):
    with jobs._store.read() as tx:
        return specs.load(history.details(tx, job._record.id).spec).arguments


def test_each_plain_connection_commits_the_job(jobs, store_url):
    psycopg2 = pytest.importorskip("psycopg2", reason="needs pip install psycopg2-binary")
    engine = create_engine(store_url.replace("postgresql", "postgresql+psycopg2"), poolclass=NullPool)
    for connection in (
        psycopg2.connect(store_url),
        psycopg.connect(store_url, row_factory=psycopg.rows.scalar_row),
        engine.connect(),
        Session(engine),
    ):
        with contextlib.closing(connection):
            job = jobs.start(options(connection))
            assert jobs.get_job(job.handle) is None
            connection.commit()
            assert stored(jobs, job) == AWKWARD


@pytest.mark.parametrize("driver", ["asyncpg", "psycopg"])
def test_each_async_connection_of_sqlalchemy_commits_the_job_and_the_item(site, jobs, store_url, driver):
    pytest.importorskip(driver, reason=f"needs pip install {driver}")

    async def use_each(work):
        url = store_url.replace("postgresql", f"postgresql+{driver}")
        engine = create_async_engine(url, poolclass=NullPool)
        scoped = async_scoped_session(async_sessionmaker(engine), asyncio.current_task)
        for count, connection in enumerate([await engine.connect(), AsyncSession(engine), scoped], 1):
            job = await jobs.start_async(options(connection))
            await work.add_async("kind", AWKWARD, connection=connection)
            assert jobs.get_job(job.handle) is None
            await connection.commit()
            assert stored(jobs, job) == AWKWARD
            assert await connection.scalar(text("SELECT count(*) FROM work_items")) == count
            await connection.close()

    with WorkQueue(site.config_file) as work:
        asyncio.run(use_each(work))
