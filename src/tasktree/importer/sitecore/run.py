"""Plans the import of a Sitecore source: first its config, then its items, then the Python."""

from __future__ import annotations

from pathlib import Path

from tasktree.errors import short_path
from tasktree.importer.changes import SiteChanges
from tasktree.importer.report import Report
from tasktree.importer.sitecore.config.agents import AgentPlanner, site_database
from tasktree.importer.sitecore.config.reading import read_config
from tasktree.importer.sitecore.config.sitecron import job_records
from tasktree.importer.sitecore.items.choosing import tasks_of
from tasktree.importer.sitecore.items.planning import ItemPlanner
from tasktree.importer.sitecore.skeletons import Skeletons
from tasktree.importer.sitecore.source import Source, SourceTree
from tasktree.store.state_folder import find_state
from tasktree.text.timewords import counted

_DATABASE_AGENTS_FILE = "sitecore-agents.json"


def plan_sitecore(source: Source, changes: SiteChanges) -> None:
    settings, report = changes.settings, changes.report
    config = read_config(source.configs, report)
    skeletons = Skeletons(changes)
    database_agents = AgentPlanner(config, changes, skeletons).plan()
    # The items may come in a later import than the config.
    database_agents.learn_from(find_state(settings.state_folder) / _DATABASE_AGENTS_FILE)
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
        tree = SourceTree(name, records.items())
        target = site_database(name, settings)
        if target is None or settings.databases[target] in used_folders:
            _leave_behind(tree, report)
        else:
            used_folders.add(settings.databases[target])
            ItemPlanner(tree, target, changes, skeletons, database_agents, config_jobs).plan()
    skeletons.plan()


def _leave_behind(tree: SourceTree, report: Report) -> None:
    reason = f"give the database {tree.database} a folder of its own under `databases`, and import again."
    tasks = tasks_of(tree, lambda path: False)
    for item, kind in tasks.items():
        report.skip(
            kind, f"{tree.database}:{item.path}", reason, source=short_path(item.file) if item.file else None
        )
    if count := sum(item.file is not None and item not in tasks for item in tree.walk()):
        report.skip("item", f"{counted(count, 'item')} of {tree.database}", reason)
