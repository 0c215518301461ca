"""Reads the config's `defaults`, and checks the values that refer to other parts of the config."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from tasktree.content.formats.record import Place, Value
from tasktree.errors import TasktreeError
from tasktree.settings.kinds import Schema, is_address, is_url, shown, suggestion
from tasktree.settings.policies import POLICY_FIELDS, PolicyField, entries_of
from tasktree.settings.shapes import WITH_VARIABLE, DocumentReader, Key, Section, SectionValues, Shape

NO_ENVIRONMENT = (
    "this site has no environment; add `environment: NAME` to the config, or set $TASKTREE_ENVIRONMENT."
)


@dataclass(frozen=True)
class _Default(Shape):
    """A policy field's value. It is checked and kept as text, with one line for each entry of a list."""

    field: PolicyField

    def read(self, value: Value, at: Place, reader: DocumentReader) -> Any:
        before = len(reader.problems)
        expanded = reader.expand(value, at)
        if len(reader.problems) > before or not (expanded.strip() if isinstance(expanded, str) else expanded):
            return None
        try:
            self.field.parse(expanded)
        except (ValueError, TasktreeError) as error:
            from_environment = f"cannot use the value that comes from the environment. {self.field.help}"
            return reader.report(at, str(error) if expanded == value else from_environment)
        return expanded.strip() if isinstance(expanded, str) else "\n".join(expanded)

    def schema(self) -> Schema:
        return {"anyOf": [self.field.schema, WITH_VARIABLE]}


DEFAULTS = Section(
    {each.name: Key(_Default(each), each.help, aliases=each.aliases) for each in POLICY_FIELDS}
)


def check_defaults(config: SectionValues, reader: DocumentReader) -> None:
    """Report defaults that name something which the config does not have."""
    defaults = config.get("defaults", {})
    if "Pool" in defaults and (fault := pool_fault(defaults["Pool"], config.get("pools", {}))):
        reader.report(defaults.places["Pool"], fault)
    if "Only in" in defaults and "environment" not in config:
        reader.report(defaults.places["Only in"], NO_ENVIRONMENT)
    environments = entries_of(list(config.get("environments", ())), "text")
    if fault := environments_fault(entries_of(defaults.get("Only in", ""), "text"), environments):
        reader.report(defaults.places["Only in"], fault)
    for entry in entries_of(defaults.get("Notify", ""), "text"):
        if fault := recipient_fault(entry, config.get("notifications", {})):
            reader.report(defaults.places["Notify"], fault)


def environments_fault(names: Iterable[str], environments: Collection[str]) -> str | None:
    """What is wrong with names of environments, if the config lists those that there are."""
    for name in names if environments else ():
        if name.casefold() not in map(str.casefold, environments):
            return (
                f"{shown(name)} is not among the config's `environments`, which are {', '.join(environments)}; "
                f"correct it, or add it there.{suggestion(name, environments)}"
            )
    return None


def pool_fault(pool: str, pools: Collection[str]) -> str | None:
    """What is wrong with the name of a pool, if anything."""
    if pool.casefold() in map(str.casefold, pools):
        return None
    return (
        f"there is no pool {shown(pool)}; declare it in the config, as in `pools: {{NAME: 3}}`."
        f"{suggestion(pool, pools)}"
    )


def recipient_fault(entry: str, names: Collection[str]) -> str | None:
    """What is wrong with an entry of Notify, if anything. `names` are those under `notifications`."""
    if is_address(entry) or is_url(entry) or entry.lower() in map(str.lower, names):
        return None
    return (
        f"{shown(entry)} is no mail address, no Apprise URL and no name under `notifications` in the "
        f"config; add it there, or correct it.{suggestion(entry, names)}"
    )
