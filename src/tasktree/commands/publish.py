"""Publishing items from one database to another."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from tasktree import Item, TasktreeError, current_job
from tasktree.commands.options import BuiltIn, Options
from tasktree.content import internals
from tasktree.content.edit.safe_files import hidden_beside

# A file that Sitecore wrote names its database in its first lines, and is no part of any other.
_DATABASE_LINE = re.compile(rb"(?m)^(DB|database): [^\r\n]*")
_HEADER_END = re.compile(rb"(?m)^(?:SharedFields:|Languages:|----field----|----version----)|\Z")


def _target_name(options: Options) -> str:
    databases, typed = options.settings.databases, options.text("Target")
    for name in databases:
        if name.casefold() == typed.casefold():
            return name
    raise options.refusal("Target", f"there is no database {typed!r}; use one of {', '.join(databases)}.")


class Publish(BuiltIn):
    """Copies items' files whole, so that removed fields, other languages and versions all carry over."""

    readers: ClassVar = {
        "Target": _target_name,
        "Subitems": lambda options: options.switch("Subitems", default=True),
        "Remove missing": lambda options: options.switch("Remove missing", default=False),
    }

    def perform(self, options: Options, items: Sequence[Item]) -> dict[str, int]:
        job = current_job()
        target = _Target(options, items)
        deep, remove = options["Subitems"], options["Remove missing"]
        sources = [item for item in _with_descendants(items, deep=deep) if item.file]
        # Look up all targets before writing any, since the job's view of the tree is from its first look.
        places = [(item, target.namesake(item)) for item in sources]
        roots = [root for item in items if deep and (root := job.get_item(item.path, target.name))]
        replaced = {old.file for _, old in places if old}
        strays = [old for old in _with_descendants(roots, deep=True) if old.file and old.file not in replaced]
        counts, faults = {"published": 0, "unchanged": 0, "removed": 0}, []
        # Those that move go first, since another item may be about to take their place.
        places.sort(key=lambda pair: pair[1] is None or pair[1].path == pair[0].path)
        for done, (item, old) in enumerate(places, 1):
            if job.cancel_requested:
                return counts
            try:
                counts["published" if target.put(item, old) else "unchanged"] += 1
            except (OSError, TasktreeError) as error:
                faults.append(f"{item.path}: {error}")
                print(faults[-1])
            job.progress(done, len(places))
        strays = [old for old in strays if internals.is_writable(old) and old.file not in target.written]
        if remove and not faults:
            for old in strays:
                target.remove(old)
            counts["removed"] = len(strays)
        elif strays:
            job.message(
                f"{len(strays):,} item(s) are only in {target.name}; Remove missing would delete them."
            )
        job.message(f"To {target.name}: " + ", ".join(f"{count:,} {what}" for what, count in counts.items()))
        if faults:
            raise TasktreeError(f"{len(faults):,} item(s) were not published. {faults[0]}")
        return counts


def _with_descendants(items: Sequence[Item], *, deep: bool) -> Iterator[Item]:
    seen, waiting = set(), list(reversed(items))
    while waiting:
        item = waiting.pop()
        if (item.path, item.file) not in seen:
            seen.add((item.path, item.file))
            yield item
            waiting += reversed(item.children) if deep else ()


class _Target:
    def __init__(self, options: Options, items: Sequence[Item]) -> None:
        self._job = job = current_job()
        self.written: set[Path] = set()
        databases, self.name = job.settings.databases, options["Target"]
        if not items:
            job.message("Items selects nothing.")
        self._folder = databases[self.name]
        there = self._folder.resolve()
        for source in {item.database for item in items}:
            here = databases[source].resolve()
            if here.is_relative_to(there) or there.is_relative_to(here):
                raise options.refusal("Target", f"{self.name} shares its folder with {source}; name another.")
        self._folder.mkdir(parents=True, exist_ok=True)

    def namesake(self, item: Item) -> Item | None:
        """What stands for the item in the target: the one with its ID, else the one at its path."""
        old = self._job.get_item(item.id, self.name) if item.id else None
        if old is None:
            old = self._job.get_item(item.path, self.name)
            if old and old.id and self._job.get_item(old.id, item.database):
                return None  # It stands for another item, which has moved or shares the name.
        return old if old and old.file and internals.is_writable(old) else None

    def put(self, item: Item, old: Item | None) -> bool:
        """False if the target had it already."""
        assert item.file
        if internals.record(item).problems:
            raise TasktreeError(str(internals.record(item).problems[0]))
        data = item.file.read_bytes()
        if internals.changed_on_disk(item):
            raise TasktreeError("it is being saved; the next run takes it.")
        if internals.is_serialized(item):
            end = _HEADER_END.search(data)
            assert end
            name = self.name.encode()
            header = _DATABASE_LINE.sub(lambda line: line[1] + b": " + name, data[: end.start()], count=1)
            data = header + data[end.start() :]
        file = self._inside(self._file_for(item, item.file, old))
        changed = not file.is_file() or file.read_bytes() != data
        if changed:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = hidden_beside(file)
            try:
                draft.write_bytes(data)
                shutil.copymode(item.file, draft)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
        self.written.add(file)
        if old and old.file not in self.written:
            self.remove(old)
        return changed

    def remove(self, old: Item) -> None:
        assert old.file
        self._inside(old.file).unlink(missing_ok=True)
        for folder in old.file.parents:  # An empty folder would still be an item.
            if folder == self._folder or not folder.is_dir() or any(folder.iterdir()):
                break
            folder.rmdir()

    def _file_for(self, item: Item, source: Path, old: Item | None) -> Path:
        if old and old.file and old.file.suffix == source.suffix and old.file not in self.written:
            is_same_place = old.path == item.path and not internals.is_serialized(old)
            if is_same_place or internals.is_serialized(item):
                return old.file
        *parents, name = item.path.split("/")[2:] or ["sitecore"]
        file = self._folder.joinpath(*parents, name + source.suffix)
        if internals.is_serialized(item) and file.exists():  # Sitecore lets siblings share a name.
            return file.with_stem(f"{name[:100]}_{str(item.id).strip('{}')}")
        return file

    def _inside(self, file: Path) -> Path:
        if not file.parent.resolve().is_relative_to(self._folder.resolve()):
            raise TasktreeError(f"{file} leads out of the database {self.name}; remove the link.")
        return file
