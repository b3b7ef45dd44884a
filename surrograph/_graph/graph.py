"""The graph that a prediction was made on."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse

from surrograph._arrays import Floats, Ints, frozen, to_numpy
from surrograph._graph.edge_list import read_edge_list
from surrograph._graph.relations import Relations, reverse_types
from surrograph._graph.schema import EdgeType, Schema
from surrograph._graph.traversal import Neighbours

# Indexes take memory in proportion to the largest node number.
MAX_NODES = 500_000_000


class Position(int):
    """A node's position within its type, which no name of a node is mistaken for.

    Examples
    --------
    >>> from surrograph.extend import Position
    >>> Graph([[0], [1]], node_names=[7, 0]).position(Position(0))
    0
    """


class Graph:
    """A directed multigraph. An undirected edge is listed once in each direction.

    Parameters
    ----------
    edge_index : array-like, 2 x m
        Sources above targets, as node positions or node names. A column's position is that edge's
        id in every mask and table.
    num_nodes : int, optional
        By default, as many as the names or the edges call for.
    node_names : sequence, optional
        Unique names, which replace positions in targets and tables.
    node_labels : sequence, optional
        Text that is shown beside each node, such as an element or a word.
    relations : array-like, optional
        A number or a name for each edge. Two directions are one edge only within a relation, or
        between one and its inverse, named like "rev_likes" or "likes_inv".
    relation_names : sequence of str, optional
        What the numbers in `relations` stand for.

    Examples
    --------
    >>> import surrograph as sg
    >>> sg.Graph([["a", "b"], ["b", "c"]], relations=["likes", "blocks"])
    Graph(3 nodes, 2 directed edges)
    """

    relations: Relations | None = None
    # Whether no edge is the other direction of another, as with events in time.
    one_way = False

    def __init__(
        self,
        edge_index: Any,
        num_nodes: int | None = None,
        *,
        node_names: Sequence[Hashable] | None = None,
        node_labels: Sequence[object] | None = None,
        relations: Any = None,
        relation_names: Sequence[Any] | None = None,
    ) -> None:
        ends, names = read_edge_list(edge_index, _as_list(node_names))
        needed = int(ends.max()) + 1 if ends.size else 0
        if num_nodes is None:
            num_nodes = needed if names is None else len(names)
        if not isinstance(num_nodes, Integral) or num_nodes < 0:
            raise ValueError(f"num_nodes must be a whole number, 0 or more; got {num_nodes!r}.")
        if needed > num_nodes:
            raise ValueError(
                f"edge_index refers to node {needed - 1}, but num_nodes is {num_nodes}. "
                "Nodes count from 0."
            )
        if num_nodes > MAX_NODES:
            raise ValueError(
                f"{num_nodes:,} nodes is past the limit of {MAX_NODES:,}. If the numbers in "
                "edge_index are ids rather than positions, pass them as strings."
            )
        self.edge_index: Ints = frozen(ends)
        self.schema: Schema = Schema((int(num_nodes),), (ends.shape[1],))
        # Further columns for the tables, such as "n_id", "e_id" or "relation": an entry for each
        # node or edge, through all types in order.
        self.node_tags: Mapping[str, Any] = {}
        self.edge_tags: Mapping[str, Any] = {}
        if relations is not None:
            self.relations = Relations(relations, relation_names, ends.shape[1])
            self.edge_tags = {"relation": self.relations.column()}
        self._weights: Floats | None = None
        self._set_names(names, node_labels)

    @classmethod
    def from_adjacency(cls, matrix: Any, **names: Any) -> Graph:
        """An edge i -> j for each non-zero `matrix[i, j]`, dense or sparse, in row-major order."""
        if not scipy.sparse.issparse(matrix):
            matrix = to_numpy(matrix)
        if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
            raise ValueError(f"An adjacency matrix must be square; got shape {matrix.shape}.")
        entries = scipy.sparse.coo_array(matrix, copy=True)
        entries.sum_duplicates()
        entries.eliminate_zeros()
        if not np.isfinite(entries.data).all():
            raise ValueError("The adjacency matrix holds NaN or infinity. Use 0 for no edge.")
        graph = cls(np.stack([entries.row, entries.col]), matrix.shape[0], **names)
        graph._weights = entries.data
        return graph

    @classmethod
    def from_networkx(cls, graph: Any, *, node_labels: Sequence[object] | None = None) -> Graph:
        """Nodes keep their names and order. Undirected edges are listed in both directions."""
        position = {name: i for i, name in enumerate(graph)}
        directed = graph if graph.is_directed() else graph.to_directed(as_view=True)
        pairs = [(position[source], position[target]) for source, target in directed.edges()]
        is_numbered = all(type(name) is int and name == i for name, i in position.items())
        names = None if is_numbered else list(graph)
        return cls(np.array(pairs).T, len(graph), node_names=names, node_labels=node_labels)

    @classmethod
    def from_types(cls, edge_index: Mapping[EdgeType, Any], num_nodes: Mapping[str, int]) -> Graph:
        """A heterogeneous graph, from each edge type's 2 x m array and each node type's size."""
        parts = [read_edge_list(ends, None)[0] for ends in edge_index.values()]
        schema = Schema(
            tuple(int(count) for count in num_nodes.values()),
            tuple(part.shape[1] for part in parts),
            tuple(num_nodes),
            tuple(edge_index),
        )
        for name, part, ends in zip(schema.edge_types, parts, schema.end_types, strict=True):
            for row, kind in zip(part, ends, strict=True):
                if len(row) and row.max() >= schema.node_counts[kind]:
                    raise ValueError(
                        f"The edges of {name} refer to node {row.max()}, but there are "
                        f"{schema.node_counts[kind]} nodes of type {schema.node_types[kind]!r}."
                    )
                row += schema.node_offsets[kind]
        graph = cls(np.hstack(parts) if parts else [], sum(schema.node_counts))
        graph.schema = schema
        return graph

    @property
    def num_nodes(self) -> int:
        """The number of nodes, of all types."""
        return sum(self.schema.node_counts)

    @property
    def num_edges(self) -> int:
        """The number of directed edges, of all types."""
        return self.edge_index.shape[1]

    def adjacency(self, adj_mask: Any = None, *, sparse: bool = False) -> Any:
        """The matrix of the kept edges, with `[i, j]` for i -> j. Duplicates add up.

        A graph made by `from_adjacency` keeps that matrix's values.
        """
        keep = slice(None) if adj_mask is None else self.schema.flatten_edges(adj_mask) != 0
        values = np.ones(self.num_edges) if self._weights is None else self._weights
        shape = (self.num_nodes, self.num_nodes)
        matrix = scipy.sparse.coo_array((values[keep], tuple(self.edge_index[:, keep])), shape)
        return matrix.tocsr() if sparse else matrix.toarray()

    def position(self, node: Any) -> int:
        """The position of a node given by name, by number, or as (type, name or number)."""
        schema, kind = self.schema, 0
        if schema.heterogeneous:
            if not isinstance(node, tuple | list) or len(node) != 2:
                raise ValueError(
                    f"A node of a heterogeneous graph is (type, id), such as "
                    f"({schema.node_types[0]!r}, 0); got {node!r}."
                )
            kind, node = schema.node_type(node[0]), node[1]
        if hasattr(node, "shape") and np.size(to_numpy(node)) == 1:
            node = to_numpy(node).item()
        if self.node_names is not None and not isinstance(node, Position):
            return self._position_of_name(kind, node)
        return self._position_of_number(kind, node)

    def name(self, position: int) -> Any:
        """The inverse of `position`."""
        kind, local = self.schema.split_nodes(position)
        name = int(local) if self.node_names is None else self.node_names[position]
        return (self.schema.node_types[kind], name) if self.schema.heterogeneous else name

    def named(self, node_names: Any = None, node_labels: Any = None) -> Graph:
        """A copy with these names or labels: one per node, in a dict by type if there are types."""
        graph = copy.copy(self)
        graph._set_names(
            self.node_names if node_names is None else self._per_node(node_names),
            self.node_labels if node_labels is None else self._per_node(node_labels),
        )
        return graph

    @cached_property
    def neighbours(self) -> Neighbours:
        return Neighbours(self.edge_index, self.num_nodes)

    @cached_property
    def reverse_types(self) -> tuple[int, ...]:
        return reverse_types(self.schema, self.edge_index)

    def _position_of_name(self, kind: int, name: object) -> int:
        if isinstance(name, Hashable) and (kind, name) in self._positions:
            return self._positions[kind, name]
        names = [known for of_kind, known in self._positions if of_kind == kind][:10_000]
        close = difflib.get_close_matches(str(name), map(str, names), 5)
        shown = [known for known in names if str(known) in close] or names[:10]
        raise ValueError(f"Unknown node {name!r}. The choices include: {shown}.")

    def _position_of_number(self, kind: int, number: object) -> int:
        schema = self.schema
        if isinstance(number, bool) or not isinstance(number, Integral):
            is_several = isinstance(number, list | range) or hasattr(number, "shape")
            remedy = " For several, use Explainer.explain_many(nodes=)." if is_several else ""
            raise TypeError(
                "A node is one whole number here, since the graph has no node names; "
                f"got {number!r}.{remedy}"
            )
        count = schema.node_counts[kind]
        if not 0 <= int(number) < count:
            which = repr(schema.node_types[kind]) if schema.heterogeneous else "graph's"
            raise ValueError(
                f"Node {number} is out of range: the {which} nodes are 0 to {count - 1}."
            )
        return int(schema.node_offsets[kind]) + int(number)

    def _per_node(self, values: Any) -> Any:
        if not self.schema.heterogeneous:
            return _as_list(values)
        if not isinstance(values, Mapping):
            raise TypeError("On a heterogeneous graph, names and labels are dicts by node type.")
        given = {self.schema.node_type(name): _as_list(part) for name, part in values.items()}
        flat: list[Any] = []
        for kind, count in enumerate(self.schema.node_counts):
            part = given.get(kind, range(count))
            if len(part) != count:
                name = self.schema.node_types[kind]
                raise ValueError(f"Got {len(part)} names or labels for {count} {name!r} nodes.")
            flat.extend(part)
        return flat

    def _set_names(self, names: Sequence[Hashable] | None, labels: Sequence[object] | None) -> None:
        for option, values in [("node_names", names), ("node_labels", labels)]:
            if values is not None and len(values) != self.num_nodes:
                raise ValueError(f"{option} has {len(values)} entries for {self.num_nodes} nodes.")
        self.node_names = None if names is None else tuple(names)
        self.node_labels = None if labels is None else tuple(map(str, _as_list(labels)))
        self._positions: dict[tuple[int, Hashable], int] = {}
        if names is not None:
            kinds = self.schema.split_nodes(np.arange(self.num_nodes))[0].tolist()
            for position, key in enumerate(zip(kinds, names, strict=True)):
                if self._positions.setdefault(key, position) != position:
                    raise ValueError(
                        f"node_names must be unique, but {key[1]!r} repeats. "
                        "For names that repeat, such as elements or words, use node_labels=."
                    )

    def __repr__(self) -> str:
        return f"Graph({self.num_nodes:,} nodes, {self.num_edges:,} directed edges)"


def _as_list(values: Any) -> Any:
    if isinstance(values, Mapping):
        return [values.get(position, position) for position in range(max(values, default=-1) + 1)]
    if values is None:
        return None
    return values.tolist() if hasattr(values, "tolist") else list(values)
