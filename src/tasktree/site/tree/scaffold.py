"""New sites, commands and schedules. Nothing here overwrites a person's file or writes outside the site."""

from __future__ import annotations

import json
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from tasktree.content.edit import locations
from tasktree.content.edit.items import render_item
from tasktree.content.edit.safe_files import create_file
from tasktree.content.names import full_path, path_key
from tasktree.content.selection import check_items
from tasktree.errors import TasktreeError, short_path
from tasktree.recurrence import parse
from tasktree.settings.kinds import METHOD, TYPE
from tasktree.settings.model import SCHEDULE_ROOT
from tasktree.site.core import Site
from tasktree.tasks.commands import COMMANDS, Commands
from tasktree.tasks.schema import schemas

SCHEMAS = ".schemas"

_CONFIG = """\
# Every key is optional. Paths count from this file, and ${NAME} reads the environment.

scheduling:
  frequency: 00:05:00          # Of full passes over the tree. Runs start on time whatever it is.
  agents:
    - database: master
      schedule_root: /sitecore/system/Tasks/Schedules
      log_activity: true

databases:
  master: content              # content/A/B.yaml is the item /sitecore/A/B.

code: ["."]                    # Folders to import commands from. Edits apply without a restart.

defaults:                      # For the fields that a schedule leaves out.
  Async: true                  # Schedules run side by side. Without this, they take turns.

# time_zone: Europe/Copenhagen # Default: this machine's.
# workers: 8                   # The most jobs at once on this server.
"""

_PYTHON = '''\
"""A tasktree command. The next job after a save runs the new code."""


class {name}:
    def execute(self, items, command, schedule):
        """`items` are those of the schedule's Items field. What this prints is the job's log."""
        print(f"Hello from {{schedule.name}}, due at {{schedule.due:%Y-%m-%d %H:%M:%S}}.")
        for item in items:
            print(item.path)
'''

_SCHEDULE_HELP = "# Schedule is start|end|days|interval, or just 5m, @02:00, 0 2 * * * or daily at 02:00.\n"
_LAST_RUN_HELP = "# The agent keeps Last run current. Remove that field and it never touches this file.\n"


def wants_last_run(folder: Path, write_last_run: bool = True) -> bool:
    """Whether a new schedule below the folder gets `Last run`. Not in a git work tree, where edits block `git pull`."""
    real = folder.resolve()
    return write_last_run and not any(os.path.lexists(each / ".git") for each in (real, *real.parents))


def write_schemas(folder: Path) -> list[Path]:
    """These files are generated, so they are replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    files = _schema_files(folder)
    for file, data in files.items():
        file.unlink(missing_ok=True)
        create_file(file, data)
    return list(files)


def new_site(config: Path, *, example: bool) -> dict[Path, bool]:
    """Each file of a new site, and whether it was written: one that exists is kept."""
    folder = config.parent
    files = _schema_files(folder / SCHEMAS)
    if example:
        command = folder / "content/system/Tasks/Commands/Hello.yaml"
        schedule = folder / "content/system/Tasks/Schedules/Hello.yaml"
        fields = {"Command": f"{COMMANDS}/Hello", "Schedule": "20190903|99990101|127|00:05:00", "Items": ""}
        comment = _modeline(folder, schedule, "schedule") + _SCHEDULE_HELP
        if wants_last_run(folder):
            fields["Last run"] = ""
            comment += _LAST_RUN_HELP
        files |= {
            folder / "hello_task.py": _PYTHON.format(name="Hello").encode(),
            command: render_item(
                {"Type": "hello_task.Hello", "Method": "Execute"},
                command,
                _modeline(folder, command, "command"),
            ),
            schedule: render_item(fields, schedule, comment),
        }
    # The config is written last, so that an `init` that fails half-way can be run again.
    files[config] = (_modeline(folder, config, "config") + _CONFIG).encode()
    (folder / "content").mkdir(parents=True, exist_ok=True)
    return {file: _create(file, data) for file, data in files.items()}


def new_command(
    site: Site, database: str, name: str, type_name: str | None, method: str | None
) -> list[Path]:
    """The files made: the item and, if no Type is given, a Python class for it."""
    file = _place(site, database, COMMANDS, name)
    made = []
    if not type_name:
        if method:
            raise TasktreeError("A Method needs the Type that has it; give --type too.")
        module, type_name = _new_python(site, file.stem)
        made.append(module)
    _write_item(site, file, "command", {"Type": type_name} | ({"Method": method} if method else {}))
    return [file, *made]


def new_schedule(site: Site, database: str, name: str, given: Mapping[str, str]) -> Path:
    """Write a new schedule's file. It is checked first, so no invalid schedule is left behind.

    `given` are its fields. With no Command, Type or Shell among them, it gets the command of the same name.
    """
    settings = site.settings
    roots = [agent.schedule_root for agent in settings.database_agents if agent.database == database]
    inside = (root for root in roots if path_key(name).startswith(f"{path_key(root)}/"))
    file = _place(site, database, next(inside, roots[0] if roots else SCHEDULE_ROOT), name)
    fields = {field: text.strip() for field, text in given.items() if text.strip() or field == "Schedule"}
    if len(fields.keys() & {"Command", "Type", "Shell"}) > 1:
        raise TasktreeError("--command, --type and --shell each say what runs; give only one of them.")
    if "Method" in fields and "Type" not in fields:
        raise TasktreeError("A Method needs the Type that has it; give --type too.")
    for field, kind in (("Type", TYPE), ("Method", METHOD)):
        try:
            if field in fields:
                kind.parse(fields[field])
        except ValueError as error:
            raise TasktreeError(f"{field}: {error}") from None
    if fields.get("Schedule"):
        parse(fields["Schedule"], settings.time_zone)
    check_items(fields.get("Items", ""))
    if not fields.keys() & {"Type", "Shell"}:
        fields = {"Command": _command_path(site, database, fields.pop("Command", file.stem), file), **fields}
    comment = _SCHEDULE_HELP
    if wants_last_run(file.parent, settings.write_last_run):
        fields["Last run"] = ""
        comment += _LAST_RUN_HELP
    _write_item(site, file, "schedule", fields, comment)
    return file


def _command_path(site: Site, database: str, text: str, user: Path) -> str:
    tree = site.catalog.trees[database]
    commands = Commands(tree)
    for item in tree.walk(COMMANDS):
        commands.notice(item, path_key(item.path), present=True)
    found = commands.resolve(text, str(user))
    if found.command is None or found.fault:
        raise TasktreeError(
            f"Command: {found.fault}\nSay what runs with --type, --shell or --command, "
            "or make a command with `tasktree new command`."
        )
    return found.command.item.path


def _place(site: Site, database: str, root: str, name: str) -> Path:
    """The file for a new item, named by a path below the root or from it."""
    name = re.sub(r"\.ya?ml$", "", name.strip(), flags=re.IGNORECASE)
    path = full_path(name if name.startswith("/") else f"{root}/{name}")
    if not path_key(path).startswith(f"{path_key(root)}/"):
        raise TasktreeError(f"{name!r:.80} is not below {root}; give a name, such as Reports/Nightly.")
    parent, _, last = path.rpartition("/")
    locations.check_name(last)
    folder = locations.folder_for(site.settings.databases[database], parent)
    known = site.catalog.trees[database].get(path)
    if other := (known and known.file) or locations.namesake(folder, last):
        raise TasktreeError(
            f"{path} exists already, as {short_path(other)}; edit that or choose another name."
        )
    return folder / f"{last}.yaml"


def _new_python(site: Site, name: str) -> tuple[Path, str]:
    """The file and the Type. The module's name ends in `_task`, so that `Email` hides no standard module."""
    plain = "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", plain) if plain.isascii() else []
    title = "".join(part.capitalize() for part in parts)
    if not title.isidentifier() or title in ("True", "False", "None") or not site.settings.code:
        raise TasktreeError(f"No Python class can be made for {name!r}; write one, and name it with --type.")
    file = site.settings.code[0] / f"{'_'.join(parts).lower()}_task.py"
    if not _create(file, _PYTHON.format(name=title).encode()):
        raise TasktreeError(f"{short_path(file)} exists already; to use it, give --type {file.stem}.{title}.")
    return file, f"{file.stem}.{title}"


def _write_item(site: Site, file: Path, kind: str, fields: Mapping[str, object], comment: str = "") -> None:
    folder = site.settings.folder
    modeline = _modeline(folder, file, kind) if (folder / SCHEMAS).is_dir() else ""
    if not _create(file, render_item(fields, file, modeline + comment)):
        raise TasktreeError(f"{short_path(file)} exists already; edit that or choose another name.")


def _schema_files(folder: Path) -> dict[Path, bytes]:
    return {
        folder / f"{kind}.schema.json": (json.dumps(schema, indent=2) + "\n").encode()
        for kind, schema in schemas().items()
    }


def _modeline(site_folder: Path, file: Path, kind: str) -> str:
    """The comment from which editors learn a file's schema."""
    schema = os.path.relpath(site_folder / SCHEMAS / f"{kind}.schema.json", file.parent)
    return f"# yaml-language-server: $schema={quote(schema)}\n"


def _create(file: Path, data: bytes) -> bool:
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".yaml" and locations.namesake(file.parent, file.stem):
        return False
    try:
        create_file(file, data)
    except FileExistsError:
        return False
    # The error itself names a temporary file, which would mean nothing to the reader.
    except OSError as error:
        raise TasktreeError(f"{short_path(file)} cannot be written: {error.strerror}.") from None
    return True
