"""`tasktree queue`."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tasktree.cli import common, tables
from tasktree.cli.common import TABLE_LIMIT, say
from tasktree.errors import TasktreeError
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.site import Site

app = typer.Typer()
queue = typer.Typer(no_args_is_help=True, help="Add and tend work items.")
app.add_typer(queue, name="queue")

_PAYLOAD_SHOWN = 200
_MOST_READ = 16 << 20  # Indented JSON may be far longer than the payload that it holds.

Ids = Annotated[
    list[int] | None,
    typer.Argument(metavar="[ID]...", min=1, max=2**63 - 1, help="As `queue list` shows them."),
]
OfType = Annotated[str | None, typer.Option("--type", help="Those of this type that were set aside.")]
Every = Annotated[bool, typer.Option("--all", help="All that were set aside.")]


@queue.command(
    epilog=common.examples(
        "queue add resize-image --payload '{\"id\": 7}'", "queue add remind --key user-7 --deliver-at 'in 3d'"
    )
)
def add(
    item_type: Annotated[str, typer.Argument(metavar="TYPE", help="A schedule's `Work item type`.")],
    payload: Annotated[str, typer.Option(metavar="JSON", help="Its data; - reads it from stdin.")] = "null",
    key: Annotated[str | None, typer.Option(help="Add nothing while an item with this key waits.")] = None,
    deliver_at: Annotated[str | None, common.time_option(f"Not before then: {common.TIME_HELP}.")] = None,
    as_json: common.Json = False,
) -> None:
    """Queue a work item."""
    from tasktree.site.runs import work_items

    value = _payload(payload)
    with common.open_site() as site:
        zone = site.settings.time_zone
        moment = None if deliver_at is None else common.moment(deliver_at, zone, "--deliver-at")
        added = work_items.add(site, item_type, value, key, moment)
        if as_json:
            common.print_json([work_items.as_json(item) for item in added])
        else:
            say(
                f"Added work item {added[0].id}." if added else "Not added: an item with that key is waiting."
            )
            _note_unserved(site, {item.type for item in added})


def _payload(text: str) -> object:
    data = sys.stdin.buffer.read(_MOST_READ + 1) if text == "-" else text
    if len(data) > _MOST_READ:
        raise TasktreeError("The payload is past the limit of 1 MiB. Pass a file's name.")
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        message = f"""it is not JSON ({error}); put keys and text in double quotes, as in '{{"id": 7}}'."""
        raise typer.BadParameter(message, param_hint="--payload") from None


def _note_unserved(site: Site, types: set[str]) -> None:
    from tasktree.site.runs.work_items import unserved

    for name in unserved(site, types) if types else ():
        common.note(f"warning: no schedule has `Work item type: {name}`, so such items wait until one does.")


@queue.command("list", epilog=common.examples("queue list", "queue list resize-image --set-aside"))
def list_items(
    item_type: Annotated[str | None, typer.Argument(metavar="[TYPE]", help="Default: every type.")] = None,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="Only those that wait for a person.")
    ] = False,
    limit: common.Limit = None,
    as_json: common.Json = False,
) -> None:
    """Work items: those set aside, then the rest, oldest first."""
    from tasktree.site.runs import work_items

    cut = limit is None and not as_json
    with common.open_site() as site:
        items = work_items.listing(
            site, item_type, set_aside=set_aside, limit=TABLE_LIMIT + 1 if cut else limit
        )
        if as_json:
            common.print_json([work_items.as_json(item) for item in items])
            return
        if not items:
            say("None is set aside." if set_aside else "No work items wait; `tasktree queue add` adds one.")
            return
        now, zone = clock.now(), site.settings.time_zone
        rows = (
            (
                item.id,
                item.type,
                tables.status(item.state),
                timewords.relative(item.deliver_at or item.added, now, zone),
                item.attempts,
                _preview(item.payload),
                item.error,
            )
            for item in (items[:TABLE_LIMIT] if cut else items)
        )
        tables.print_table(("ID", "Type", "State", "Due", "Tries", "Payload", "Error"), rows)
        if cut and len(items) > TABLE_LIMIT:
            common.note(f"\nThese are the first {TABLE_LIMIT}; --limit shows more.")
        _note_unserved(site, {item.type for item in items})


def _preview(payload: str) -> str:
    from tasktree.api import payloads

    text = json.dumps(json.loads(payloads.as_json(payload)), ensure_ascii=False)
    return text if len(text) <= _PAYLOAD_SHOWN else f"({len(text):,} characters; see --json)"


@queue.command(epilog=common.examples("queue retry 17 18", "queue retry --type resize-image"))
def retry(ids: Ids = None, item_type: OfType = None, every: Every = False) -> None:
    """Give items that were set aside five new attempts."""
    _mend("retry", ids, item_type, every)


@queue.command(epilog=common.examples("queue drop 17", "queue drop --all"))
def drop(ids: Ids = None, item_type: OfType = None, every: Every = False) -> None:
    """Delete items for good: those listed, or those set aside."""
    _mend("drop", ids, item_type, every)


def _mend(
    action: Literal["retry", "drop"], ids: list[int] | None, item_type: str | None, every: bool
) -> None:
    from tasktree.site.runs.work_items import mend

    if not (ids or item_type or every) or (ids and every):
        raise typer.BadParameter("give either the items' IDs, or --type or --all for those set aside.")
    wanted = sorted(set(ids or ()))
    with common.open_site() as site:
        count = mend(site, action, item_type, wanted or None, common.who())
    print(f"{'Put back' if action == 'retry' else 'Dropped'} {timewords.counted(count, 'work item')}.")
    if count < len(wanted):
        cause = "not set aside" if action == "retry" else "in a job's hands"
        raise TasktreeError(
            f"{len(wanted) - count} of the IDs named an item that is gone or {cause}; see `tasktree queue list`."
        )
