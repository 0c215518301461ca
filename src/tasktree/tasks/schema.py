"""JSON Schemas for editors, made from the definitions that read the files."""

from __future__ import annotations

from tasktree.settings.keys import CONFIG
from tasktree.settings.kinds import Schema, any_spelling
from tasktree.tasks.fields import COMMAND, SCHEDULE_WITH_OWN_COMMAND, Form

_DRAFT = "http://json-schema.org/draft-07/schema#"
# With a Type of the user's own they may hold anything, so they are offered but not checked.
_OF_PROGRAMS = {
    "Arguments": "A Program's arguments: a list, or one line with shell-style quotes.",
    "Folder": "Where a Shell or Program runs. Default: the site's folder.",
    "Environment": "A map of further variables for a Shell or Program.",
    "Input": "Text for the standard input of a Shell or Program.",
}


def schemas() -> dict[str, Schema]:
    """The schemas accept every valid file. They do not check what needs a parser, such as a Schedule string."""
    bodies = {
        "config": CONFIG.schema(),
        "command": _item(COMMAND),
        "schedule": _item(SCHEDULE_WITH_OWN_COMMAND),
    }
    return {name: {"$schema": _DRAFT, "title": f"tasktree {name}", **body} for name, body in bodies.items()}


def _item(form: Form) -> Schema:
    fields = {field.name: {"description": field.help, **field.schema} for field in form.fields}
    return {
        "type": ["object", "null"],
        "properties": fields | {name: {"description": text} for name, text in _OF_PROGRAMS.items()},
        "patternProperties": {
            any_spelling(field.name, *field.aliases): fields[field.name] for field in form.fields
        },
    }
