"""`init`, `new`, `import` and `schema`."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from tasktree.cli import common
from tasktree.cli.common import say
from tasktree.errors import short_path
from tasktree.host import clock
from tasktree.text import timewords

app = typer.Typer()
new = typer.Typer(no_args_is_help=True, help="Make a schedule or a command.")
app.add_typer(new, name="new")

NewName = Annotated[str, typer.Argument(help="Its name, perhaps in a folder: Nightly, or Reports/Nightly.")]
SchemaKind = Literal["config", "command", "schedule"]


@app.command(epilog=common.examples("init", "init mysite --empty"))
def init(
    folder: Annotated[Path | None, typer.Argument(help="Where. Default: the current folder.")] = None,
    empty: Annotated[bool, typer.Option("--empty", help="Leave out the example task.")] = False,
) -> None:
    """Make a small working site. No file is overwritten."""
    from tasktree.settings import CONFIG_NAME
    from tasktree.site.tree.scaffold import new_site

    place = Path(os.path.abspath(folder or common.given_config() or "."))
    config = place if not folder and place.suffix in (".yaml", ".yml") else place / CONFIG_NAME
    for existing in (config, config.with_suffix(".yml")):
        if os.path.lexists(existing):
            say(f"{short_path(existing)} exists, so nothing was changed. `tasktree new` adds to this site.")
            return
    for file, written in new_site(config, example=not empty).items():
        say(f"{'Created' if written else 'Kept   '} {short_path(file)}")
    say("\nNext:")
    if config.parent != Path.cwd():
        say(f"  cd {shlex.quote(short_path(config.parent))}")
    say("  tasktree new schedule NAME --type pkg.module.function --when 5m   # a task of your own")
    say("  tasktree agent                                                    # run the schedules")


@new.command(
    epilog=common.examples(
        "new command Backup", "new command Mail/Digest --type mysite.mail.Digest --method Send"
    )
)
def command(
    name: NewName,
    type_name: Annotated[
        str | None, typer.Option("--type", help="Its class or module. Default: a new class to fill in.")
    ] = None,
    method: Annotated[str | None, typer.Option(help="Default: Execute.")] = None,
    database: common.Database = None,
) -> None:
    """Make a command, which says what runs."""
    from tasktree.site.tree.items import database_named
    from tasktree.site.tree.scaffold import new_command

    with common.open_site() as site:
        files = new_command(site, database_named(site, database), name, type_name, method)
    for file in files:
        say(f"Created {short_path(file)}")
    say(f"To schedule it: tasktree new schedule {shlex.quote(files[0].stem)} --when 'daily at 02:00'")


@new.command(
    epilog=common.examples(
        "new schedule Archive --type builds.tasks.archive --when 'daily at 02:00'",
        "new schedule Backup --shell 'pg_dump shop > shop.sql' --when 1h",
        "new schedule Reports/Hourly --command Report --when 1h --items /sitecore/content/Home",
    )
)
def schedule(
    name: NewName,
    type_name: Annotated[str, typer.Option("--type", help="The function, class or module to run.")] = "",
    method: Annotated[str, typer.Option(help="With --type. Default: Execute.")] = "",
    shell: Annotated[str, typer.Option(help="A line for bash to run.")] = "",
    command: Annotated[
        str, typer.Option(help="A command's name, path or GUID. Default: the schedule's name.")
    ] = "",
    when: Annotated[
        str, typer.Option("--when", "--schedule", help="A schedule string. Without one it runs only by hand.")
    ] = "",
    items: Annotated[str, typer.Option(help="Paths, GUIDs or a query to hand to the command.")] = "",
    is_async: Annotated[
        bool | None,
        typer.Option("--async/--no-async", help="Run beside other schedules. Default: as the config says."),
    ] = None,
    database: common.Database = None,
) -> None:
    """Make a schedule, which says what runs and when."""
    from tasktree.site.tree.items import database_named
    from tasktree.site.tree.scaffold import new_schedule
    from tasktree.site.tree.schedules import rows

    fields = {"Command": command, "Type": type_name, "Method": method, "Shell": shell}
    fields |= {"Schedule": when, "Items": items, "Async": "" if is_async is None else str(is_async).lower()}
    with common.open_site() as site:
        file = new_schedule(site, database_named(site, database), name, fields)
        say(f"Created {short_path(file)}")
        site.refresh()
        now = clock.now()
        for row in rows(site, now, [each for each in site.catalog.schedules.values() if each.file == file]):
            if recurrence := row.schedule.timing.recurrence:
                first = timewords.relative(row.next_run, now, recurrence.zone) if row.next_run else "never"
                say(f"It runs {recurrence.words(now)}. First run: {first}.")
            else:
                say("It runs only by hand, with `tasktree run`, until it has a Schedule.")
        for problem in site.catalog.problems(now):
            if problem.file == file:
                common.note(f"{problem.severity}: {problem.message}")


@app.command(
    "import",
    epilog=common.examples(
        "import /etc/cron.d --dry-run",
        "import my.crontab",
        "import ../Website/serialization",
        "import Tasks.zip",
    ),
)
def import_source(
    source: Annotated[
        Path,
        typer.Argument(
            help="A crontab (- for stdin), a folder such as cron.d, or Sitecore's items, package or config."
        ),
    ],
    dry_run: common.DryRun = False,
    user_column: Annotated[
        bool | None,
        typer.Option(
            "--user-column/--no-user-column",
            help="Whether a crontab has a user before each command. Default: worked out from the file.",
        ),
    ] = None,
    as_json: common.Json = False,
) -> None:
    """Bring over a crontab or a Sitecore site's tasks. No file is overwritten."""
    from tasktree.importer import import_site

    with common.open_site() as site:
        report = import_site(source, site.settings, dry_run=dry_run, user_column=user_column)
    if as_json:
        common.print_json(report.to_json())
    else:
        say("\n".join(report.lines()))


@app.command(epilog=common.examples("schema schedule", "schema --output .schemas"))
def schema(
    kind: Annotated[SchemaKind | None, typer.Argument(help="Default: all three, under these names.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write all three into this folder instead.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print an array of schemas.")] = False,
) -> None:
    """JSON Schemas, with which editors complete and check fields."""
    if output is not None:
        from tasktree.site.tree.scaffold import write_schemas

        if kind or as_json:
            raise typer.BadParameter("it writes all three; give it alone.", param_hint="--output")
        for file in write_schemas(output):
            say(f"Wrote {short_path(file)}")
        return

    from tasktree.tasks.schema import schemas

    every = schemas()
    if as_json:
        common.print_json([every[kind]] if kind else list(every.values()))
    else:
        common.print_json(every[kind] if kind else every)
