"""Walking and ordering the steps of chains, and finding those that wait for themselves."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping

Graph = Mapping[str, Collection[str]]
"""What each node comes after. A node that is no key comes after nothing, and is left out of the answers."""


def reached(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    """The starts, and every node that `neighbours` leads to from them: each once, and the nearest first."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for node in found:  # The loop appends to this list.
        new = [each for each in dict.fromkeys(neighbours(node)) if each not in seen]
        seen.update(new)
        found += new
    return found


def in_order(graph: Graph) -> list[str]:
    """The nodes, each after all that it depends on. Nodes in or after a cycle are left out."""
    behind = _reversed(graph)
    missing = {node: sum(each in graph for each in before) for node, before in graph.items()}
    order = [node for node, count in missing.items() if not count]
    for node in order:  # The loop appends to this list.
        for each in behind[node]:
            missing[each] -= 1
            if not missing[each]:
                order.append(each)
    return order


def cycles(graph: Graph) -> dict[str, tuple[list[str], int]]:
    """For each node that is in a cycle: one such cycle, and the node's place in it."""
    # Only a node with a cycle both before and after it can be in one.
    rest = _without(graph, in_order(graph))
    rest = _without(rest, in_order(_reversed(rest)))
    found: dict[str, tuple[list[str], int]] = {}
    for node in sorted(rest):
        if node not in found:
            cycle = _shortest_cycle(rest, node)
            for place, member in enumerate(cycle):
                found.setdefault(member, (cycle, place))
    return found


def _without(graph: Graph, nodes: Collection[str]) -> Graph:
    gone = set(nodes)
    return {node: before for node, before in graph.items() if node not in gone}


def _reversed(graph: Graph) -> dict[str, list[str]]:
    behind: dict[str, list[str]] = {node: [] for node in graph}
    for node, before in graph.items():
        for each in before:
            if each in behind:
                behind[each].append(node)
    return behind


def _shortest_cycle(graph: Graph, start: str) -> list[str]:
    reached_from: dict[str, str] = {}
    todo = deque([start])
    while todo and start not in reached_from:
        node = todo.popleft()
        for each in graph[node]:
            if each in graph and each not in reached_from:
                reached_from[each] = node
                todo.append(each)
    if start not in reached_from:
        return []
    path = [reached_from[start]]
    while path[-1] != start:
        path.append(reached_from[path[-1]])
    return path[::-1]
