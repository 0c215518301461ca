"""`show`, `query`, `tree`, `recycle` and `feature`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common, tables
from tasktree.cli.common import say
from tasktree.errors import short_path
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.content.item import Item, Value
    from tasktree.content.tree import Tree
    from tasktree.settings import Settings
    from tasktree.site.tree.features import FeatureChange
    from tasktree.tasks.schedule import Schedule

app = typer.Typer()
recycle = typer.Typer(no_args_is_help=True, help="Schedules that `Auto remove` took away.")
app.add_typer(recycle, name="recycle")
feature = typer.Typer(no_args_is_help=True, help="Turn bundles of commands and schedules on and off.")
app.add_typer(feature, name="feature")

_PATH_HELP = "An item's path, GUID or unique name."
FeatureName = Annotated[str, typer.Argument(help="A name from `tasktree feature list`.")]


@app.command(epilog=common.examples("show /sitecore/content/Home", "show Schedules/Backup --json"))
def show(
    path: Annotated[str, common.name_argument(_PATH_HELP)],
    database: common.Database = None,
    as_json: common.Json = False,
) -> None:
    """An item and its fields."""
    from tasktree.site.tree.items import find

    with common.whole_site(about=path) as site:
        content, items = find(site, path, database)
    if as_json:
        _print_json(items)
    else:
        schedules = {each.item: each for each in site.catalog.schedules.values() if each.item in items}
        for item in items:
            say(item.path, "bold")
            facts = (
                item.id,
                item.template_name or item.template,
                short_path(item.file) if item.file else None,
                "Saved by code." if item in schedules and schedules[item].saved else None,
            )
            say("  ".join(filter(None, facts)) or "A folder, without a file of its own.", "dim")
            _print_fields(item)
            if item in schedules:
                _print_additions(schedules[item], site.settings, site.catalog.schedules)
    _note_problems(content, items)


def _print_fields(item: Item) -> None:
    """The item's own fields, and then those of each standard values item that it inherits from."""
    inherited = _inherited(item)
    groups: dict[str | None, list[tuple[str, Value]]] = {None: []}
    for name, value in item.fields.items():
        groups.setdefault(inherited.get(name), []).append((name, value))
    for origin, fields in groups.items():
        if fields:
            say(f"\nInherited from {origin}" if origin else "", "dim")
            say("\n".join(_field_lines(fields, "  " if origin else "")))


def _print_additions(schedule: Schedule, settings: Settings, site: Mapping[str, Schedule]) -> None:
    """What a schedule gets from its command, from the schedules before it and from the config."""
    from tasktree.tasks.summary import command_fields, defaults_used
    from tasktree.text.secrets import Secrets

    groups = {
        "With its command, it runs": command_fields(schedule) if schedule.command != schedule.item else {},
        "It runs after": {name: site[key].path for name, key in schedule.upstream},
        "It is due with": {
            site[key].name: site[key].text or "by hand" for key in schedule.heads if schedule.follows
        },
        "From the config's defaults": defaults_used(schedule, settings),
    }
    for title, fields in groups.items():
        if fields:
            say(f"\n{title}", "dim")
            say(Secrets(settings.secrets).hide("\n".join(_field_lines(fields.items(), "  "))))


def _inherited(item: Item) -> dict[str, str]:
    """The path of the standard values item from which each inherited field comes."""
    from tasktree.content import internals

    return {name: origin.path for name, origin in internals.record(item).inherited.items()}


def _field_lines(fields: Iterable[tuple[str, Value]], indent: str) -> Iterator[str]:
    """Like YAML, but with each value as it is."""
    for name, value in fields:
        label = f"{indent}{name}:" if name else f"{indent}-"
        if isinstance(value, str) and "\n" not in value:
            yield f"{label} {value}".rstrip()
            continue
        yield label
        if isinstance(value, str):
            yield from (f"{indent}  {line}" for line in value.splitlines())
        else:
            parts = value.items() if isinstance(value, dict) else (("", part) for part in value)
            yield from _field_lines(parts, indent + "  ")


@app.command(
    epilog=common.examples(
        "query '/sitecore/content//*'", "query \"//*[@@templatename='Article' and @Title != '']\" --json"
    )
)
def query(
    text: Annotated[str, typer.Argument(metavar="QUERY", help="A Sitecore query.")],
    context: Annotated[
        str | None, typer.Option(metavar="PATH", help="The item at which a relative query starts.")
    ] = None,
    database: common.Database = None,
    as_json: common.Json = False,
) -> None:
    """The items that a Sitecore query selects."""
    from tasktree.site.tree.items import find

    with common.whole_site() as site:
        content, (start, *_) = find(site, context or "/sitecore", database)
        items = content.query(text, start)
    if as_json:
        _print_json(items)
    elif items:
        rows = ((item.path, item.template_name or item.template or "-", item.id or "-") for item in items)
        tables.print_table(("Path", "Template", "ID"), rows, spare=("Template", "ID"))
    else:
        say("No item matches; `tasktree tree` shows what there is.")
    _note_problems(content, items)


@app.command(epilog=common.examples("tree", "tree /sitecore/content --depth 2"))
def tree(
    path: Annotated[str, typer.Argument(help=_PATH_HELP)] = "/sitecore",
    depth: Annotated[int | None, typer.Option(min=0, help="The most levels to go down.")] = None,
    database: common.Database = None,
    as_json: common.Json = False,
) -> None:
    """The content tree, or the part below an item."""
    from tasktree.site.tree.items import find

    with common.whole_site() as site:
        content, tops = find(site, path, database)
        drawn = list(_branches(content, tops, depth))
    if as_json:
        _print_json(item for _, item in drawn)
    else:
        picture = "\n".join(branch + item.name if branch else item.path for branch, item in drawn)
        say(picture if tables.has_unicode() else picture.translate(str.maketrans("├└│─", "|`|-")))
    if content.root.children:
        _note_problems(content, (item for _, item in drawn))
    else:
        common.note(f"There are no items in {short_path(content.folder)}.")


def _branches(content: Tree, tops: list[Item], depth: int | None) -> Iterator[tuple[str, Item]]:
    """In tree order, each item with the lines that lead to it."""
    waiting = [("", "", 0, top) for top in reversed(tops)]
    while waiting:
        branch, trunk, level, item = waiting.pop()
        yield branch, item
        for place, child in enumerate(reversed(content.children_of(item)) if level != depth else ()):
            fork, onward = ("├── ", "│   ") if place else ("└── ", "    ")
            waiting.append((trunk + fork, trunk + onward, level + 1, child))


def _print_json(items: Iterable[Item]) -> None:
    common.print_json(
        [
            {"path": item.path, "id": item.id, "template": item.template, "fields": item.fields}
            | ({"inherited": inherited} if (inherited := _inherited(item)) else {})
            for item in items
        ]
    )


def _note_problems(content: Tree, items: Iterable[Item]) -> None:
    for problem in content.problems_of(items):
        common.note(problem)


@recycle.command("list", epilog=common.examples("recycle list"))
def list_entries(as_json: common.Json = False) -> None:
    """What the recycle bin holds, the latest first."""
    from tasktree.scheduling.state.recycling import recycle_bin

    with common.open_site() as site:
        entries = recycle_bin(site.settings).entries()
    if as_json:
        common.print_json(
            [
                {
                    "id": entry.id,
                    "path": entry.path,
                    "item_id": entry.item_id,
                    "database": entry.database,
                    "file": short_path(entry.file),
                    "removed": clock.iso(entry.removed),
                }
                for entry in entries
            ]
        )
    elif entries:
        now, zone = clock.now(), site.settings.time_zone
        rows = (
            (each.id, timewords.relative(each.removed, now, zone), each.path, each.database)
            for each in entries
        )
        tables.print_table(("Entry", "Removed", "Path", "Database"), rows, spare=["Database"])
    else:
        say("The recycle bin is empty. Expired schedules with `Auto remove` come here.")


@recycle.command(epilog=common.examples("recycle restore Campaign"))
def restore(name: Annotated[str, typer.Argument(help="An entry, or its item's path, GUID or name.")]) -> None:
    """Put a schedule's file back. It comes back disabled."""
    from tasktree.site.tree import schedules

    with common.open_site() as site:
        entry = schedules.restore(site, name, common.who())
    say(f"Restored {short_path(entry.file)}, disabled.")
    say(f"Move its end, or it will be removed again, then: tasktree enable {shlex.quote(entry.path)}")


@feature.command("list")
def list_features(as_json: common.Json = False) -> None:
    """Show the features in the site's folder and in installed packages."""
    from tasktree.site.tree import features

    site = common.open_site()
    rows = features.rows(site)
    if as_json:
        common.print_json_rows(rows)
    elif not rows:
        say(f"There are no features. Put one in {short_path(site.settings.features)}, or install one.")
    else:
        cells = (
            (row.name, "active" if row.active else "off", row.title, row.problem or row.description)
            for row in rows
        )
        tables.print_table(("Feature", "Status", "Title", "Description"), cells)


@feature.command(epilog=common.examples("feature activate housekeeping"))
def activate(name: FeatureName) -> None:
    """Run a feature's activation code and add its commands and schedules."""
    from tasktree.site.tree import features

    change = features.activate(common.open_site(), name, common.who())
    _tell(change, "active", "+")
    for schedule in change.schedules:
        for problem in schedule.problems:
            say(problem, tables.STYLES[problem.severity])


@feature.command(epilog=common.examples("feature deactivate housekeeping"))
def deactivate(name: FeatureName) -> None:
    """Remove a feature's commands and schedules, keep their history, and run its deactivation code."""
    from tasktree.site.tree import features

    _tell(features.deactivate(common.open_site(), name, common.who()), "off", "-")


def _tell(change: FeatureChange, state: str, sign: str) -> None:
    if change.output:
        say(change.output.rstrip())
    say(f"{change.name} is {'now' if change.changed else 'already'} {state}.")
    for schedule in change.schedules:
        say(f"  {sign} {schedule.path}")
