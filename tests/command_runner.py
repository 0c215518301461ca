"""Running the `tasktree` command in a process of its own, without paying for its imports each time.

The process is forked by `fork_server.py`. If its environment could change how Python or a library starts, the command
is run as installed.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import fork_server

COMMAND = str(Path(sys.executable).with_name("tasktree"))

# The beginnings of the names of variables that are read when a process starts, or when a library is imported.
_READ_AT_START = "PYTHON", "LD_", "DYLD_", "LANG", "LC_", "TZ", "TERM", "COLUMNS", "NO_COLOR", "FORCE_COLOR"


def _start_up_variables(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


_USUAL = _start_up_variables(os.environ)


@contextlib.contextmanager
def fork_servers():
    """They serve this process, and those that it starts within the block."""
    with tempfile.TemporaryDirectory(prefix="tasktree-forks-") as folder:
        listeners = [
            socket.create_server(f"{folder}/{kind}", family=socket.AF_UNIX).detach()
            for kind in fork_server.KINDS
        ]
        os.environ[fork_server.FOLDER_VARIABLE] = folder
        command = [sys.executable, "-P", fork_server.__file__, *map(str, listeners)]
        env = {name: value for name, value in os.environ.items() if not name.startswith("TASKTREE_")}
        with subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, pass_fds=listeners
        ):
            for each in listeners:
                os.close(each)
            yield


def start(arguments, *, cwd, env, stdin, stdout, stderr):
    """As `subprocess.Popen`. The three streams are open files."""
    command = [COMMAND, *map(str, arguments)]
    if fork_server.FOLDER_VARIABLE not in env or _start_up_variables(env) != _USUAL:
        return subprocess.Popen(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
    streams = {0: stdin.fileno(), 1: stdout.fileno(), 2: stderr.fileno()}
    return fork_server.ForkedProcess("command", command, cwd, env, streams)


def run(arguments, *, cwd, env, input, timeout):
    """As `subprocess.run`, with the output captured as text."""
    with contextlib.ExitStack() as stack:
        stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3))
        stdin.write(input)
        stdin.seek(0)
        process = start(arguments, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
        stack.callback(process.kill)
        code = process.wait(timeout)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(process.args, code, stdout.read(), stderr.read())
