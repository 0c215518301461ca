"""Running the `tasktree` command in a process of its own, without paying for its imports each time.

The process is forked from a server, which is this file run as a program, and which has done the imports. A command
whose environment could change how Python or a library starts is run as installed.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("tasktree"))

# Libraries that tasktree imports only when it first needs them.
_LATE_IMPORTS = (
    "alembic.command",
    "sqlalchemy.dialects.sqlite.base",
    "typer._adapters",
    "pydantic.type_adapter",
)
# These act when they are imported, or only jobs use them.
_NOT_IMPORTED = "__main__", "migrations", "django"


def _start_up_variables(environment):
    return {
        name: value for name, value in environment.items() if not name.startswith(("TASKTREE_", "PYTEST_"))
    }


_USUAL = _start_up_variables(os.environ)


def start(arguments, *, cwd, env, stdin, stdout, stderr):
    """As `subprocess.Popen`. The three streams are open files."""
    command = [COMMAND, *map(str, arguments)]
    if _start_up_variables(env) != _USUAL:
        return subprocess.Popen(command, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr)
    return _ForkedProcess(command, cwd, env, [stdin, stdout, stderr])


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


class _ForkedProcess:
    """As much of `subprocess.Popen` as tests use. The server answers with the process id, and later the exit code."""

    def __init__(self, command, cwd, env, streams):
        self.args, self.returncode = command, None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(_server(), [b"."], [each.fileno() for each in (theirs, *streams)])
            self._answers = ours.makefile("rb", buffering=0)
            ours.sendall(json.dumps([command, str(cwd), dict(env)]).encode() + b"\n")
        self.pid = int(self._answers.readline())

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._answers], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._answers:
                self.returncode = int(self._answers.readline())
        return self.returncode

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@functools.cache
def _server():
    """The socket for requests. The server ends when this process does."""
    ours, theirs = socket.socketpair()
    with theirs:
        subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=theirs, stdout=subprocess.DEVNULL, env=_USUAL
        )
    return ours


def _import_all(name):
    """Passes over a module that needs a missing extra, or that the installed release of a library lacks."""
    with contextlib.suppress(ImportError):
        package = importlib.import_module(name)
        for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
            if module.name not in _NOT_IMPORTED:
                _import_all(f"{name}.{module.name}")


def _serve():
    """Returns only in a new process, with the descriptors of its request and of its three streams."""
    requests, answers = socket.socket(fileno=os.dup(0)), {}

    def report_exits(*_):
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with contextlib.suppress(BrokenPipeError), open(answers.pop(ended[0]), "w") as answer:
                    print(os.waitstatus_to_exitcode(ended[1]), file=answer)

    signal.signal(signal.SIGCHLD, report_exits)
    while descriptors := socket.recv_fds(requests, 1, 4)[1]:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if (pid := os.fork()) == 0:
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            for descriptor in (requests.detach(), *answers.values()):
                os.close(descriptor)
            return descriptors
        answers[pid], *streams = descriptors
        os.write(answers[pid], b"%d\n" % pid)
        for descriptor in streams:
            os.close(descriptor)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    os._exit(0)


def _run_command(request, *streams):
    from tasktree.cli import main

    for number, descriptor in enumerate(streams):
        os.dup2(descriptor, number)
        os.close(descriptor)
    with open(request) as file:
        sys.argv, cwd, env = json.loads(file.readline())
    os.chdir(cwd)
    os.environ.update(env)
    try:
        main()
    except SystemExit as leaving:
        # As Python ends, but without taking every module apart, which costs more than most commands.
        threading._shutdown()
        atexit._run_exitfuncs()
        os._exit(leaving.code)


if __name__ == "__main__":
    gc.disable()
    for each in ("tasktree", *_LATE_IMPORTS):
        _import_all(each)
    gc.freeze()
    _run_command(*_serve())
