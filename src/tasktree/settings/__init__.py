"""The site's configuration: sitecore.config.yaml, found, checked and read."""

from tasktree.settings.loading import CONFIG_NAME, KEYS_OF_CALLERS, find_config, load_settings
from tasktree.settings.model import Admin, DatabaseAgent, Handler, Mail, PlainAgent, Settings

__all__ = [
    "CONFIG_NAME",
    "KEYS_OF_CALLERS",
    "Admin",
    "DatabaseAgent",
    "Handler",
    "Mail",
    "PlainAgent",
    "Settings",
    "find_config",
    "load_settings",
]
