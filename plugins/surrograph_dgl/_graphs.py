"""DGL graphs like the user's own, and the user's own as the core sees it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dgl
import numpy as np
import torch
from dgl import heterograph_index

from surrograph import Graph
from surrograph.extend import to_numpy
from surrograph_torch.arrays import Ints
from surrograph_torch.inputs.kinds import whole_numbers

Stores = Sequence[Mapping[str, Any]]
_RELATIONS = (dgl.ETYPE, "etype", "etypes", "edge_type", "rel_type", "rel", "type")


def ends_of(given: Any) -> list[torch.Tensor]:
    """By edge type, sources above targets."""
    # A graph that is held to a compressed format cannot list its edges by id.
    listed = given if "coo" in given.formats()["created"] else given.formats("coo")
    return [torch.stack(listed.edges(etype=name)) for name in given.canonical_etypes]


def core_graph(
    ends: Mapping[Any, Any], counts: Mapping[str, int], node_data: Stores, edge_data: Stores
) -> Graph:
    if len(counts) > 1 or len(ends) > 1:
        graph = Graph.from_types(ends, counts)
    else:
        (edge_index,), (count,) = ends.values(), counts.values()
        given = (whole_numbers(edge_data[0].get(name)) for name in _RELATIONS)
        fitting = (ids for ids in given if ids is not None and ids.size == edge_index.shape[1])
        graph = Graph(edge_index, count, relations=next(fitting, None))
    graph.node_tags = _id_tags("n_id", node_data, graph.schema.node_counts)
    graph.edge_tags = {**_id_tags("e_id", edge_data, graph.schema.edge_counts), **graph.edge_tags}
    return graph


def _id_tags(name: str, stores: Stores, counts: Sequence[int]) -> dict[str, Any]:
    """The ids in the graph that this one was sampled from, if it has them."""
    filled = [store for store, count in zip(stores, counts, strict=True) if count]
    if not filled or not all(dgl.NID in store for store in filled):
        return {}
    return {name: np.concatenate([to_numpy(store[dgl.NID]) for store in filled])}


def stores_of(graph: Any) -> Iterator[tuple[str, int, Any]]:
    """Each type's "node" or "edge" data, with its position. A block's targets come last."""
    for position, frame in enumerate(graph._node_frames):
        yield "node", position, frame
    for position, frame in enumerate(graph._edge_frames):
        yield "edge", position, frame


def like(given: Any, edges: Sequence[Ints], counts: Sequence[int], device: torch.device) -> Any:
    """A graph or block with the types of `given` in their order, which `dgl.heterograph` sorts."""
    metagraph, relations = given._graph.metagraph, []
    for position, ends in enumerate(edges):
        senders, receivers = metagraph.find_edge(position)
        rows = torch.tensor(ends, dtype=given.idtype)
        formats = ["coo", "csr", "csc"]
        relations.append(
            heterograph_index.create_unitgraph_from_coo(
                1 if senders == receivers else 2, counts[senders], counts[receivers], *rows, formats
            )
        )
    sizes = dgl.utils.toindex(list(counts), "int64")
    index = heterograph_index.create_heterograph_from_relations(metagraph, relations, sizes)
    ntypes = (given.srctypes, given.dsttypes) if given.is_block else given.ntypes
    kind = type(given) if given.is_block else dgl.DGLGraph
    return kind(index, ntypes, given.etypes).to(device)
