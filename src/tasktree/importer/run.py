"""An import from end to end: read the source, plan the changes, and only then write."""

from __future__ import annotations

from pathlib import Path

from tasktree.errors import TasktreeError, short_path
from tasktree.importer.changes import SiteChanges
from tasktree.importer.crontab.files import STANDARD_INPUT, crontabs_in, is_surely_cron, read_crontabs
from tasktree.importer.crontab.run import CrontabPlanner
from tasktree.importer.report import Report
from tasktree.importer.sitecore.run import plan_sitecore
from tasktree.importer.sitecore.source import read_source
from tasktree.settings import Settings, load_settings

_CHOICES = "name a crontab, a folder such as cron.d, or Sitecore's serialization folder, package or config."


def import_site(
    source: Path, settings: Settings, *, dry_run: bool, user_column: bool | None = None
) -> Report:
    """Import a source into the site. Nothing is overwritten, so importing again adds only what is missing.

    `user_column` says whether a crontab has a user before each command; None works that out. The source `-` is
    a crontab on standard input. Raises TasktreeError if the source holds nothing usable or is past a limit, or
    if the config or the Python cannot be written.
    """
    if source != STANDARD_INPUT and not source.exists():
        raise TasktreeError(f"There is no file or folder {short_path(source)}; {_CHOICES}")
    report = Report(dry_run)
    changes = SiteChanges(load_settings(settings.file), report)  # An earlier import may have added to it.
    if user_column is not None or is_surely_cron(source) or not _plan_as_sitecore(source, changes):
        CrontabPlanner(changes).plan(read_crontabs(source, user_column, report))
    changes.write()
    if not report.entries:
        report.skip("file", short_path(source), "it holds no tasks.")
    report.sort()
    return report


def _plan_as_sitecore(source: Path, changes: SiteChanges) -> bool:
    """False if it turns out to be a folder of crontabs."""
    report = changes.report
    found = read_source(source, changes.settings.language, report)
    crontabs = crontabs_in(source) if source.is_dir() else []
    if found.records or found.configs:
        plan_sitecore(found, changes)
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
