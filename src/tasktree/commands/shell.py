"""Which program runs the text of a `Shell`, with which options, and what `validate` says about the text."""

from __future__ import annotations

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from tasktree.content.formats.slips import SHELL_QUOTED

_PIPE = re.compile(r"(?<![|>])\|(?!\|)")
_WORD = r"""(?:[\w./=:,+@%~*?-]|\$\w|'[^']*'|"[^"`$\\]*")++"""
_PLAIN_LINE = re.compile(rf"{_WORD}(?:(?: +(?:\|\|?|&&|[0-9]?>>?) *| +){_WORD})*+(?: +2>&1)?")
_CONDITION = re.compile(r"\s*(?:\[|\(\(|(?:test|!|if|for|while|until|case)\s|#)")
_KEYWORD = re.compile(r"\b(?:if|then|elif|else|fi|for|while|until|do|done|case|esac|in|select|function)\b")
# What web pages and word processors put in place of the shell's own characters.
_LOOK_ALIKES = {
    "a no-break space": (re.compile("[\xa0\u202f]"), "a plain space"),
    "a curly quote": (re.compile(r"(?<![^\s=])[\u2018\u201c\u201e]"), "\" or '"),
    "a long dash": (re.compile(r"(?<!\S)[\u2013\u2014\u2212]\w"), "- or --"),
}


class Script(NamedTuple):
    text: str
    program: str
    options: tuple[str, ...] = ()
    is_named: bool = True
    """Whether its `#!` line or SHELL names the program. If not, we add options of our own."""

    @property
    def needs_file(self) -> bool:
        """The program of a `#!` line may be no shell, and so may not know `-c`."""
        return self.text.startswith("#!")

    @property
    def has_pipeline(self) -> bool:
        outside_quotes = SHELL_QUOTED.sub(lambda part: part[0] if "$(" in part[0] else "", self.text)
        return _PIPE.search(outside_quotes) is not None

    def rules(self) -> str:
        """For a failure's message: the options that may have caused it, and how to do without them."""
        said = ""
        if not self.is_named and "pipefail" in self.options and self.has_pipeline:
            said += (
                " A pipeline fails if any of its programs does (pipefail); to count only the last, "
                "begin with `set +o pipefail;` or add `Environment: {SHELL: /bin/sh}`."
            )
        if not self.is_named and "-e" in self.options:
            said += " It stops at the first line that fails; to go on after a line, end that with `|| true`."
        return said

    def doubts(self) -> Iterator[str]:
        if not self.is_named and "pipefail" not in self.options and self.has_pipeline:
            yield "this machine has no bash, so a pipeline fails only if its last program does; install bash."
        if not self.needs_file:
            yield from look_alikes(self.text)

    def syntax_error(self) -> str | None:
        """The shell's syntax error, if any.

        A program that is not a known shell is not asked, since it might run the text.
        """
        if self.is_named and self.program not in ("/bin/sh", "/bin/bash"):
            return None
        return _syntax_error(self.program, self.text)


def script_of(text: str, shell: str | None) -> Script:
    """`shell` is the SHELL of its `Environment`."""
    if text.lstrip().startswith("#!"):
        # As on Linux, all that follows the program's name is one argument.
        program, *argument = text.lstrip()[2:].partition("\n")[0].strip().split(maxsplit=1) or [""]
        return Script(text.lstrip(), program, tuple(argument))
    if shell:
        return Script(text, shell)
    stop_at_failure = ("-e",) if "\n" in text.strip() else ()
    bash = _bash()
    if stop_at_failure and "&&" in text:
        text = _stopping_after_and(text, bash or "/bin/sh")
    if bash:
        # Without --norc, bash reads ~/.bashrc if the agent was started over ssh.
        return Script(text, bash, ("--norc", "-o", "pipefail", *stop_at_failure), is_named=False)
    return Script(text, "/bin/sh", stop_at_failure, is_named=False)


def _stopping_after_and(text: str, shell: str) -> str:
    """The script, changed to stop after `a && b` if `a` fails, which `-e` alone does not.

    The next line is made to begin by failing with that status. A line that begins with a test, as in `[ -f x ] && rm
    x`, acts as an `if` and has not failed. Nor has a loop of such lines.
    """
    lines = text.rstrip().split("\n")
    checked, start, first = lines.copy(), 0, 0
    for end in range(1, len(lines)):
        if lines[end - 1].rstrip().endswith(("&&", "|", "\\")):
            continue
        command, first = "\n".join(lines[first:end]), end
        if "&&" not in SHELL_QUOTED.sub("x", command) or _CONDITION.match(command):
            continue
        # The braces parse only if a whole command ends here, outside any quotes, here-document or loop.
        if _syntax_error(shell, "\n".join(["{ :", *lines[start:end], "}"])) is None:
            start = end
            checked[end] = f"(exit $?); {lines[end]}"
    return "\n".join(checked) + text[len(text.rstrip()) :]


def look_alikes(text: str) -> Iterator[str]:
    """Characters outside quotes and comments that only look like the shell's own."""
    if not text.isascii():
        bare = re.sub(r"(?<!\S)#.*", "", SHELL_QUOTED.sub("x", text))
        for name, (pattern, plain) in _LOOK_ALIKES.items():
            if pattern.search(bare):
                yield f"it holds {name}, which a shell takes for part of a word; type {plain} instead."


@functools.cache
def _bash() -> str | None:
    found = shutil.which("bash") or shutil.which("bash", path=os.defpath)
    return found and os.path.abspath(found)


@functools.lru_cache(maxsize=1024)
def _syntax_error(shell: str, text: str) -> str | None:
    """With -n, the shell reads the text and runs nothing."""
    if _PLAIN_LINE.fullmatch(text.strip()) and not _KEYWORD.search(text):
        return None  # Starting a shell for each of thousands of schedules takes seconds.
    # A `shopt -s extglob` in the text is not run either, and without it patterns such as !(a) are errors.
    options = ["-O", "extglob"] if shell.endswith("bash") and "extglob" in text else []
    done = subprocess.run([shell, *options, "-n"], input=text.encode(errors="replace"), capture_output=True)
    said = done.stderr.decode(errors="replace").strip().removeprefix(f"{shell}: ")
    return f"line {said.removeprefix('line ')}".partition("\n")[0][:200] if done.returncode else None
