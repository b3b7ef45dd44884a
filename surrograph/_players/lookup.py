"""Edges and nodes as a caller names them, turned into ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surrograph._arrays import Ints, to_numpy
from surrograph._graph import Graph


def edge_ids(graph: Graph, given: Any, what: str) -> Ints:
    """Sorted ids from columns, a boolean mask or (source, target) pairs; by type in a dict.

    A pair stands for every edge between its nodes, in both directions.
    """
    schema = graph.schema
    if not isinstance(given, Mapping):
        if schema.heterogeneous:
            raise TypeError(f"On a heterogeneous graph, {what} is a dict by edge type.")
        return _of_type(graph, given, 0, what)
    parts = [_of_type(graph, part, schema.edge_type(name), what) for name, part in given.items()]
    return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *parts]))


def node_ids(graph: Graph, given: Any) -> Ints:
    """Sorted positions from nodes or a boolean mask; by type in a dict."""
    if isinstance(given, Mapping):
        given = [(kind, node) for kind, part in given.items() for node in _listed(part)]
    elif is_mask(given):
        return _from_mask(given, graph.num_nodes, "nodes")
    return np.unique(np.array([graph.position(node) for node in _listed(given)], dtype=np.int64))


def by_kind(given: Any) -> bool:
    """Whether `given` says which are meant, as {"edges": ..., "nodes": ...} does."""
    return isinstance(given, Mapping) and bool(given) and set(given) <= {"edges", "nodes"}


def is_mask(given: Any) -> bool:
    values = _listed(given)
    return bool(values) and isinstance(values[0], bool | np.bool_)


def _of_type(graph: Graph, given: Any, kind: int, what: str) -> Ints:
    schema, values = graph.schema, _listed(given)
    offset, count = schema.edge_offsets[kind], schema.edge_counts[kind]
    if is_mask(values):
        return offset + _from_mask(values, count, "edges")
    if values and isinstance(values[0], tuple | list):
        return np.unique(np.concatenate([_between(graph, pair, kind, what) for pair in values]))
    ids = np.array(values, dtype=None if values else np.int64)
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{what} takes edge ids, (source, target) pairs or a boolean mask.")
    outside = ids[(ids < 0) | (ids >= count)]
    if len(outside):
        raise ValueError(f"Edge {outside[0]} in {what} is out of range: ids are 0 to {count - 1}.")
    if len(ids) == count > 2 and ids.max() <= 1:
        raise ValueError(f"{what} looks like a mask of 0s and 1s. Make it boolean, or pass ids.")
    return offset + np.unique(ids).astype(np.int64)


def _between(graph: Graph, pair: Any, kind: int, what: str) -> Ints:
    if len(pair) != 2:
        raise ValueError(f"{what} takes (source, target) pairs; got one of length {len(pair)}.")
    nodes = pair
    if graph.schema.heterogeneous:
        nodes = zip(graph.schema.edge_types[kind][::2], pair, strict=True)
    one, other = (graph.position(node) for node in nodes)
    near = graph.neighbours.edges_at(np.array([one]))
    near = near[graph.edge_index[:, near].sum(axis=0) == one + other]
    near = near[np.isin(graph.schema.split_edges(near)[0], [kind, graph.reverse_types[kind]])]
    if not len(near):
        raise ValueError(f"{what} names the edge {tuple(pair)}, which the graph does not have.")
    return near


def _from_mask(mask: Any, count: int, what: str) -> Ints:
    mask = to_numpy(mask)
    if mask.shape != (count,):
        raise ValueError(f"A mask of shape {mask.shape} was given for {count} {what}.")
    return np.flatnonzero(mask)


def _listed(given: Any) -> list[Any]:
    values = given.tolist() if hasattr(given, "tolist") else given
    return [values] if isinstance(values, int | str) else list(values)
