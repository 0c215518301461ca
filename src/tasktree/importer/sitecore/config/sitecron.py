"""Turns the jobs in SiteCron's <sitecronJobLoader> into items like those of its other jobs."""

from __future__ import annotations

import re
import uuid
from collections import Counter
from collections.abc import Iterable

from tasktree.content.formats.record import Record, Value
from tasktree.importer.report import ImportReport
from tasktree.importer.sitecore.config.model import ConfigTask

SITECRON_ROOT = "/sitecore/system/Modules/Sitecron"
SITECRON_TEMPLATE = "{7F2C8881-6AE4-48CF-A499-7745CC4B2EB2}"


def job_records(tasks: Iterable[ConfigTask], report: ImportReport) -> list[tuple[ConfigTask, Record]]:
    """Jobs that Sitecore did not load go into the report instead."""
    records = []
    seen: Counter[str] = Counter()
    for task in tasks:
        if task.kind != "schedule":
            continue
        if task.left_out:
            report.skip("schedule", task.label, f"{task.left_out}.", *task.notes, source=task.source)
            continue
        name = " ".join(re.sub(r"[/\\]", " ", task.element.get("name", "")).split()).strip(". ") or "Job"
        seen[name.casefold()] += 1
        if (number := seen[name.casefold()]) > 1:
            name = f"{name} {number}"
        # A job in the config has no ID. One made from its name lets a second import recognize it.
        guid = uuid.uuid5(uuid.UUID(SITECRON_TEMPLATE), name.casefold())
        record = Record(
            _fields(task),
            id=f"{{{str(guid).upper()}}}",
            template=SITECRON_TEMPLATE,
            path=f"{SITECRON_ROOT}/{name}",
            serialized=True,
        )
        records.append((task, record))
    return records


def _fields(task: ConfigTask) -> dict[str, Value]:
    texts = {child.tag[0].upper() + child.tag[1:]: (child.text or "").strip() for child in task.element}
    texts.pop("ArchiveAfterExecution", None)  # SiteCron ignores it for a job that is not an item.
    if texts.get("Disable", "") not in ("", "0", "1"):
        task.doubt = f"its <disable> is {texts['Disable']!r:.80}, where SiteCron knows only 0 and 1"
        del texts["Disable"]
    return {"Type": "", **{name: text for name, text in texts.items() if text}}
