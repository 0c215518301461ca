import uuid

import pytest

from tasktree.importer import import_site
from tasktree.settings import load_settings
from tasktree.tasks.catalog import Catalog


class Move:
    """A source being put together, and the site that it is imported into."""

    def __init__(self, folder):
        self.source, self.site = folder / "source", folder / "site"
        self.source.mkdir()
        (self.site / "content").mkdir(parents=True)
        self.config = self.site / "sitecore.config.yaml"
        self.config.write_text("time_zone: UTC\n")

    def file(self, name, text):
        (self.source / name).parent.mkdir(parents=True, exist_ok=True)
        (self.source / name).write_text(text)

    def item(self, path, fields=None, database="master", guid=None, template=None):
        guid = guid or str(uuid.uuid5(uuid.NAMESPACE_URL, f"{path}{fields}"))
        template = template or uuid.UUID(int=7)
        head = f'---\nID: "{guid}"\nParent: ""\nTemplate: "{template}"\nPath: /sitecore/{path}\n'
        body = "".join(
            f'- ID: ""\n  Hint: {name}\n  Value: {text}\n' for name, text in (fields or {}).items()
        )
        self.file(
            f"{len(list(self.source.iterdir())):03}.yml", f"{head}DB: {database}\nSharedFields:\n{body}"
        )
        return f"{{{guid.upper()}}}"

    def task(self, name="Job", when="||127|01:00:00", **fields):
        command = self.item(
            f"system/Tasks/Commands/{name}", {"Type": f"Acme.{name}, Acme", "Method": "RunAll"}
        )
        return self.item(f"system/Tasks/Schedules/{name}", {"Command": command, "Schedule": when, **fields})

    def patch(self, name, scheduling, before=""):
        spaces = " ".join(
            f'xmlns:{prefix}="http://www.sitecore.net/xmlconfig/{rest}"'
            for prefix, rest in (("patch", ""), ("set", "set/"), ("role", "role/"), ("env", "env/"))
        )
        inner = f"<sitecore>{before}<scheduling>{scheduling}</scheduling></sitecore>"
        self.file(name, f"<configuration {spaces}>{inner}</configuration>")

    def run(self, source=None, dry_run=False):
        return import_site(source or self.source, self.settings, dry_run=dry_run)

    @property
    def settings(self):
        return load_settings(self.config)

    def catalog(self):
        catalog = Catalog(self.settings)
        catalog.refresh()
        return catalog

    def errors(self):
        return [each.message for each in self.catalog().problems(0) if each.severity == "error"]

    def files(self):
        own = (path for path in self.site.rglob("*") if ".tasktree" not in path.parts)
        return {path: path.is_file() and path.read_bytes() for path in own}


@pytest.fixture
def move(tmp_path):
    return Move(tmp_path)
