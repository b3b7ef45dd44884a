"""Nodes, edges and the columns of attributes, in the caller's ids and words."""

from collections.abc import Mapping
from typing import Any

from surrograph._graph import Graph
from surrograph._players import Attribute


def node_fields(graph: Graph, node: int, name: str = "node") -> dict[str, Any]:
    """The columns that name a node in a table."""
    known_as = graph.name(node)
    fields = (
        {name: known_as[1], f"{name}_type": known_as[0]}
        if graph.schema.heterogeneous
        else {name: known_as}
    )
    if graph.node_labels is not None:
        fields[f"{name}_label"] = graph.node_labels[node]
    prefix = "" if name == "node" else f"{name}_"
    return fields | {f"{prefix}{tag}": tags[node] for tag, tags in graph.node_tags.items()}


def pair_fields(graph: Graph, source: int, target: int, kind: Any, row: Any) -> dict[str, Any]:
    """Likewise for an edge of type `kind`, with the relation of that type's edge in `row`."""
    schema, fields = graph.schema, {}
    if schema.heterogeneous:
        fields["edge_type"] = schema.edge_types[kind]
    fields |= node_fields(graph, source, "source") | node_fields(graph, target, "target")
    return fields | {t: tags[row] for t, tags in graph.edge_tags.items() if t == "relation"}


def edge_fields(graph: Graph, edge: int, reverse: int) -> dict[str, Any]:
    ids = [
        -1 if direction < 0 else int(graph.schema.split_edges(direction)[1])
        for direction in (edge, reverse)
    ]
    source, target = graph.edge_index[:, edge].tolist()
    ends = pair_fields(graph, source, target, *graph.schema.split_edges(edge))
    tags = {tag: tags[edge] for tag, tags in graph.edge_tags.items()}
    return {"edge_id": ids[0], "reverse_id": ids[1], **ends, **tags}


def node_text(fields: Mapping[str, Any], name: str = "node") -> str:
    text, label = str(fields[name]), fields.get(f"{name}_label")
    text = text if label in (None, text) else f"{label} ({text})"
    return f"{fields.get(f'{name}_type', 'node')} {text}"


def edge_text(fields: Mapping[str, Any], both_ways: bool) -> str:
    relation = fields["edge_type"][1] if "edge_type" in fields else fields.get("relation")
    source, target = node_text(fields, "source"), node_text(fields, "target")
    ends = f"between {source} and {target}" if both_ways else f"from {source} to {target}"
    return f"the edge {ends}" if relation is None else f"the {relation!s} edge {ends}"


def column_names(graph: Graph, attribute: Attribute, given: Any) -> list[Any]:
    """From `feature_names`, which may be a dict by type, by relation or by attribute."""
    schema, is_node = graph.schema, attribute.kind == "node"
    names = given if attribute.is_features and not isinstance(given, Mapping) else None
    if isinstance(given, Mapping):
        keys: list[Any] = [attribute.name]
        if schema.heterogeneous and is_node:
            keys = [schema.node_types[attribute.type], *keys] if attribute.is_features else keys
        elif schema.heterogeneous:
            both_ways = [
                schema.edge_types[t] for t in (attribute.type, graph.reverse_types[attribute.type])
            ]
            fitting = (key for kind in both_ways for key in (kind, kind[1]) if key in given)
            keys = [key for key in fitting if len(given[key]) == attribute.width] + keys
        names = next((given[key] for key in keys if key in given), None)
    if names is None:
        if attribute.is_features:
            return list(range(attribute.width))
        columns = [f"{attribute.name}[{column}]" for column in range(attribute.width)]
        return [attribute.name] if attribute.width == 1 else columns
    names = names.tolist() if hasattr(names, "tolist") else list(names)
    if len(names) != attribute.width:
        raise ValueError(f"feature_names has {len(names)} entries for {attribute.width} features.")
    return names
