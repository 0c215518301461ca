"""A site on disk, with the command Work."""

from tasktree.settings import load_settings
from tasktree.tasks.catalog import Catalog

NOW = 1_799_056_800  # 2027-01-04 10:00 UTC, a Monday.
GUID = "{11111111-2222-3333-4444-55555555AAAA}"


class Site:
    def __init__(self, folder):
        self.folder = folder
        self.configure("")
        self.write("Commands/Work.yaml", "Type: shop.Work\n")

    def configure(self, text):
        (self.folder / "sitecore.config.yaml").write_text(f"time_zone: UTC\n{text}")

    def write(self, name, text):
        file = self.folder / "content/system/Tasks" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file.resolve()

    def settings(self):
        return load_settings(self.folder)

    def load(self, features=()):
        catalog = Catalog(self.settings(), features)
        catalog.refresh()
        return catalog

    def schedule(self, text):
        self.write("Schedules/S.yaml", text)
        [schedule] = self.load().schedules.values()
        return schedule


def serialized(path, template, fields, guid=GUID):
    """A file as Unicorn writes it."""
    lines = ["---", f'ID: "{guid[1:-1].lower()}"', 'Parent: "00000000-0000-0000-0000-000000000001"']
    lines += [f'Template: "{template}"', f"Path: {path}", "SharedFields:"]
    for number, (name, value) in enumerate(fields.items()):
        lines += [f'- ID: "00000000-0000-0000-0001-{number:012}"', f"  Hint: {name}", f"  Value: {value}"]
    return "\n".join(lines) + "\n"
