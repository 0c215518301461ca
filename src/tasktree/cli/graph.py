"""`tasktree graph`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from tasktree.cli import common, tables, words
from tasktree.cli.common import say
from tasktree.host import clock
from tasktree.text import timewords

if TYPE_CHECKING:
    from tasktree.site import Site
    from tasktree.site.tree.chains import ChainNode
    from tasktree.tasks.schedule import Schedule

app = typer.Typer()

_DEEPEST_INDENT = 12


@app.command(epilog=common.examples("graph", "graph Transform", "graph --mermaid"))
def graph(
    name: Annotated[str | None, common.name_argument("Only the chain that this schedule is in.")] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    as_json: common.Json = False,
) -> None:
    """Which schedules run after which, with the latest outcome of each."""
    from tasktree.site.tree import chains

    if mermaid and as_json:
        raise typer.BadParameter("it does not go with --json.", param_hint="--mermaid")
    with common.whole_site() as site:
        site.read_only_for(*([] if name is None else [name]), with_steps=True)
        nodes = chains.graph(site) if name is None else chains.chain_of(site, site.catalog.find(name))
        if as_json:
            common.print_json([node.as_json(site.catalog.schedules) for node in nodes])
        elif mermaid:
            typer.echo("\n".join(_mermaid(nodes, words.namer(site))))
        elif nodes:
            _print(site, nodes)
        elif name is None:
            say("No schedule has `After`, so there are no chains.")
        else:
            say(f"{site.catalog.find(name).name} has no `After`, and is named in none.")


def _print(site: Site, nodes: Sequence[ChainNode]) -> None:
    now, zone, name = clock.now(), site.settings.time_zone, words.namer(site)
    when = words.timing_describer(site, now)
    rows = []
    for branch, node in _as_tree(nodes):
        schedule, job = node.schedule, node.latest
        moment = job and (job.ended or job.started or job.created)
        rows.append(
            (
                branch + name(schedule),
                tables.status("invalid" if schedule.error else node.state or "-"),
                tables.Styled(f"{node.owed:,}", "red") if node.owed else "-",
                timewords.relative(moment, now, zone),
                when(schedule),
            )
        )
    tables.print_table(("Schedule", "Latest", "Owed", "At", "When"), rows)
    notes = [str(node.schedule.error) for node in nodes if node.schedule.error]
    stopped = {node.retry: node.latest for node in nodes if node.retry and node.state == "skipped"}
    notes += [
        f"{job.reason}; `tasktree retry {handle}` takes it up again."
        for handle, job in stopped.items()
        if job
    ]
    if notes:
        common.note("\n".join(["", *notes]))


def _as_tree(nodes: Sequence[ChainNode]) -> Iterator[tuple[str, ChainNode]]:
    """Each node with the lines before its name. It hangs below the last of those that it runs after."""
    middle, last, bar = ("├─ ", "└─ ", "│  ") if tables.has_unicode() else ("+- ", "+- ", "|  ")
    place = {node.schedule.key: number for number, node in enumerate(nodes)}
    below: dict[int, list[ChainNode]] = {}
    for node in nodes:
        below.setdefault(max(place[key] for key in node.after) if node.depth else -1, []).append(node)
    todo = [("", "", node) for node in reversed(below[-1])]
    while todo:
        branch, indent, node = todo.pop()
        yield branch, node
        children = below.get(place[node.schedule.key], [])
        for child in reversed(children):
            is_last = child is children[-1]
            further = "" if child.depth > _DEEPEST_INDENT else "   " if is_last else bar
            todo.append((indent + (last if is_last else middle), indent + further, child))


def _mermaid(nodes: Sequence[ChainNode], name: Callable[[Schedule], str]) -> Iterator[str]:
    """Without outcomes, so that it stays true in a README."""
    ids = {node.schedule.key: f"n{number}" for number, node in enumerate(nodes, 1)}
    yield "flowchart LR"
    for node in nodes:
        lines = filter(None, (name(node.schedule), node.schedule.text))
        yield f'    {ids[node.schedule.key]}["{"<br>".join(map(_escaped, lines))}"]'
    for node in nodes:
        yield from (f"    {ids[key]} --> {ids[node.schedule.key]}" for key in node.after)


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() or each in " -/:.,@" else f"#{ord(each)};" for each in text)
