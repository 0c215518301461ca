"""An import from end to end: read the source, plan the changes, and only then write."""

from __future__ import annotations

from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.importer.changes import SiteChanges
from tasktree.importer.report import Report
from tasktree.importer.sitecore.run import plan_sitecore
from tasktree.importer.sitecore.source import read_source
from tasktree.settings import Settings, load_settings

_CHOICES = "name a serialization folder, a package's zip, or .config files."


def import_site(source: Path, settings: Settings, *, dry_run: bool) -> Report:
    """Import a source into the site. Nothing is overwritten, so importing again adds only what is missing.

    Raises TasktreeError if the source holds nothing usable or is past a limit, or if the config or the Python
    cannot be written.
    """
    report = Report(dry_run)
    changes = SiteChanges(load_settings(settings.file), report)  # An earlier import may have added to it.
    if not source.exists():
        raise TasktreeError(f"There is no file or folder {short_path(source)}; {_CHOICES}")
    found = read_source(source, settings.language, report)
    if not found.records and not found.configs:
        reasons = [f"{entry.name}: {entry.notes[0]}" for entry in report.entries] + found.unrelated
        raise TasktreeError(
            "\n".join([f"{short_path(source)} holds nothing to import; {_CHOICES}", *reasons[:20]])
        )
    plan_sitecore(found, changes)
    changes.write()
    if not report.entries:
        report.skip("file", short_path(source), "it has no items, and no agents under <scheduling>.")
    report.sort()
    return report
