"""An import from end to end: read the source, plan the changes, and only then write."""

from __future__ import annotations

from pathlib import Path
from typing import get_args

from tasktree.content.tree import Tree
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.changes import SiteChanges
from tasktree.importer.crontab.files import STANDARD_INPUT, crontabs_in, is_surely_cron, read_crontabs
from tasktree.importer.crontab.run import CrontabPlanner
from tasktree.importer.report import ImportReport, Kind, ReportEntry, assumed
from tasktree.importer.sitecore.config.agents import AgentPlanner, site_database
from tasktree.importer.sitecore.config.reading import read_config
from tasktree.importer.sitecore.config.sitecron import job_records
from tasktree.importer.sitecore.items.planning import ItemPlanner, tasks_of
from tasktree.importer.sitecore.skeletons import Skeletons
from tasktree.importer.sitecore.source import SitecoreSource, read_source
from tasktree.settings import Settings, load_settings
from tasktree.store.state_folder import find_state
from tasktree.text.timewords import counted

_CHOICES = "name a crontab, a folder such as cron.d, or Sitecore's serialization folder, package or config."
_DATABASE_AGENTS_FILE = "sitecore-agents.json"


def import_site(
    source: Path, settings: Settings, *, dry_run: bool, user_column: bool | None = None
) -> ImportReport:
    """Import a source into the site. Nothing is overwritten, so importing again adds only what is missing.

    `user_column` says whether a crontab has a user before each command; None works that out. The source `-` is
    a crontab on standard input. Raises TasktreeError if the source holds nothing usable or is past a limit, or
    if the config or the Python cannot be written.
    """
    if source != STANDARD_INPUT and not source.exists():
        raise TasktreeError(f"There is no file or folder {short_path(source)}; {_CHOICES}")
    report = ImportReport(dry_run)
    changes = SiteChanges(load_settings(settings.file), report)  # An earlier import may have added to it.
    if user_column is not None or is_surely_cron(source) or not _plan_as_sitecore(source, changes):
        CrontabPlanner(changes).plan(read_crontabs(source, user_column, report))
    changes.write()
    if not report.entries:
        report.skip("file", short_path(source), "it holds no tasks.")
    report.entries.sort(key=lambda entry: get_args(Kind).index(entry.kind))
    return report


def _plan_as_sitecore(source: Path, changes: SiteChanges) -> bool:
    """False if it turns out to be a folder of crontabs."""
    report = changes.report
    found = read_source(source, changes.settings.language, report)
    crontabs = crontabs_in(source) if source.is_dir() else []
    if found.records or found.configs:
        _plan_sitecore(found, changes)
        for file in crontabs:
            report.skip("file", short_path(file), "it looks like a crontab; import it by itself.")
        return True
    if crontabs:
        return False
    reasons = [f"{entry.name}: {entry.notes[0]}" for entry in report.entries] + found.unrelated
    if source.name in ("cron.hourly", "cron.daily", "cron.weekly", "cron.monthly"):
        reasons.append("It holds scripts. The line that runs them is usually in /etc/crontab; import that.")
    raise TasktreeError(
        "\n".join([f"{short_path(source)} holds nothing to import; {_CHOICES}", *reasons[:20]])
    )


def _plan_sitecore(source: SitecoreSource, changes: SiteChanges) -> None:
    """Plans the import of a Sitecore source: first its config, then its items, then the Python."""
    settings, report = changes.settings, changes.report
    config = read_config(source.configs, report)
    skeletons = Skeletons(changes)
    database_agents = AgentPlanner(config, changes, skeletons).plan()
    # The items may come in a later import than the config.
    if database_agents.learn_from(file := find_state(settings.state_folder) / _DATABASE_AGENTS_FILE):
        note = assumed(
            "this source is from the same Sitecore site as the config that was imported earlier. If it is not, "
            f"delete {short_path(file)} and the schedules of this import, and import again."
        )
        report.add(
            ReportEntry("setting", "the database agents' intervals and switches", "present", file, [note])
        )
    if config.tasks and (found := database_agents.as_json()):
        changes.state[_DATABASE_AGENTS_FILE] = found

    master = source.records.setdefault("master", {})
    config_jobs = {}
    for task, record in job_records(config.tasks, report):
        master[f"{task.source}#{record.id}"] = record
        config_jobs[record.id] = task
    for database in settings.databases if config.tasks else ():
        # The config may have a bearing on schedules that an earlier import brought.
        source.records.setdefault(database.lower(), {})

    used_folders: set[Path] = set()
    for name, records in sorted(source.records.items(), key=lambda pair: (not pair[1], pair[0] != "master")):
        # A tree in memory, so that `Items` and standard values are resolved as they will be in the site.
        tree = Tree(name, Path("/"))
        tree.add_records(records.items())
        target = site_database(name, settings)
        if target is None or settings.databases[target] in used_folders:
            _leave_behind(tree, report)
        else:
            used_folders.add(settings.databases[target])
            ItemPlanner(tree, target, changes, skeletons, database_agents, config_jobs).plan()
    skeletons.plan()


def _leave_behind(tree: Tree, report: ImportReport) -> None:
    reason = f"give the database {tree.database} a folder of its own under `databases`, and import again."
    tasks = tasks_of(tree, lambda path: False)
    for item, kind in tasks.items():
        source = short_path(item.file) if item.file else None
        report.skip(kind, f"{tree.database}:{item.path}", reason, source=source)
    if count := sum(item.file is not None and item not in tasks for item in tree.walk()):
        report.skip("item", f"{counted(count, 'item')} of {tree.database}", reason)
