"""Bringing a Sitecore site's scheduled tasks over: items, config entries and Python to fill in."""

from tasktree.importer.report import Entry, Report
from tasktree.importer.run import import_site

__all__ = ["Entry", "Report", "import_site"]
