"""DGL graphs like the user's own, and the user's own as the core sees it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import dgl
import numpy as np
import torch
from dgl import heterograph_index

from surrograph import Graph
from surrograph.extend import Ints, to_numpy
from surrograph_torch.fields import whole_numbers

_RELATIONS = (dgl.ETYPE, "etype", "etypes", "edge_type", "rel_type", "rel", "type")


def ends_of(given: Any) -> list[torch.Tensor]:
    """By edge type, sources above targets."""
    # A graph that is held to a compressed format cannot list its edges by id.
    listed = given if "coo" in given.formats()["created"] else given.formats("coo")
    return [torch.stack(listed.edges(etype=name)) for name in given.canonical_etypes]


def core_graph(
    ends: Mapping[Any, Any], counts: Mapping[str, int], edge_data: Sequence[Mapping[str, Any]]
) -> Graph:
    if len(counts) > 1 or len(ends) > 1:
        return Graph.from_types(ends, counts)
    (only,), (count,) = ends.values(), counts.values()
    given = (whole_numbers(edge_data[0].get(name)) for name in _RELATIONS)
    relations = next((r for r in given if r is not None and r.size == only.shape[1]), None)
    return Graph(only, count, relations=relations)


def id_tags(
    name: str, stores: Sequence[Mapping[str, Any]], counts: Sequence[int]
) -> dict[str, Any]:
    """The ids in the graph that this one was sampled from, if it has them."""
    if not all(
        dgl.NID in store or not n for store, n in zip(stores, counts, strict=True)
    ) or not sum(counts):
        return {}
    return {
        name: np.concatenate([to_numpy(store[dgl.NID]) for store in stores if dgl.NID in store])
    }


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
        a, b = metagraph.find_edge(position)
        rows = torch.tensor(ends, dtype=given.idtype)
        formats = ["coo", "csr", "csc"]
        relations.append(
            heterograph_index.create_unitgraph_from_coo(
                1 + (a != b), counts[a], counts[b], *rows, formats
            )
        )
    sizes = dgl.utils.toindex(list(counts), "int64")
    index = heterograph_index.create_heterograph_from_relations(metagraph, relations, sizes)
    ntypes = (given.srctypes, given.dsttypes) if given.is_block else given.ntypes
    kind = type(given) if given.is_block else dgl.DGLGraph
    return kind(index, ntypes, given.etypes).to(device)
