"""An import from end to end: read, plan, and only then write."""

from __future__ import annotations

from pathlib import Path

from tasktree.content.edit import safe_files, writing
from tasktree.errors import TasktreeError, short_path
from tasktree.importer.agents import Agents, site_database
from tasktree.importer.config_edit import with_additions
from tasktree.importer.items import ItemPlanner, NewItem
from tasktree.importer.patching import merged_scheduling
from tasktree.importer.report import Report
from tasktree.importer.skeletons import Skeletons
from tasktree.importer.source import read_source
from tasktree.settings import Settings, load_settings


def import_site(source: Path, settings: Settings, *, dry_run: bool) -> Report:
    """Import a serialization folder, a package or .config files into the site. Nothing is overwritten.

    Importing again adds only what is missing. Raises TasktreeError if the source holds nothing usable or is
    past a limit, or if the config or the Python cannot be written.
    """
    settings = load_settings(settings.file)  # An earlier import may have added to it.
    report = Report(dry_run)
    found = read_source(source, settings.language, report)
    skeletons = Skeletons(settings)
    agents = Agents(settings, report, skeletons)
    agents.read(merged_scheduling(found.configs, report))
    items: list[NewItem] = []
    served: set[Path] = set()
    for name, tree in sorted(found.trees.items(), key=lambda pair: pair[0] != "master"):
        database = site_database(name, settings)
        if database is None or settings.databases[database] in served:
            count = sum(item.file is not None for item in tree.walk())
            reason = f"give the database {name} a folder of its own under `databases`, and import again."
            report.skip("item", f"{count:,} item{'s' * (count != 1)} of {name}", reason)
        else:
            served.add(settings.databases[database])
            items += ItemPlanner(tree, database, agents).plan()
    skeletons.plan(report)

    def change(config: bytes) -> bytes:
        return with_additions(config, settings, agents.entries, skeletons.types)

    try:
        if agents.entries or skeletons.types:
            change(settings.file.read_bytes())  # A config that cannot take them stops all, before any write.
            if not dry_run:
                for file, data in skeletons.files.items():
                    _create(file, data)
                writing.rewrite(settings.file, change)
    except OSError as error:
        raise TasktreeError(f"The import into {short_path(settings.folder)} was stopped: {error}.") from error
    for item in items:
        try:
            if not dry_run:
                _create(item.file, item.data)
        except OSError as error:
            report.skip(
                item.kind, item.path, f"{short_path(item.file)} cannot be written ({error.strerror})."
            )
        else:
            report.add(item.kind, item.path, "imported", item.file, item.notes)
    if not report.entries:
        report.skip("file", short_path(source), "it has no items, and no agents under <scheduling>.")
    order = ["schedule", "command", "agent", "type", "setting", "item", "file"]
    report.entries.sort(key=lambda entry: order.index(entry.kind))
    return report


def _create(file: Path, data: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    safe_files.create_file(file, data)
