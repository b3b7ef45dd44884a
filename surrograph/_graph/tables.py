"""A networkx graph, or pandas frames of nodes and edges, read into plain arrays."""

import hashlib
import sys
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from surrograph._arrays import Ints, to_numpy
from surrograph._errors import unknown
from surrograph._graph.graph import Graph

Columns = dict[str, NDArray[Any]]
Given = dict[str, list[object] | NDArray[Any]]
"""Columns as the user has them. Only those of plain numbers are arrays already."""
_ID_COLUMNS = ("id", "node", "node_id", "name")
_END_COLUMNS = (("source", "target"), ("src", "dst"), ("from", "to"), ("u", "v"))
_NOT_FEATURES = ("y", "label", "labels", "target", "class", "split", "batch")
_FEATURE_VECTORS = ("x", "feat", "features", "feature")


@dataclass(frozen=True, eq=False)
class Table:
    """The nodes or the edges of one type."""

    ids: list[Hashable]
    """The nodes' names. Edges have none."""
    ends: Ints | None
    """The edges' ends, 2 x edges, as positions within their types."""
    numbers: Columns
    """The attributes that are numbers, or vectors of them, by name."""
    given: Given
    """All attributes as they were given, to take names or labels from."""
    features: NDArray[Any] | None
    feature_names: list[str] | None
    """The columns that `features` was put together from, unless it was one attribute."""


@dataclass(frozen=True, eq=False)
class Tables:
    """A graph that belongs to no framework. Without types, each dict has the one key None."""

    nodes: Mapping[Any, Table]
    edges: Mapping[Any, Table]

    @property
    def is_typed(self) -> bool:
        return None not in self.nodes

    def per_node(self, values: Mapping[Any, Any]) -> Any:
        """From a dict by type to the form that options take."""
        return dict(values) if self.is_typed else values.get(None)

    @property
    def names(self) -> Any:
        """For `node_names=`; None if they are just the positions."""
        ids = {kind: table.ids for kind, table in self.nodes.items()}
        are_positions = all(names == list(range(len(names))) for names in ids.values())
        return None if are_positions else self.per_node(ids)

    @property
    def feature_names(self) -> Any:
        names = {kind: table.feature_names for kind, table in self.nodes.items()}
        return self.per_node({kind: known for kind, known in names.items() if known}) or None

    def attribute(self, name: str) -> Any:
        """A column of the nodes, for names or labels."""
        values = {kind: t.given[name] for kind, t in self.nodes.items() if name in t.given}
        if not values:
            choices = dict.fromkeys(key for table in self.nodes.values() for key in table.given)
            raise unknown("node attribute", name, choices)
        return self.per_node(values)

    def to_graph(self) -> Graph:
        counts = {kind: len(table.ids) for kind, table in self.nodes.items()}
        if self.is_typed:
            return Graph.from_types({kind: t.ends for kind, t in self.edges.items()}, counts)
        edges = self.edges[None]
        return Graph(edges.ends, counts[None], relations=edges.numbers.get("edge_type"))

    def digest(self) -> bytes:
        """Changes when anything that a model or a table would get does."""
        digest = hashlib.sha256()
        for kind, table in [*self.nodes.items(), *self.edges.items()]:
            words = {
                name: values
                for name, values in table.given.items()
                if len(values) and isinstance(values[0], str)
            }
            digest.update(repr((kind, table.ids, list(table.numbers), words)).encode())
            for array in (table.ends, table.features, *table.numbers.values()):
                digest.update(b"" if array is None else array.tobytes())
        return digest.digest()


def read_tables(graph: object, feature_names: Any = None) -> Tables | None:
    """None unless `graph` is a networkx graph, or frames as (nodes, edges) or by those keys.

    `feature_names` picks the columns of the features, in order, if it names any.
    """
    networkx = sys.modules.get("networkx")
    if networkx is not None and isinstance(graph, networkx.Graph):
        return _from_networkx(graph, feature_names)
    if isinstance(graph, Mapping) and set(graph) == {"nodes", "edges"}:
        graph = graph["nodes"], graph["edges"]
    if not isinstance(graph, tuple | list) or len(graph) != 2:
        return None
    by_type = [part if isinstance(part, Mapping) else {None: part} for part in graph]
    frames = [frame for part in by_type for frame in part.values()]
    if not frames or not all(isinstance(frame, pd.DataFrame) for frame in frames):
        return None
    return _from_frames(by_type[0], by_type[1], feature_names)


def _from_networkx(graph: Any, feature_names: Any) -> Tables:
    """In the order of PyG's and DGL's own converters: an undirected edge goes both ways."""
    position = {name: number for number, name in enumerate(graph)}
    directed = graph if graph.is_directed() else graph.to_directed(as_view=True)
    edges = list(directed.edges(data=True))
    pairs = [(position[source], position[target]) for source, target, _ in edges]
    node_columns = _columns_of([attributes for _, attributes in graph.nodes(data=True)])
    edge_columns = _columns_of([attributes for _, _, attributes in edges])
    ends = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    nodes = _node_table(list(graph), node_columns, feature_names)
    return Tables({None: nodes}, {None: _edge_table(ends, edge_columns)})


def _columns_of(records: Sequence[Mapping[Hashable, object]]) -> Given:
    """Where a node or an edge lacks an attribute, it has None."""
    keys = dict.fromkeys(key for record in records for key in record)
    return {str(key): [record.get(key) for record in records] for key in keys}


def _from_frames(
    nodes: Mapping[Any, pd.DataFrame], edges: Mapping[Any, pd.DataFrame], feature_names: Any
) -> Tables:
    node_tables = {}
    for kind, frame in nodes.items():
        id_column = _id_column(frame)
        ids = frame.index if id_column is None else pd.Index(frame[id_column])
        if ids.has_duplicates:
            raise ValueError(f"The node {ids[ids.duplicated()][0]!r} has more than one row.")
        names = (
            feature_names.get(kind or "x") if isinstance(feature_names, Mapping) else feature_names
        )
        node_tables[kind] = _node_table(ids.tolist(), _columns_but(frame, [id_column]), names)

    edge_tables = {}
    for kind, frame in edges.items():
        is_triple = isinstance(kind, tuple) and len(kind) == 3
        end_types = (kind[0], kind[2]) if is_triple else (kind, kind)
        if not set(end_types) <= set(nodes) or (kind is not None and not is_triple):
            raise ValueError(
                "With types, nodes are {type: frame} and edges {(type, relation, type): frame}; "
                f"got edges of {kind!r} and nodes of {list(nodes)}."
            )
        columns = next(
            (pair for pair in _END_COLUMNS if set(pair) <= set(frame)), frame.columns[:2]
        )
        if len(columns) < 2:
            raise ValueError("The frame of edges needs the columns 'source' and 'target'.")
        ends = [
            _positions(frame[column], node_tables[end_type].ids)
            for column, end_type in zip(columns, end_types, strict=True)
        ]
        edge_tables[kind] = _edge_table(np.array(ends), _columns_but(frame, list(columns)))
    return Tables(node_tables, edge_tables)


def _id_column(frame: pd.DataFrame) -> Hashable | None:
    """None if the index holds the ids."""
    if frame.index.name is not None or not pd.api.types.is_integer_dtype(frame.index):
        return None
    named = [column for column in _ID_COLUMNS if column in frame]
    if named:
        return named[0]
    starts_with_ids = len(frame.columns) and (
        pd.api.types.is_string_dtype(frame.iloc[:, 0]) or str(frame.columns[0]).endswith("_id")
    )
    return frame.columns[0] if starts_with_ids and frame.iloc[:, 0].is_unique else None


def _columns_but(frame: pd.DataFrame, left_out: Sequence[Hashable]) -> Given:
    columns: Given = {}
    for name, column in frame.items():
        if name not in left_out:
            is_numbers = isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiub"
            columns[str(name)] = column.to_numpy() if is_numbers else column.tolist()
    return columns


def _positions(names: pd.Series, ids: list[Hashable]) -> Ints:
    positions: Ints = pd.Index(ids).get_indexer(names).astype(np.int64)
    if (positions < 0).any():
        raise ValueError(
            f"The edges' column {names.name!r} names the node {names[positions < 0].iloc[0]!r}, "
            "which the frame of nodes lacks. Its ids are its index, or a column 'id'."
        )
    return positions


def _node_table(ids: list[Hashable], columns: Given, chosen: Any) -> Table:
    """The features are the columns `chosen`, else a vector attribute, else all plain numbers."""
    numbers = _numbers_in(columns)
    names = [] if chosen is None or isinstance(chosen, Mapping) else [str(name) for name in chosen]
    if not names or not set(names) <= set(numbers):
        vectors = [name for name in numbers if numbers[name].ndim > 1 and _may_be_feature(name)]
        usual = [name for name in _FEATURE_VECTORS if name in vectors]
        if usual or len(vectors) == 1:
            return Table(ids, None, numbers, columns, numbers[(usual or vectors)[0]], None)
        if set(names) & set(numbers):
            raise unknown("column in feature_names=", min(set(names) - set(numbers)), numbers)
        names = [name for name in numbers if numbers[name].ndim == 1 and _may_be_feature(name)]
    if not names:
        return Table(ids, None, numbers, columns, None, None)
    features = np.column_stack([numbers.pop(name) for name in names]).astype(np.float64)
    return Table(ids, None, numbers, columns, features, names)


def _edge_table(ends: Ints, columns: Given) -> Table:
    numbers = _numbers_in(columns)
    names = [name for name in numbers if _may_be_feature(name) and name != "edge_type"]
    features = np.column_stack([numbers[name] for name in names]) if names else None
    return Table([], ends, numbers, columns, features, names or None)


def _may_be_feature(name: str) -> bool:
    return name.lower() not in _NOT_FEATURES and not name.endswith("mask")


def _numbers_in(columns: Given) -> Columns:
    """A missing number becomes NaN, so that its column is not silently lost."""
    numbers = {}
    for name, values in columns.items():
        if isinstance(values, np.ndarray):
            numbers[name] = values
            continue
        present = [value for value in values if value is not None and value is not pd.NA]
        if not present or isinstance(present[0], str):
            continue
        try:
            rows = [value if isinstance(value, Number) else to_numpy(value) for value in present]
            array = np.array(rows)
        except ValueError:  # vectors of unequal lengths, which no model takes as a matrix
            continue
        if array.dtype.kind not in "fiub":
            continue
        if len(present) < len(values):
            is_present = [value is not None and value is not pd.NA for value in values]
            filled = np.full((len(values), *array.shape[1:]), np.nan)
            filled[is_present] = array
            array = filled
        numbers[name] = array
    return numbers
