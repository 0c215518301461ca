"""Servers that have done tasktree's imports, and fork a process on request. Run as a program, this file starts them.

There is one for commands, and one for each kind of worker template, which has imported only what that template would.
A forked command gets its templates here too, so these are not its children. All else about them is as usual.
"""

import atexit
import contextlib
import fcntl
import gc
import importlib
import io
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import threading

KINDS = "template", "template-with-api", "command"
FOLDER_VARIABLE = "PYTEST_FORK_SERVERS"
"""Names the folder that has a socket for each kind."""

_TEMPLATE = [sys.executable, "-P", "-m", "tasktree.worker"]
# Libraries that tasktree imports only when it first needs them.
_LATE_IMPORTS = (
    "alembic.command",
    "sqlalchemy.dialects.sqlite.base",
    "typer._adapters",
    "pydantic.type_adapter",
)
# These act when they are imported, or only jobs use them.
_NOT_IMPORTED = "__main__", "migrations", "django"


class ForkedProcess:
    """As much of `subprocess.Popen` as is needed. The answers are the process id, and later the exit code."""

    def __init__(self, kind, command, cwd, env, descriptors):
        """`descriptors` maps each descriptor of the new process to the one of ours that it is to be a copy of."""
        self.args, self.returncode = command, None
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(os.path.join(os.environ[FOLDER_VARIABLE], kind))
            socket.send_fds(server, [b"."], list(descriptors.values()))
            server.sendall(json.dumps([command, str(cwd), dict(env), list(descriptors)]).encode() + b"\n")
            self._answers = server.makefile("rb", buffering=0)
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


class _PopenThatForksTemplates(subprocess.Popen):
    def __new__(cls, args, *others, **options):
        if not (isinstance(args, list) and args[: len(_TEMPLATE)] == _TEMPLATE):
            return super().__new__(cls)
        arguments = args[len(_TEMPLATE) - 1 :]
        kind = "template-with-api" if "api" in arguments else "template"
        with open(os.devnull) as nothing:
            descriptors = {0: nothing.fileno(), 1: options["stdout"], 2: options["stderr"]}
            descriptors |= {each: each for each in options["pass_fds"]}
            return ForkedProcess(kind, arguments, options["cwd"], options["env"], descriptors)


def _import_for(kind):
    """Each kind adds to the imports of the one before it."""
    if kind == "template":
        importlib.import_module("tasktree.worker.__main__")
        del sys.modules["tasktree.worker.__main__"]  # It is run again in each template.
        from tasktree.worker import template

        for name in template._USED_BY_MOST_JOBS:
            importlib.import_module(name)
    elif kind == "template-with-api":
        for name in "tasktree.api.manager", "tasktree.api.work_queue":
            importlib.import_module(name)
    else:
        for name in "tasktree", *_LATE_IMPORTS:
            _import_all(name)
        subprocess.Popen = _PopenThatForksTemplates
        _rehearse()
    gc.freeze()


def _import_all(name):
    """Passes over a module that needs a missing extra, or that the installed release of a library lacks."""
    import pkgutil

    with contextlib.suppress(ImportError):
        package = importlib.import_module(name)
        for module in pkgutil.iter_modules(getattr(package, "__path__", [])):
            if module.name not in _NOT_IMPORTED:
                _import_all(f"{name}.{module.name}")


def _rehearse():
    """Compile the usual SQL statements and the pages' templates, which would take half of each command's time."""
    import tempfile

    from tasktree.admin.rendering import TEMPLATES
    from tasktree.cli import app, common

    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for line in "init", "agent --once", "status", "list", "jobs":
            with _without_messages():
                app.execute(line.split())
    common.use_config(None)
    gc.disable()


@contextlib.contextmanager
def _without_messages():
    before = os.dup(2)
    os.dup2(1, 2)  # Standard output goes nowhere.
    try:
        yield
    finally:
        os.dup2(before, 2)
        os.close(before)


def _become_a_server(listeners):
    """Returns in each of the servers, with its kind and its socket."""
    _wait_for(*listeners)  # A run that starts no command does not pay for the imports.
    for kind in KINDS:
        _import_for(kind)
        own = listeners.pop(0)
        if not listeners or os.fork() == 0:
            break
        own.close()
    for other in listeners:
        other.close()
    return kind, own


def _wait_for(*files):
    """Those that can be read. Exits when standard input is closed, which is when the tests have ended."""
    if 0 in (ready := select.select([0, *files], [], [])[0]):
        os._exit(0)
    return ready


def _serve(listener):
    """Returns only in a new process, with the connection that asked for it."""
    connections = {}
    child_ended, signal_end = socket.socketpair()
    signal_end.setblocking(False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(signal_end.fileno())
    while True:
        if child_ended in _wait_for(listener, child_ended):
            child_ended.recv(4096)
            _report_exits(connections)
            continue
        connection = listener.accept()[0]
        if (pid := os.fork()) == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in listener, child_ended, signal_end, *connections.values():
                each.close()
            return connection
        connections[pid] = connection


def _report_exits(connections):
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if connection := connections.pop(ended[0], None):
                with connection, contextlib.suppress(ConnectionError):
                    connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))


def _take_request(connection, *, own_session):
    """Give this process the arguments, folder, variables and descriptors that were asked for."""
    with connection, connection.makefile() as lines:
        received = socket.recv_fds(connection, 1, 16)[1]
        sys.argv, cwd, env, numbers = json.loads(lines.readline())
        if own_session:
            os.setsid()
        connection.sendall(b"%d\n" % os.getpid())
    # They are first moved out of the way, since one may have the number that another is to get.
    moved = [fcntl.fcntl(each, fcntl.F_DUPFD, max(numbers) + 1) for each in received]
    for each in received:
        os.close(each)
    for number, each in zip(numbers, moved, strict=True):
        os.dup2(each, number)
        os.close(each)
    for name in "stdout", "stderr":  # A stream remembers whether its file was a pipe or a terminal.
        old = getattr(sys, name)
        file = open(old.fileno(), "wb", buffering=0 if old.write_through else -1, closefd=False)  # noqa: SIM115
        new = io.TextIOWrapper(file, old.encoding, old.errors, "\n", old.line_buffering, old.write_through)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    gc.enable()


def _run_command():
    from tasktree.cli import main

    try:
        main()
    except SystemExit as leaving:
        # As Python ends, but without taking every module apart, which costs more than most commands.
        threading._shutdown()
        atexit._run_exitfuncs()
        os._exit(leaving.code)


def _main():
    gc.disable()
    kind, listener = _become_a_server([socket.socket(fileno=int(each)) for each in sys.argv[1:]])
    _take_request(_serve(listener), own_session=kind != "command")
    if kind == "command":
        _run_command()
    else:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    _main()
