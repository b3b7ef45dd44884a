"""Edges that the graph does not have: as a caller names them, or proposed near the target."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from surrograph._arrays import Bools, Ints
from surrograph._edits import names
from surrograph._errors import unknown
from surrograph._graph import Graph, pair_directions
from surrograph._model import Evaluator
from surrograph._players import Added, Attribute, Edits, Patch
from surrograph._players.lookup import listed_pairs

MOST_NEW_EDGES = 10_000
_SAMPLED = 32
_NEAREST = 24
_SEARCHED = 20_000


@dataclass(frozen=True, eq=False)
class NewEdge:
    """`kind` is the number of its type or relation."""

    source: int
    target: int
    kind: int
    values: Mapping[Any, Any] = field(default_factory=dict)


class NewEdges:
    """Each goes both ways if the edges of its kind do. Its attributes are typical, unless given."""

    def __init__(self, evaluator: Evaluator, edges: Sequence[NewEdge]) -> None:
        self._evaluator, graph = evaluator, evaluator.graph
        self._of_kind = cache(lambda kind: edges_of_kind(graph, kind))
        self.edges, backward = _paired(edges, cache(partial(_reverse_kind, graph)))
        directed = [*enumerate(self.edges), *backward.items()]
        self._owner = np.array([i for i, _ in directed], dtype=np.int64)
        self._ends = (
            np.array([[e.source, e.target] for _, e in directed], np.int64).reshape(-1, 2).T
        )
        kinds = [0 if graph.relations else edge.kind for _, edge in directed]
        self._types = np.array(kinds, dtype=np.int64)
        self._like = np.array([self._template(edge) for _, edge in directed], dtype=np.int64)
        self._patches = self._attributes([edge for _, edge in directed])

    def __len__(self) -> int:
        return len(self.edges)

    def fields(self, i: int) -> dict[str, Any]:
        graph, edge = self._evaluator.graph, self.edges[i]
        both = {"both_ways": bool(np.count_nonzero(self._owner == i) > 1)}
        return (
            names.pair_fields(graph, edge.source, edge.target, self._types[i], self._like[i]) | both
        )

    def added_to(self, batch: Edits, present: Bools) -> Edits:
        """These graphs, each with the new edges that are `present` in it."""
        patches = [
            Patch(attribute, rows, values, np.broadcast_to(True, (len(batch), *values.shape)))
            for attribute, rows, values in self._patches
        ]
        added = Added(self._ends, self._types, self._like, present[:, self._owner])
        return batch.changed(added=added, patches=(*batch.patches, *patches))

    def _template(self, edge: NewEdge) -> int:
        """The row of an edge of its type. One with the same target keeps a sorted order."""
        graph, own_edges = self._evaluator.graph, self._evaluator.task.own_edges
        if graph.relations is None and not graph.schema.edge_counts[edge.kind]:
            return 0
        near = graph.neighbours.edges_at(np.array([edge.target]), "in")
        for among in (near[kinds_of(graph, near) == edge.kind], self._of_kind(edge.kind)[:2]):
            if len(among := among[~np.isin(among, own_edges)]):
                return int(graph.schema.split_edges(among[-1])[1])
        raise ValueError("The graph has no other edge of this kind, which a new one could be like.")

    def _attributes(self, directed: Sequence[NewEdge]) -> list[tuple[Attribute, Ints, Any]]:
        evaluator, schema = self._evaluator, self._evaluator.graph.schema
        types, patches = self._types, []
        owned = zip(self._owner.tolist(), directed, strict=True)
        unused = {(i, name) for i, edge in owned for name in edge.values}
        choices = []
        for attribute in evaluator.attributes:
            if attribute.kind != "edge" or not len(new := np.flatnonzero(types == attribute.type)):
                continue
            typical, is_given = attribute.baseline()
            is_known = is_given or schema.edge_counts[attribute.type]
            values = np.tile(typical if is_known else typical * np.nan, (len(new), 1))
            choices += names.column_names(
                evaluator.graph, attribute, evaluator.options.feature_names
            )
            for row, at in zip(values, new.tolist(), strict=True):
                written = write(evaluator, attribute, row, directed[at].values)
                unused -= {(self._owner[at], name) for name in written}
            patches.append((attribute, schema.edge_counts[attribute.type] + new, values))
        for _, name in unused:
            raise unknown("attribute of a new edge", name, list(dict.fromkeys(choices)))
        for attribute, _, values in patches:
            if np.isnan(values).any():
                raise ValueError(
                    f"The graph has no edge of this type, whose {attribute.name} a new one could "
                    f"take. Give it as (source, target, {{{attribute.name!r}: ...}})."
                )
        return patches


def _paired(
    edges: Sequence[NewEdge], reverse_of: Callable[[int], int | None]
) -> tuple[list[NewEdge], dict[int, NewEdge]]:
    """Each edge once, and by its place the other direction, whether or not that was listed too."""
    once: list[NewEdge] = []
    backward: dict[int, NewEdge] = {}
    unlisted: dict[tuple[int, int, int], list[int]] = {}
    for edge in edges:
        if places := unlisted.get((edge.source, edge.target, edge.kind)):
            place = places.pop(0)
            backward[place] = edge if edge.values else backward[place]
            continue
        kind = reverse_of(edge.kind)
        if kind is not None and (edge.source, edge.kind) != (edge.target, kind):
            backward[len(once)] = NewEdge(edge.target, edge.source, kind, edge.values)
            unlisted.setdefault((edge.target, edge.source, kind), []).append(len(once))
        once.append(edge)
    return once, backward


def write(
    evaluator: Evaluator, attribute: Attribute, row: Any, values: Mapping[Any, Any]
) -> list[Any]:
    """Put into `row` those of the `values` that name it or its columns, and list them."""
    columns = (
        names.column_names(evaluator.graph, attribute, evaluator.options.feature_names)
        if values
        else []
    )
    written = []
    for name, value in values.items():
        numbered = attribute.is_features and type(name) is int and 0 <= name < len(columns)
        if name not in columns and name != attribute.name and not numbered:
            continue
        at = columns.index(name) if name in columns else name if numbered else slice(None)
        given = np.asarray(value.tolist() if hasattr(value, "tolist") else value)
        fits = given.dtype.kind in "fiub" and given.shape in ((), np.shape(row[at]))
        if not fits or not np.isfinite(given).all() or (attribute.is_whole and (given % 1).any()):
            wanted = "whole" if attribute.is_whole else "finite"
            raise ValueError(
                f"{name!r} takes {np.size(row[at])} {wanted} number(s); got {value!r}."
            )
        row[at] = given
        written.append(name)
    return written


def read_edges(graph: Graph, given: Any, what: str) -> list[NewEdge]:
    """From (source, target) or (source, target, values); in a dict by type or by relation."""
    schema, relations = graph.schema, graph.relations
    if not isinstance(given, Mapping):
        if schema.heterogeneous or relations is not None:
            by = "edge type" if schema.heterogeneous else "relation"
            raise TypeError(f"On this graph, {what} is a dict of (source, target) pairs by {by}.")
        given = {None: given}
    elif not schema.heterogeneous and relations is None:
        raise TypeError(f"{what} is a list of (source, target) pairs, as this graph has no types.")
    sizes = (
        max(getattr(part, "shape", [len(part)]))
        for part in given.values()
        if isinstance(part, Sized)
    )
    if (count := sum(sizes)) > MOST_NEW_EDGES:
        raise ValueError(
            f"{count:,} edges in {what} is past the limit of {MOST_NEW_EDGES:,}. Pass fewer."
        )
    edges = []
    for name, pairs in given.items():
        kind = (
            0 if name is None else relations.number(name) if relations else schema.edge_type(name)
        )
        listed = listed_pairs(pairs, what)
        is_one_edge = listed and not isinstance(listed[0], tuple) and not isinstance(pairs, list)
        for pair in [tuple(listed)] if is_one_edge else listed:
            parts = list(pair) if isinstance(pair, tuple) else []
            values = parts.pop() if len(parts) == 3 and isinstance(parts[2], Mapping) else {}
            if len(parts) != 2:
                raise ValueError(f"{what} is a list of (source, target) pairs; got {pair!r} in it.")
            if schema.heterogeneous:
                parts = list(zip(schema.edge_types[kind][::2], parts, strict=True))
            edges.append(NewEdge(graph.position(parts[0]), graph.position(parts[1]), kind, values))
    return edges


def propose(evaluator: Evaluator, fixed: Ints) -> list[NewEdge]:
    """Edges to the target from the nearest nodes, and from the nearest that have another class."""
    graph, task = evaluator.graph, evaluator.task
    hubs = np.setdiff1d(task.anchors or evaluator.players.node_id, fixed).astype(np.int64)
    unlike, edges = _unlike(evaluator), []
    for hub in hubs[: 4 * _NEAREST].tolist():
        into = graph.neighbours.edges_at(np.array([hub]), "in")
        kinds = list(_kinds_into(graph, hub, into))
        quota = max(2, _NEAREST // (len(kinds) or 1)) if task.is_local else 2
        near = _by_distance(graph, hub, _SEARCHED if len(unlike) else 50 * _NEAREST)
        for kind, (low, high) in kinds:
            joined = graph.edge_index[0, into[kinds_of(graph, into) == kind]]
            barred = np.concatenate([task.anchors or [hub], joined, fixed])
            close, other = (
                nodes[(nodes >= low) & (nodes < high) & ~np.isin(nodes, barred)]
                for nodes in (near, unlike)
            )
            others = [*close[np.isin(close, other)][: quota // 2], *other[: quota // 2]]
            sources = dict.fromkeys([*close[:quota], *others])
            edges += [NewEdge(int(source), hub, kind) for source in sources]
    if task.is_local:
        return edges
    return list({(frozenset((e.source, e.target)), e.kind): e for e in edges}.values())


def _unlike(evaluator: Evaluator) -> Ints:
    """The nodes that the model puts in another class than the target, the surest first."""
    task, readout = evaluator.task, evaluator.games[0].readout
    if not task.shares_output or task.own_edges or not readout.classifier:
        return np.empty(0, dtype=np.int64)
    rows = evaluator.intact_rows()[0]
    kind, target_row = task.output_row(evaluator.graph.schema)
    known = np.flatnonzero(np.isfinite(rows).all(axis=1))
    if target_row >= len(rows):
        return known[:0]
    labels = readout.labels(rows[known])
    known = known[labels != readout.labels(rows[[target_row]])[0]]
    chances = readout.probabilities(rows[known])
    sureness = chances.max(axis=1) if readout.exclusive(rows) else np.abs(chances[:, 0] - 0.5)
    return evaluator.graph.schema.node_offsets[kind] + known[np.argsort(-sureness, kind="stable")]


def _by_distance(graph: Graph, node: int, enough: int) -> Ints:
    rings = []
    for ring in graph.neighbours.rings([node]):
        rings.append(ring)
        if sum(map(len, rings)) > enough:
            break
    return np.concatenate(rings)


def _kinds_into(graph: Graph, node: int, into: Ints) -> Iterator[tuple[int, tuple[int, int]]]:
    """The kinds of edge that could arrive at a node, each with the range of its sources."""
    schema = graph.schema
    if graph.relations is not None:
        yield from (
            (kind, (0, graph.num_nodes)) for kind in np.unique(kinds_of(graph, into)).tolist()
        )
        return
    for kind, (source, target) in enumerate(schema.end_types):
        if target == schema.split_nodes(node)[0] and schema.edge_counts[kind]:
            yield kind, tuple(schema.node_offsets[source : source + 2])


def kinds_of(graph: Graph, edges: Ints) -> Ints:
    return graph.relations.numbers[edges] if graph.relations else graph.schema.split_edges(edges)[0]


def edges_of_kind(graph: Graph, kind: int) -> Ints:
    """A few edges of a kind, from all over."""
    if graph.relations is not None:
        edges = np.flatnonzero(graph.relations.numbers == kind)
        return edges[:: 1 + len(edges) // _SAMPLED]
    start, stop = graph.schema.edge_offsets[kind : kind + 2]
    return np.arange(start, stop, 1 + (stop - start) // _SAMPLED)


def reverses_of(graph: Graph, edges: Ints) -> Ints:
    """The other direction of each of these edges, or -1."""
    near = graph.neighbours.edges_among(np.unique(graph.edge_index[:, edges]))
    ids, rows = pair_directions(graph, near)
    firsts = np.flatnonzero(np.diff(rows) == 0)
    reverse = dict(zip(ids[firsts], ids[firsts + 1], strict=True))
    reverse |= {second: first for first, second in reverse.items()}
    return np.array([reverse.get(edge, -1) for edge in edges], dtype=np.int64)


def _reverse_kind(graph: Graph, kind: int) -> int | None:
    """The kind that holds the other direction of this kind's edges, if all of them have one."""
    edges = edges_of_kind(graph, kind)
    if not len(edges) and graph.schema.heterogeneous and graph.reverse_types[kind] != kind:
        return graph.reverse_types[kind]
    reverses = reverses_of(graph, edges[graph.edge_index[0, edges] != graph.edge_index[1, edges]])
    kinds = set(kinds_of(graph, reverses).tolist()) if (reverses >= 0).all() else set()
    return kinds.pop() if len(kinds) == 1 else None
