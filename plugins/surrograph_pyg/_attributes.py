"""What each attribute of a PyG graph may be, going by PyG's own rules, its name and its shape."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data

from surrograph.extend import unknown
from surrograph_pyg._indices import as_numbers, told_by_the_graph
from surrograph_pyg._places import Place, places_of
from surrograph_pyg._structure import Structure
from surrograph_torch.inputs.kinds import (
    Candidates,
    Input,
    is_index,
    shape_of,
    what_it_may_index,
    whole_numbers,
)
from surrograph_torch.model.model import model_may_fail

# The adapter makes these anew for each stack.
REBUILT = ("num_nodes", "num_edges", "ptr")
HOP_COUNTS = {"num_sampled_nodes": "node", "num_sampled_edges": "edge", "batch_size": "node"}
_PER_NODE = re.compile(r"x|y|z|pos|batch|n_id|tf|time|node_(id|type|time)|(train|val|test)_mask")
_PER_EDGE = re.compile(r"e_id|t|msg|edge_(attr|weight|type|time)")
_OF_NODES, _OF_EDGES = re.compile(r".*(node|atom).*"), re.compile(r".*(edge|bond).*")
# So many rows do not match the number of nodes or edges by chance.
_NO_CHANCE = 512


def read_attributes(
    data: Any, structure: Structure, declared: Mapping[str, str | None] | None
) -> dict[Candidates, Place]:
    """Every attribute but the edges, or those that the user has `declared`."""
    attributes = {}
    for place in places_of(data, structure):
        edges = structure.keys[place.edges[0]] if place.edges else ()
        for name in place.store:
            if name not in (*edges, *REBUILT) and (declared is None or name in declared):
                attributes[_candidates_of(place, name, (declared or {}).get(name))] = place
    names = {name for store in data.stores for name in store}
    for name in declared or ():
        if name not in names and name != "batch":
            raise unknown("input", name, sorted(names))
    return attributes


def _candidates_of(place: Place, name: str, declared: str | None) -> Candidates:
    value, axis = place.store[name], _cat_axis(place, name)
    if declared:
        return Candidates((_as_declared(place, name, declared, axis or 0),))
    if name in HOP_COUNTS and whole_numbers(value) is not None and _is_sampled(place):
        item = replace(place.plain(name, HOP_COUNTS[name]), kind="count", numbers=HOP_COUNTS[name])
        return Candidates((item,), may_be_unused=True)
    layouts = list(_layouts(place, name, axis))
    if _is_plain(place, name, layouts):
        return Candidates((layouts[0],))
    numbered = as_numbers(place, layouts)
    told = told_by_the_graph(place, name, numbered)
    inputs = (*told, *layouts, *(item for item in numbered if item not in told))
    may_index = frozenset() if told else what_it_may_index(layouts[0], place.n_nodes, place.n_edges)
    if layouts[0].kind == "graph" and not place.nodes and whole_numbers(value) is not None:
        may_index |= {"node"}  # it may number the nodes of any type
    # A matrix with a row per node is seldom anything else. For other shapes, a size may mislead.
    shape = shape_of(value) or ()
    usual = layouts[0].kind != "graph" and len(shape) == 2 and shape[0] != shape[1]
    if not usual and not told:
        may_index |= {
            item.kind
            for item in layouts
            if item.kind == "node" or (item.kind == "edge" and layouts[0].kind == "graph")
        }
    is_certain = len(inputs) == 1 and not may_index
    return Candidates(inputs, not is_certain and name != "x", may_index)


def kind_of(name: str, value: Any, n_nodes: int | None, n_edges: int | None) -> str | None:
    """The likeliest kind of a lone attribute. A count is None where its store has no such."""
    if name == "edge_index" or name in HOP_COUNTS or name in REBUILT or "edge_label" in name:
        return None
    data = Data(num_nodes=n_nodes or 0)
    data[name] = value
    edges = None if n_edges is None else (0, np.full((2, n_edges), -1))
    place = Place(data, data.stores[0], {} if n_nodes is None else {0: n_nodes}, edges)
    return _candidates_of(place, name, None).likeliest.kind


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
        layout
        for layout in _layouts(place, name, axis)
        if layout.kind == kind and (len(shape) > 2 or layout.axes[0] in (0, axis))
    )
    if fitting_layout := next(fitting, None):
        return fitting_layout
    raise ValueError(
        f"{name!r} has {shape[0] if shape else 'no'} rows, but the graph has {count or 0} {kind}s."
    )


def _layouts(place: Place, name: str, axis: int | None) -> Iterator[Input]:
    """What its rows may be: first as PyG has it, and last what PyG would not think of."""
    shape = shape_of(place.store[name]) or ()
    layouts = []
    for at, size in enumerate(shape):
        layouts += [
            replace(place.plain(name, "node", (at,)), type=k)
            for k, n in place.nodes.items()
            if n == size
        ]
        # One edge is no reason to take a graph's one label for its own.
        if size == place.n_edges and (size != 1 or not place.nodes or _is_for_edges(place, name)):
            layouts.append(place.plain(name, "edge", (at,)))
    if _is_for_edges(place, name):
        layouts.sort(
            key=lambda item: (item.kind != "edge") if "hyperedge" not in name else -item.type
        )
    square = [at for at in range(len(shape) - 1) if shape[at] == shape[at + 1] == place.n_nodes]
    pairs = [place.plain(name, "node", (at, at + 1)) for at in square]
    usual = [item for item in layouts if item.axes == (axis,) or (name == "x" and len(shape) > 2)]
    graph = place.plain(name, "graph", (axis or 0,))
    rest = [item for item in layouts if item not in usual]
    if usual:
        yield from (*usual, *pairs, *rest, graph)
    else:
        yield from (graph, *pairs, *rest)


def _is_for_edges(place: Place, name: str) -> bool:
    data_class = type(place.data)
    for method, answer in (("is_edge_attr", True), ("is_node_attr", False)):
        if (
            getattr(data_class, method, None) not in (getattr(Data, method), None)
            and len(place.nodes) < 2
        ):
            with model_may_fail():  # a subclass's own rule
                if getattr(place.data, method)(name):
                    return answer
    if name == "y":
        return data_class.__name__ == "TemporalData"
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
    if any(key.startswith("edge_index_") for key in place.store):  # it may be a second graph's
        return False
    named = len(shape) == 2 and (_OF_NODES if first.kind == "node" else _OF_EDGES).fullmatch(name)
    return (
        len(layouts) == 2 and len(shape) < 3 and (bool(named) or shape[first.axes[0]] >= _NO_CHANCE)
    )
