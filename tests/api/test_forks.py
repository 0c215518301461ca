"""A child that is forked during another thread's first use of tasktree can use it too."""

import subprocess
import sys

PROGRAM = """
import os, signal, sys, threading
import tasktree

is_importing = threading.Event()

class ImportWatcher:
    def find_spec(self, name, *_):
        if name == sys.argv[2]:
            is_importing.set()

def start():
    tasktree.JobManager(sys.argv[1]).start(name="a", type="b")

sys.meta_path.insert(0, ImportWatcher())
threading.Thread(target=start).start()
is_importing.wait()
if not (child := os.fork()):
    signal.alarm(60)
    start()
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""

ORDER = """
import os, sys, threading, time
from tasktree.host import late_imports

def use():
    with late_imports.delaying_forks():
        is_importing.set()
        while not late_imports._waiting_forks:
            time.sleep(0.001)
    steps.append("went on")

steps, is_importing = [], threading.Event()
sys.setswitchinterval(10)
threading.Thread(target=use).start()
is_importing.wait()
if not os.fork():
    print(steps, flush=True)
    os._exit(0)
os.wait()
"""


def test_the_importing_thread_goes_on_only_after_the_fork():
    assert subprocess.check_output([sys.executable, "-c", ORDER], text=True, timeout=120) == "[]\n"


def test_a_fork_waits_for_the_first_import(site, either_store):
    module = "psycopg" if either_store else "sqlalchemy"
    command = [
        sys.executable,
        "-W",
        "ignore:This process",
        "-c",
        PROGRAM,
        site.config(**either_store),
        module,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("0\n", "")
