"""Whether an attribute of whole numbers may be an index into a graph's nodes or edges."""

import re
from dataclasses import replace

import numpy as np
from torch_geometric.data import Data, HeteroData

from surrograph_pyg._places import Place
from surrograph_torch.arrays import Ints
from surrograph_torch.inputs.kinds import (
    Input,
    as_indices,
    is_index,
    named_for_edges,
    whole_numbers,
)
from surrograph_torch.model.model import model_may_fail

# A split would pin most nodes, and a graph's number in its data set is no node.
_INDEX = re.compile(r"(?!train|val|test|graph|mol|sample|data).*(index|.idx).*|idx_[ijk]|root|face")


def as_numbers(place: Place, layouts: list[Input]) -> list[Input]:
    """The inputs in which its values number nodes or edges, those with free rows first."""
    graph = next(item for item in layouts if item.kind == "graph")
    if (index := whole_numbers(graph.value)) is None:
        return []
    indices = []
    if index.ndim == 2 and (len(index) == 2 or index.shape[1] > len(index) == 3):
        graph = replace(graph, axes=(1,))
        if len(index) == 2 and ("edge" in graph.name or not place.nodes):
            indices += _second_list(place, graph, index)
    for layout in (graph, *(i for i in layouts if i.kind != "graph" and len(i.axes) == 1)):
        if not layout.type or len(place.nodes) < 2:  # a hyperedge's numbers are not followed
            indices += as_indices(layout, place.n_nodes, place.n_edges)
    return indices


def told_by_the_graph(place: Place, name: str, numbered: list[Input]) -> list[Input]:
    """Those of the inputs that its values, a subclass's `__inc__` or its name speak for."""
    of_edges = [item for item in numbered if item.numbers == "edge"]
    of_nodes = [item for item in numbered if item.numbers != "edge"]
    if opposite := [item for item in of_edges if _is_reverse_index(place, item)]:
        return opposite
    if numbered and (step := _own_increment(place, name)) is not None:
        return of_nodes if step == place.n_nodes else of_edges if step == place.n_edges else []
    is_copy_of_edges = of_nodes and of_nodes[0].kind == "edge"
    if of_edges and named_for_edges(name) and np.ndim(of_edges[0].value) and not is_copy_of_edges:
        return of_edges
    return of_nodes if _INDEX.fullmatch(name) else []


def _second_list(place: Place, plain: Input, index: Ints) -> list[Input]:
    if place.edges is None or len(place.nodes) > 1:
        return []
    sizes = (place.n_nodes,) * 2 if place.nodes else place.store.size()
    if not all(is_index(index[i], sizes[i] or 0) for i in (0, 1)):
        return []
    numbers = "node" if place.nodes else "ends"
    own_rows = replace(plain, kind="table", numbers=numbers, table=(plain.home, plain.name))
    if any(np.array_equal(rows, place.edges[1]) for rows in (index, index[::-1])):
        return [replace(plain, kind="edge", numbers=numbers), own_rows]
    return [own_rows]


def _is_reverse_index(place: Place, item: Input) -> bool:
    if item.kind != "edge" or place.edges is None:
        return False
    ends, index = place.edges[1], whole_numbers(item.value).ravel()
    return len(index) > 1 and np.array_equal(ends[:, index], ends[::-1])


def _own_increment(place: Place, name: str) -> int | None:
    """What a subclass adds to this attribute in a batch, if that is not what PyG would add."""
    data, asked = place.data, (name, place.store[name], place.store)
    base = HeteroData if isinstance(data, HeteroData) else Data
    if isinstance(data, base) and type(data).__inc__ is not base.__inc__:
        with model_may_fail():
            increment = data.__inc__(*asked)
            if np.ndim(increment) == 0 and increment != base.__inc__(data, *asked):
                return int(increment)
    return None
