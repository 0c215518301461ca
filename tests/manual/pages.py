"""Doing what a page of the manual says.

A block whose first line is `# FILE` or `# Add to FILE` is saved. In a `console` block each `$` line is run, and
its output must hold the lines below it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Block(NamedTuple):
    language: str
    text: str


def blocks(page):
    found = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    return list(map(Block._make, found))


class Reader:
    """Someone at a terminal. `replacements` are what they would type differently."""

    def __init__(self, folder, **variables):
        self.folder = folder
        self.replacements = {}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path, "COLUMNS": "200", **variables}

    def follow(self, page):
        for block in blocks(page):
            self.do(block)

    def do(self, block):
        text = block.text
        for old, new in self.replacements.items():
            text = text.replace(old, new)
        if block.language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, *expected = step.splitlines()
                # The page shows what a command that fails prints.
                output = " ".join(self.run(command, may_fail=bool(expected)).split())
                assert all(" ".join(line.split()) in output for line in expected), f"{command}\n{output}"
        elif named := re.match(r"# (Add to )?(\S+\.(?:py|yaml))\n", text):
            file = self.folder / named[2]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text((file.read_text() if named[1] else "") + text)

    def run(self, command, *, may_fail=False):
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return ""
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=90,
        )
        assert may_fail or done.returncode == 0, f"{command}\n{done.stdout}"
        return done.stdout
