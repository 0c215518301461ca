"""Children are forked only from a process with one thread, which pytest's is not, so each test has its own."""

import subprocess
import sys
import textwrap

import pytest

from tasktree.content.disk.parallel import FEWEST_FILES
from tests.content.samples import dot_item, write, yml

PRELUDE = """
import os, signal, sys
from pathlib import Path
from tasktree.content.disk import files, parallel
from tasktree.content.tree import Tree

root, parent, real_load, own = Path(sys.argv[1]), os.getpid(), files.load, []

def load(file, *args, **options):
    if os.getpid() == parent:
        own.append(file.name)
    else:
        in_child(file)
    return real_load(file, *args, **options)

def in_child(file):
    pass

def read(cores):
    tree = Tree("master", root)
    tree.refresh(cores=cores)
    return [(item.path, item.file, item._own, item._fingerprint) for item in tree.walk()], tree.problems()

alone = read(1)
files.load = load
"""
NO_CHILD_IS_LEFT = """
try:
    sys.exit(f"left behind: {os.waitpid(-1, os.WNOHANG)}")
except ChildProcessError:
    pass
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree")
    odd = {"broken.yaml": "a: [", "s.yml": yml("/S", 1), "d.item": dot_item("/D", 2), "not.item": "x"}
    write(folder, {f"A/{n}.yaml": f"N: {n}\nL: [a, {{b: ~}}]\nE: ~\n" for n in range(FEWEST_FILES)} | odd)

    def run(script):
        code = PRELUDE + textwrap.dedent(script) + NO_CHILD_IS_LEFT
        done = subprocess.run(
            [sys.executable, "-c", code, folder], capture_output=True, text=True, timeout=60
        )
        assert done.stderr == ""
        return done.stdout.split()

    return run


def test_children_read_all_and_give_the_same_tree(run):
    assert run("print(read(3) == alone, len(own), len(alone[1]))") == ["True", "0", "2"]


def test_what_a_child_cannot_read_is_left_to_the_parent(run):
    assert run("""
        def in_child(file):
            if file.name == "7.yaml":
                raise PermissionError
        print(read(2) == alone, *own)
    """) == ["True", "7.yaml"]


def test_a_killed_child_loses_no_file(run):
    assert run("""
        def in_child(file):
            if file.name == "7.yaml":
                os.kill(os.getpid(), signal.SIGKILL)
        print(read(2) == alone, "7.yaml" in own, len(own) < parallel.FEWEST_FILES)
    """) == ["True", "True", "True"]


def test_all_is_read_where_no_process_can_be_started(run):
    assert run("""
        def fork():
            raise BlockingIOError
        os.fork = fork
        print(read(2) == alone, len(own))
    """) == ["True", str(FEWEST_FILES + 4)]


def test_a_process_with_threads_does_not_fork(run):
    assert run("""
        import threading
        threading.Thread(target=threading.Event().wait, daemon=True).start()
        print(read(2) == alone, len(own))
    """) == ["True", str(FEWEST_FILES + 4)]


def test_children_end_when_their_reader_leaves_early(run):
    assert run("""
        ahead = parallel.load_ahead([str(root / "A/7.yaml")] * 100_000, "en", 4)
        print(next(ahead).record.fields["N"])
        ahead.close()
    """) == ["7"]
