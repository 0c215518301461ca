import pytest

from tasktree import JobManager, JobOptions
from tasktree.site import Site
from tasktree.site.health import servers
from tasktree.store.active import queue
from tasktree.store.finished import history
from tests.harness import wait_for

CODE = """
SERVER = os.environ.get("TASKTREE_SERVER")

def where(items, command, schedule):
    note(schedule.name, server=SERVER, due=schedule.due.timestamp(), database=schedule.database,
         items=[item["Title"] for item in items])

def stay(items, command, schedule):
    where(items, command, schedule)
    hold()

def job(name, gate=None):
    note(name, server=SERVER)
    gate and hold(gate)
    print("done with", name)

def stuck(name):
    note(name, server=SERVER, child=subprocess.Popen(["sleep", "600"]).pid)
    if current_job().attempt == 1:
        import ctypes
        ctypes.PyDLL(None).sleep(600)  # In C, and holding the interpreter's lock.
"""


class Farm:
    """A site on PostgreSQL, and its agents by the names of their servers."""

    lease = 10  # With less, a busy machine alone can make a server lose it.

    def __init__(self, site, url):
        self.site, self.url, self.agents = site, url, {}
        site.config(store=url)
        site.code(CODE)
        site.command("Where", Type="site_code", Method="where")
        site.command("Stay", Type="site_code", Method="stay")

    def start(self, *names, site=None, env=None):
        for name in names:
            settings = {"TASKTREE_SERVER": name, "TASKTREE_LEASE": str(self.lease), **(env or {})}
            self.agents[name] = (site or self.site).start_agent(env=settings, wait=False)
        for name in names:
            self.agents[name].wait_for_log("Agent on")
        wait_for(lambda: all(name in self.servers() and self.servers()[name].tree for name in names))

    def servers(self):
        with Site(self.site.config_file) as site:
            return {row.name: row for row in servers.rows(site)}

    def planner(self):
        return next((name for name, row in self.servers().items() if row.planner), None)

    def job(self, name, *parameters, method="job", **options):
        options = JobOptions(name, type="site_code", method=method, parameters=[name, *parameters], **options)
        return JobManager(self.site.config_file).start(options)

    def assert_each_second_once(self, name):
        """For a schedule of `1s` with `Catch up: all`: no occurrence ran twice, and the store accounts for all."""
        ran = [note["due"] for note in self.site.notes(name)]
        assert len(ran) == len(set(ran))
        with Site(self.site.config_file) as site, site.store.read() as tx:
            jobs = [job for job in history.finished(tx) + queue.active(tx) if job.name == name]
        dues = sorted(due for job in jobs for due in range(job.due, (job.last_due or job.due) + 1))
        assert dues == list(range(dues[0], dues[-1] + 1))
        assert set(ran) <= set(dues)


@pytest.fixture
def farm(store_url, site):
    return Farm(site, store_url)
