"""Checks a schedule's policy fields against each other and against the config."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tasktree.content.item import Item
from tasktree.errors import Problem
from tasktree.settings import Settings
from tasktree.settings.kinds import is_address, is_url, shown
from tasktree.settings.policies import NO_ENVIRONMENT, environments_fault, pool_fault, recipient_fault
from tasktree.settings.secrets import holds_secret
from tasktree.tasks.fields import misfit_at, problem_at, read_defaults
from tasktree.tasks.priority import Priority
from tasktree.tasks.schedule import NOTIFY_ON, Schedule
from tasktree.tasks.typos import seem_one_word

_MOST_RECIPIENTS = 100


def apply_policy(item: Item, values: dict[str, Any], settings: Settings, problems: list[Problem]) -> None:
    """Turn the values that a Form read from the item into those of a Schedule, in place."""
    if "priority" in values:
        values["priority"] = Priority(values["priority"])
    for limit in ("timeout", "memory_limit"):
        if values.get(limit) == 0:
            del values[limit]
    if "is_disabled" in values:
        enabled = not values.pop("is_disabled")
        if "Enabled" in item and values.get("enabled", enabled) != enabled:
            message = "says the opposite of Enabled, so the schedule is off; remove one of the two."
            problems.append(problem_at(item, "IsDisabled", message, "warning"))
            enabled = False
        values["enabled"] = enabled
    if values.get("only_in"):
        if settings.environment is None:
            problems.append(problem_at(item, "Only in", NO_ENVIRONMENT))
        elif settings.environment.casefold() not in values["only_in"]:
            values["enabled"] = False
            values["for_other_environment"] = True
            problems += _mistyped_environments(item, values["only_in"], settings)
        if "Only in" in item and (fault := environments_fault(values["only_in"], settings.environments)):
            problems.append(problem_at(item, "Only in", fault))
    if "pool" in values and (fault := pool_fault(values["pool"], settings.pools)):
        problems.append(problem_at(item, "Pool", fault))
    if "notify" in values:
        values["notify"] = _recipients(item, values["notify"], settings, problems)
    if values.get("retry_on") and "Retry on" in item and not values.get("retries"):
        message = (
            "has no effect without Retries; add how many further attempts there may be, as `Retries: 3`."
        )
        problems.append(problem_at(item, "Retry on", message, "warning"))
    if "work_item_type" in values and "retry_delay" in values:
        values["delays_items"] = True
    if (
        "finish_by" in values
        and "Finish by" in item
        and not {"text", "scheduler", "moment", "after"} & {*values}
    ):
        message = (
            "has no effect, since only a run that falls due has a deadline; add a Schedule, or an After."
        )
        problems.append(problem_at(item, "Finish by", message, "warning"))
    if "concurrency" in values:
        values["most_at_once"] = values["concurrency"]
    if values.get("concurrency", 1) > 1 and "work_item_type" in values:
        values["is_async"] = True
        values.pop("overlap", None)
    elif values.pop("concurrency", 1) > 1 and values.get("text") and values.get("overlap") != "allow":
        message = (
            "has no effect here: the jobs of a task with a Schedule take turns, unless they share work items. "
            "Add a Work item type, or write `Overlap: allow`."
        )
        problems.append(problem_at(item, "Concurrency", message, "warning"))


def _mistyped_environments(item: Item, names: Iterable[str], settings: Settings) -> Iterator[Problem]:
    here = settings.environment or ""
    if here.casefold() in map(str.casefold, settings.environments):
        return  # The config's `environments` is checked instead.
    for name in names:
        if here.casefold() in name.split() and "Only in" in item:
            yield problem_at(item, "Only in", f"{shown(name)} is one name; put commas between several.")
        elif seem_one_word(name, here.casefold()):
            message = (
                f"{shown(name)} is not this site's environment, {shown(here)}; if you mean it, write that."
            )
            at_config = Problem(settings.file, None, f"defaults.Only in: {message}", "warning")
            yield problem_at(item, "Only in", message, "warning") if "Only in" in item else at_config


def own_audience(schedule: Schedule) -> dict[str, Sequence[str]]:
    """Its `notify` and `notify_on`, as far as they come from its own file and not from `defaults`."""
    own: dict[str, Sequence[str]] = {}
    if schedule.item is not None and "Notify" in schedule.item:
        own["notify"] = schedule.notify
    if schedule.item is not None and "Notify on" in schedule.item:
        own["notify_on"] = sorted(schedule.notify_on)
    return own


def default_audience(settings: Settings) -> dict[str, Sequence[str]]:
    """The `notify` and `notify_on` of a schedule whose file has neither."""
    given = read_defaults(settings.defaults)
    return {"notify": given.get("notify") or (), "notify_on": given.get("notify_on") or tuple(NOTIFY_ON)}


def _recipients(
    item: Item, entries: tuple[str, ...], settings: Settings, problems: list[Problem]
) -> tuple[str, ...]:
    """Addresses and URLs as typed and names in lower case, as the settings hold them."""
    if len(entries) > _MOST_RECIPIENTS:
        message = f"has more than {_MOST_RECIPIENTS} entries; use a mailing list."
        problems.append(misfit_at(item, "Notify", message))
        return ()
    recipients = []
    for entry in entries:
        if fault := recipient_fault(entry, settings.notifications):
            problems.append(misfit_at(item, "Notify", fault))
            continue
        targets = settings.notifications.get(entry.lower())
        recipients.append(entry if targets is None else entry.lower())
        if targets is None and is_url(entry) and holds_secret(entry):
            message = (
                f"{shown(entry)} seems to hold a password or token; give it a name under `notifications` "
                "in the config, where ${NAME} reads the environment, and write that name here."
            )
        elif settings.mail is None and any(map(is_address, targets or (entry,))):
            message = f"no mail can be sent to {shown(entry)}; add a `mail` section to the config."
        else:
            continue
        # A problem with a default is the same for every schedule, so it is reported once, at the config.
        at_config = Problem(settings.file, None, f"defaults.Notify: {message}", "warning")
        problems.append(problem_at(item, "Notify", message, "warning") if "Notify" in item else at_config)
    return tuple(dict.fromkeys(recipients))
