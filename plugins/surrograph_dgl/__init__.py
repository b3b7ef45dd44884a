"""DGL models and graphs. Importing this package imports neither torch nor DGL."""

import sys
from typing import Any

from surrograph import hookimpl
from surrograph.extend import Adapter, Options, Position, Tables


@hookimpl
def surrograph_adapter(model: Any, graph: Any, options: Options) -> Adapter | None:
    blocks = _blocks_in(graph)
    if not blocks and not _is_graph(graph):
        return None
    from surrograph_dgl._blocks import DGLBlocks
    from surrograph_dgl._framework import DGLGraphs
    from surrograph_torch import TorchAdapter

    if blocks:
        return TorchAdapter(DGLBlocks(model, blocks, options))
    return TorchAdapter(DGLGraphs(model, graph, options))


@hookimpl(tryfirst=True)
def surrograph_graph(model: Any, tables: Tables, options: Options) -> Any:
    if "dgl" not in sys.modules:
        return None
    from surrograph_dgl._conversion import to_dgl_graph

    return to_dgl_graph(model, tables, options)


@hookimpl
def surrograph_split(graphs: Any) -> Any:
    return sys.modules["dgl"].unbatch(graphs) if _is_graph(graphs) else None


@hookimpl
def surrograph_seeds(batch: Any) -> Any:
    if not isinstance(batch, tuple | list) or len(batch) < 3 or not (blocks := _blocks_in(batch)):
        return None
    # The nodes that the last block computes come first in every block.
    seeds, typed = batch[1], len(blocks[0].srctypes) > 1 or len(blocks[0].etypes) > 1
    if not _is_graph(seeds):
        counts = ((name, blocks[-1].num_dst_nodes(name)) for name in blocks[-1].dsttypes)
        nodes = ((name, Position(i)) for name, count in counts for i in range(count))
        return blocks, [{"node": node if typed else node[1]} for node in nodes]
    links = (
        (name, *map(Position, pair))
        for name in seeds.canonical_etypes
        for pair in zip(*(ends.tolist() for ends in seeds.edges(etype=name)), strict=True)
    )
    return blocks, [{"link": link if typed else link[1:]} for link in links]


def _blocks_in(value: Any) -> list[Any]:
    """The blocks that this is or lists, or that come last in it, as in what a loader yields."""
    if not isinstance(value, tuple | list):
        return [value] if _is_graph(value) and value.is_block else []
    if value and isinstance(value[-1], tuple | list):
        return _blocks_in(value[-1])
    return list(value) if all(_is_graph(item) and item.is_block for item in value) else []


def _is_graph(value: Any) -> bool:
    # Whoever holds a DGL graph has imported DGL.
    return isinstance(value, getattr(sys.modules.get("dgl"), "DGLGraph", ()))
