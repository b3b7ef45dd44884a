"""Edges and nodes as a caller names them. Every call that takes some reads them here."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from surrograph._arrays import Ints, to_numpy
from surrograph._graph import Graph


def edge_ids(graph: Graph, given: Any, what: str, either_way: bool = True) -> Ints:
    """Sorted ids from columns, a boolean mask or (source, target) pairs; by type in a dict.

    A pair stands for every edge between its nodes, and if `either_way`, in both directions.
    """
    schema = graph.schema
    if isinstance(given, Mapping):
        by_type = [(schema.edge_type(name), part) for name, part in given.items()]
    elif schema.heterogeneous and _listed(given):
        raise TypeError(f"On a heterogeneous graph, {what} is a dict by edge type.")
    else:
        by_type = [(0, given)]
    parts = [_of_type(graph, part, kind, what, either_way) for kind, part in by_type]
    return np.unique(np.concatenate([np.empty(0, dtype=np.int64), *parts]))


def node_ids(graph: Graph, given: Any) -> Ints:
    """Sorted positions from nodes or a boolean mask; by type in a dict."""
    if not isinstance(given, Mapping) and is_mask(given):
        return _from_mask(given, graph.num_nodes, "nodes")
    nodes = listed_nodes(given) if isinstance(given, Mapping) else _listed(given)
    return np.unique(np.array([graph.position(node) for node in nodes], dtype=np.int64))


def listed_nodes(given: Any) -> list[Any]:
    """One entry for each node or edge id, from a list or a mask, or a dict of them by type."""
    if isinstance(given, Mapping):
        return [(kind, node) for kind, part in given.items() for node in listed_nodes(part)]
    return np.flatnonzero(_listed(given)).tolist() if is_mask(given) else _listed(given)


def listed_pairs(given: Any, what: str) -> list[Any]:
    """One entry for each edge, in which a pair is a tuple.

    The pairs may also be the columns of an `edge_index`, DGL's (sources, targets), or the rows of
    a table with a `source` and a `target`.
    """
    if {"source", "target"} <= set(getattr(given, "columns", ())):
        return list(zip(given["source"].tolist(), given["target"].tolist(), strict=True))
    entries = [tuple(entry) if isinstance(entry, list) else entry for entry in _listed(given)]
    if len(entries) != 2 or not all(isinstance(entry, tuple) for entry in entries):
        return entries
    first, second = entries
    are_arrays = isinstance(given, tuple) and all(hasattr(part, "shape") for part in given)
    if len(first) == len(second) == 2 and (are_arrays or hasattr(given, "shape")):
        if first[1] != second[0]:
            raise ValueError(
                f"A 2 x 2 array in {what} can be read two ways, by rows or by columns. Pass a "
                "list of (source, target) pairs."
            )
        return entries
    is_ids = all(isinstance(end, Integral) for end in (*first, *second))
    # Two tuples of three are links with their relations.
    is_nested_list = is_ids and len(first) != 2 and not isinstance(next(iter(given)), tuple)
    is_by_columns = are_arrays or hasattr(given, "shape") or is_nested_list
    return list(zip(first, second, strict=True)) if is_by_columns else entries


def by_kind(given: Any) -> bool:
    """Whether `given` says which are meant, as {"edges": ..., "nodes": ...} does."""
    return isinstance(given, Mapping) and bool(given) and set(given) <= {"edges", "nodes"}


def is_mask(given: Any) -> bool:
    values = _listed(given)
    return bool(values) and isinstance(values[0], bool | np.bool_)


def _of_type(graph: Graph, given: Any, kind: int, what: str, either_way: bool) -> Ints:
    schema, values = graph.schema, listed_pairs(given, what)
    offset, count = schema.edge_offsets[kind], schema.edge_counts[kind]
    if is_mask(values):
        return offset + _from_mask(values, count, "edges")
    if values and isinstance(values[0], tuple):
        return np.concatenate([_between(graph, pair, kind, what, either_way) for pair in values])
    # A tuple, or a column of an `edge_index`.
    may_be_pair = len(values) == 2 and (isinstance(given, tuple) or hasattr(given, "dim"))
    if may_be_pair and _is_edge(graph, values, kind):
        if all(isinstance(end, Integral) for end in values):
            raise ValueError(
                f"{tuple(values)} in {what} could be one edge or two edges' ids. Pass "
                f"{[tuple(values)]} for the edge, or {values} for the ids."
            )
        return _between(graph, tuple(values), kind, what, either_way)
    ids = np.array(values, dtype=None if values else np.int64)
    if ids.dtype.kind not in "iu":
        raise TypeError(f"{what} takes edge ids, (source, target) pairs or a boolean mask.")
    outside = ids[(ids < 0) | (ids >= count)]
    if len(outside):
        raise ValueError(f"Edge {outside[0]} in {what} is out of range: ids are 0 to {count - 1}.")
    if len(ids) == count > 2 and ids.max() <= 1:
        raise ValueError(f"{what} looks like a mask of 0s and 1s. Make it boolean, or pass ids.")
    return offset + np.unique(ids).astype(np.int64)


def _is_edge(graph: Graph, pair: Any, kind: int) -> bool:
    try:
        return bool(len(_between(graph, tuple(pair), kind, "", either_way=True)))
    except (TypeError, ValueError):
        return False


def _between(graph: Graph, pair: Any, kind: int, what: str, either_way: bool) -> Ints:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise ValueError(f"{what} takes (source, target) pairs; got {pair!r} among them.")
    schema = graph.schema
    nodes: Any = pair
    if schema.heterogeneous:
        nodes = zip(schema.edge_types[kind][::2], pair, strict=True)
    first, second = (graph.position(node) for node in nodes)
    near = graph.neighbours.edges_at(np.array([first]))
    near = near[graph.edge_index[:, near].sum(axis=0) == first + second]
    near = near[np.isin(schema.split_edges(near)[0], [kind, graph.reverse_types[kind]])]
    if not either_way:
        near = near[(graph.edge_index[0, near] == first) & (schema.split_edges(near)[0] == kind)]
    if not len(near):
        raise ValueError(f"{what} names the edge {tuple(pair)}, which the graph does not have.")
    return near


def _from_mask(mask: Any, count: int, what: str) -> Ints:
    mask = to_numpy(mask)
    if mask.shape != (count,):
        raise ValueError(f"A mask of shape {mask.shape} was given for {count} {what}.")
    return np.flatnonzero(mask)


def _listed(given: Any) -> list[Any]:
    """Python's own numbers and lists, in place of arrays and tensors."""
    if hasattr(given, "tolist"):
        values = given.tolist()
        return values if isinstance(values, list) else [values]
    if isinstance(given, int | str):
        return [given]
    return [value.tolist() if hasattr(value, "tolist") else value for value in given]
