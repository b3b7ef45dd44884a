"""The nodes and edges of a PyG graph, as the core sees them."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch_geometric.data import HeteroData, TemporalData

from surrograph import Graph
from surrograph.extend import to_numpy
from surrograph_pyg._edges import EVENTS, KEYS, Matrices, edge_form, matrices_in
from surrograph_torch.inputs.kinds import shape_of, whole_numbers

INCIDENCES = "hyperedge_index"
_MATRIX = re.compile(r".*(adj|support|lap|cheb).*|[al]s?(_.+|\d)?", re.IGNORECASE)


class Structure:
    """`keys` says for each of `edge_stores_of(data)` which attributes hold its edges.

    A hypergraph's hyperedges are nodes that come after the others, and its edges are incidences.
    """

    def __init__(
        self, data: Any, keys: Sequence[tuple[str, ...]], is_hyper: bool, rows_receive: bool = True
    ) -> None:
        self.is_typed, self.is_hyper = isinstance(data, HeteroData), is_hyper
        self.node_stores, self.edge_stores = data.node_stores, edge_stores_of(data)
        self.keys = keys
        self.forms = [
            edge_form(s, k, rows_receive) for s, k in zip(self.edge_stores, keys, strict=True)
        ]
        # A hypergraph, with hyperedges as a type of their own.
        self.divided: Graph | None = None
        ends, store = self.forms[0].ends, self.edge_stores[0]
        if self.is_typed:
            by_type = {
                s._key: form.ends for s, form in zip(self.edge_stores, self.forms, strict=True)
            }
            self.graph = Graph.from_types(by_type, {s._key: _count(s) for s in self.node_stores})
        elif is_hyper:
            self.graph = self._hypergraph(store)
        else:
            self.graph = Graph(ends, self._n_nodes(data), **_relations(store, ends.shape[-1]))
            self.graph.one_way = isinstance(data, TemporalData)
        if not is_hyper:
            schema = self.graph.schema
            self.graph.node_tags = _tags(self.node_stores, schema.node_counts, ["n_id"])
            names = ["e_id", "t"] if self.graph.one_way else ["e_id"]
            self.graph.edge_tags = {
                **_tags(self.edge_stores, schema.edge_counts, names),
                **self.graph.edge_tags,
            }

    def _n_nodes(self, data: Any) -> int | None:
        store, form = self.edge_stores[0], self.forms[0]
        if "num_nodes" in store or isinstance(data, TemporalData):
            return store.get("num_nodes")
        if isinstance(form, Matrices):
            return max(form.shape)
        shape = shape_of(store.get("x")) or ()
        if len(shape) < 3 or not form.ends.size:
            return data.num_nodes
        # Axes for batch and time may come before the nodes.
        needed = int(form.ends.max()) + 1
        if shape[0] < needed:
            return min((size for size in shape if size >= needed), default=shape[0])
        per_node = any(shape_of(value) == shape[:1] for value in store.values())
        return needed if needed in shape[1:-1] and not per_node else shape[0]

    def _hypergraph(self, store: Any) -> Graph:
        ends = self.forms[0].ends
        sizes = [
            len(store[name]) for name in ("hyperedge_attr", "hyperedge_weight") if name in store
        ]
        n_hyperedges = max([int(ends[1].max(initial=-1)) + 1, *sizes])
        n_nodes = _count(store) if {"x", "num_nodes"} & set(store) else int(ends[0].max()) + 1
        counts = {"node": n_nodes, "hyperedge": n_hyperedges}
        self.divided = Graph.from_types({("node", "in", "hyperedge"): ends}, counts)
        names = [*range(n_nodes), *(f"hyperedge {i}" for i in range(n_hyperedges))]
        graph = Graph(self.divided.edge_index, len(names), node_names=names)
        graph.node_tags = {
            "kind": np.repeat(np.array(list(counts), dtype=object), list(counts.values()))
        }
        return graph


def edge_stores_of(data: Any) -> list[Any]:
    if not isinstance(data, HeteroData):
        return list(data.edge_stores)
    if stores := [store for store in data.edge_stores if any(key in store for key in KEYS)]:
        return stores
    raise _no_edges()


def edge_keys(data: Any, store: Any, asked: Sequence[str], takes_one: bool) -> tuple[str, ...]:
    """The attributes that hold the edges: those `asked` for by name, or else the usual ones.

    A graph may hold its edges in two forms, of which only the matrix has their weights.
    """
    if isinstance(data, TemporalData):
        return EVENTS
    matrices = matrix_keys(store)
    lists = [key for key in (KEYS[0], INCIDENCES) if key in store]
    first = next((k for k in (*asked, *KEYS, *lists, *matrices) if k in (*lists, *matrices)), None)
    if first is None:
        if "pos" not in store:  # from which a model can build its own
            raise _no_edges()
        return ()
    if first in lists or isinstance(data, HeteroData):
        return (first,)
    named = [key for key in dict.fromkeys(asked) if key in matrices]
    return tuple(named) or ((first,) if takes_one or first == "adj_t" else tuple(matrices))


def matrix_keys(store: Any) -> list[str]:
    """The attributes that are named and shaped like adjacency matrices, the usual names first."""

    def is_square(value: Any) -> bool:
        shapes = [
            part.shape[-2:] if torch.is_tensor(part) else part.sizes()[:2]
            for part in matrices_in(value)
        ]
        return bool(shapes) and all(rows == columns for rows, columns in shapes)

    others = [
        k for k, v in store.items() if k not in KEYS and _MATRIX.fullmatch(k) and is_square(v)
    ]
    return [key for key in KEYS[1:] if key in store] + others


def _no_edges() -> ValueError:
    return ValueError(
        "The graph has no edge_index, adj_t or adj. If it has no edges, give it "
        "edge_index=torch.empty(2, 0, dtype=torch.long)."
    )


def _count(store: Any) -> int:
    return int(store.num_nodes or 0) if len(store) else 0


def _relations(store: Any, n_edges: int) -> dict[str, Any]:
    numbers = whole_numbers(store.get("edge_type"))
    if numbers is None or numbers.size != n_edges:
        return {}
    # `to_homogeneous` leaves the second.
    names = store.get("relation_names") or vars(store).get("_edge_type_names")
    return {"relations": numbers, "relation_names": names}


def _tags(stores: Sequence[Any], counts: Sequence[int], names: Collection[str]) -> dict[str, Any]:
    """The stores' columns of these names in a row, with -1 for a type that has none."""
    tags = {}
    for name in names:
        columns = [
            to_numpy(s[name]) if shape_of(s.get(name)) == (n,) else None
            for s, n in zip(stores, counts, strict=True)
        ]
        if any(part is not None for part in columns):
            parts = [
                np.full(n, -1) if part is None else part
                for part, n in zip(columns, counts, strict=True)
            ]
            tags[name] = np.concatenate(parts)
    return tags
