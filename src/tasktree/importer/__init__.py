"""`tasktree import`: brings the tasks of a Sitecore site or of a crontab into a site."""

from tasktree.importer.run import import_site

__all__ = ["import_site"]
