"""The stores of a PyG graph, each with the nodes and edges that its attributes may be for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from surrograph_pyg._structure import Structure
from surrograph_torch.arrays import Ints
from surrograph_torch.inputs.kinds import Input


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
        position = self.edges[0] if self.edges and kind != "node" else next(iter(self.nodes), 0)
        return Input(name, kind, self.store[name], position, axes, home=self.store._key)


def places_of(data: Any, structure: Structure) -> list[Place]:
    counts = dict(enumerate((structure.divided or structure.graph).schema.node_counts))
    ends = [(i, form.ends) for i, form in enumerate(structure.forms)]
    if not structure.is_typed:
        return [Place(data, data.stores[0], counts, ends[0])]
    nodes = {store._key: {i: counts[i]} for i, store in enumerate(structure.node_stores)}
    edges = {
        store._key: store_ends
        for store, store_ends in zip(structure.edge_stores, ends, strict=True)
    }
    return [Place(data, s, nodes.get(s._key, {}), edges.get(s._key)) for s in data.stores]
