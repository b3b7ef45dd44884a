"""Targets as they are typed, turned into what `explain` takes."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, cast

from surrograph._graph import Graph
from surrograph._plugins import registry

_TypedEnds = tuple[tuple[str, Hashable], tuple[str, Hashable]]


def read_nodes(graph: Graph, words: Sequence[str]) -> list[Hashable]:
    """Nodes from names, numbers, "3..9" and "all", each after "type:" on a graph with types."""
    schema, nodes = graph.schema, []
    names_by_type: dict[int, dict[str, Hashable]] = {}
    for word in words:
        node_type, text = _typed(graph, word)
        start, stop = schema.node_offsets[node_type : node_type + 2]
        named: Sequence[Hashable]
        if graph.node_names is None:
            named = _numbers(text, range(stop - start), "node")
        else:
            if node_type not in names_by_type:
                names = graph.node_names[start:stop]
                names_by_type[node_type] = {str(name): name for name in names}
            named = _named_nodes(text, names_by_type[node_type])
        for name in named:
            node = (schema.node_types[node_type], name) if schema.heterogeneous else name
            graph.position(node)  # refuses one that the graph does not have
            nodes.append(node)
    return list(dict.fromkeys(nodes))


def _named_nodes(text: str, names: Mapping[str, Hashable]) -> Sequence[Hashable]:
    """A name comes first, whatever it looks like."""
    if text in names:
        return [names[text]]
    if text == "all":
        return list(names.values())
    return _span(text) or [text]


def read_links(
    graph: Graph, pairs: Sequence[Sequence[str]], relation: str | None
) -> list[Hashable]:
    if relation is not None and not graph.schema.heterogeneous:
        raise ValueError("This graph has no edge types. Leave --relation out.")
    links: list[Hashable] = []
    for pair in pairs:
        ends = [read_nodes(graph, [word]) for word in pair]
        if any(len(end) != 1 for end in ends):
            raise ValueError(f"Each end of a link is one node; got {' '.join(pair)}.")
        (source,), (target,) = ends
        if not graph.schema.heterogeneous:
            links.append((source, target))
            continue
        (source_type, source), (target_type, target) = cast(_TypedEnds, (source, target))
        name = relation or _only_relation(graph, source_type, target_type)
        links.append(((source_type, name, target_type), source, target))
    return list(dict.fromkeys(links))


def read_edges(graph: Graph, words: Sequence[str], relation: str | None) -> list[Hashable]:
    schema = graph.schema

    def ids_among(n_edges: int) -> list[int]:
        ids = [edge for word in words for edge in _numbers(word, range(n_edges), "edge")]
        return list(dict.fromkeys(ids))

    if not schema.heterogeneous:
        if relation is not None:
            raise ValueError("This graph has no edge types. Leave --relation out.")
        return list(ids_among(schema.edge_counts[0]))
    relations = [triple[1] for triple in schema.edge_types]
    if relation is None or relations.count(relation) != 1:
        raise ValueError(
            f"Name the edges' --relation, which must be just one of: {', '.join(relations)}."
        )
    edge_type = relations.index(relation)
    triple = schema.edge_types[edge_type]
    return [(triple, edge) for edge in ids_among(schema.edge_counts[edge_type])]


def read_graphs(given: Any, words: Sequence[str]) -> dict[int, Any]:
    """The chosen graphs by their place. A data set loads only those."""
    graphs = several_graphs(given)
    if graphs is None:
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
    is_list = hasattr(given, "__len__") and not hasattr(given, "keys")
    # Asked of the class, since a PyG data set passes on its graphs' attributes.
    return given if is_list and not hasattr(type(given), "num_nodes") else None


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


def _only_relation(graph: Graph, source: str, target: str) -> str:
    names = [
        name for start, name, end in graph.schema.edge_types if (start, end) == (source, target)
    ]
    if len(names) != 1:
        choices = ", ".join(names) or "none"
        raise ValueError(
            f"Name the link's --relation. From {source} to {target} there is: {choices}."
        )
    return names[0]
