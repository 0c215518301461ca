"""Running the `tasktree` command in a process of its own, without paying for its imports each time.

The process is forked from one that has imported the slow libraries. A command whose environment could change how
Python or a library starts is run as installed.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("tasktree"))

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        *("yaml", "rich.table", "procrastinate", "psycopg", "sqlalchemy.dialects.postgresql"),
        *(
            "tasktree.cli.app",
            "tasktree.site.tree.schedules",
            "tasktree.site.insight",
            "tasktree.agent.service",
        ),
    ]
)


def _start_up_variables(environment):
    return {
        name: value for name, value in environment.items() if not name.startswith(("TASKTREE_", "PYTEST_"))
    }


_USUAL = _start_up_variables(os.environ)


def run(arguments, *, cwd, env, input, timeout):
    """As `subprocess.run`, with the output captured as text."""
    command = [COMMAND, *arguments]
    if _start_up_variables(env) != _USUAL:
        return subprocess.run(
            command, cwd=cwd, env=env, input=input, capture_output=True, text=True, timeout=timeout
        )
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (input, "", ""), strict=True):
            stream.write_text(text)
        process = _FORKS.Process(target=_main, args=(command, cwd, dict(env), streams))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        return subprocess.CompletedProcess(
            command, process.exitcode, *(each.read_text() for each in streams[1:])
        )


def _main(command, cwd, env, streams):
    from tasktree.cli import main

    for number, stream in enumerate(streams):
        os.dup2(opened := os.open(stream, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
        os.close(opened)
    sys.stdin = open(0, closefd=False)  # noqa: SIM115 (multiprocessing has closed the first)
    sys.argv = command
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave without them.
