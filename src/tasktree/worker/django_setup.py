"""What the config's `django` does in a template and in a worker."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from typing import Any

from tasktree.content.names import field_key
from tasktree.errors import TasktreeError
from tasktree.protocol.specs import Spec
from tasktree.worker.binding import Call
from tasktree.worker.workplace import Workplace


def set_up(workplace: Workplace) -> None:
    importlib.import_module("django").setup()
    workplace.code.watch(sys.modules.get(workplace.settings.django or ""))


def set_up_as_caller(settings: str | None) -> None:
    """Set up Django for a task of `django.tasks`, on a site whose config has no `django`. Each worker does it anew."""
    if settings:
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", settings)
    if not importlib.import_module("django.apps").apps.ready:
        importlib.import_module("django").setup()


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
    with contextlib.suppress(Exception):
        if "tasktree.django." in str(django.conf.settings.TASKS):
            importlib.import_module("tasktree.worker.django_tasks").api.task_backends.all()


def close_connections(workplace: Workplace) -> None:
    is_used = workplace.settings.django or "tasktree.django" in sys.modules
    if is_used and (database := sys.modules.get("django.db")):
        with contextlib.suppress(Exception):  # The settings cannot be loaded, or a connection is broken.
            database.connections.close_all()
            # Async code makes its queries on a thread of asgiref's, which has connections of its own.
            asgiref = sys.modules["asgiref.sync"]
            if (executor := asgiref.SyncToAsync.single_thread_executor)._threads:
                executor.submit(database.connections.close_all).result()


def activated() -> tuple[object, object]:
    """The language and the time zone that code has activated, which Django keeps until the process ends."""
    language = zone = None
    if translation := sys.modules.get("django.utils.translation.trans_real"):
        language = getattr(translation._active, "value", None)
        # `translation.override` ends by activating the default, which is no change.
        if language and language.language() == translation.settings.LANGUAGE_CODE:
            language = None
    if timezone := sys.modules.get("django.utils.timezone"):
        zone = getattr(timezone._active, "value", None)
    return language, zone


def command_of(spec: Spec, overrides: str | None, workplace: Workplace) -> str | None:
    """The name of the management command that a job runs, if it runs one."""
    if not workplace.python_name(spec.type).endswith("call_command") and spec.method != "call_command":
        return None
    name = None
    with contextlib.suppress(TasktreeError):  # The job fails with that.
        call = Call.from_spec(spec, workplace.agents, overrides)
        for layer in (*call.parameters, *call.from_code):
            if isinstance(layer, dict):
                name = next((v for k, v in layer.items() if field_key(k) == field_key("command_name")), name)
            elif layer:
                name = layer[0]
    return str(name)
