"""The blocks that DGL's samplers make, one for each layer.

Every block numbers its nodes as the first does, those that it computes first. So together they are
one graph, in which an edge that was sampled for several layers is one edge.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

import dgl
import numpy as np
import torch

from surrograph.extend import Attribute, Options, Reach, Stack, Task, to_numpy
from surrograph_dgl._arguments import Arguments
from surrograph_dgl._calls import BLOCKS
from surrograph_dgl._graphs import core_graph, ends_of, like, stores_of
from surrograph_dgl._layers import judge_layers
from surrograph_torch import Call, Candidates, Framework, Input, PreparedCall, Tracer
from surrograph_torch.arrays import Ints
from surrograph_torch.calls import GRAPH, LABEL_NAMES
from surrograph_torch.tasks import has_node_rows


class DGLBlocks(Framework):
    needs_hops_in_order = True

    def __init__(self, model: Any, blocks: Sequence[Any], options: Options) -> None:
        if options.transform is not None:
            raise ValueError(
                "transform= takes a whole graph, not blocks. Do that work in forward=."
            )
        _check(blocks)
        first = self._first = blocks[0]
        self._blocks, self._ends = blocks, [ends_of(block) for block in blocks]
        merged = [self._merged(kind) for kind in range(len(first.etypes))]
        # By edge type: blocks x edges, the edge's id in each block or -1.
        ends, self._ids_in_blocks, edge_data = zip(*merged, strict=True)
        counts = {name: first.num_src_nodes(name) for name in first.srctypes}
        node_data = first._node_frames[: len(counts)]
        ends_by_type = dict(zip(first.canonical_etypes, ends, strict=True))
        graph = core_graph(ends_by_type, counts, node_data, edge_data)
        super().__init__(model, graph, options, first.device)
        items = [
            Input(name, "node", store[name], position)
            for position, store in enumerate(node_data)
            for name in store
        ]
        self._arguments = Arguments(self, first, items, holds_graph=False, n_blocks=len(blocks))

    def plan_call(self, task: Task) -> Call:
        return self._arguments.plan_call(task)

    def describe(self, task: Task, call: Call, inputs: Sequence[Input]) -> str:
        return self._arguments.describe(task, call, inputs, BLOCKS)

    def candidates(self, task: Task, call: Call) -> Sequence[Candidates]:
        if task.is_pooled:
            raise ValueError("These are sampled blocks. Pass node= or link=, by position in them.")
        return [Candidates((item,)) for item in self._arguments.items]

    def prepare_original(self, task: Task, call: Call) -> PreparedCall:
        blocks = [block.local_var().to(self.device) for block in self._blocks]
        for block in blocks:
            for _, _, store in stores_of(block):
                for name in list(store):
                    store[name] = self.copies.whole(store[name])
        values = {item: self.copies.whole(item.value) for item in self._arguments.items}
        return self._prepared(task, call, blocks, values)

    def prepare(
        self, task: Task, call: Call, stack: Stack, values: Mapping[Input, Any]
    ) -> PreparedCall:
        blocks = [self._block(depth, stack) for depth in range(len(self._blocks))]
        # Features that are players may have been changed, for sources and for targets alike.
        for item in self.features(task, call, list(values)).values():
            name = self._first.srctypes[item.type]
            for store in (blocks[0].srcnodes[name].data, blocks[0].dstnodes[name].data):
                if item.name in store:
                    store[item.name] = values[item][: len(store[item.name])]
        return self._prepared(task, call, blocks, values)

    def hop_sizes(self, what: str, kind: int) -> Sequence[int]:
        if what != "node":
            return ()
        name = self._first.srctypes[kind]
        return sorted(
            {block.num_dst_nodes(name) for block in self._blocks if name in block.dsttypes}
        )

    def labels(self, task: Task) -> Any:
        if not has_node_rows(task):
            return None
        name = self._first.srctypes[task.output_row(self.graph.schema)[0]]
        stores = self._first.srcnodes[name].data, self._blocks[-1].dstnodes[name].data
        keys = LABEL_NAMES[::-1]
        return next((store[key] for store in stores for key in keys if key in store), None)

    def state(self) -> Iterator[Any]:
        for block, ends in zip(self._blocks, self._ends, strict=True):
            yield from ends
            for _, _, store in stores_of(block):
                yield from store.values()

    def node_attribute(self, graph: Any, name: str) -> Any:
        stores = {kind: self._first.srcnodes[kind].data for kind in self._first.srctypes}
        name = dgl.NID if name == "n_id" else name
        by_type = {kind: store[name] for kind, store in stores.items() if name in store}
        if self.graph.schema.heterogeneous:
            return by_type or None
        return next(iter(by_type.values()), None)

    def can_replace(self, attribute: Attribute) -> bool:
        return attribute.is_features

    def check_addition(self) -> None:
        raise ValueError(
            "A new edge belongs to no block. Add it to the graph that the blocks are sampled from."
        )

    def why_not_fused(self) -> str:
        return "each layer has a block of its own"

    def features(self, task: Task, call: Call, inputs: Sequence[Input]) -> dict[str | None, Input]:
        return self._arguments.features(call, inputs)

    def suggest_forward(self, task: Task, call: Call) -> str:
        return self._arguments.suggest_forward(task)

    def tracing(self, tracer: Tracer, prepared: PreparedCall) -> AbstractContextManager[object]:
        return self._arguments.tracing(tracer, prepared)

    def judge_layers(self, layers: Sequence[Any]) -> Reach:
        return judge_layers(layers)

    def _block(self, depth: int, stack: Stack) -> Any:
        """The part of the stack that lies in this layer's block."""
        given, nodes, edges, ends = self._blocks[depth], [], [], []
        type_names = [*given.srctypes, *given.dsttypes]
        for name, frame in zip(type_names, given._node_frames, strict=True):
            present = stack.nodes[self._first.srctypes.index(name)]
            nodes.append(present[present < frame.num_rows])
        for kind, ids_in_blocks in enumerate(self._ids_in_blocks):
            ids = ids_in_blocks[depth, stack.edges[kind]]
            edges.append(ids[ids >= 0])
            ends.append(stack.edge_index[kind][:, ids >= 0])

        block = like(given, ends, list(map(len, nodes)), self.device)
        stores = zip(stores_of(given), stores_of(block), [*nodes, *edges], strict=True)
        for (_, _, old), (_, _, new), rows in stores:
            for name in old:
                new[name] = self.copies.rows(old[name], rows)
        return block

    def _prepared(
        self, task: Task, call: Call, blocks: list[Any], values: Mapping[Input, Any]
    ) -> PreparedCall:
        graph = blocks if len(blocks) > 1 or self.options.forward is not None else blocks[0]
        arguments = {GRAPH: graph, BLOCKS: blocks, **self._arguments.by_source(values)}
        counts = {name: blocks[-1].num_dst_nodes(name) for name in blocks[-1].dsttypes}
        function = partial(self._arguments.call, task, call, counts, arguments)
        return PreparedCall(function, blocks, values)

    def _merged(self, kind: int) -> tuple[Ints, Ints, dict[str, Any]]:
        """One type's edges: their ends, their ids in each block, and what all blocks hold."""
        frames = [block._edge_frames[kind] for block in self._blocks]
        ends = np.hstack([to_numpy(of_block[kind]) for of_block in self._ends]).astype(np.int64)
        data = {
            name: torch.cat([frame[name] for frame in frames])
            for name in frames[0]
            if all(name in frame for frame in frames) and frames[0][name].ndim == 1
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
        return (
            ends[:, firsts[order]],
            columns,
            {name: values[firsts[order]] for name, values in data.items()},
        )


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
