"""What an import brought over, and what it did not and why."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from tasktree.errors import short_path

Kind = Literal["schedule", "command", "item", "agent", "type", "setting", "file"]
Status = Literal["imported", "present", "skipped"]

_MOST_ITEMS_LISTED = 20


@dataclass(frozen=True, slots=True)
class Entry:
    """One thing in the source. `file` is where it is in the site. The notes of a skipped one say why."""

    kind: Kind
    name: str
    status: Status
    file: Path | None = None
    notes: tuple[str, ...] = ()


@dataclass(slots=True)
class Report:
    """After a dry run, `imported` means that it would be. Names and notes hold the source's text, unescaped."""

    dry_run: bool
    entries: list[Entry] = field(default_factory=list)

    def add(
        self, kind: Kind, name: str, status: Status, file: Path | None = None, notes: Iterable[str] = ()
    ) -> None:
        self.entries.append(Entry(kind, name, status, file, tuple(notes)))

    def skip(self, kind: Kind, name: str, reason: str) -> None:
        self.add(kind, name, "skipped", notes=[reason])

    def having(self, status: Status) -> list[Entry]:
        return [entry for entry in self.entries if entry.status == status]

    def to_json(self) -> list[dict[str, Any]]:
        return [
            {
                "kind": entry.kind,
                "name": entry.name,
                "status": entry.status,
                "file": entry.file and str(entry.file),
                "notes": list(entry.notes),
            }
            for entry in self.entries
        ]

    def lines(self) -> list[str]:
        """The report for people, as plain text. A long run of ordinary items is counted, not listed."""
        headings: dict[Status, str] = {
            "imported": "Would import" if self.dry_run else "Imported",
            "present": "Already in the site, and left as it is",
            "skipped": "Not imported",
        }
        lines = []
        for status, heading in headings.items():
            entries = self.having(status)
            plain = sum(entry.kind == "item" and not entry.notes for entry in entries)
            lines += [f"{heading}:"] if entries else []
            for entry in entries:
                if entry.kind != "item" or entry.notes or plain <= _MOST_ITEMS_LISTED:
                    where = f" -> {short_path(entry.file)}" if entry.kind == "type" and entry.file else ""
                    lines.append(f"  {entry.kind:<8}  {entry.name}{where}")
                    lines += [f"{'':12}- {note}" for note in entry.notes]
            lines += [f"  {'item':<8}  {plain:,} further items"] if plain > _MOST_ITEMS_LISTED else []
        return [*lines, self.summary()]

    def summary(self) -> str:
        counts = Counter(entry.kind for entry in self.having("imported"))
        parts = [f"{count:,} {kind}{'s' * (count != 1)}" for kind, count in counts.items()]
        verb = "Nothing was written. It would import" if self.dry_run else "Imported"
        advice = " Each type's jobs fail until its Python file is filled in." if counts["type"] else ""
        return f"{verb} {', '.join(parts) or 'nothing new'}.{advice}"
