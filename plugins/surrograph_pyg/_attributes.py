"""What each attribute of a PyG graph may be, going by PyG's own rules, its name and its shape."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data, HeteroData

from surrograph.extend import Ints
from surrograph_torch.fields import (
    Field,
    Input,
    is_index,
    named_for_edges,
    numbered_readings,
    risks_of,
    shape_of,
    whole_numbers,
)

# The adapter makes these anew for each stack.
REBUILT = ("num_nodes", "num_edges", "ptr")
HOP_COUNTS = {"num_sampled_nodes": "node", "num_sampled_edges": "edge", "batch_size": "node"}
# A split would pin most nodes, and a graph's number in its data set is no node.
_INDEX = re.compile(r"(?!train|val|test|graph|mol|sample|data).+(index|idx).*|idx_[ijk]|root|face")
_PER_NODE = re.compile(r"x|y|z|pos|batch|n_id|tf|time|node_(id|type|time)|(train|val|test)_mask")
_PER_EDGE = re.compile(r"e_id|t|msg|edge_(attr|weight|type|time)")
_OF_NODES, _OF_EDGES = re.compile(r".*(node|atom).*"), re.compile(r".*(edge|bond).*")
# So many rows do not match the number of nodes or edges by chance.
_NO_CHANCE = 512


@dataclass(frozen=True)
class Place:
    """A store of a graph, with the number of nodes of each type whose rows it may hold."""

    data: Any
    store: Any
    nodes: Mapping[int, int]
    # The position of its edge type and that type's ends, if it holds edges.
    edges: tuple[int, Ints] | None

    @property
    def n_nodes(self) -> int | None:
        return next(iter(self.nodes.values()), None)

    @property
    def n_edges(self) -> int | None:
        return None if self.edges is None else self.edges[1].shape[1]

    def plain(self, name: str, kind: str, axes: tuple[int, ...] = (0,)) -> Input:
        own = self.edges[0] if self.edges and kind != "node" else next(iter(self.nodes), 0)
        return Input(name, kind, self.store[name], own, axes, home=self.store._key)


def field_of(place: Place, name: str, declared: str | None) -> Field:
    value, axis = place.store[name], _cat_axis(place, name)
    if declared:
        return Field((_as_declared(place, name, declared, axis or 0),))
    if name in HOP_COUNTS and whole_numbers(value) is not None and _is_sampled(place):
        item = replace(place.plain(name, HOP_COUNTS[name]), kind="count", numbers=HOP_COUNTS[name])
        return Field((item,), is_doubtful=True)
    layouts = list(_layouts(place, name, axis))
    if _is_plain(place, name, layouts):
        return Field((layouts[0],))
    numbered = _numbered(place, name, layouts)
    told = _told_numbers(place, name, numbered)
    readings = (*told, *layouts, *(item for item in numbered if item not in told))
    risks = frozenset() if told else risks_of(layouts[0], place.n_nodes, place.n_edges)
    if layouts[0].kind == "graph" and not place.nodes and whole_numbers(value) is not None:
        risks |= {"node"}  # it may number the nodes of any type
    # A matrix with a row per node is seldom anything else. For other shapes, a size may mislead.
    shape = shape_of(value) or ()
    usual = layouts[0].kind != "graph" and len(shape) == 2 and shape[0] != shape[1]
    if not usual and not told:
        risks |= {
            item.kind
            for item in layouts
            if item.kind == "node" or (item.kind == "edge" and layouts[0].kind == "graph")
        }
    only_text = len(readings) == 1 and not risks
    return Field(readings, not only_text and name != "x", risks)


def kind_of(name: str, value: Any, n_nodes: int | None, n_edges: int | None) -> str | None:
    """The likeliest kind of a lone attribute. A count is None where its store has no such."""
    if name == "edge_index" or name in HOP_COUNTS or name in REBUILT or "edge_label" in name:
        return None
    data = Data(num_nodes=n_nodes or 0)
    data[name] = value
    edges = None if n_edges is None else (0, np.full((2, n_edges), -1))
    place = Place(data, data.stores[0], {} if n_nodes is None else {0: n_nodes}, edges)
    return field_of(place, name, None).likeliest.kind


def could_be_per_edge(place: Place, item: Input) -> bool:
    """Whether only a guess made this a node attribute, in a graph with as many edges as nodes."""
    named = _PER_NODE.fullmatch(item.name) or _OF_NODES.fullmatch(item.name)
    return item.kind == "node" and place.n_nodes == place.n_edges != 1 and not named


def _is_sampled(place: Place) -> bool:
    marks = {"n_id", "input_id", "num_sampled_nodes", "num_sampled_edges"}
    return bool(place.nodes or place.edges) and (
        "batch_size" in place.store or bool(marks & set(place.store))
    )


def _cat_axis(place: Place, name: str) -> int | None:
    """The axis along which PyG would join this attribute in a batch; None for a new one."""
    value = place.store[name]
    if not isinstance(value, torch.Tensor | np.ndarray) or not value.ndim:
        return 0
    axis = place.data.__cat_dim__(name, value, place.store)
    return axis % value.ndim if isinstance(axis, int) else None


def _as_declared(place: Place, name: str, kind: str, axis: int) -> Input:
    item = place.plain(name, kind, (axis,))
    if kind == "index":
        if not is_index(item.value, place.n_nodes or 0):
            raise ValueError(f"{name!r} is to be an index, but holds no node numbers.")
        return replace(item, numbers="node")
    if kind == "graph":
        return item
    shape, count = shape_of(item.value) or (), place.n_nodes if kind == "node" else place.n_edges
    fitting = (
        i
        for i in _layouts(place, name, axis)
        if i.kind == kind and (len(shape) > 2 or i.axes[0] in (0, axis))
    )
    if found := next(fitting, None):
        return found
    raise ValueError(
        f"{name!r} has {(*shape, 'no')[0]} rows, but the graph has {count or 0} {kind}s."
    )


def _layouts(place: Place, name: str, axis: int | None) -> Iterator[Input]:
    """What its rows may be: first as PyG has it, and last what PyG would not think of."""
    shape = shape_of(place.store[name]) or ()
    found = []
    for at, size in enumerate(shape):
        found += [
            replace(place.plain(name, "node", (at,)), type=k)
            for k, n in place.nodes.items()
            if n == size
        ]
        # One edge is no reason to take a graph's one label for its own.
        if size == place.n_edges and (size != 1 or not place.nodes or _is_for_edges(place, name)):
            found.append(place.plain(name, "edge", (at,)))
    if _is_for_edges(place, name):
        found.sort(
            key=lambda item: (item.kind != "edge") if "hyperedge" not in name else -item.type
        )
    square = [at for at in range(len(shape) - 1) if shape[at] == shape[at + 1] == place.n_nodes]
    pairs = [place.plain(name, "node", (at, at + 1)) for at in square]
    usual = [item for item in found if item.axes == (axis,) or (name == "x" and len(shape) > 2)]
    graph = place.plain(name, "graph", (axis or 0,))
    rest = [item for item in found if item not in usual]
    yield from (*usual, *pairs, *rest, graph) if usual else (graph, *pairs, *rest)


def _is_for_edges(place: Place, name: str) -> bool:
    own = type(place.data)
    for method, answer in (("is_edge_attr", True), ("is_node_attr", False)):
        if getattr(own, method, None) not in (getattr(Data, method), None) and len(place.nodes) < 2:
            with suppress(Exception):  # a subclass's own rule
                if getattr(place.data, method)(name):
                    return answer
    if name == "y":
        return own.__name__ == "TemporalData"
    return bool(_PER_EDGE.fullmatch(name) or _OF_EDGES.fullmatch(name) or "weight" in name)


def _is_plain(place: Place, name: str, layouts: list[Input]) -> bool:
    """Whether there is no doubt that it is what the first of these says, and numbers nothing."""
    first, shape = layouts[0], shape_of(layouts[0].value) or ()
    if name == "x" and len(shape) > 2:
        return first.axes == (0,) and [item.kind for item in layouts].count("node") == 1
    if name == "y" or (
        first.kind != "graph" and (_PER_NODE if first.kind == "node" else _PER_EDGE).fullmatch(name)
    ):
        return True
    if first.kind == "graph" or whole_numbers(first.value) is not None:
        return False
    named = len(shape) == 2 and (_OF_NODES if first.kind == "node" else _OF_EDGES).fullmatch(name)
    return (
        len(layouts) == 2 and len(shape) < 3 and (bool(named) or shape[first.axes[0]] >= _NO_CHANCE)
    )


def _numbered(place: Place, name: str, layouts: list[Input]) -> list[Input]:
    """The readings in which its values number nodes or edges, those with free rows first."""
    graph = next(item for item in layouts if item.kind == "graph")
    index, found = whole_numbers(graph.value), []
    if index is None:
        return []
    if index.ndim == 2 and (len(index) == 2 or index.shape[1] > len(index) == 3):
        graph = replace(graph, axes=(1,))
    if index.ndim == 2 and len(index) == 2 and place.edges and ("edge" in name or not place.nodes):
        found += _second_list(place, graph, index)
    for layout in (
        graph,
        *(item for item in layouts if item.kind != "graph" and len(item.axes) == 1),
    ):
        if not layout.type or len(place.nodes) < 2:
            found += numbered_readings(layout, place.n_nodes, place.n_edges)
    return found


def _second_list(place: Place, plain: Input, index: Ints) -> list[Input]:
    assert place.edges is not None
    sizes = place.store.size() if not place.nodes else (place.n_nodes,) * 2
    if len(place.nodes) > 1 or not all(is_index(index[i], sizes[i] or 0) for i in (0, 1)):
        return []
    numbers = "node" if place.nodes else "ends"
    own_rows = replace(plain, kind="table", numbers=numbers, table=(plain.home, plain.name))
    ends = place.edges[1]
    if index.shape == ends.shape and (
        np.array_equal(index, ends) or np.array_equal(index[::-1], ends)
    ):
        return [replace(plain, kind="edge", numbers=numbers), own_rows]
    return [own_rows]


def _told_numbers(place: Place, name: str, numbered: list[Input]) -> list[Input]:
    """Those of the readings that its values, a subclass's `__inc__` or its name speak for."""
    of_edges = [item for item in numbered if item.numbers == "edge"]
    of_nodes = [item for item in numbered if item.numbers != "edge"]
    for item in (item for item in of_edges if item.kind == "edge" and place.edges):
        ends, index = place.edges[1], whole_numbers(item.value).ravel()  # type: ignore[index]
        if len(index) == ends.shape[1] > 1 and np.array_equal(ends[:, index], ends[::-1]):
            return [item]
    step = _own_increment(place, name) if numbered else None
    if step is not None:
        return of_nodes if step == place.n_nodes else of_edges if step == place.n_edges else []
    if (
        of_edges
        and named_for_edges(name)
        and np.ndim(of_edges[0].value)
        and not any(i.kind == "edge" and i.numbers != "edge" for i in numbered[:1])
    ):
        return of_edges
    return of_nodes if _INDEX.fullmatch(name) or name.startswith("index") else []


def _own_increment(place: Place, name: str) -> int | None:
    """What a subclass adds to this attribute in a batch, if that is not what PyG would add."""
    base = HeteroData if isinstance(place.data, HeteroData) else Data
    if type(place.data).__inc__ is not base.__inc__ and isinstance(place.data, base):
        with suppress(Exception):
            own, usual = (
                c.__inc__(place.data, name, place.store[name], place.store)
                for c in (type(place.data), base)
            )
            if np.ndim(own) == 0 and own != usual:
                return int(own)
    return None
