"""The adapter for the blocks that DGL's samplers make, one for each layer.

Every block numbers its nodes as the first does, those that it computes first. So together they are
one graph, in which an edge that was sampled for several layers is one edge.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import dgl
import numpy as np
import torch

from surrograph.extend import Attribute, Ints, Options, Stack, Task, to_numpy
from surrograph_dgl._base import DGLBase
from surrograph_dgl._calls import BLOCKS
from surrograph_dgl._graphs import core_graph, ends_of, id_tags, like, stores_of
from surrograph_torch.adapter import Fusion
from surrograph_torch.calls import GRAPH, LABEL_NAMES
from surrograph_torch.fields import Field, Input
from surrograph_torch.prepared import Prepared


class BlocksAdapter(DGLBase):
    def __init__(self, model: Any, blocks: Sequence[Any], options: Options) -> None:
        _check(blocks)
        self._blocks, first = blocks, blocks[0]
        self._ends = [ends_of(block) for block in blocks]
        merged = [self._merged(kind) for kind in range(len(first.etypes))]
        # By edge type: blocks x edges, the edge's id in each block or -1.
        ends, self._columns, edge_data = zip(*merged, strict=True)
        counts = {name: first.num_src_nodes(name) for name in first.srctypes}
        graph = core_graph(dict(zip(first.canonical_etypes, ends, strict=True)), counts, edge_data)
        sources = first._node_frames[: len(counts)]
        graph.node_tags = id_tags("n_id", sources, graph.schema.node_counts)
        graph.edge_tags = {
            **id_tags("e_id", edge_data, graph.schema.edge_counts),
            **graph.edge_tags,
        }
        super().__init__(model, graph, options, first)
        self.fusion = Fusion()
        items = [Input(n, "node", store[n], at) for at, store in enumerate(sources) for n in store]
        self.offer(items, False, len(blocks))

    def find_fields(self, task: Task) -> Sequence[Field]:
        if task.is_pooled:
            raise ValueError("These are sampled blocks. Pass node= or link=, by position in them.")
        return [Field(field.readings[:1]) for field in self.fields]

    def hop_sizes(self, what: str, kind: int) -> Sequence[int]:
        name = self.given.srctypes[kind] if what == "node" else None
        return sorted({b.num_dst_nodes(name) for b in self._blocks if name in b.dsttypes})

    def wants_hops_in_order(self, task: Task) -> bool:
        return True

    def why_not_fused(self, task: Task) -> str:
        return "each layer has a block of its own"

    def attributes(self, task: Task) -> Sequence[Attribute]:
        return [attribute for attribute in super().attributes(task) if attribute.is_features]

    def check_addition(self, task: Task) -> None:
        raise ValueError(
            "A new edge belongs to no block. Add it to the graph that the blocks are sampled from."
        )

    def prepare_untouched(self, task: Task) -> Prepared:
        blocks = [block.local_var().to(self.device) for block in self._blocks]
        for _, _, store in (store for block in blocks for store in stores_of(block)):
            for name in list(store):
                store[name] = self.copies.whole(store[name])
        items = (field.likeliest for field in self.fields)
        return self._prepared(task, blocks, {i: self.copies.whole(i.value) for i in items})

    def prepare_with(self, task: Task, stack: Stack, values: Mapping[Input, Any]) -> Prepared:
        blocks = []
        for depth, given in enumerate(self._blocks):
            names = [*given.srctypes, *given.dsttypes]
            present = (stack.nodes[self.given.srctypes.index(name)] for name in names)
            nodes = [
                own[own < frame.num_rows]
                for own, frame in zip(present, given._node_frames, strict=True)
            ]
            columns = [
                table[depth, own] for table, own in zip(self._columns, stack.edges, strict=True)
            ]
            ends = [own[:, ids >= 0] for own, ids in zip(stack.edge_index, columns, strict=True)]
            block = like(given, ends, [len(own) for own in nodes], self.device)
            rows = [*nodes, *(ids[ids >= 0] for ids in columns)]
            for (_, _, old), (_, _, new), own in zip(
                stores_of(given), stores_of(block), rows, strict=True
            ):
                for name in old:
                    new[name] = self.copies.rows(old[name], own)
            blocks.append(block)
        # Features that are players may have been changed, for sources and for targets alike.
        for item in self.find_features(task, list(values)).values():
            name = self.given.srctypes[item.type]
            for store in (blocks[0].srcnodes[name].data, blocks[0].dstnodes[name].data):
                if item.name in store:
                    store[item.name] = values[item][: len(store[item.name])]
        return self._prepared(task, blocks, values)

    def describe_blocks(self) -> str:
        return BLOCKS

    def labels(self, task: Task) -> Any:
        if task.level != "node":
            return None
        name = self.given.srctypes[task.output_row(self.graph.schema)[0]]
        stores = self.given.srcnodes[name].data, self._blocks[-1].dstnodes[name].data
        return next((s[key] for s in stores for key in LABEL_NAMES[::-1] if key in s), None)

    def graph_state(self) -> Iterator[Any]:
        for block, ends in zip(self._blocks, self._ends, strict=True):
            yield from ends
            for _, _, store in stores_of(block):
                yield from store.values()

    def node_attribute(self, graph: Any, name: str) -> Any:
        stores = {kind: self.given.srcnodes[kind].data for kind in self.given.srctypes}
        name = dgl.NID if name == "n_id" else name
        found = {kind: store[name] for kind, store in stores.items() if name in store}
        return (
            (found or None) if self.graph.schema.heterogeneous else next(iter(found.values()), None)
        )

    def _prepared(self, task: Task, blocks: list[Any], values: Mapping[Input, Any]) -> Prepared:
        whole = blocks if len(blocks) > 1 or self.options.forward is not None else blocks[0]
        arguments = {GRAPH: whole, BLOCKS: blocks, **self.arguments(values)}
        counts = {name: blocks[-1].num_dst_nodes(name) for name in blocks[-1].dsttypes}
        return Prepared(partial(self.call_with, task, counts, arguments), blocks, values)

    def _merged(self, kind: int) -> tuple[Ints, Ints, dict[str, Any]]:
        """One type's edges: their ends, their ids in each block, and what all blocks hold."""
        frames = [block._edge_frames[kind] for block in self._blocks]
        ends = np.hstack([to_numpy(own[kind]) for own in self._ends]).astype(np.int64)
        data = {
            n: torch.cat([f[n] for f in frames])
            for n in frames[0]
            if all(n in f for f in frames) and frames[0][n].ndim == 1
        }
        depth = np.repeat(np.arange(len(frames)), [frame.num_rows for frame in frames])
        column = np.concatenate([np.arange(frame.num_rows) for frame in frames])
        # Sampling with replacement repeats an edge within a block, where each copy counts.
        keys = np.vstack([ends, to_numpy(data[dgl.EID]) if dgl.EID in data else 0 * depth])
        keys = np.vstack([keys, _occurrences(np.vstack([keys, depth]))])
        _, firsts, edge = np.unique(keys, return_index=True, return_inverse=True, axis=1)
        order = np.argsort(firsts)
        columns = np.full((len(frames), len(firsts)), -1)
        columns[depth, np.argsort(order)[edge.ravel()]] = column
        return ends[:, firsts[order]], columns, {n: v[firsts[order]] for n, v in data.items()}


def _occurrences(keys: Ints) -> Ints:
    """For each column, how many equal ones come before it."""
    group = np.unique(keys, return_inverse=True, axis=1)[1].ravel()
    order = np.argsort(group, kind="stable")
    counts = np.empty_like(order)
    counts[order] = np.arange(len(order)) - np.searchsorted(group[order], group[order])
    return counts


def _check(blocks: Sequence[Any]) -> None:
    for block, following in zip(blocks, [*blocks[1:], None], strict=True):
        for name in block.dsttypes:
            sources, targets = block.srcnodes[name].data, block.dstnodes[name].data
            count = block.num_dst_nodes(name)
            nested = count <= block.num_src_nodes(name)
            if nested and dgl.NID in sources and dgl.NID in targets:
                nested = torch.equal(sources[dgl.NID][:count], targets[dgl.NID])
            chained = following is None or (
                following.canonical_etypes == block.canonical_etypes
                and following.num_src_nodes(name) == count
            )
            if not nested or not chained:
                raise ValueError(
                    "These blocks do not chain: each must list its targets first among its "
                    "sources, and those must be the next one's sources. Pass the whole graph."
                )
