"""What reaches a terminal or a pipe."""

import io
import os
import re
import shlex
import subprocess
import sys

import pytest
import typer
from rich.cells import cell_len
from rich.console import Console
from rich.live import Live

from tasktree.cli import tables
from tasktree.cli.app import MODULES, build_app
from tests.harness import COMMAND

ROWS = [("日本語" * 20, "word " * 30, "spare"), ("[red]a\x1b[0m", "two\nlines\tand a tab", None)]


def test_a_piped_table_has_one_whole_line_for_each_row(capsys):
    tables.print_table(("A", "B", "C"), ROWS, spare=["C"])
    _, first, second = capsys.readouterr().out.splitlines()
    assert first.split() == [ROWS[0][0], *["word"] * 30, "spare"]
    assert re.fullmatch(r"\[red\]a\\x1b\[0m +two lines and a tab", second)


def test_a_table_fits_a_terminal_by_wrapping_and_loses_only_spare_columns(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(tables.console(), "_width", 80)
    lines = list(tables.table_lines(("A", "B", "C"), ROWS, spare=["C"]))[1:]
    assert max(map(cell_len, lines)) <= 80
    assert ["".join(lines).count(word) for word in ("語", "word", "spare")] == [20, 30, 0]


@pytest.mark.parametrize("line", [["list"], ["tree"], ["show", "Odd"], ["query", "//*"], ["validate"]])
def test_items_text_is_neither_markup_nor_escapes(cli, site, line):
    site.schedule("[bold]\x1b[2J/Odd", "[/x]\x1b[31m")
    said = cli(*line, code=1 if line == ["validate"] else 0)
    assert "[bold]\\x1b[2J" in said.out
    assert "\x1b" not in said.out + said.err


def test_a_usage_error_quotes_its_argument_as_text(cli):
    assert "[/x]\\x1b[2J" in cli("list", "--[/x]\x1b[2J", code=2).err


def test_an_ascii_locale_costs_no_traceback(site):
    site.schedule("Über")
    assert "`-- \\xdcber" in site.cli("tree", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_a_closed_pipe_is_silent(site):
    reader, writer = os.pipe()
    os.close(reader)
    for count in ("1", "5000"):  # Met at the last flush, and while printing.
        line = [COMMAND, "next", "5m", "--count", count]
        done = subprocess.run(line, cwd=site.folder, stdout=writer, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (1, b"")
    os.close(writer)


def test_an_os_error_names_its_place(cli, tmp_path):
    (tmp_path / "file").touch()
    assert cli("init", "file/site", code=1).err == "file/site/content: Not a directory.\n"


def test_names_are_completed(site):
    site.schedule("Backup")
    site.schedule("Other")
    env = {"_TASKTREE_COMPLETE": "complete_bash", "COMP_WORDS": "tasktree run Ba", "COMP_CWORD": "2"}
    assert site.cli(env=env).stdout.split() == ["Backup"]


def test_a_common_command_imports_no_library_that_it_does_not_use(site):
    site.schedule("Backup")
    said = site.cli("history", "Backup", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in said.stderr.splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & {"rich.console", "alembic", "starlette"}


def test_colours_can_be_forced_into_a_pipe(site, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    site.schedule("Backup", "no rule")
    said = site.cli("list", env={"FORCE_COLOR": "1", "TERM": "xterm"})
    assert "\x1b[31minvalid\x1b[0m" in said.stdout
    assert len(said.stdout.splitlines()) == 2


def test_a_table_that_is_redrawn_in_place_holds_only_its_own_text(monkeypatch):
    console = Console(file=io.StringIO(), force_terminal=True, color_system="standard", no_color=False)
    monkeypatch.setattr(tables, "console", lambda: console)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with Live("the last drawing", console=console, auto_refresh=False):
        lines = list(tables.table_lines(["State"], [[tables.status("failed")]]))
    assert lines == ["\x1b[1mState\x1b[0m", "\x1b[31mfailed\x1b[0m"]


def test_version(cli):
    assert re.fullmatch(r"tasktree \d+\.\d+\S*\n", cli("--version").out)


def test_each_command_is_found_in_its_module_alone():
    for names in MODULES.values():
        assert set(typer.main.get_command(build_app(names[0])).commands) == set(names)


def test_every_example_in_the_help_parses():
    root = typer.main.get_command(build_app())
    commands = [root]
    for command in commands:
        commands += getattr(command, "commands", {}).values()
    examples = [
        line for each in commands for line in re.findall(r"^  tasktree (.+)", each.epilog or "", re.M)
    ]
    assert len(examples) > 40
    for example in examples:
        command, arguments = root, shlex.split(example.replace("\\[", "["), comments=True)
        while arguments and arguments[0] in getattr(command, "commands", {}):
            command = command.commands[arguments.pop(0)]
        if "--help" not in arguments:
            command.make_context("tasktree", arguments)
