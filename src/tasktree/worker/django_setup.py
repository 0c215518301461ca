"""What the config's `django` does in a template and in a worker."""

from __future__ import annotations

import contextlib
import importlib
import sys
from typing import Any

from tasktree.worker.workplace import Workplace


def set_up(workplace: Workplace) -> None:
    importlib.import_module("django").setup()
    workplace.code.watch(getattr(sys.modules.get(workplace.settings.django or ""), "__file__", None))


def load_lazy_parts() -> None:
    """Do once, in the template, what Django leaves to the first query or command. It opens no connection.

    The URL conf is left out: it imports every view, which few jobs need. `preload` can name it.
    """
    django: Any = importlib.import_module("django")
    for name in ("db", "apps", "core.management"):
        importlib.import_module(f"django.{name}")
    for alias in django.db.connections:
        with contextlib.suppress(Exception):  # The job that uses this database gets the error.
            django.db.connections[alias].ops.compiler("SQLCompiler")
    for model in django.apps.apps.get_models():
        with contextlib.suppress(Exception):
            model._meta.get_fields()
            model._default_manager.all()
    django.core.management.get_commands()


def close_connections(workplace: Workplace) -> None:
    if workplace.settings.django and (database := sys.modules.get("django.db")):
        with contextlib.suppress(Exception):  # The settings cannot be loaded, or a connection is broken.
            database.connections.close_all()
