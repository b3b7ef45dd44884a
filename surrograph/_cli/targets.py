"""Targets as they are typed, turned into what `explain` takes."""

import re
from collections.abc import Sequence
from typing import Any

from surrograph._graph import Graph
from surrograph._plugins import registry


def read_nodes(graph: Graph, words: Sequence[str]) -> list[Any]:
    """Nodes from names, numbers, "3..9" and "all", each after "type:" on a graph with types."""
    schema, nodes = graph.schema, []
    spelt: dict[int, dict[str, Any]] = {}
    for word in words:
        kind, text = _typed(graph, word)
        start, stop = schema.node_offsets[kind : kind + 2]
        if graph.node_names is None:
            found: Sequence[Any] = _numbers(text, range(stop - start), "node")
        else:
            names = graph.node_names[start:stop]
            if kind not in spelt:
                spelt[kind] = {str(name): name for name in names}
            # A name comes first, whatever it looks like. An unknown one is refused below.
            found = [spelt[kind].get(text, text)]
            if text not in spelt[kind]:
                found = names if text == "all" else _span(text) or found
        for node in found:
            nodes.append((schema.node_types[kind], node) if schema.heterogeneous else node)
            graph.position(nodes[-1])
    return list(dict.fromkeys(nodes))


def read_links(graph: Graph, pairs: Sequence[Sequence[str]], relation: str | None) -> list[Any]:
    links: list[Any] = []
    for pair in pairs:
        ends = [read_nodes(graph, [word]) for word in pair]
        if any(len(end) != 1 for end in ends):
            raise ValueError(f"Each end of a link is one node; got {' '.join(pair)}.")
        (source,), (target,) = ends
        if graph.schema.heterogeneous:
            triple = (source[0], relation or _relation(graph, source[0], target[0]), target[0])
            links.append((triple, source[1], target[1]))
        elif relation is not None:
            raise ValueError("This graph has no edge types. Leave --relation out.")
        else:
            links.append((source, target))
    return list(dict.fromkeys(links))


def read_edges(graph: Graph, words: Sequence[str], relation: str | None) -> list[Any]:
    schema = graph.schema
    if not schema.heterogeneous and relation is not None:
        raise ValueError("This graph has no edge types. Leave --relation out.")
    kinds = [kind for kind, name in enumerate(schema.edge_types) if name[1] == relation]
    if schema.heterogeneous and len(kinds) != 1:
        has = ", ".join(name[1] for name in schema.edge_types)
        raise ValueError(f"Name the edges' --relation, which must be just one of: {has}.")
    kind = kinds[0] if kinds else 0
    ids = (i for word in words for i in _numbers(word, range(schema.edge_counts[kind]), "edge"))
    return [(schema.edge_types[kind], i) if kinds else i for i in dict.fromkeys(ids)]


def read_graphs(given: Any, words: Sequence[str]) -> dict[int, Any]:
    """The chosen graphs by their place. A data set loads only those."""
    if (graphs := several_graphs(given)) is None:
        raise ValueError("--graph chooses from a list, but the function returned a single graph.")
    places = [i for word in words for i in _numbers(word, range(len(graphs)), "graph")]
    items = {i: graphs[i] for i in places}
    # DGL's data sets give (graph, label).
    return {i: item[0] if isinstance(item, tuple) else item for i, item in items.items()}


def several_graphs(given: Any) -> Any:
    """A list, data set or batch as a sequence; None for anything else."""
    split = registry().hook.surrograph_split(graphs=given)
    if split is not None:
        return split
    listed = hasattr(given, "__len__") and not hasattr(given, "keys")
    # Asked of the class, since a PyG data set passes on its graphs' attributes.
    return given if listed and not hasattr(type(given), "num_nodes") else None


def spell(target: Any) -> str:
    """A node or link in a few words, such as "movie 7"."""
    if not isinstance(target, tuple):
        return str(target)
    if len(target) == 3 and isinstance(target[0], tuple):
        (first, relation, second), source, end = target
        target = (first, source, relation, second, end)
    return " ".join(map(spell, target))


def _typed(graph: Graph, word: str) -> tuple[int, str]:
    if not graph.schema.heterogeneous:
        return 0, word
    kind, colon, text = word.partition(":")
    if not colon:
        types = graph.schema.node_types
        raise ValueError(
            f"Give each node its type, as in {types[0]}:{word}. The types: {', '.join(types)}."
        )
    return graph.schema.node_type(kind), text


def _numbers(text: str, among: range, what: str) -> range:
    if text == "all":
        return among
    numbers = range(int(text), int(text) + 1) if text.isdecimal() else _span(text)
    if not numbers or numbers[-1] not in among:
        raise ValueError(
            f"There is no {what} {text!r}. Give a number from 0 to {len(among) - 1}, "
            "FIRST..LAST, or all."
        )
    return numbers


def _span(text: str) -> range | None:
    match = re.fullmatch(r"(\d+)\.\.(\d+)", text)
    return range(int(match[1]), int(match[2]) + 1) if match else None


def _relation(graph: Graph, source: str, target: str) -> str:
    found = [name for a, name, b in graph.schema.edge_types if (a, b) == (source, target)]
    if len(found) != 1:
        has = ", ".join(found) or "none"
        raise ValueError(f"Name the link's --relation. From {source} to {target} there is: {has}.")
    return found[0]
